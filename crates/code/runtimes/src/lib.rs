//! The frames of languages' runtimes, read from a running process that is never stopped or written to.
//!
//! The caller shows each mapped file to [`recognize`], once. For each process that maps a [`Runtime`], it makes a [`Reader`],
//! and gives that the process's samples soon after they were taken. A runtime is one module that implements the two traits,
//! and one entry in [`recognize`].
//!
//! Whatever a reader finds in [`Memory`] may be changing, freed or hostile. So it bounds every loop and size, checks what it
//! has read against the copied stack, and gives no name where it is in doubt.

#![forbid(unsafe_code)]

mod cpython;
mod functions;
mod hotspot;
mod mappings;
mod memory;
mod v8;
mod x86;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use cpython::exercise as exercise_cpython;
use ferf_abi::frame_list::{FrameList, ListedFrames};
use ferf_abi::{Cut, RuntimeFrame};
use ferf_diagnostic::Diagnostic;
use ferf_elf::Elf;
use ferf_unwind::{Registers, Snapshot};
pub use functions::{Function, Functions, Origin};
pub use hotspot::read_hotspot_image;
pub use mappings::{Mappings, Place};
pub use memory::{Memory, MemoryImage, ProcessMemory};
pub use v8::read_damaged_v8;

/// This function stands for frames that had changed by the time that they were read.
pub const UNCONFIRMED: &str = "[unconfirmed]";

/// This function stands for one frame whose name could not be read, or not for certain.
const UNKNOWN: &str = "[unknown]";

/// It is an error if the file is a runtime's, but of a version or a build that ferf cannot read.
pub type Recognized = Result<Arc<dyn Runtime>, Diagnostic>;

/// Returns the runtime that a program or a library is, if it is one.
pub fn recognize(elf: &Elf) -> Option<Recognized> {
    [cpython::recognize, hotspot::recognize, v8::recognize].iter().find_map(|recognize| recognize(elf))
}

/// A `Runtime` is what a file says of itself. All processes that map the file share it.
pub trait Runtime: Send + Sync {
    /// Returns what is shown as the object of its frames, such as `[python]`.
    fn object_name(&self) -> &'static str;

    /// Returns how long a sample may wait before it is read.
    fn patience(&self) -> Duration;

    /// Returns where a process keeps its frames, if they are not on its stack. They can then be copied with each sample.
    fn frame_list(&self, _bias: u64) -> Option<FrameList> {
        None
    }

    /// Returns whether a process needs [`Reader::watch`] even before its first sample.
    fn needs_watching(&self) -> bool {
        false
    }

    /// Returns a reader for a process that has the file `bias` bytes above its link-time addresses. The runtime may not
    /// have started there yet.
    fn reader(self: Arc<Self>, bias: u64) -> Box<dyn Reader>;
}

/// A `Sample` is a thread at one moment, with what a reader needs to make frames of it.
pub struct Sample<'a> {
    pub snapshot: &'a Snapshot<'a>,
    /// It is in nanoseconds, and 0 if the event has no times.
    pub time: u64,
    /// It is that moment on the reader's own clock, or an earlier one where that is not known.
    pub taken: Instant,
    pub tid: i32,
    /// It is the process as it is now, which is later than the sample.
    pub memory: &'a dyn Memory,
    /// It is the copy of [`Runtime::frame_list`] from the sample's moment, if one was made.
    pub listed: Option<&'a ListedFrames>,
    pub(crate) functions: &'a Functions,
    pub(crate) origin: &'a Arc<Origin>,
    pub(crate) mappings: Option<&'a dyn Mappings>,
}

impl<'a> Sample<'a> {
    pub fn new(
        snapshot: &'a Snapshot<'a>,
        (time, tid): (u64, i32),
        memory: &'a dyn Memory,
        functions: &'a Functions,
        origin: &'a Arc<Origin>,
    ) -> Sample<'a> {
        let taken = Instant::now();
        Sample { snapshot, time, taken, tid, memory, listed: None, functions, origin, mappings: None }
    }

    /// Returns the number that frames know a function by. It takes a lock, so readers keep the result.
    pub fn function(&self, name: &str, file: &str) -> u32 {
        self.functions.number(Function { origin: self.origin.clone(), name: name.into(), file: file.into() })
    }

    /// Returns a frame that has a name, but neither a file nor a line.
    pub(crate) fn marker(&self, name: &str) -> RuntimeFrame {
        RuntimeFrame { function: self.function(name, ""), line: 0 }
    }
}

/// A `NativeFrame` is a frame of machine code.
#[derive(Clone, Copy)]
pub struct NativeFrame {
    pub registers: Registers,
    /// It is false if the program counter is a return address.
    pub exact: bool,
}

/// A `Reader` finds the frames of one runtime in one process. A runtime that has its frames on the thread's stack
/// implements [`Self::unwind`], and one that keeps a list of its own implements [`Self::interleave`].
pub trait Reader: Send {
    /// Looks at the process between samples, so that it can later tell what has stayed the same since before one.
    fn watch(&mut self, _memory: &dyn Memory) {}

    /// Sees each frame, from the innermost outwards, and returns `None` unless it is one of the runtime's. Otherwise it turns
    /// `frame` into the caller, or says why it cannot. A program counter of 0 ends the stack.
    ///
    /// What it adds to `out`, from the innermost function outwards, is shown in place of the frame's address.
    fn unwind(
        &mut self,
        _sample: &Sample,
        _frame: &mut NativeFrame,
        _out: &mut Vec<RuntimeFrame>,
    ) -> Option<Result<(), Cut>> {
        None
    }

    /// Sees the finished stack. It adds its frames to `out` from the innermost outwards, each with the index of the native
    /// frame that ran it, or with the length of `native` if that was cut off. Returns `false` if it has put [`UNCONFIRMED`] in
    /// place of some.
    fn interleave(
        &mut self,
        _sample: &Sample,
        _native: &[NativeFrame],
        _out: &mut Vec<(usize, RuntimeFrame)>,
    ) -> bool {
        true
    }

    /// Returns why it has given up on the process, if it has. A runtime may tell its version only once it runs.
    fn failure(&self) -> Option<Diagnostic> {
        None
    }
}

/// Adds a test's model of a process to a fuzz target's first inputs, if `fuzz/seed` has asked for that.
#[cfg(test)]
fn keep_as_seed(target: &str, input: &[u8]) {
    if let Ok(roots) = std::env::var("FERF_FUZZ_ROOTS") {
        let corpus = format!("{roots}/{target}/corpus");
        let number = std::fs::read_dir(&corpus).unwrap().count();
        std::fs::write(format!("{corpus}/model{number}"), input).unwrap();
    }
}
