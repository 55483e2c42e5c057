//! From an address to a name, a source line and a caller.
//!
//! The caller describes each [`Object`] as the recording does, and asks a [`Symbolizer`] about addresses in
//! it, from any thread. The [`StoredNames`] of the recording answer first. Otherwise an object's symbols are loaded
//! when the first address hits it. Loading reads no names: they stay in the mapped file until one is shown, and
//! only then is it demangled. A file whose build id or [`Identity`] differs from the recorded one is never used;
//! [`Object::missing`] says why an object has no names.
//! Debug information and unwind tables are read in the same way: only for the addresses that ask.
//!
//! Each source of names has a crate of its own, and this one chooses among them. It re-exports their types where they
//! are a part of an [`Object`], a [`Search`] or an answer.

#![forbid(unsafe_code)]

mod binary;
mod code;
mod common;
mod dwarf;
mod finder;
mod go;
mod guest;
mod held;
mod kcore;
mod kernel_symbols;
mod memory;
mod name_writer;
mod object;
mod recorded_kernel;
mod rules;
mod source;
mod source_files;
mod stored;
mod symbolizer;
mod texts;
mod typed_code;
mod unnamed;

pub use binary::Binary;
pub use code::{Function, NoCode, Origin, Referent};
pub use common::Common;
pub use dwarf::{LineRange, Reader, Scope};
pub use ferf_buildid_cache::Cache;
pub use ferf_data_types::{Access, Instruction as TypedInstruction, Member};
pub use ferf_debuginfod::Debuginfod;
pub use ferf_elf::{
    FileOffset, Identity, Inode, Label, LabelKind, LinkAddress, Missing, Relocation, SearchStep, Segment,
    Stamp, SymbolId, VDSO_NAME,
};
pub use ferf_kallsyms::{KERNEL_NAME, KernelAnchor, LiveKallsyms, module_name};
pub use finder::Search;
pub use guest::{GUEST_KERNEL_NAME, Guest, GuestCode, GuestFiles, GuestPart};
pub use held::{FoundFile, FoundMap, HeldFiles};
pub use name_writer::{NameWriter, Usage};
pub use object::Object;
pub use source::Source;
pub use source_files::read_source;
pub use stored::{CodeLog, NewAddresses, StoredNames, StoredObject, relocate_names};
pub use symbolizer::{NoLine, Symbolizer};
pub use texts::TextId;
