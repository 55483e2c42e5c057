//! The flags that say what to sample, and when.

use ferf_abi::attr::{branch, field, flag};
use ferf_capture::Tasks;
use ferf_diagnostic::{Diagnostic, Sink};
use ferf_events::{CallGraph, EventSet, Made, Purpose, Rate, Recipe};
use ferf_machine::Machine;
use ferf_recorder::Sampling;

use super::Flags;
use crate::shared::command::Context;
use crate::shared::failure::{Result, usage};
use crate::shared::reading;
use crate::shared::watching::events;

fn maker<'a>(
    cx: &'a Context,
    sink: &'a dyn Sink,
    flags: &Flags,
) -> Result<impl Fn(Recipe, &str) -> Result<Vec<Made>, Diagnostic> + use<'a>> {
    let files = reading::Flags { vmlinux: flags.vmlinux.clone(), ..Default::default() };
    Ok(events::maker_with(cx, sink, reading::files(cx, &files)?.vmlinux))
}

/// Returns the events of `--switch-output-event`.
pub fn triggers(cx: &Context, sink: &dyn Sink, flags: &Flags) -> Result<EventSet> {
    if flags.switch_output_event.is_empty() {
        return Ok(EventSet::default());
    }
    let (machine, maker) = (Machine::this(), maker(cx, sink, flags)?);
    let mut parser = ferf_events::Parser::new(&machine, Purpose::Sampling).with_maker(&maker);
    flags.switch_output_event.iter().try_for_each(|text| events::add(&mut parser, text))?;
    Ok(parser.set)
}

pub fn events(cx: &Context, sink: &dyn Sink, flags: &Flags) -> Result<EventSet> {
    let (machine, maker) = (Machine::this(), maker(cx, sink, flags)?);
    let mut parser = ferf_events::Parser::new(&machine, Purpose::Sampling).with_maker(&maker);
    events::add_typed(&mut parser, &flags.watch)?;
    if !flags.watch.has_events() && !flags.wall {
        events::add(&mut parser, "cycles")?;
        // A precise event reports an instruction from before its interrupt, and the stack is copied at the interrupt.
        let method = flags.chains().map(|chains| chains.method);
        let copies_stacks = matches!(method, Some(CallGraph::Stack { .. } | CallGraph::Unwind { .. }));
        // Most CPUs take no precise samples in guests.
        let has_guests = flags.watch.sides.is_some_and(ferf_samples::Sides::include_guests);
        parser.set.events.iter_mut().for_each(|event| event.max_precise = !copies_stacks && !has_guests);
    }
    for warning in events::avoid_faults(&mut parser.set, flags.watch.has_events(), &flags.watch)? {
        sink.warn(warning);
    }
    if flags.wall {
        super::wall::add_events(&mut parser, sink, flags)?;
    }
    if parser.set.events.is_empty() {
        events::add(&mut parser, "cpu-clock")?;
    }
    if flags.off_cpu {
        if flags.overwrite {
            return Err(usage!(
                "--off-cpu and --overwrite exclude each other: a wait is made of two records"
            ));
        }
        events::add(&mut parser, "context-switches/period=1,name=offcpu-time/")?;
        parser.set.events.last_mut().into_iter().for_each(|event| event.off_cpu = true);
    }
    Ok(parser.set)
}

fn rate(flags: &Flags) -> Result<Rate> {
    match (flags.freq, flags.count) {
        (Some(_), Some(_)) => {
            Err(usage!("cannot set frequency and period at the same time").fix("give only one of -F and -c"))
        }
        (frequency, period) => Ok(frequency.or(period.map(Rate::Period)).unwrap_or(Rate::Frequency(None))),
    }
}

/// Returns the `branch_sample_type`, or 0.
fn branches(flags: &Flags) -> Result<u64> {
    match (flags.branch_any, flags.branch_filter) {
        (true, Some(_)) => Err(usage!("-b and -j exclude each other").fix("-b is short for `-j any`")),
        (any, filter) => Ok(filter.unwrap_or(if any { branch::ANY } else { 0 })),
    }
}

fn bit(on: bool, bit: u64) -> u64 {
    if on { bit } else { 0 }
}

/// Returns the sample fields that the flags ask for.
fn added_fields(flags: &Flags) -> u64 {
    // As in perf: on x86 a weight has up to three latencies.
    let weight = if cfg!(target_arch = "x86_64") { field::WEIGHT_STRUCT } else { field::WEIGHT };
    bit(flags.timestamp == Some(true), field::TIME)
        | bit(flags.period == Some(true), field::PERIOD)
        | bit(flags.data, field::ADDR | field::DATA_SRC)
        | bit(flags.sample_mem_info, field::DATA_SRC)
        | bit(flags.raw_samples, field::RAW | field::CPU)
        | bit(flags.weight == Some(true), weight)
        | bit(flags.transaction, field::TRANSACTION)
        | bit(flags.sample_cpu, field::CPU)
        | bit(flags.all_cgroups, field::CGROUP)
        | bit(flags.sample_identifier, field::IDENTIFIER)
        | bit(flags.phys_data == Some(true), field::PHYS_ADDR)
        | bit(flags.data_page_size, field::DATA_PAGE_SIZE)
        | bit(flags.code_page_size, field::CODE_PAGE_SIZE)
}

pub fn sampling(flags: &Flags, tasks: Option<&Tasks>) -> Result<Sampling> {
    let chains = flags.chains();
    let inherit = !flags.watch.no_inherit.unwrap_or(matches!(tasks, Some(Tasks::Threads(_))));
    Ok(Sampling {
        rate: rate(flags)?,
        strict_rate: flags.strict_freq,
        call_graph: chains.map(|chains| chains.method),
        defers_call_chains: chains.is_some_and(|chains| chains.deferred),
        no_data_maps: flags.data_mmap == Some(false),
        branches: branches(flags)?,
        registers: flags.intr_regs.unwrap_or(0),
        user_registers: flags.user_regs.unwrap_or(0),
        added_fields: added_fields(flags),
        removed_fields: bit(flags.timestamp == Some(false), field::TIME)
            | bit(flags.period == Some(false), field::PERIOD),
        flags: bit(flags.stat, flag::INHERIT_STAT)
            | bit(flags.user_callchains, flag::EXCLUDE_CALLCHAIN_KERNEL)
            | bit(flags.kernel_callchains, flag::EXCLUDE_CALLCHAIN_USER)
            | bit(inherit, flag::INHERIT),
        sideband_flags: flag::KSYMBOL
            | bit(!flags.no_bpf_event, flag::BPF_EVENT)
            | bit(flags.switch_events || flags.latency, flag::CONTEXT_SWITCH)
            | bit(flags.all_cgroups, flag::CGROUP)
            | bit(flags.namespaces, flag::NAMESPACES)
            | bit(flags.has_build_ids_in_mmaps(), flag::BUILD_ID)
            | bit(flags.data_mmap.unwrap_or(flags.data), flag::MMAP_DATA),
        read_times: flags.stat || flags.running_time,
        // A wait that has not ended is measured on a clock that the recorder can read.
        clock: flags
            .clockid
            .value()
            .copied()
            .or((flags.off_cpu || flags.wall).then_some(libc::CLOCK_MONOTONIC)),
        overwrite: flags.overwrite,
        unbuffered: flags.no_buffering,
        without_samples: flags.no_samples,
        shortest_wait: flags.off_cpu_thresh.unwrap_or(0),
        ongoing_calls: None,
    })
}
