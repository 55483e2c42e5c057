//! From options to the attrs to open. No I/O.

use ferf_abi::attr::{ARM64_LINK_REGISTER, branch, field, flag, pmu, read, software};
use ferf_abi::record::Header;
use ferf_abi::{Attr, SampleId, registers};
use ferf_capture::{AuxPlan, Request, Tasks};
use ferf_events::{CallGraph, Event, EventSet, Needs, Rate, WallRole};
use ferf_machine::{Limits, Reach};

use crate::{Error, Options, Sampling, refused, tracing};

pub(crate) struct Configured {
    pub set: EventSet,
    /// It is the event that ferf added to carry the side-band records, if it added one.
    pub dummy: Option<usize>,
    /// It is the frequency that was asked for, if it had to be lowered.
    pub capped: Option<u64>,
    /// It says for each event whether the recorder is to unwind its stacks.
    pub unwound: Vec<bool>,
}

/// `ibs` has the types of the machine's IBS PMUs, if it has any.
pub(crate) fn configure(
    options: &Options,
    limits: &Limits,
    aux: AuxPlan,
    ibs: &[u32],
) -> Result<Configured, Error> {
    let (sampling, max) = (&options.sampling, limits.max_sample_rate);
    let rates = options.events.events.iter().map(|event| rate(event, sampling));
    let asked = rates.filter_map(|rate| if let Rate::Frequency(asked) = rate { asked } else { None });
    let capped = asked.max().filter(|&asked| asked > max);
    if let (Some(asked), true) = (capped, sampling.strict_rate) {
        return Err(refused(
            format!("{asked} Hz is above the kernel's limit of {max} Hz"),
            "use `-F max`, or raise kernel.perf_event_max_sample_rate",
        ));
    }
    let mut set = options.events.clone();
    // Events on running tasks are opened enabled. Enabling them later races with new threads: one can inherit
    // a copy that is still off, and pass that on.
    let attached = options.tasks.as_ref().is_some_and(Tasks::is_attached);
    // Side-band records must keep coming while samples are off, overwritten or limited to part of the machine.
    let partial = |event: &Event| {
        let overwrites = event.overrides.overwrite.unwrap_or(sampling.overwrite);
        overwrites || event.tracer.is_some() || event.cgroup.is_some() || event.reach != Reach::Anywhere
    };
    let is_wall = set.events.iter().any(|event| event.wall_role.is_some());
    let partial = options.cpus.is_some()
        || is_wall
        || set.events.iter().any(partial)
        || set.events[0].overrides.inherit == Some(false);
    let dummy =
        (options.schedule.is_some() || options.control.is_some() || partial).then_some(set.events.len());
    let leader_samples = |index| set.events[set.leader_of(index).unwrap_or(index)].sample_read;
    let roles: Vec<_> = (0..set.events.len())
        .map(|index| (set.leader_of(index).is_some(), set.group_of(index).is_some(), leader_samples(index)))
        .collect();
    let sampled =
        (0..set.events.len()).map(|index| is_sampled(&set, index)).collect::<Result<Vec<_>, _>>()?;
    let traced = tracing::followers(&set);
    for (index, ((event, (member, grouped, leader_reads)), sampled)) in
        set.events.iter_mut().zip(roles).zip(sampled).enumerate()
    {
        let (rate, call_chains) = (rate(event, sampling), call_graph_of(event, sampling));
        let (attr, overrides) = (&mut event.attr, &event.overrides);
        common(attr, options);
        if sampled && !sampling.without_samples {
            attr.set(flag::FREQ, !matches!(rate, Rate::Period(_)));
            attr.sample_period = match rate {
                Rate::Frequency(asked) => asked.unwrap_or(4000).min(max),
                Rate::Highest => max,
                Rate::Period(period) => period,
            };
        }
        attr.sample_type |= if matches!(rate, Rate::Period(_)) { 0 } else { field::PERIOD };
        let payloads = attr.pmu == pmu::TRACEPOINT || attr.is_bpf_output();
        // Some tracepoints count by more than one, such as the nanoseconds of `sched_stat_runtime`.
        attr.sample_type |= if payloads { field::RAW | field::PERIOD } else { 0 };
        // The events of `--wall` become one, so their other records must all end in the same fields.
        attr.sample_type |= if payloads && event.wall_role.is_none() { field::CPU } else { 0 };
        if let Some(inherit) = overrides.inherit {
            attr.set(flag::INHERIT, inherit);
        }
        if event.sample_read || leader_reads {
            attr.sample_type |= field::READ | field::ID;
            attr.read_format |= if grouped { read::GROUP } else { 0 };
            // Readers take the values of an inherited event for each thread's own, and those of a CPU's are not.
            attr.flags &= !if is_cpu_wide(options) { flag::INHERIT | flag::INHERIT_STAT } else { 0 };
        }
        call_graph(attr, call_chains);
        // The first frame of the kernel's own chain is the program counter that goes with IBS's copy of the stack.
        let may_use_ibs = attr.uses_ibs(ibs) || (event.max_precise && !ibs.is_empty());
        if may_use_ibs && matches!(call_chains, Some(CallGraph::Unwind { .. })) {
            attr.set(flag::EXCLUDE_CALLCHAIN_USER, false);
        }
        // What is shown live cannot wait for a thread to return to user space, and the frames are the same.
        let walks_user = matches!(call_chains, Some(CallGraph::FramePointers { .. }))
            && !attr.has(flag::EXCLUDE_CALLCHAIN_USER);
        attr.set(flag::DEFER_CALLCHAIN, sampling.defers_call_chains && walks_user && !options.live);
        add_from_cpu(attr, overrides.branches.unwrap_or(sampling.branches), call_chains, sampling)?;
        attr.sample_max_stack = overrides.max_stack.unwrap_or(attr.sample_max_stack);
        attr.sample_type = (attr.sample_type | sampling.added_fields) & !sampling.removed_fields;
        if let Some(time) = overrides.time {
            attr.sample_type = attr.sample_type & !field::TIME | if time { field::TIME } else { 0 };
        }
        if let Some(tracer) = event.tracer {
            tracing::configure(attr, tracer, aux);
        }
        if let Some(size) = options.tracing.in_samples.filter(|_| traced.contains(&index)) {
            (attr.sample_type, attr.aux_sample_size) = (attr.sample_type | field::AUX, size);
        }
        if event.off_cpu {
            attr.sample_type |= field::TIME | field::PERIOD;
            attr.set(flag::CONTEXT_SWITCH, true);
        }
        attr.set(flag::WRITE_BACKWARD, overrides.overwrite.unwrap_or(sampling.overwrite));
        attr.set(flag::DISABLED, !member && (!attached || options.schedule.is_some()));
        attr.set(flag::ENABLE_ON_EXEC, !member && options.tasks.is_none() && options.schedule.is_none());
        if let Some(role) = event.wall_role {
            suit_role(attr, role);
        }
    }
    if dummy.is_some() {
        let mut attr = Attr {
            sample_period: 1,
            flags: flag::DISABLED | flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV,
            ..Attr::new(pmu::SOFTWARE, software::DUMMY)
        };
        common(&mut attr, options);
        attr.sample_type = (attr.sample_type | sampling.added_fields & field::CPU) & !sampling.removed_fields;
        // A trace starts in the middle of a task's turn on its CPU, and that turn's start says whose it is.
        let switches = tracing::follows_switches(options);
        attr.set(flag::CONTEXT_SWITCH, switches || is_wall);
        attr.set(flag::ENABLE_ON_EXEC, options.tasks.is_none() && !switches);
        attr.set(flag::DISABLED, !(attached || (switches && options.tasks.is_none())));
        set.events.push(Event { name: "dummy:u".to_owned(), attr, ..Event::default() });
    }
    let unwinds = |event: &Event| unwinds(event, sampling);
    let unwound: Vec<bool> =
        set.events.iter().map(|event| event.attr.samples(field::STACK_USER) && unwinds(event)).collect();
    // perf's unwinders find a file's load address from its first mapping, which is not executable.
    let data_maps = set.events.iter().any(|event| event.attr.samples(field::STACK_USER) && !unwinds(event));
    Attr::share_size(set.events.iter_mut().map(|event| &mut event.attr));
    for attr in set.events.iter_mut().map(|event| &mut event.attr) {
        attr.flags &= !if options.per_thread { flag::INHERIT | flag::INHERIT_STAT } else { 0 };
    }
    let pairs_waits = is_wall || set.events.iter().any(|event| event.off_cpu);
    let defers = set.events.iter().any(|event| event.attr.has(flag::DEFER_CALLCHAIN));
    let tracker = &mut set.events[dummy.unwrap_or(0)].attr;
    tracker.sample_type |= if pairs_waits { field::TIME } else { 0 };
    tracker.flags |=
        flag::MMAP | flag::MMAP2 | flag::COMM | flag::COMM_EXEC | flag::TASK | sampling.sideband_flags;
    tracker.set(flag::DEFER_OUTPUT, defers);
    tracker.sample_type |= if defers { field::TIME } else { 0 };
    tracker.flags |= if data_maps && !sampling.no_data_maps { flag::MMAP_DATA } else { 0 };
    identify(&mut set, options);
    for event in &set.events {
        if let Some(Needs(_, name, flag)) =
            event.sample_filter.needs().find(|needs| !event.attr.samples(needs.0))
        {
            return Err(refused(
                format!("the filter of `{}` needs PERF_SAMPLE_{name}, which its samples lack", event.name),
                format!("add {flag}"),
            ));
        }
    }
    Ok(Configured { set, dummy, capped, unwound })
}

fn suit_role(attr: &mut Attr, role: WallRole) {
    attr.sample_type |= field::TIME | field::PERIOD;
    // A span's stack must be whole when the recorder gets it.
    attr.set(flag::DEFER_CALLCHAIN, false);
    match role {
        // It is open on whole CPUs, so no exec starts it.
        WallRole::Wakeups { .. } => attr.set(flag::DISABLED | flag::ENABLE_ON_EXEC | flag::INHERIT, false),
        // The kernel samples every hit of a software event whose samples have a period.
        WallRole::SomeSwitches => attr.sample_type &= !field::PERIOD,
        _ => {}
    }
    if !role.is_on(false) {
        attr.flags = attr.flags & !flag::ENABLE_ON_EXEC | flag::DISABLED;
    }
}

pub(crate) fn unwinds(event: &Event, sampling: &Sampling) -> bool {
    matches!(call_graph_of(event, sampling), Some(CallGraph::Unwind { .. }))
}

/// Every hit of a tracepoint or a breakpoint is wanted, unless a flag or a term says otherwise.
fn rate(event: &Event, sampling: &Sampling) -> Rate {
    let every =
        matches!(event.attr.pmu, pmu::TRACEPOINT | pmu::BREAKPOINT) && sampling.rate == Rate::Frequency(None);
    let usual = event.usual_period.filter(|_| sampling.rate == Rate::Frequency(None)).map(Rate::Period);
    event.overrides.rate.or(usual).unwrap_or(if every { Rate::Period(1) } else { sampling.rate })
}

fn call_graph_of(event: &Event, sampling: &Sampling) -> Option<CallGraph> {
    if let Some(WallRole::Wakeups { .. }) = event.wall_role {
        return None;
    }
    let overrides = &event.overrides;
    let implied =
        overrides.max_stack.or(event.off_cpu.then_some(0)).map(|depth| CallGraph::FramePointers { depth });
    match (overrides.call_graph.unwrap_or(sampling.call_graph.or(implied)), overrides.stack_size) {
        (Some(CallGraph::Stack { .. }), Some(bytes)) => Some(CallGraph::Stack { bytes }),
        (Some(CallGraph::Unwind { .. }), _) if sampling.flags & flag::EXCLUDE_CALLCHAIN_USER != 0 => {
            Some(CallGraph::FramePointers { depth: 0 })
        }
        (Some(CallGraph::Unwind { .. }), Some(bytes)) => Some(CallGraph::Unwind { bytes }),
        (call_graph, _) => call_graph,
    }
}

/// Returns whether an event takes samples. With `:S` one does that for its whole group.
fn is_sampled(set: &EventSet, index: usize) -> Result<bool, Error> {
    let reads = set.events[set.leader_of(index).unwrap_or(index)].sample_read;
    match set.sampler_of(index).filter(|_| reads) {
        Some(sampler) => Ok(sampler == index),
        None if set.events[index].is_topdown => Err(refused(
            "Intel's top-down shares cannot be sampled, and neither can the `slots` that leads them",
            "let another event's samples read them, as in -e '{slots,cycles,topdown-retiring}:S'",
        )),
        None => Ok(true),
    }
}

/// Returns whether events are opened on whole CPUs, and not on tasks.
fn is_cpu_wide(options: &Options) -> bool {
    options.tasks.as_ref().map_or(options.cpus.is_some(), |tasks| *tasks == Tasks::All)
}

fn common(attr: &mut Attr, options: &Options) {
    let sampling = &options.sampling;
    let cpu_wide = is_cpu_wide(options) || options.cpus.is_some();
    let traced = tracing::event(&options.events).is_some();
    attr.sample_type = field::IP | field::TID;
    // As in perf. With times, a decoder would match a thread's trace with context switches that it does not need.
    attr.sample_type |= if traced && options.per_thread { 0 } else { field::TIME };
    attr.sample_type |= if cpu_wide || (traced && !options.per_thread) { field::CPU } else { 0 };
    attr.read_format = read::ID
        | read::LOST
        | if sampling.read_times { read::TOTAL_TIME_ENABLED | read::TOTAL_TIME_RUNNING } else { 0 };
    attr.flags |= flag::SAMPLE_ID_ALL | sampling.flags;
    attr.set(flag::USE_CLOCKID, sampling.clock.is_some());
    attr.clockid = sampling.clock.unwrap_or(0);
    attr.wakeup = sampling.unbuffered.into();
}

fn call_graph(attr: &mut Attr, call_graph: Option<CallGraph>) {
    match call_graph {
        None => return,
        Some(CallGraph::FramePointers { depth }) => {
            attr.sample_max_stack = depth;
            // A function that calls nothing has no frame there, and only this register knows its caller.
            if cfg!(target_arch = "aarch64") {
                attr.sample_type |= field::REGS_USER;
                attr.sample_regs_user = ARM64_LINK_REGISTER;
            }
        }
        Some(CallGraph::LastBranches) => {
            attr.sample_type |= field::BRANCH_STACK;
            attr.branch_sample_type =
                branch::USER | branch::CALL_STACK | branch::NO_CYCLES | branch::NO_FLAGS | branch::HW_INDEX;
        }
        Some(CallGraph::Stack { bytes } | CallGraph::Unwind { bytes }) => {
            attr.sample_type |= field::REGS_USER | field::STACK_USER;
            (attr.sample_regs_user, attr.sample_stack_user) = (registers::GENERAL, bytes);
            attr.set(flag::EXCLUDE_CALLCHAIN_USER, true);
        }
    }
    attr.sample_type |= field::CALLCHAIN;
}

/// Branches and registers, which some kinds of call chain have their own use for.
fn add_from_cpu(
    attr: &mut Attr,
    branches: u64,
    chains: Option<CallGraph>,
    sampling: &Sampling,
) -> Result<(), Error> {
    match chains {
        Some(CallGraph::LastBranches) if branches != 0 => {
            return Err(refused(
                "`--call-graph lbr` excludes -b and -j: the CPU has one set of registers, for either its open calls or its last branches",
                "take call chains with `--call-graph fp` or `unwind` instead",
            ));
        }
        Some(CallGraph::LastBranches) if attr.has(flag::EXCLUDE_USER) => {
            return Err(refused(
                "`--call-graph lbr` has calls in user space only, which the event leaves out",
                "use -g, which has the kernel's",
            ));
        }
        Some(CallGraph::Unwind { .. }) if sampling.user_registers != 0 => {
            return Err(refused(
                "`--call-graph unwind` uses up the registers that --user-regs is to keep",
                "use `--call-graph dwarf`, which keeps them all",
            ));
        }
        _ => {}
    }
    attr.branch_sample_type |= branches;
    attr.sample_regs_intr = sampling.registers;
    attr.sample_regs_user |= sampling.user_registers;
    let asked = [
        (branches, field::BRANCH_STACK),
        (sampling.registers, field::REGS_INTR),
        (sampling.user_registers, field::REGS_USER),
    ];
    attr.sample_type |= asked.iter().filter(|(mask, _)| *mask != 0).fold(0, |all, (_, field)| all | field);
    Ok(())
}

/// Gives records an id wherever one event's must be told from another's.
fn identify(set: &mut EventSet, options: &Options) {
    // A thread that is attached to twice has two ids, which is how its second sampler is dropped.
    let attached =
        options.tasks.as_ref().is_some_and(Tasks::is_attached) && options.sampling.flags & flag::INHERIT != 0;
    let asked = options.sampling.added_fields & field::IDENTIFIER != 0 || tracing::event(set).is_some();
    if set.events.len() > 1 || attached {
        let alike =
            !asked && set.events.iter().all(|event| event.attr.sample_type == set.events[0].attr.sample_type);
        set.events
            .iter_mut()
            .for_each(|event| event.attr.sample_type |= if alike { field::ID } else { field::IDENTIFIER });
    }
}

/// Returns the size of a ring: what was asked for, or else all that any user may lock.
pub(crate) fn ring_size(
    options: &Options,
    set: &EventSet,
    limits: &Limits,
    page: usize,
) -> Result<usize, Error> {
    let rings = 1 + usize::from(set.events.iter().any(|event| event.attr.has(flag::WRITE_BACKWARD)));
    let allowed = (limits.mlock_kb as usize).saturating_mul(1024).saturating_sub(page) / rings;
    let size = options.ring_size.unwrap_or(page.max(1 << allowed.clamp(1, 8 << 20).ilog2()));
    let largest = set
        .events
        .iter()
        .map(|event| largest_sample(&event.attr, set.events.len(), limits))
        .max()
        .unwrap_or(0);
    if size <= largest {
        let fix = format!("use `-m {}` or more", (largest + 1).next_power_of_two().div_ceil(page));
        return Err(refused(
            format!("a ring of {size} bytes cannot hold one sample, which can take {largest}"),
            fix,
        ));
    }
    Ok(size)
}

/// Returns the ring that copied stacks should have, if the user may lock it. The kernel takes a copy's whole room in
/// the ring however short the stack is, and this is for about an eighth of a second at up to 16 kHz.
pub(crate) fn ring_for_stacks(set: &EventSet, cpus: usize, memory: u64) -> usize {
    let copying = || set.events.iter().map(|event| &event.attr).filter(|attr| attr.sample_stack_user > 0);
    let copy = copying().map(|attr| attr.sample_stack_user as usize).max().unwrap_or(0);
    let frequency = copying().filter(|attr| attr.has(flag::FREQ)).map(|attr| attr.sample_period).max();
    let samples = (frequency.unwrap_or(0) / 8).clamp(512, 2048).next_power_of_two() as usize;
    let share = (memory / 16).min(1 << 30) as usize / cpus.max(1);
    (samples * copy.next_power_of_two()).min(1 << share.max(1).ilog2())
}

/// Has the kernel wake the recorder long before the ring is half full, which is when it otherwise would.
pub(crate) fn wake_early(set: &mut EventSet, ring_size: usize) {
    for event in set.events.iter_mut().filter(|event| event.attr.wakeup == 0) {
        let size = if event.has_side_ring { Request::side_ring_size(ring_size) } else { ring_size };
        event.attr.set(flag::WATERMARK, true);
        event.attr.wakeup = (size / 8) as u32;
    }
}

/// Gives the records that `--wall` has its totals from a ring of their own. Copied stacks can fill one in milliseconds.
pub(crate) fn set_switches_apart(set: &mut EventSet, dummy: Option<usize>) {
    let is_wall = set.events.iter().any(|event| event.wall_role.is_some());
    for (index, event) in set.events.iter_mut().enumerate().filter(|_| is_wall) {
        event.has_side_ring =
            Some(index) == dummy || matches!(event.wall_role, Some(WallRole::Wakeups { .. }));
    }
}

fn largest_sample(attr: &Attr, events: usize, limits: &Limits) -> usize {
    const MARKERS: usize = 8;
    /// Arm's BRBE has the most.
    const BRANCHES: usize = 64;
    let depth =
        if attr.sample_max_stack > 0 { attr.sample_max_stack.into() } else { limits.max_stack as usize };
    let words = attr.sample_type.count_ones() as usize
        + (attr.sample_regs_user.count_ones() + attr.sample_regs_intr.count_ones()) as usize
        + if attr.samples(field::BRANCH_STACK) { 1 + 3 * BRANCHES } else { 0 }
        + if attr.samples(field::CALLCHAIN) { depth + MARKERS } else { 0 }
        + if attr.samples(field::READ) { 2 + 3 * events } else { 0 };
    // After a loss, the kernel needs room for the record that says so too.
    let lost = 24 + SampleId::size(attr);
    (Header::SIZE + 8 * words + attr.sample_stack_user as usize).min(usize::from(u16::MAX)) + lost
}
