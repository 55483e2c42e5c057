//! Recording the futex syscall, and checking that a recording has what the analysis needs.

use ferf_abi::attr::flag;
use ferf_diagnostic::Diagnostic;
use ferf_events::CallGraph;
use ferf_machine::Machine;
use ferf_recorder::Options;

use crate::record::{self, tracepoints};
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::Declinable;
use crate::shared::reading::traced::Trace;
use crate::shared::watching::EventFlag;

pub const ENTER: &str = "sys_enter_futex";
const EXIT: &str = "sys_exit_futex";

/// Puts the two tracepoints before any events that were typed, and returns the recorder's options.
pub fn options(cx: &Context, flags: &mut record::Flags) -> Result<Options> {
    let tracefs =
        Machine::this().tracefs().map_err(|cause| cause.context("cannot watch a program's locks"))?;
    if !tracefs.events("syscalls").iter().any(|event| event == ENTER) {
        return Err(failure!("this kernel has no tracepoint `syscalls:{ENTER}`")
            .fix("use a kernel that was built with CONFIG_FTRACE_SYSCALLS"));
    }
    // These fire with the registers of user space, so they need no permission to watch the kernel.
    flags.watch.add_first([ENTER, EXIT].map(|name| EventFlag::Event(format!("syscalls:{name}:u"))));
    tracepoints::every_hit(flags);
    if matches!(flags.call_graph, Declinable::Absent) {
        flags.call_graph = Declinable::Given(CallGraph::new("unwind", None)?.into());
    }
    // The mappings of data say which variable a word is in, and which processes share it.
    flags.data_mmap.get_or_insert(true);
    flags.user_callchains = true;
    let mut options = record::options(cx, cx, flags)?;
    if options.cpus.is_some() {
        return Err(usage!(
            "-C does not work with --user, because a wait can end on another CPU than it began on"
        )
        .fix("choose the processes with -p, or watch all CPUs with -a"));
    }
    options.sampling.ongoing_calls = Some(0);
    if let Some(exit) = options.events.events.get_mut(1) {
        exit.overrides.call_graph = Some(None);
    }
    Ok(options)
}

pub fn check(trace: &Trace) -> Result<()> {
    trace.need(&[ENTER], "futex", "lock record --user")?;
    trace.need(&[EXIT], EXIT, "lock record --user")
}

pub fn warn(cx: &Context, trace: &Trace) {
    let fix = "record with `ferf lock record --user`";
    if !trace.has_stacks(ENTER) {
        cx.warn(Diagnostic::new(
            "locks cannot be told from idle waits: the samples have no call chains",
            fix,
        ));
    }
    let has_data = trace.metadata().events.iter().any(|event| event.attr.has(flag::MMAP_DATA));
    if !has_data {
        cx.warn(Diagnostic::new(
            "locks have no names, and those that processes share no holders: the recording has no mappings of data",
            fix,
        ));
    }
}
