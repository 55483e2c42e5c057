//! The rows of the default metrics. Those stand in place of the rows of their events.

use std::collections::BTreeMap;

use ferf_abi::attr::pmu::HARDWARE;
use ferf_metrics::{Display, Plan};

use crate::{Count, Place, Row, Shape};

const CYCLES: (u32, u64) = (HARDWARE, 0);
/// Few CPUs have these, so their absence is not worth a note.
const STALLS: [(u32, u64); 2] = [(HARDWARE, 7), (HARDWARE, 8)];

/// Gives each default metric a row of its own, and each group of them a row with a heading. Returns the rows
/// that this has taken out.
pub(crate) fn arrange<'a>(rows: &mut Vec<Row<'a>>, plan: &'a Plan, shape: Shape) -> Vec<Row<'a>> {
    let mut hidden = Vec::new();
    let mut made = BTreeMap::<(usize, Place), Row>::new();
    for mut row in std::mem::take(rows) {
        let defaults: Vec<_> =
            row.derived.extract_if(.., |derived| derived.rank.is_some() && !derived.asked).collect();
        // The row of the cycles stays, to show that there are no counters.
        let is_left_out = row.count == Count::Unsupported
            && row.event.generic() != Some(CYCLES)
            && !shape.unsupported_defaults;
        for derived in defaults.into_iter().filter(|_| !is_left_out) {
            let rank = derived.rank.unwrap_or_default();
            let display = &plan.formulas[rank].display;
            let (section, heading) = match display {
                Display::Group(heading) => {
                    let earlier =
                        plan.formulas[..rank].iter().rev().take_while(|other| other.display == *display);
                    (rank - earlier.count(), Some(heading.as_str()))
                }
                _ => (rank, None),
            };
            let own = || Row { section: 1 + section, heading, derived: Vec::new(), ..row.clone() };
            made.entry((section, row.place)).or_insert_with(own).derived.push(derived);
        }
        if !plan.hidden.contains(&row.event.number) {
            rows.push(row);
        } else if !(row.count == Count::Unsupported
            && row.event.generic().is_some_and(|code| STALLS.contains(&code)))
        {
            hidden.push(row);
        }
    }
    made.values_mut().for_each(|row| row.derived.sort_by_key(|derived| derived.rank));
    rows.extend(made.into_values());
    hidden
}
