//! From `trace`'s flags to what `record` is to open.

use ferf_abi::attr::{flag, pmu, software};
use ferf_events::{Parser, Purpose, Rate};
use ferf_machine::Machine;
use ferf_recorder::Options;

use super::Flags;
use super::choice::{Choice, no_such};
use crate::record;
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::Declinable;
use crate::shared::watching::EventFlag;

/// Returns the two tracepoints of all syscalls, by the name that this kernel has for them.
pub fn syscall_events(machine: &Machine) -> Result<String> {
    let tracefs = machine.tracefs().map_err(|cause| cause.context("cannot trace syscalls"))?;
    for system in ["raw_syscalls", "syscalls"] {
        if tracefs.id(system, "sys_enter").map_err(|cause| cause.context("cannot trace syscalls"))?.is_some()
        {
            return Ok(format!("{system}:sys_enter,{system}:sys_exit"));
        }
    }
    Err(failure!("cannot trace syscalls: this kernel has no tracepoints for them")
        .fix("use a kernel with CONFIG_FTRACE_SYSCALLS"))
}

/// Returns a filter for the numbers that are `wanted`. `others` says whether those beyond the list are.
pub fn number_filter(wanted: &[bool], others: bool) -> Option<String> {
    let numbers: Vec<usize> = (0..wanted.len()).filter(|&number| wanted[number] != others).collect();
    // A filter must fit a page.
    let term = |run: &[usize]| match (run, others) {
        ([first, .., last], true) => format!("(id<{first}||id>{last})"),
        ([first, .., last], false) => format!("(id>={first}&&id<={last})"),
        (_, true) => format!("id!={}", run[0]),
        (_, false) => format!("id=={}", run[0]),
    };
    let terms: Vec<String> = numbers.chunk_by(|a, b| a + 1 == *b).map(term).collect();
    (!terms.is_empty()).then(|| terms.join(if others { "&&" } else { "||" }))
}

/// Rings that hold a good part of a second of a program that makes nothing but syscalls, if they may be locked.
pub fn usual_ring(machine: &Machine) -> Option<usize> {
    let share =
        (machine.memory_kb()? * 1024 / 64).min(256 << 20) as usize / machine.online_cpus()?.len().max(1);
    let privileged = rustix::process::geteuid().is_root() && machine.has_kernels_pids();
    (privileged && share >= 1 << 20).then(|| 1 << share.min(8 << 20).ilog2())
}

/// `syscall_filter` is for the kernel. The syscalls' events come first.
pub fn options(
    cx: &Context,
    flags: &Flags,
    choice: &Choice,
    syscall_filter: Option<String>,
) -> Result<Options> {
    let (machine, mut record) = (Machine::this(), flags.record.clone());
    let added = &mut record.watch.events;
    if choice.syscalls.is_some() {
        added.push(EventFlag::Event(syscall_events(&machine)?));
        added.extend(syscall_filter.map(EventFlag::Filter));
    }
    for events in &choice.events {
        let is_word = |item: &&String| !item.contains([':', '/', '{', '.']);
        if let Some(item) = events
            .items
            .iter()
            .filter(is_word)
            .find(|item| Parser::new(&machine, Purpose::Sampling).add(item).is_err())
        {
            return Err(no_such(item, &ferf_syscalls::Table::native(), ", or an event"));
        }
        added.push(EventFlag::Event(events.items.join(",")));
        added.extend(events.filters.iter().cloned().map(EventFlag::Filter));
    }
    added.extend(super::choice::configured(cx, flags).map(|events| EventFlag::Event(events.items.join(","))));
    let names = choice.fault_events().chain(flags.sched.then_some("sched:sched_stat_runtime"));
    added.extend(names.map(|name| EventFlag::Event(name.to_owned())));
    if added.is_empty() {
        return Err(usage!("--no-syscalls leaves nothing to trace")
            .fix("add tracepoints with -e, or page faults with -F"));
    }
    if matches!(record.call_graph, Declinable::Absent)
        && (flags.reading.max_stack.is_some() || flags.min_stack.is_some())
    {
        record.call_graph = Declinable::Given(ferf_events::CallGraph::new("dwarf", None)?.into());
    }
    record.sample_cpu |= flags.show_cpu;
    record.no_buildid = Some(true);
    record.data = choice.has_faults();
    record.switch_events = record.watch.cpu.is_some() && choice.syscalls.is_some();
    let mut options = record::options(cx, cx, &record)?;
    if options.schedule.as_ref().is_some_and(|times| times.len() != 1) {
        return Err(usage!("-D takes one delay for `trace`, such as 500"));
    }
    options.ring_size = options.ring_size.or(usual_ring(&machine));
    for event in &mut options.events.events {
        // Every fault and every switch is wanted, but not every nanosecond.
        if event.attr.pmu == pmu::SOFTWARE && event.attr.config > software::TASK_CLOCK {
            event.overrides.rate.get_or_insert(Rate::Period(1));
        }
    }
    if let ([entry, exit, ..], Some(_)) = (&mut options.events.events[..], &choice.syscalls) {
        entry.overrides.call_graph = Some(None);
        exit.attr.set(flag::EXCLUDE_CALLCHAIN_KERNEL, !flags.kernel_syscall_graph);
    }
    if let Some(runtime) = options.events.events.last_mut().filter(|_| flags.sched) {
        runtime.overrides.call_graph = Some(None);
    }
    Ok(options)
}
