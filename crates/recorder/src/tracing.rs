//! What a hardware trace asks of the other options, of its attr, and of the file.

use ferf_abi::attr::{field, flag};
use ferf_abi::auxtrace::{Info, Pt};
use ferf_abi::{Attr, Encoder};
use ferf_capture::{AuxPlan, Capture, Tasks};
use ferf_events::{Event, EventSet};
use ferf_machine::{Machine, Tracer};

use crate::{Error, Options, refused};

/// Bits of IA32_RTIT_CTL, which the kernel takes as the config.
const CYC: u64 = 1 << 1;
const MTC: u64 = 1 << 9;
const TSC: u64 = 1 << 10;
const NO_RETURN_COMPRESSION: u64 = 1 << 11;
const MTC_PERIOD: u64 = 15 << 14;

const USUAL_RING: usize = 4 << 20;
/// With half the usual first ring, any user may lock this much.
pub(crate) const SMALLEST_RING: usize = 128 << 10;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tracing {
    /// Of each AUX ring, in bytes: a power of two, and at least a page.
    pub ring_size: Option<usize>,
    pub snapshots: Option<Snapshots>,
}

/// The trace is kept only when that is asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Snapshots {
    /// How much of each ring to keep.
    pub size: Option<usize>,
    pub at_end: bool,
}

pub(crate) fn event(set: &EventSet) -> Option<(&Event, Tracer)> {
    set.events.iter().find_map(|event| Some((event, event.tracer?)))
}

/// Refuses what cannot go together, and gives the Branch Trace Store its ring for each thread.
pub(crate) fn settle(options: &mut Options) -> Result<(), Error> {
    let (traced, Tracing { ring_size, snapshots }) = (event(&options.events), options.tracing);
    // Its records have no times, so only their ring can say whose they are.
    options.per_thread |= matches!(traced, Some((_, Tracer::BranchTraceStore)));
    if options.per_thread && (options.cpus.is_some() || options.tasks == Some(Tasks::All)) {
        let what = "--per-thread and intel_bts follow threads, and not CPUs";
        return Err(refused(what, "give a command, -p or -t, without -a or -C"));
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
    let (what, fix) = if options.events.events.iter().filter(|event| event.tracer.is_some()).count() > 1 {
        ("a recording can have only one hardware trace".to_owned(), "give one event of intel_pt or intel_bts")
    } else if options.live {
        (format!("a trace from {pmu} cannot be shown while it is made"), "use `ferf record`")
    } else if event.overrides.overwrite.unwrap_or(sampling.overwrite) {
        (format!("--overwrite is not for {pmu}"), "keep only the newest trace with -S")
    } else if tracer == Tracer::ProcessorTrace && sampling.clock.is_some() {
        (format!("{pmu} has its own clock, which -k and --off-cpu would replace"), "leave those out")
    } else if snapshots
        .and_then(|snapshots| snapshots.size)
        .zip(ring_size)
        .is_some_and(|(size, ring)| size > ring)
    {
        ("a snapshot cannot be larger than the AUX ring".to_owned(), "give -S less, or -m more")
    } else {
        return Ok(());
    };
    Err(refused(what, fix))
}

/// The largest rings to try, and whether smaller ones will do.
pub(crate) fn plan(options: &Options) -> (AuxPlan, bool) {
    let Tracing { ring_size, snapshots } = options.tracing;
    let for_snapshot = snapshots.and_then(|snapshots| snapshots.size).map(usize::next_power_of_two);
    let asked = ring_size.or(for_snapshot.map(|size| size.max(rustix::param::page_size())));
    let size = event(&options.events).map_or(0, |_| asked.unwrap_or(USUAL_RING));
    (AuxPlan { size, snapshot: snapshots.map(|snapshots| snapshots.size.unwrap_or(size)) }, asked.is_none())
}

/// Takes from the tracing event's attr what is about samples, which it never makes.
pub(crate) fn configure(attr: &mut Attr, tracer: Tracer, plan: AuxPlan) {
    attr.set(flag::FREQ | flag::EXCLUDE_CALLCHAIN_USER, false);
    attr.sample_period = 1;
    attr.sample_type &= field::IP | field::TID | field::TIME | field::CPU;
    (attr.branch_sample_type, attr.sample_regs_user, attr.sample_regs_intr) = (0, 0, 0);
    (attr.sample_stack_user, attr.sample_max_stack) = (0, 0);
    if tracer == Tracer::ProcessorTrace {
        attr.set(flag::EXCLUDE_GUEST, false);
        attr.aux_watermark = if plan.snapshot.is_some() { 0 } else { (plan.size / 4) as u32 };
    }
}

/// Whether a trace by CPU has the times that, with context switches, say whose it is.
pub(crate) fn follows_switches(options: &Options) -> bool {
    !options.per_thread && event(&options.events).is_some_and(|(event, _)| event.attr.config & TSC != 0)
}

/// Whether the threads in a trace cannot be told apart.
pub(crate) fn is_anonymous(options: &Options, capture: &Capture) -> bool {
    let timed = follows_switches(options) && capture.time_conversion().is_some();
    event(&options.events).is_some() && !options.per_thread && !timed
}

/// The records that each file starts with, for a decoder.
pub(crate) fn preface(options: &Options, capture: &Capture, machine: &Machine) -> Vec<u8> {
    let mut e = Encoder::default();
    let Some((event, tracer)) = event(&capture.set) else { return e.out };
    let (clock, (tsc_to_ctc, base_ratio)) = (capture.time_conversion(), machine.pt_ratios());
    let pt = (tracer == Tracer::ProcessorTrace).then(|| Pt {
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
    });
    clock.inspect(|clock| clock.encode(&mut e));
    Info { pmu: event.attr.pmu, clock, snapshots: options.tracing.snapshots.is_some(), pt }.encode(&mut e);
    e.out
}
