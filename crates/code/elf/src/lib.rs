//! ELF files, and the sorted table that an object's symbols go into whatever their source is.
//!
//! The caller opens an [`Elf`] and asks it for sections or for its [`Table`]. Loading a table reads no names: they stay
//! in the mapped file until one is shown, and only then is it demangled. A [`FileOffset`] is a place as samples have it,
//! and a [`LinkAddress`] as symbols and debug information do. [`Missing`] says why a file cannot be used.

mod address;
mod file;
pub mod files;
mod headers;
mod identity;
mod label;
mod missing;
mod module;
mod plt;
mod sections;
mod symtab;
mod table;
mod vdso;
mod vdso32;

pub use address::{FileOffset, LinkAddress, Segment};
pub use file::{Elf, build_id, build_id_of};
pub use headers::build_id_in_notes;
pub use identity::{Identity, Inode, Stamp};
pub use label::{Label, LabelKind};
pub use missing::Missing;
pub use module::{MODULE_START, Relocation, Unlinked};
pub use plt::{Slot, Slots};
pub use sections::Section;
pub use table::{Claim, Names, SearchStep, Symbol, SymbolId, Table};
pub use vdso::{VDSO_NAME, running_vdso, running_vdso_build_id};
pub use vdso32::running_vdso32;
