//! `ferf timechart record`.

use std::process::ExitCode;

use super::Parts;
use super::analysis::io::SYSCALLS;
use crate::record::parse::RingSizes;
use crate::record::tracepoints::{self, Tracepoints};
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, usage};
use crate::shared::flags::Name;
use crate::shared::flags::prelude::*;
use crate::shared::watching::EventFlag;

flags! {
    struct Flags {
        parts: Parts = all(),
        io_only: bool = switch("-I, --io-only", "only the system calls that read, write, sync and poll"),
        callchain: bool = switch("-g, --callchain", "record where tasks leave their CPUs, and who wakes them"),
        record: crate::record::Flags = rest()
            .preset(tracepoints::every_hit)
            .preset(|flags| (flags.watch.all_cpus, flags.mmap_pages) = (true, Some(RingSizes::of_pages(1024)))),
    }
}

pub const COMMAND: Command = Command {
    name: "timechart record",
    summary: "Record the scheduler and the power states, or I/O, on every CPU",
    action: &Run(run),
    inherits,
    examples: &[
        ("Record five seconds with call chains", "timechart record -g sleep 5"),
        ("Record the I/O of every task while a command runs", "timechart record -I -- git pull"),
    ],
    ..Command::based_on(&crate::record::COMMAND)
};

fn inherits(flag: Name) -> Result<bool> {
    if flag.is_among("power-only tasks-only output") { Ok(true) } else { tracepoints::inherits(flag) }
}

fn io_events() -> Result<Vec<EventFlag>> {
    // Every architecture has `read`, and the newer ones lack some of the others.
    let names = SYSCALLS.iter().map(|name| {
        let optional = if *name == "read" { "" } else { "?" };
        format!("sys_enter_{name}{optional} sys_exit_{name}{optional} ")
    });
    let (names, needs) = (&names.collect::<String>(), "a kernel built with CONFIG_FTRACE_SYSCALLS");
    let events = Tracepoints { system: "syscalls", names, needs }.events()?;
    // Otherwise each write of the recording would make more to write.
    Ok(events.into_iter().flat_map(|event| [event, EventFlag::ExcludeOwn]).collect())
}

fn cpu_events(parts: &Parts) -> Result<Vec<EventFlag>> {
    let (mut events, needs) = (Vec::new(), "a kernel built with CONFIG_EVENT_TRACING");
    if !parts.power_only {
        // perf reads only `sched_wakeup`. That often fires on the woken task's CPU, so only `sched_waking` names the waker.
        let names = "sched_wakeup sched_switch sched_waking? sched_wakeup_new?";
        events.extend(Tracepoints { system: "sched", names, needs }.events()?);
    }
    if !parts.tasks_only {
        let names = if parts.power_only { "cpu_frequency? cpu_idle" } else { "cpu_frequency? cpu_idle?" };
        events.extend(Tracepoints { system: "power", names, needs }.events()?);
    }
    Ok(events)
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    flags.parts.check()?;
    if flags.io_only && (flags.parts.power_only || flags.parts.tasks_only) {
        return Err(usage!("-I excludes -P and -T").fix("make two recordings"));
    }
    if flags.callchain && (flags.io_only || flags.parts.power_only) {
        cx.warn("a chart shows call chains only for the scheduler's events, which -I and -P leave out");
    }
    let mut record = flags.record.clone();
    record.call_chains |= flags.callchain;
    record.watch.add_first(if flags.io_only { io_events()? } else { cpu_events(&flags.parts)? });
    crate::record::run(cx, &record)
}
