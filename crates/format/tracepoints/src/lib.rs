//! Tracepoint formats: their fields, and printing payloads as `print fmt` says.
//!
//! The caller brings the text of a tracefs `format` file, a sample's raw bytes, and a [`Kernel`] that names
//! addresses; this crate does no I/O. The print format is C. It is compiled when it is first used, with its
//! constants folded and its fields turned into offsets, so printing a payload allocates nothing.
//!
//! Formats and payloads may hold anything. A value that cannot be known is printed as `?`, and a print format
//! that cannot be compiled gives way to `name=value` pairs. [`limits`] bounds the work.

#![forbid(unsafe_code)]

mod c;
mod field;
mod format;
mod int;
mod kernel;
mod machine;
mod print;
mod reader;
#[cfg(test)]
mod tests;
mod value;

pub use c::Unsupported;
pub use field::Field;
pub use format::Format;
pub use kernel::{Kernel, KernelStrings};
pub use machine::Machine;
pub use reader::FieldReader;
pub use value::{Element, Form, Value};

/// These are bits of every tracepoint's field `common_flags`, which say what the CPU was serving.
pub mod context {
    /// It was a hardware interrupt, maskable or not.
    pub const HARD_INTERRUPT: u64 = 0x08 | 0x40;
    pub const SOFT_INTERRUPT: u64 = 0x10;
    pub const ANY_INTERRUPT: u64 = HARD_INTERRUPT | SOFT_INTERRUPT;
}

/// These constants limit what a format may ask for. Those of real kernels stay far below.
pub mod limits {
    /// One format may have this many fields. Further ones are ignored.
    pub const FIELDS: usize = 512;
    /// One print format may have this many bytes.
    pub const SOURCE: usize = 256 << 10;
    /// Expressions may nest this deep.
    pub const DEPTH: usize = 128;
    /// One print format may have this many operations that depend on the payload.
    pub const OPERATIONS: usize = 2048;
    /// Larger widths, and larger precisions of numbers, count as this.
    pub const WIDTH: usize = 1024;
    /// Once a payload's text has this many bytes, its other values are left out.
    pub const TEXT: usize = 256 << 10;
}
