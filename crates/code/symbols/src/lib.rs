//! From an address to a name, a source line and a caller.
//!
//! The caller describes each [`Object`] as the recording does, and asks a [`Symbolizer`] about addresses in
//! it, from any thread. The [`StoredNames`] of the recording answer first. Otherwise an object's symbols are loaded
//! when the first address hits it. Loading reads no names: they stay in the mapped file until one is shown, and
//! only then is it demangled. A file whose build id or [`Identity`] differs from the recorded one is never used;
//! [`Object::missing`] says why an object has no names.
//! Debug information and unwind tables are read in the same way: only for the addresses that ask.

mod binary;
mod cache;
mod code;
mod common;
mod dwarf;
mod elf;
mod files;
mod finder;
mod held;
mod identity;
pub mod jit;
mod kallsyms_copy;
mod kcore;
mod kernel;
mod kernel_symbols;
mod memory;
mod missing;
mod modules;
mod object;
mod running;
mod sources;
mod stored;
mod symbolizer;
mod table;
mod texts;
mod unwind;

pub use binary::{Binary, Label, LabelKind};
pub use cache::{Bundle, Cache, Entry, Intake, IntakeReport, LeftOut, Original};
pub use code::{Function, NoCode, Origin, Referent, Relocation};
pub use common::Common;
pub use dwarf::{Reader, Scope};
pub use elf::{build_id, build_id_of, running_vdso_build_id};
pub use ferf_demangle::demangle;
pub use finder::{Debuginfod, DebuginfodProblem, Search, http_agent};
pub use held::{FoundFile, FoundMap, HeldFiles};
pub use identity::{Identity, Inode, Stamp};
pub use kallsyms_copy::LiveKallsyms;
pub use kernel::{
    KernelAnchor, running_generated_code, running_kernel_build_id, running_kernel_labels, running_kernel_text,
};
pub use missing::Missing;
pub use modules::{loaded_module_build_id, loaded_modules};
pub use object::{FileOffset, KERNEL_NAME, Object, Source, VDSO_NAME};
pub use running::{Image, KernelSymbol, RunningKernel};
pub use sources::{Stretch, read_source};
pub use stored::{CodeLog, NameWriter, StoredNames, StoredObject, Usage};
pub use symbolizer::{NoLine, Symbolizer};
pub use table::SymbolId;
pub use texts::TextId;
pub use unwind::{Arch, Framing, Landing, Lookup, RuleId, SFrame, Snapshot, Unwinder, Unwound, UsedRules};
