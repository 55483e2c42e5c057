//! From a report to what works, and why the rest does not. No I/O.

use ferf_diagnostic::Diagnostic;
use ferf_machine::{Facts, Tracer};

use super::DoctorReport;
use super::trials::{BRANCHES, COUNTING, KERNEL, PRECISE, SAMPLING, SOFTWARE, WHOLE_CPU};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Works,
    /// A part of it works.
    Limited,
    Fails,
}

pub struct Finding {
    pub topic: &'static str,
    pub status: Status,
    /// It says what there is.
    pub detail: String,
    pub causes: Vec<Diagnostic>,
}

/// These are `record`'s defaults.
const USUAL_RATE: u64 = 4000;
const USUAL_RING_KB: u64 = 512;
/// `stat -ddd` counts this many events.
const USUAL_EVENTS: usize = 22;

fn whole(topic: &'static str, detail: impl Into<String>, obstacle: Option<Diagnostic>) -> Finding {
    match obstacle {
        Some(cause) => Finding { topic, status: Status::Fails, detail: String::new(), causes: vec![cause] },
        None => Finding { topic, status: Status::Works, detail: detail.into(), causes: Vec::new() },
    }
}

/// It is there, and `causes` take something away from it.
fn graded(
    topic: &'static str,
    detail: impl Into<String>,
    causes: impl IntoIterator<Item = Diagnostic>,
) -> Finding {
    let causes: Vec<Diagnostic> = causes.into_iter().collect();
    Finding {
        topic,
        status: if causes.is_empty() { Status::Works } else { Status::Limited },
        detail: detail.into(),
        causes,
    }
}

/// Makes the finding for what has a software form, which `denial` forbids, and a better one in hardware.
fn either(
    topic: &'static str,
    details: [&str; 2],
    denial: &Option<Diagnostic>,
    obstacle: &Option<Diagnostic>,
) -> Finding {
    match denial {
        Some(_) => whole(topic, "", denial.clone()),
        None => graded(topic, details[usize::from(obstacle.is_some())], obstacle.clone()),
    }
}

fn events(report: &DoctorReport) -> Vec<Finding> {
    let facts = &report.facts;
    // Each needs the one before it, and then fails for the same reason.
    let denial = report.obstacle(&SOFTWARE);
    let counting = denial.clone().or_else(|| report.obstacle(&COUNTING));
    let sampling = counting.clone().or_else(|| report.obstacle(&SAMPLING));
    let precise = match sampling.clone().or_else(|| report.obstacle(&PRECISE)) {
        Some(cause) if *cause.codes == ["ibs-unfiltered"] => graded("precise sampling", "by IBS", [cause]),
        // Arm's driver accepts what it cannot do.
        cause => whole(
            "precise sampling",
            "",
            cause.or_else(|| facts.is_arm().then(|| facts.explain_imprecision())),
        ),
    };
    let both = format!("software events, and the counters of `{}` open", facts.core_pmu().unwrap_or("cpu"));
    vec![
        either("counting", [&both, "software events only"], &denial, &counting),
        either(
            "sampling",
            ["by hardware counters", "by `cpu-clock` and other software events only"],
            &denial,
            &sampling,
        ),
        precise,
        whole("branch stacks", "", sampling.or_else(|| report.obstacle(&BRANCHES))),
        whole("kernel space", "", denial.clone().or_else(|| report.obstacle(&KERNEL))),
        whole("whole CPUs", "", denial.or_else(|| report.obstacle(&WHOLE_CPU))),
    ]
}

fn features(report: &DoctorReport) -> Vec<Finding> {
    let (facts, denial) = (&report.facts, report.obstacle(&SOFTWARE));
    let tracepoints =
        match facts.kernel.tracefs.as_ref().map(|why| facts.explain_tracefs(why)).or(denial.clone()) {
            Some(cause) => whole("tracepoints", "", Some(cause)),
            None => match facts.explain_paranoia(-1) {
                Some(cause) => graded("tracepoints", "counts, and only system calls' payloads", [cause]),
                None => whole("tracepoints", "", None),
            },
        };
    let probes = match ["kprobe", "uprobe"].map(|pmu| facts.explain_probes(pmu).or(denial.clone())) {
        [Some(kernel), Some(user)] if kernel != user => {
            Finding { causes: vec![kernel.clone(), user], ..whole("probes", "", Some(kernel)) }
        }
        [Some(kernel), None] => graded("probes", "in programs only", [kernel]),
        [None, Some(user)] => graded("probes", "in the kernel only", [user]),
        [cause, _] => whole("probes", "in programs and the kernel", cause),
    };
    vec![
        tracepoints,
        probes,
        whole("BPF", "", facts.explain_bpf().or(denial.clone())),
        whole("energy", "", facts.explain_no_energy().or(denial).or_else(|| report.obstacle(&WHOLE_CPU))),
        whole(
            "kernel symbols",
            "",
            facts.kernel.symbols.and_then(|symbols| facts.explain_kernel_symbols(symbols)),
        ),
    ]
}

/// Facts that an earlier release saved say nothing of these.
fn extensions(report: &DoctorReport) -> Vec<Finding> {
    let facts = &report.facts;
    let sampling = facts.memory_sampling.map(|offered| {
        // Facts that an earlier release has saved do not count SPE.
        let offered = offered || facts.pmus.iter().any(|pmu| Tracer::named(pmu) == Some(Tracer::Spe));
        let lack = (!offered).then(|| facts.explain_no_memory_sampling());
        whole("memory sampling", "", lack.or_else(|| report.obstacle(&SOFTWARE)))
    });
    let cache =
        facts.resctrl.as_ref().map(|state| whole("cache monitoring", "", facts.explain_resctrl(state)));
    let tracing = facts.tracers.as_ref().map(|pmus| {
        let lack = pmus.is_empty().then(|| facts.explain_no_tracer(Tracer::ProcessorTrace));
        whole("hardware tracing", pmus.join(", "), lack.or_else(|| report.obstacle(&SOFTWARE)))
    });
    sampling.into_iter().chain(cache).chain(tracing).collect()
}

fn resources(facts: &Facts) -> Vec<Finding> {
    let (ring, files, rate) = (facts.largest_ring_kb(), facts.user.open_files, facts.limits.max_sample_rate);
    let events = USUAL_EVENTS.saturating_mul(facts.cpu.online);
    let held = facts
        .explain_watchdog()
        .into_iter()
        .chain(facts.explain_holders())
        .filter(|_| facts.core_pmu().is_some());
    let faults: Vec<Diagnostic> = facts.faults().into_iter().map(|fault| fault.cause).collect();
    vec![
        graded(
            "locked memory",
            ring.map_or("rings of any size".to_owned(), |kb| format!("rings of up to {kb} KiB for each CPU")),
            ring.filter(|&kb| kb < USUAL_RING_KB).map(|_| facts.explain_locked_memory(USUAL_RING_KB)),
        ),
        graded(
            "open files",
            files.map_or("any number".to_owned(), |max| format!("up to {max}")),
            files
                .filter(|&max| max < Facts::files_for(events) as u64)
                .map(|_| facts.explain_open_files(events).context("for `stat -a -ddd`")),
        ),
        graded(
            "sample rate",
            format!("up to {rate} Hz"),
            (rate < USUAL_RATE).then(|| facts.explain_sample_rate(USUAL_RATE)),
        ),
        graded("free counters", "", held),
        graded(
            "fault free",
            if facts.kernel.log.is_none() { "the kernel's log could not be read" } else { "" },
            faults,
        ),
    ]
}

/// Returns the same topics for every machine, in the same order.
pub fn findings(report: &DoctorReport) -> Vec<Finding> {
    [events(report), features(report), extensions(report), resources(&report.facts)]
        .into_iter()
        .flatten()
        .collect()
}
