//! The shares of a core's slots, from the kernel's top-down events. Those go by their names, as in a recording.

use ferf_metrics::{CORE_SLOTS, Plan, SHARES, Value};
use foldhash::HashMap;

use crate::derived::circumstances;
use crate::{Derived, Notation, Row};

const FIRST_LEVEL: [&str; 4] = ["Retiring", "Bad Speculation", "Frontend Bound", "Backend Bound"];
/// The part of each of those that has an event, and the rest.
const SECOND_LEVEL: [[&str; 2]; 4] = [
    ["Heavy Operations", "Light Operations"],
    ["Branch Mispredict", "Machine Clears"],
    ["Fetch Latency", "Fetch Bandwidth"],
    ["Memory Bound", "Core Bound"],
];

/// The kernel's name for the event, without a PMU and modifiers.
fn alias(row: &Row) -> Option<&'static str> {
    let word = row
        .name
        .split(['/', ':'])
        .find(|word| word.get(..8).is_some_and(|start| start.eq_ignore_ascii_case("topdown-")))?;
    SHARES.into_iter().chain(CORE_SLOTS).find(|name| name.eq_ignore_ascii_case(word))
}

/// The titles and fractions for the row of the event `name`. `None` if an event that they need is not there.
fn fractions(
    name: &'static str,
    amount: impl Fn(&'static str) -> Option<f64>,
) -> Option<Vec<(&'static str, f64)>> {
    if let Some(index) = SHARES.iter().position(|known| *known == name) {
        let all: f64 = SHARES[..4].iter().map(|name| amount(name)).sum::<Option<f64>>()?;
        let (own, whole) = (amount(name)? / all, amount(SHARES[index % 4])? / all);
        let [part, rest] = SECOND_LEVEL[index % 4];
        // The register has eight bits for each share, so a part can come out larger than its whole.
        let left = if own > whole { 0.0 } else { whole - own };
        return Some(if index < 4 {
            vec![(FIRST_LEVEL[index], own)]
        } else {
            vec![(part, own), (rest, left)]
        });
    }
    let [all, retired, recovering, unfed, issued] = CORE_SLOTS.map(amount);
    let [retiring, wasted, starved] =
        [retired?, issued? - retired? + recovering?, unfed?].map(|slots| Some(slots / all?));
    let [retiring, wasted, starved] = [retiring?, wasted?, starved?];
    let shares = [
        ("retiring", retiring),
        ("bad speculation", wasted),
        ("frontend bound", starved),
        ("backend bound", 1.0 - retiring - wasted - starved),
    ];
    Some(vec![shares[CORE_SLOTS[1..].iter().position(|known| *known == name)?]])
}

pub(crate) fn fill(rows: &mut [Row], plan: &Plan) {
    let for_formula = |row: &Row| {
        !plan.topdown && plan.formulas.iter().any(|formula| formula.events.contains(&row.event.number))
    };
    let named = rows
        .iter()
        .enumerate()
        .filter_map(|(index, row)| Some((index, alias(row).filter(|_| !for_formula(row))?)));
    let named: Vec<(usize, &str)> = named.collect();
    let (mut amounts, mut estimated) = (HashMap::default(), HashMap::default());
    for &(index, name) in &named {
        let (row, value) = (&rows[index], rows[index].value());
        amounts.entry((circumstances(row), name)).or_insert(value.amount * row.event.unit.scale);
        *estimated.entry(circumstances(row)).or_insert(false) |= value.estimated;
    }
    for (index, name) in named {
        let key = circumstances(&rows[index]);
        let derived = |(title, fraction): (&'static str, f64)| {
            let value = Value { amount: 100.0 * fraction, estimated: estimated[&key] };
            Derived { rank: Some(0), ..Derived::new(value, Notation::Share, title) }
        };
        let amount = |name| amounts.get(&(key, name)).copied();
        if let Some(fractions) = fractions(name, amount) {
            rows[index].derived = fractions.into_iter().map(derived).collect();
        }
    }
}
