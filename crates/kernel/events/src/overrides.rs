//! How an event is sampled where its own terms say so.

use ferf_diagnostic::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// It is the number of samples a second. `None` is the default, which yields to the kernel's limit without a word.
    Frequency(Option<u64>),
    /// It takes as many samples as the kernel allows.
    Highest,
    /// It is the number of events for each sample.
    Period(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallGraph {
    /// `depth` 0 is the kernel's limit.
    FramePointers { depth: u16 },
    /// Each sample holds the registers and this many bytes of stack, for a reader to unwind.
    Stack { bytes: u32 },
    /// Each sample holds the registers and this many bytes of stack, for the recorder to unwind.
    Unwind { bytes: u32 },
    /// It is the CPU's record of the calls in user space that have not returned.
    LastBranches,
}

impl CallGraph {
    /// This is the most stack that the kernel copies.
    pub const MAX_BYTES: u32 = 65528;

    /// `size` is the depth for `fp`, and the bytes of stack for `dwarf` and `unwind`.
    pub fn new(method: &str, size: Option<u64>) -> Result<CallGraph, Diagnostic> {
        match (method.to_ascii_lowercase().as_str(), size) {
            ("fp", None | Some(..=0xffff)) => {
                Ok(CallGraph::FramePointers { depth: size.unwrap_or(0) as u16 })
            }
            ("fp", _) => Err("the depth can be at most 65535".into()),
            ("dwarf", None | Some(1..=65528)) => {
                Ok(CallGraph::Stack { bytes: size.unwrap_or(8192).next_multiple_of(8) as u32 })
            }
            ("unwind", None | Some(1..=65528)) => Ok(CallGraph::Unwind {
                bytes: size.map_or(Self::MAX_BYTES, |size| size.next_multiple_of(8) as u32),
            }),
            ("dwarf" | "unwind", _) => Err("the stack's size must be from 1 to 65528 bytes".into()),
            ("lbr", None) => Ok(CallGraph::LastBranches),
            ("lbr", _) => Err("`lbr` takes no size: the CPU has a fixed number of registers for it".into()),
            _ => Err("expected fp or dwarf, or unwind or lbr".into()),
        }
    }
}

/// `Overrides` says how one event is sampled, whatever the flags say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    pub rate: Option<Rate>,
    pub time: Option<bool>,
    /// It is `Some(None)` for no call chains.
    pub call_graph: Option<Option<CallGraph>>,
    /// It is the `branch_sample_type`, which is 0 for no branches.
    pub branches: Option<u64>,
    pub stack_size: Option<u32>,
    pub max_stack: Option<u16>,
    pub inherit: Option<bool>,
    pub overwrite: Option<bool>,
}
