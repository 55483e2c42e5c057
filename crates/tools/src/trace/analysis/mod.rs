//! Syscalls, page faults and tracepoints in time order, with each syscall's entry joined to its exit.
//!
//! A [`Tracer`] is the lone worker of an ordered session. It gives each [`Line`] to a
//! [`Show`], and keeps a [`Summary`].

mod call;
mod coverage;
mod descriptors;
mod file_tables;
mod pairing;
mod roles;
mod selection;
mod summary;
mod task;
mod tracer;
mod values;

pub use call::{Call, Known};
pub use descriptors::changes_descriptors;
use ferf_process::NameId;
use ferf_samples::{Resolver, ThreadSample};
pub use file_tables::OpenFile;
pub use pairing::errno;
pub use roles::has_syscalls;
pub use selection::Selection;
pub use summary::{CallStatistics, Summary, SummaryMode, ThreadSummary};
pub use tracer::{Options, Tracer};
pub use values::{SocketAddress, Value};

/// A `Stage` says how much is known of a syscall when it is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It has not returned, or its exit was lost.
    Unfinished,
    /// It is one that never returns.
    Final,
    /// `continued` means that the call has been shown as unfinished.
    Returned { result: i64, duration: u64, continued: bool },
    /// Its entry came before the trace, was in the parent, or may have been lost.
    OnlyExit { result: i64 },
}

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Syscall(Known<'a>, Stage),
    Fault {
        major: bool,
    },
    /// It is any other sample. The tracepoint of one syscall's entry comes with its arguments.
    Event(Option<Known<'a>>),
    Lost(u64),
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// For a syscall, it is the time of its entry if there was one.
    pub time: u64,
    /// It is the time of the first event.
    pub origin: u64,
    pub pid: i32,
    pub tid: i32,
    /// It is the CPU at `time`, or -1 if that was not recorded.
    pub cpu: i32,
    pub name: Option<NameId>,
    pub subject: Subject<'a>,
    /// This sample completes the line.
    pub sample: Option<&'a ThreadSample<'a>>,
}

pub trait Show: Send {
    /// Returns whether it was shown.
    fn show(&mut self, resolver: &Resolver, line: &Line, out: &mut Vec<u8>) -> bool;

    /// Gets each sample of a chosen syscall's entry or exit, before any line that it gives rise to.
    fn syscall_sample(&mut self, _resolver: &Resolver, _sample: &ThreadSample, _out: &mut Vec<u8>) {}
}
