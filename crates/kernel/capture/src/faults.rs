//! Keeping events away from the machine's known faults.

use ferf_abi::Attr;
use ferf_abi::attr::pmu::BREAKPOINT;
use ferf_diagnostic::Diagnostic;
use ferf_events::{Event, EventSet};
use ferf_machine::{Facts, Fault, Machine};

use crate::Error;

/// A `FaultPolicy` says what to do with an event that can bring the machine down.
#[derive(Clone, Copy)]
pub enum FaultPolicy {
    Refuse,
    /// This is for an event that the user has not chosen.
    LeaveOut,
    OnlyWarn,
}

/// Returns the warnings.
pub fn avoid_faults(set: &mut EventSet, caution: FaultPolicy) -> Result<Vec<Diagnostic>, Error> {
    let machine = Machine::this();
    let faults =
        if set.events.iter().any(|event| event.shares_counters) { machine.faults() } else { Vec::new() };
    let (pmus, mut warnings) = (if faults.is_empty() { Vec::new() } else { machine.pmus() }, Vec::new());
    let touches = |fault: &Fault, event: &Event| {
        // A fault of a generic event is also one of the PMU's own name for it.
        let (pmu, config) = event.generic().unwrap_or((event.attr.pmu, event.attr.config));
        (fault.touches)(
            &Attr { pmu, config, ..event.attr.clone() },
            pmus.iter().find(|(id, _)| *id == event.attr.pmu).map_or("", |(_, name)| name),
        )
    };
    let cqm = |event: &&Event| {
        event.attr.pmu > BREAKPOINT && machine.pmu("intel_cqm").is_some_and(|pmu| pmu.id == event.attr.pmu)
    };
    warnings.extend(
        set.events
            .iter()
            .find(cqm)
            .map(|event| Facts::explain_cqm().context(format_args!("`{}`", event.name))),
    );
    for fault in &faults {
        // `:P` asks for the highest precision that works.
        for event in set.events.iter_mut().filter(|event| event.max_precise) {
            let mut precise = event.clone();
            precise.attr.set_precise_ip(3);
            event.max_precise = !touches(fault, &precise);
        }
        let Some(event) = set.events.iter().find(|event| touches(fault, event)) else { continue };
        match (fault.dangerous, caution) {
            (false, _) | (_, FaultPolicy::OnlyWarn) => {
                warnings.push(fault.cause.clone().context(format_args!("`{}`", event.name)))
            }
            (true, FaultPolicy::Refuse) => {
                return Err(Error::Dangerous {
                    event: event.name.clone(),
                    cause: fault.cause.clone().into(),
                });
            }
            (true, FaultPolicy::LeaveOut) => {
                warnings.push(fault.cause.clone().context("hardware events are left out"));
                set.retain(|event| !touches(fault, event));
            }
        }
    }
    Ok(warnings)
}
