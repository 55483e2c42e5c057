//! Opening the events, with smaller rings or without a weak group where the kernel refuses.

use ferf_abi::attr::{field, flag, pmu};
use ferf_capture::{Capture, Fallback, Request, Target};
use ferf_diagnostic::Diagnostic;
use ferf_events::WallRole;
use ferf_machine::Machine;

use crate::{Error, Notice, Options, attrs, tracing};

const OPTIONAL_WAKEUPS: Option<WallRole> = Some(WallRole::Wakeups { optional: true });

pub(crate) struct Opened {
    pub capture: Capture,
    /// These two are as in [`attrs::Configured`].
    pub dummy: Option<usize>,
    pub unwound: Vec<bool>,
}

pub(crate) fn open(
    options: &mut Options,
    target: &Target,
    machine: &Machine,
    notify: &mut dyn FnMut(Notice),
) -> Result<Opened, Error> {
    let limits = machine.limits();
    let mut largest_ring = usize::MAX;
    let (mut aux, flexible) = tracing::plan(options);
    let unwinds = options.events.events.iter().any(|event| attrs::unwinds(event, &options.sampling));
    let ibs: Vec<u32> =
        pmu::IBS_NAMES.iter().filter(|_| unwinds).filter_map(|name| Some(machine.pmu(name)?.id)).collect();
    let (capture, dummy, capped, unwound) = loop {
        let attrs::Configured { mut set, dummy, capped, unwound } =
            attrs::configure(options, &limits, aux, &ibs)?;
        let usual = attrs::ring_size(options, &set, &limits, rustix::param::page_size())?;
        let copies = set.events.iter().any(|event| event.attr.samples(field::STACK_USER));
        let ring_size = if copies && options.ring_size.is_none() {
            let cpus = machine.online_cpus().map_or(1, |cpus| cpus.len());
            let memory = machine.memory_kb().unwrap_or(u64::MAX).saturating_mul(1024);
            attrs::ring_for_stacks(&set, cpus, memory).min(largest_ring).max(usual)
        } else if flexible && aux.size == tracing::SMALLEST_RING && options.ring_size.is_none() {
            (usual / 2).max(rustix::param::page_size())
        } else {
            usual
        };
        // A directory's file must be in time order, which two rings' records are not.
        if ring_size > usual && options.draining.threads.is_none() {
            attrs::set_switches_apart(&mut set, dummy);
        }
        if unwound.contains(&true) {
            attrs::wake_early(&mut set, ring_size);
        }
        match Capture::open(
            Request { set, target: target.clone(), ring_size, per_thread: options.per_thread, aux },
            machine,
        ) {
            Err(ferf_capture::Error::Ring { .. }) if ring_size > usual => largest_ring = ring_size / 2,
            Err(ferf_capture::Error::Ring { .. }) if flexible && aux.size > tracing::SMALLEST_RING => {
                aux.size /= 2
            }
            Err(ferf_capture::Error::Refused { index, .. })
                if options.events.leader_of(index).is_some() && options.events.events[index].weak =>
            {
                options.events.dissolve(index);
            }
            Err(ferf_capture::Error::Refused { index, cause, .. })
                if options
                    .events
                    .events
                    .get(index)
                    .is_some_and(|event| event.wall_role == OPTIONAL_WAKEUPS) =>
            {
                notify(Notice::Missed(&(*cause).clone().context("wakers are not recorded")));
                options.events.retain(|event| event.wall_role != OPTIONAL_WAKEUPS);
            }
            opened => break (opened?, dummy, capped, unwound),
        }
    };
    if let Some(asked) = capped {
        notify(Notice::RateCapped { asked, max: limits.max_sample_rate });
    }
    capture.fallbacks().iter().for_each(|fallback| notify(Notice::Fallback(fallback)));
    capture.set.events.iter().for_each(|event| notify(Notice::Opened(&event.attr)));
    if let Some(cause) = events_without_samples(&capture) {
        notify(Notice::Missed(&cause));
    }
    if tracing::is_anonymous(options, &capture) {
        notify(Notice::TraceWithoutTimes);
    }
    Ok(Opened { capture, dummy, unwound })
}

/// Returns the events that are limited to user space, where they never happen.
fn events_without_samples(capture: &Capture) -> Option<Diagnostic> {
    const MAX_NAMED: usize = 4;
    let names: Vec<&str> = (capture.set.events.iter())
        // Without the kernel, the recorder refuses time off the CPU, and measures wall-clock time by other records.
        .filter(|event| {
            event.attr.has(flag::EXCLUDE_KERNEL)
                && event.happens_in_the_kernel()
                && !event.off_cpu
                && event.wall_role.is_none()
        })
        .map(|event| event.name.as_str())
        .collect();
    let (named, rest) = names.split_at(names.len().min(MAX_NAMED));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    let unprivileged = capture.fallbacks().contains(&Fallback::UserSpace);
    (!names.is_empty()).then(|| {
        ferf_machine::only_in_the_kernel(unprivileged)
            .context(format!("{}{more}: no samples", named.join(", ")))
    })
}
