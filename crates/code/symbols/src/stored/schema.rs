//! The stored form of a recording's names: Protocol Buffers, so that later versions can add fields.
//!
//! It is a stored format. A tag keeps its meaning for good, and `docs/reference/format.md` says where the message lies.

use prost::{Enumeration, Message};

#[derive(Message)]
pub(crate) struct Names {
    #[prost(message, repeated, tag = 1)]
    pub objects: Vec<Object>,
    #[prost(message, repeated, tag = 2)]
    pub code_logs: Vec<CodeLog>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
pub(crate) enum Kind {
    File = 0,
    Vdso = 1,
    Kernel = 2,
    Module = 3,
    JitMap = 4,
    Vdso32 = 5,
}

#[derive(Message)]
pub(crate) struct Object {
    #[prost(enumeration = "Kind", tag = 1)]
    pub kind: i32,
    /// It is empty for the kernel, which recordings call by several names.
    #[prost(bytes, tag = 2)]
    pub path: Vec<u8>,
    #[prost(bytes, tag = 3)]
    pub build_id: Vec<u8>,
    /// This is set for a file without a build id.
    #[prost(message, optional, tag = 4)]
    pub inode: Option<Inode>,
    #[prost(message, optional, tag = 5)]
    pub stamp: Option<Stamp>,
    /// This is set for a JIT's map, in nanoseconds since 1970.
    #[prost(uint64, optional, tag = 6)]
    pub process_started: Option<u64>,
    /// For the kernel, this is the address of its anchor, which differs with each boot.
    #[prost(uint64, tag = 7)]
    pub anchor: u64,
    #[prost(enumeration = "Symbols", tag = 8)]
    pub symbols: i32,
    /// It is a [`Content`], which is decoded only if the object is asked about. It is absent if the recorder could not
    /// read the file.
    #[prost(bytes, optional, tag = 9)]
    pub content: Option<Vec<u8>>,
}

/// `Symbols` says which names the object's file had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub(crate) enum Symbols {
    All = 0,
    Exported = 1,
    None = 2,
}

#[derive(Message)]
pub(crate) struct Inode {
    #[prost(uint32, tag = 1)]
    pub major: u32,
    #[prost(uint32, tag = 2)]
    pub minor: u32,
    #[prost(uint64, tag = 3)]
    pub number: u64,
    #[prost(uint64, tag = 4)]
    pub generation: u64,
}

#[derive(Message)]
pub(crate) struct Stamp {
    #[prost(uint64, tag = 1)]
    pub size: u64,
    /// It is in nanoseconds since 1970.
    #[prost(int64, tag = 2)]
    pub modified: i64,
}

/// Offsets are those in the file. For the kernel and for generated code they are addresses, and for a module they count
/// from its start.
#[derive(Message)]
pub(crate) struct Content {
    #[prost(message, repeated, tag = 1)]
    pub functions: Vec<Function>,
    #[prost(message, repeated, tag = 2)]
    pub inlined: Vec<Inlined>,
    /// They are mangled, as all names are.
    #[prost(bytes, repeated, tag = 3)]
    pub inlined_names: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = 4)]
    pub rules: Vec<ferf_unwind::schema::Rule>,
    /// It is true if the writer could read the tables of 32-bit x86 code. One that could not has stored that code as
    /// having none.
    #[prost(bool, tag = 5)]
    pub knows_32_bit: bool,
    /// It holds the functions that have no symbol, as far as the unwind table gives their extents.
    #[prost(message, repeated, tag = 6)]
    pub unnamed: Vec<Extent>,
}

#[derive(Message)]
pub(crate) struct Extent {
    #[prost(uint64, tag = 1)]
    pub start: u64,
    #[prost(uint64, tag = 2)]
    pub size: u64,
}

/// This is a function, or a variable whose address a sample holds.
#[derive(Message)]
pub(crate) struct Function {
    #[prost(uint64, tag = 1)]
    pub start: u64,
    #[prost(uint32, tag = 2)]
    pub size: u32,
    /// It holds its aliases too, because which one is shown depends on whether they are demangled.
    #[prost(bytes, repeated, tag = 3)]
    pub names: Vec<Vec<u8>>,
    #[prost(bool, tag = 4)]
    pub is_plt_stub: bool,
    /// It is true if its last instruction is a call, whose return address therefore lies outside it.
    #[prost(bool, tag = 5)]
    pub ends_with_call: bool,
    /// It is true if it is one of the kernel's functions for taking locks and for scheduling.
    #[prost(bool, tag = 6)]
    pub is_waiting_code: bool,
}

/// An `Inlined` holds the functions that were inlined at one instruction.
#[derive(Message)]
pub(crate) struct Inlined {
    #[prost(uint64, tag = 1)]
    pub offset: u64,
    /// It holds places in [`Content::inlined_names`], from the innermost function outwards.
    #[prost(uint32, repeated, tag = 2)]
    pub names: Vec<u32>,
    /// It is true if the debug information does not cover the instruction.
    #[prost(bool, tag = 3)]
    pub uncovered: bool,
}

/// A `CodeLog` holds generated code whose name depends on the time: that of a jitdump, and that of a map which reuses
/// addresses.
#[derive(Clone, Message)]
pub struct CodeLog {
    #[prost(int32, tag = 1)]
    pub pid: i32,
    /// It is the path of the process's jitdump. It is empty for the log of a map.
    #[prost(bytes, tag = 2)]
    pub dump_path: Vec<u8>,
    /// For a dump, this is the time of its mmap record. For a map, it is the time of the exec that began the process,
    /// or 0.
    #[prost(uint64, tag = 3)]
    pub since: u64,
    /// For a map, this says whether the process was forked with its parent's generated code.
    #[prost(bool, tag = 4)]
    pub forked: bool,
    /// For a dump, this says how many loads and moves it had in all.
    #[prost(uint64, tag = 5)]
    pub placements: u64,
    /// It is a jitdump with only the code that was sampled, and with times on the samples' clock.
    #[prost(bytes, tag = 6)]
    pub records: Vec<u8>,
}
