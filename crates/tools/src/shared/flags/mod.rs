//! perf's grammar of flags, and the typed fields that flags fill.
//!
//! A tool declares a struct with [`flags!`]. Each field says which flags fill it, and that one declaration gives the
//! parser, the help, the man page, the completions, the config key and the row in the manual:
//!
//! ```text
//! flags! {
//!     pub struct Flags {
//!         children: Option<bool> = switch("--children", "also count samples for their callers")
//!             .setting("report.children"),
//!         entries: Option<usize> = value("-E, --entries <n>", "how many rows to print", values::integer),
//!         reading: reading::Flags = pick("input force"),
//!     }
//! }
//! ```
//!
//! Every long flag has a `--no-` form and can be cut to a unique prefix.

mod fields;
mod flag;
mod parse;
mod table;

pub use fields::{Declinable, Spelled, Unparsed};
pub use flag::{Flag, Given, Mode, Name, Takes};
pub use parse::{Grammar, Operands, Parsed};
pub use table::{FlagSet, Table, warn_ignored};

/// Declarations are written with these items.
pub mod prelude {
    pub use super::fields::{
        Declinable, GivenFlags, Spelled, Unparsed, constant, custom, given, operands, raw, setting, spelled,
        switch, text, unparsed, unparsed_setting, value,
    };
    pub use super::flag::Mode;
    pub(crate) use super::flags;
    pub use super::table::{Table, all, pick, pick_as, rest, settings};
}

/// Declares a struct of flags. After a field's `=` stands the [`Table`] of the flags that fill it.
macro_rules! flags {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty = $table:expr,)*
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Default)]
        $visibility struct $name {
            $($(#[$field_attribute])* pub $field: $type,)*
        }

        impl $crate::shared::flags::FlagSet for $name {
            fn table() -> $crate::shared::flags::Table<$name> {
                let table = $crate::shared::flags::Table::<$name>::default();
                $(let table = table.with_field::<$type>($table, |flags| &mut flags.$field);)*
                table.without_shadowed()
            }
        }
    };
}
pub(crate) use flags;
