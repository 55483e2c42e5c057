//! From an instruction to the type and the member that it accesses. No I/O.
//!
//! The caller gives a file's DWARF to [`DataTypes::new`], and asks for all the accesses of one x86-64 function at a time.
//! DWARF says where variables are, but compilers keep most pointers in registers that belong to no variable. So what is
//! known is carried from instruction to instruction, and dropped wherever two paths disagree.

#![forbid(unsafe_code)]

mod entries;
mod flow;
mod layout;
mod variables;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use gimli::{Dwarf, EndianSlice, RunTimeEndian};
pub use layout::Member;

use self::entries::{Die, Entries};
use self::variables::Global;

type Reader = EndianSlice<'static, RunTimeEndian>;

/// An `Access` says what an instruction reads or writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// It is so many bytes into a value of that type.
    Typed(Arc<Member>, u64),
    /// It is a push, a pop, a call or a return.
    StackOperation,
    StackCanary,
    NoMemory,
    /// Nothing is known of what the address points to.
    NoVariable,
    NoDebugInformation,
}

impl Access {
    /// Returns the type's name, or else perf's words for an access that has none.
    pub fn type_name(&self) -> &str {
        match self {
            Access::Typed(whole, _) => &whole.type_name,
            Access::StackOperation => "(stack operation)",
            Access::StackCanary => "(stack canary)",
            _ => "(unknown)",
        }
    }

    /// Returns that name with the offset and the member, as in `struct node +0x8 (key)`.
    pub fn with_member(&self) -> String {
        let Access::Typed(whole, offset) = self else { return self.type_name().to_owned() };
        let (path, shown) =
            (whole.path_to(*offset), if *offset == 0 { "0".to_owned() } else { format!("{offset:#x}") });
        format!("{} +{shown} ({})", whole.type_name, if path.is_empty() { "no field" } else { &path })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// It is counted from the function's start.
    pub distance: u64,
    pub mnemonic: String,
    pub access: Access,
}

pub struct DataTypes {
    entries: Entries,
    /// These are in order of address.
    globals: OnceLock<Vec<Global>>,
    layouts: Mutex<HashMap<Die, Arc<Member>>>,
}

impl DataTypes {
    pub fn new(dwarf: Dwarf<Reader>) -> DataTypes {
        DataTypes { entries: Entries::new(dwarf), globals: OnceLock::new(), layouts: Mutex::default() }
    }

    fn layout(&self, whole: Die) -> Arc<Member> {
        let mut layouts = self.layouts.lock().unwrap_or_else(PoisonError::into_inner);
        layouts.entry(whole).or_insert_with(|| Arc::new(self.entries.layout(whole))).clone()
    }
}

/// Returns what each instruction of the function at `address` accesses. Without `types`, only the use of the stack is known.
pub fn accesses(types: Option<&DataTypes>, bytes: &[u8], address: u64) -> Vec<Instruction> {
    let operations = ferf_disassembly::operations(bytes, address);
    let accesses = flow::accesses(types, &operations);
    let instruction = |(operation, access): (ferf_disassembly::Operation, Access)| Instruction {
        distance: operation.address.wrapping_sub(address),
        mnemonic: operation.mnemonic,
        access,
    };
    operations.into_iter().zip(accesses).map(instruction).collect()
}
