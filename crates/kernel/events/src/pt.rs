//! Processor Trace's terms: those that it has unasked, and those that the CPU allows.

use ferf_machine::Machine;

use crate::error::{Mistake, mistake};
use crate::syntax::Term;

/// It lists each term, the capability that it needs, and the one that lists its values.
const LIMITED: &[(&str, &str, Option<&str>)] = &[
    ("mtc", "mtc", None),
    ("mtc_period", "mtc", Some("mtc_periods")),
    ("cyc", "psb_cyc", None),
    ("cyc_thresh", "psb_cyc", Some("cycle_thresholds")),
    ("psb_period", "psb_cyc", Some("psb_periods")),
    ("ptw", "ptwrite", None),
    ("fup_on_ptw", "ptwrite", None),
    ("pwr_evt", "power_event_trace", None),
    ("event", "event_trace", None),
    ("notnt", "tnt_disable", None),
];

/// Returns the values other than 0 that this CPU allows. Returns `None` for a term that all have.
fn allowed(machine: &Machine, term: &str) -> Option<Vec<u64>> {
    let (_, needed, list) = LIMITED.iter().find(|(name, ..)| name.eq_ignore_ascii_case(term))?;
    let bits = list.map_or(0b10, |list| machine.pt_capability(list));
    let able = machine.pt_capability(needed) != 0;
    Some((1..16).filter(|value| able && bits >> value & 1 != 0).collect())
}

/// Returns perf's defaults: all branches and times, with a packet to start from every 16 KiB, or as near to that as the
/// CPU can.
pub(crate) fn defaults(machine: &Machine) -> Vec<(&'static str, u64)> {
    let nearest = |(term, wanted): (&'static str, u64)| {
        let values = allowed(machine, term).unwrap_or(vec![wanted]);
        Some((term, *values.iter().rfind(|&&value| value <= wanted).or(values.first())?))
    };
    let wanted = [("pt", 1), ("branch", 1), ("tsc", 1), ("mtc", 1), ("mtc_period", 3), ("psb_period", 3)];
    wanted.into_iter().filter_map(nearest).collect()
}

/// The kernel would refuse the event without saying for which term.
pub(crate) fn check<'a>(machine: &Machine, term: &Term<'a>) -> Result<(), Mistake<'a>> {
    let value = term.number(0, u64::MAX).unwrap_or(1);
    match allowed(machine, term.name).filter(|values| value != 0 && !values.contains(&value)) {
        None => Ok(()),
        Some(values) if values.is_empty() => mistake(term.name, "this CPU's Processor Trace lacks that"),
        Some(values) => {
            let values: Vec<String> = values.iter().map(u64::to_string).collect();
            mistake(term.name, format!("on this CPU it can be 0, {}", values.join(", ")))
        }
    }
}
