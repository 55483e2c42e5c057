//! What a hardware trace asks of the other options, of its attr, and of the file.

use std::ops::Range;

use ferf_abi::attr::{field, flag};
use ferf_abi::auxtrace::{Format, Info, Pt, SPE_TIMESTAMPS};
use ferf_abi::{Attr, Encoder};
use ferf_capture::{AuxPlan, Capture, Tasks};
use ferf_events::{Event, EventSet, Rate};
use ferf_machine::{Machine, Tracer};

use crate::{Error, Options, Snapshots, Tracing, refused};

/// These are bits of IA32_RTIT_CTL, which the kernel takes as the config.
const CYC: u64 = 1 << 1;
const MTC: u64 = 1 << 9;
const TSC: u64 = 1 << 10;
const NO_RETURN_COMPRESSION: u64 = 1 << 11;
const MTC_PERIOD: u64 = 15 << 14;

/// `SPE_PHYSICAL_ADDRESSES` is the bit `pa_enable` in the config of an SPE event.
const SPE_PHYSICAL_ADDRESSES: u64 = 1 << 1;

/// It lists each term of `cs_etm` that changes what its packets mean, with the bits that it sets in TRCCONFIGR.
const ETM_TERMS: [(&str, u64); 6] = [
    ("branch_broadcast", 1 << 3),
    ("cycacc", 1 << 4),
    ("contextid1", 1 << 6),
    ("contextid2", 1 << 7 | 1 << 15),
    ("timestamp", 1 << 11),
    ("retstack", 1 << 12),
];

/// PTT's driver copies from four buffers of 4 MiB, and takes no smaller ring.
const PTT_RING: usize = 16 << 20;
const USUAL_RING: usize = 4 << 20;
/// With half the usual first ring, any user may lock this much.
pub(crate) const SMALLEST_RING: usize = 128 << 10;

pub(crate) fn event(set: &EventSet) -> Option<(&Event, Tracer)> {
    set.events.iter().find_map(|event| Some((event, event.tracer?)))
}

/// Returns the other events of the group that a trace leads.
pub(crate) fn followers(set: &EventSet) -> Range<usize> {
    let led = set.groups.iter().find(|group| set.events[group.events.start].tracer.is_some());
    led.map_or(0..0, |group| group.events.start + 1..group.events.end)
}

/// Refuses what cannot go together, and gives the Branch Trace Store its ring for each thread.
pub(crate) fn reconcile(options: &mut Options, machine: &Machine) -> Result<(), Error> {
    let (traced, Tracing { ring_size, snapshots, in_samples }) = (event(&options.events), options.tracing);
    // Its records have no times, so only their ring can say whose they are.
    options.per_thread |= matches!(traced, Some((_, Tracer::BranchTraceStore)));
    if options.per_thread && (options.cpus.is_some() || options.tasks == Some(Tasks::All)) {
        let what = "--per-thread and intel_bts follow threads, and not CPUs";
        return Err(refused(what, "give a command, -p or -t, without -a or -C"));
    }
    if in_samples.is_some() && (followers(&options.events).is_empty() || snapshots.is_some()) {
        let what = "--aux-sample needs a group that a hardware trace leads, and no -S";
        return Err(refused(what, "write the events as in -e '{intel_pt//u,branch-misses:u}'"));
    }
    let Some((event, tracer)) = traced else {
        return match ring_size.is_some() || snapshots.is_some() {
            true => {
                Err(refused("-S and the second size of -m are for a hardware trace", "add `-e intel_pt//`"))
            }
            false => Ok(()),
        };
    };
    let (pmu, sampling) = (tracer.pmu(), &options.sampling);
    let tracers: Vec<&Event> = options.events.events.iter().filter(|event| event.tracer.is_some()).collect();
    // Each kind of core has its own PMU for SPE, and so they share no ring.
    let is_apart = |(index, event): (usize, &&Event)| {
        event.tracer == Some(Tracer::Spe)
            && tracers[..index].iter().all(|other| other.attr.pmu != event.attr.pmu)
    };
    let by_frequency = |event: &&Event| {
        matches!(event.overrides.rate.unwrap_or(sampling.rate), Rate::Frequency(Some(_)) | Rate::Highest)
    };
    let smallest_ring = match tracer {
        Tracer::Spe => 2 * rustix::param::page_size(),
        Tracer::Ptt => PTT_RING,
        _ => 0,
    };
    let (what, fix) =
        if tracers.len() > 1 && (options.per_thread || !tracers.iter().enumerate().all(is_apart)) {
            ("a recording can have only one hardware trace".to_owned(), "give one such event")
        } else if tracer == Tracer::Spe && tracers.iter().any(by_frequency) {
            (
                "SPE samples every so many operations, and not at a frequency".to_owned(),
                "use -c or the term `period=`",
            )
        } else if tracer == Tracer::Ptt && (options.tasks != Some(Tasks::All) || snapshots.is_some()) {
            (format!("{pmu} traces a whole PCIe link, and has no snapshots"), "give -a, and leave out -S")
        } else if ring_size.is_some_and(|size| size < smallest_ring) {
            (
                format!("{pmu} needs an AUX ring of at least {} KiB", smallest_ring >> 10),
                "give -m more after its comma",
            )
        } else if options.live {
            (format!("a trace from {pmu} cannot be shown while it is made"), "use `ferf record`")
        } else if event.overrides.overwrite.unwrap_or(sampling.overwrite) {
            (format!("--overwrite is not for {pmu}"), "keep only the newest trace with -S")
        } else if !matches!(tracer, Tracer::BranchTraceStore | Tracer::Ptt) && sampling.clock.is_some() {
            (format!("{pmu} has its own clock, which -k and --off-cpu would replace"), "leave those out")
        } else if snapshots
            .and_then(|snapshots| snapshots.size)
            .zip(ring_size)
            .is_some_and(|(size, ring)| size > ring)
        {
            ("a snapshot cannot be larger than the AUX ring".to_owned(), "give -S less, or -m more")
        } else {
            for event in options.events.events.iter_mut().filter(|_| !options.per_thread) {
                event.attr.config |= event.config_by_cpu;
            }
            return check_cpus(options, machine);
        };
    Err(refused(what, fix))
}

/// Returns the CPUs that the trace can be made on.
fn cpus(options: &Options, machine: &Machine) -> Vec<u32> {
    options.cpus.clone().or_else(|| machine.online_cpus()).unwrap_or_default()
}

/// Refuses a trace of Arm's that the CPUs would not give as the file is to describe it.
fn check_cpus(options: &Options, machine: &Machine) -> Result<(), Error> {
    let (event, max_cpus) = match event(&options.events) {
        Some((event, Tracer::Spe)) => (event, Info::MAX_SPE_CPUS),
        Some((event, Tracer::CoreSight)) => (event, Info::MAX_CORESIGHT_CPUS),
        _ => return Ok(()),
    };
    let cpus = cpus(options, machine);
    if cpus.len() > max_cpus {
        return Err(refused(
            format!("a recording can describe {max_cpus} CPUs that trace"),
            "choose some with -C",
        ));
    }
    if event.tracer == Some(Tracer::Spe) {
        return Ok(());
    }
    let terms = etm_terms(event, machine);
    for cpu in cpus {
        let Some(unit) = machine.trace_unit(cpu) else {
            let fix = "load the module coresight-etm4x, or choose other CPUs with -C";
            return Err(refused(format!("CPU {cpu} has no ETMv4 or ETE unit"), fix));
        };
        if let Some((term, _)) = terms.iter().find(|(term, _)| !unit.supports(term)) {
            return Err(refused(
                format!("the trace unit of CPU {cpu} lacks `{term}`"),
                "leave that term out",
            ));
        }
    }
    Ok(())
}

/// Finds which of [`ETM_TERMS`] are on.
fn etm_terms(event: &Event, machine: &Machine) -> Vec<(&'static str, u64)> {
    let Some(pmu) = machine.pmu(Tracer::CoreSight.pmu()) else { return Vec::new() };
    let is_on = |term| event.attr.config & ferf_events::config_bits(machine, &pmu, term) != 0;
    ETM_TERMS.into_iter().filter(|(term, _)| is_on(*term)).collect()
}

/// Returns the largest rings to try, and whether smaller ones will do.
pub(crate) fn plan(options: &Options) -> (AuxPlan, bool) {
    let Tracing { ring_size, snapshots, in_samples } = options.tracing;
    // The kernel copies from a ring that is overwritten, of which nothing else is ever taken.
    let snapshots =
        snapshots.or(in_samples.map(|size| Snapshots { size: Some(2 * size as usize), at_end: false }));
    let tracer = event(&options.events).map(|(_, tracer)| tracer);
    let pages = if tracer == Some(Tracer::Spe) { 2 } else { 1 };
    let for_snapshot = snapshots.and_then(|snapshots| snapshots.size).map(usize::next_power_of_two);
    let asked = ring_size.or(for_snapshot.map(|size| size.max(pages * rustix::param::page_size())));
    let asked = asked.or((tracer == Some(Tracer::Ptt)).then_some(PTT_RING));
    let size = tracer.map_or(0, |_| asked.unwrap_or(USUAL_RING));
    (AuxPlan { size, snapshot: snapshots.map(|snapshots| snapshots.size.unwrap_or(size)) }, asked.is_none())
}

/// Takes from the tracing event's attr what is about samples, which it never makes.
pub(crate) fn configure(attr: &mut Attr, tracer: Tracer, plan: AuxPlan) {
    attr.set(flag::FREQ | flag::EXCLUDE_CALLCHAIN_USER | flag::EXCLUDE_GUEST, false);
    attr.sample_type &= field::IP | field::TID | field::TIME | field::CPU;
    (attr.branch_sample_type, attr.sample_regs_user, attr.sample_regs_intr) = (0, 0, 0);
    (attr.sample_stack_user, attr.sample_max_stack) = (0, 0);
    if tracer != Tracer::Spe {
        attr.sample_period = 1;
    }
    match tracer {
        Tracer::ProcessorTrace => {
            attr.aux_watermark = if plan.snapshot.is_some() { 0 } else { (plan.size / 4) as u32 };
        }
        // The driver ignores these fields. They tell a reader what the samples that it decodes will have.
        Tracer::Spe => {
            let physical = if attr.config & SPE_PHYSICAL_ADDRESSES != 0 { field::PHYS_ADDR } else { 0 };
            attr.sample_type |= field::DATA_SRC | physical;
        }
        // The records that give each CPU's trace id do not name the CPU themselves.
        Tracer::CoreSight => attr.sample_type |= field::CPU,
        Tracer::BranchTraceStore | Tracer::Ptt => {}
    }
}

/// Returns whether a trace by CPU has the times that, with context switches, say whose it is.
pub(crate) fn follows_switches(options: &Options) -> bool {
    match event(&options.events) {
        _ if options.per_thread => false,
        Some((event, Tracer::ProcessorTrace)) => event.attr.config & TSC != 0,
        Some((event, Tracer::Spe)) => event.attr.config & SPE_TIMESTAMPS != 0,
        Some((_, Tracer::CoreSight)) => true,
        _ => false,
    }
}

/// Returns whether the threads in a trace cannot be told apart.
pub(crate) fn is_anonymous(options: &Options, capture: &Capture) -> bool {
    let timed = follows_switches(options) && capture.time_conversion().is_some();
    // CoreSight's packets name the thread, and a PCIe link has none.
    let needs_times = matches!(event(&options.events), Some((_, Tracer::ProcessorTrace | Tracer::Spe)));
    needs_times && !options.per_thread && !timed
}

/// Returns the records that each file starts with, for a decoder.
pub(crate) fn preface(options: &Options, capture: &Capture, machine: &Machine) -> Vec<u8> {
    let mut e = Encoder::default();
    let Some((event, tracer)) = event(&capture.set) else { return e.out };
    let cpus = || cpus(options, machine).into_iter();
    let format = match tracer {
        Tracer::ProcessorTrace => Format::Pt(pt(options, event, machine)),
        Tracer::BranchTraceStore => Format::Bts,
        Tracer::Spe => {
            let pmus = machine.spe_pmus();
            Format::Spe(cpus().map(|cpu| machine.spe_cpu(&pmus, cpu)).collect())
        }
        Tracer::CoreSight => {
            let configuration = etm_terms(event, machine).iter().fold(0, |all, (_, bits)| all | bits);
            Format::CoreSight(
                cpus().filter_map(|cpu| Some(machine.trace_unit(cpu)?.block(configuration))).collect(),
            )
        }
        Tracer::Ptt => Format::Ptt,
    };
    let clock = capture.time_conversion();
    if let Some(clock) = clock {
        clock.encode(&mut e);
    }
    Info { pmu: event.attr.pmu, clock, snapshots: options.tracing.snapshots.is_some(), format }
        .encode(&mut e);
    e.out
}

fn pt(options: &Options, event: &Event, machine: &Machine) -> Pt {
    let (tsc_to_ctc, base_ratio) = machine.pt_ratios();
    Pt {
        tsc_bit: TSC,
        no_compression_bit: NO_RETURN_COMPRESSION,
        switches: if follows_switches(options) {
            2 + u64::from(options.tasks == Some(Tasks::All))
        } else {
            0
        },
        per_cpu: !options.per_thread,
        mtc_bit: MTC,
        mtc_period_bits: MTC_PERIOD,
        tsc_to_ctc,
        cyc_bit: CYC,
        base_ratio,
        filter: event.filter.clone().unwrap_or_default().into_bytes(),
    }
}
