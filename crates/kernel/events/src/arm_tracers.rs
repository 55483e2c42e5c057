//! The defaults of Arm's SPE and CoreSight, and CoreSight's `@SINK`.

use ferf_machine::{Machine, Pmu, Tracer};

use crate::error::{Mistake, mistake};
use crate::syntax::Term;
use crate::{Event, config_bits};

/// This is the longest interval that a CPU can recommend, for a kernel that does not say which it does.
const SAFE_INTERVAL: u64 = 4096;

pub(crate) fn is_sink(event: &Event, term: &Term) -> bool {
    event.tracer == Some(Tracer::CoreSight) && term.name.starts_with('@') && term.value.is_none()
}

/// Call it when the other terms have been applied.
pub(crate) fn complete<'a>(
    machine: &Machine,
    pmu: &Pmu,
    typed: &[Term<'a>],
    event: &mut Event,
) -> Result<(), Mistake<'a>> {
    let bits = |term: &str| config_bits(machine, pmu, term);
    // A trace by CPU needs times, and CoreSight's the thread too, to be matched with the other records.
    let wanted = match event.tracer {
        Some(Tracer::Spe) => {
            event.usual_period = Some(machine.spe_min_interval(pmu).unwrap_or(SAFE_INTERVAL));
            vec![bits("ts_enable")]
        }
        Some(Tracer::CoreSight) => {
            let cpus = machine.online_cpus().unwrap_or_default();
            let units: Vec<_> = cpus.into_iter().filter_map(|cpu| machine.trace_unit(cpu)).collect();
            // `contextid` stands for the register that this kernel keeps the thread in.
            let context = if bits("contextid") == bits("contextid2") { "contextid2" } else { "contextid1" };
            let terms = ["timestamp", context].into_iter();
            terms.filter(|term| units.iter().all(|unit| unit.supports(term))).map(bits).collect()
        }
        _ => return Ok(()),
    };
    let decided = typed
        .iter()
        .fold(0, |all, term| all | if term.name == "config" { u64::MAX } else { bits(term.name) });
    // A term that is turned on has the value 1, which is its lowest bit.
    let lowest = wanted.into_iter().filter(|bits| bits & decided == 0).map(|bits| bits & bits.wrapping_neg());
    event.config_by_cpu = lowest.fold(0, |all, bit| all | bit);

    if let Some(term) = typed.iter().rfind(|term| is_sink(event, term)) {
        let Some(id) = machine.trace_sink(&term.name[1..]) else {
            return mistake(term.name, "cs_etm has no such file in `sinks`; without one, the kernel chooses");
        };
        event.attr.config2 = event.attr.config2 & !u64::from(u32::MAX) | id;
    }
    Ok(())
}
