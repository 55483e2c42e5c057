//! Two commands' counts side by side. Their runs came in pairs, so what drifts on the machine cancels.

use crate::{Count, Row, Spread, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The confidence interval holds zero.
    Noise,
    Higher,
    Lower,
    /// Every pair of runs had the same count.
    Same,
    /// One side has no count.
    Unknown,
}

pub struct Difference<'t> {
    pub first: &'t Row<'t>,
    pub second: &'t Row<'t>,
    /// It is the second less the first, and half the width of its 95% confidence interval, in the event's unit.
    pub change: f64,
    pub margin: f64,
    pub verdict: Verdict,
}

impl Difference<'_> {
    /// Returns `amount` as a percentage of the first command's count. Anything is infinitely more than nothing.
    pub fn percent(&self, amount: f64) -> f64 {
        if amount == 0.0 { 0.0 } else { 100.0 * amount / self.first.amount.mean }
    }

    pub fn is_estimate(&self) -> bool {
        [self.first, self.second].iter().any(|row| matches!(row.count, Count::Estimated { .. }))
    }
}

/// The tables have the same events and the same number of runs, which is at least two.
pub fn compare<'t>(first: &'t Table, second: &'t Table) -> Vec<Difference<'t>> {
    let difference = |(first, second): (&'t Row<'t>, &'t Row<'t>)| {
        let spread =
            Spread::of(first.amounts.iter().zip(&second.amounts).map(|(first, second)| second - first));
        let (change, margin) = (spread.mean, spread.margin());
        let verdict = match () {
            _ if first.count.value().is_none() || second.count.value().is_none() => Verdict::Unknown,
            _ if change == 0.0 && margin == 0.0 => Verdict::Same,
            _ if change > margin => Verdict::Higher,
            _ if change < -margin => Verdict::Lower,
            _ => Verdict::Noise,
        };
        Difference { first, second, change, margin, verdict }
    };
    first.rows.iter().zip(&second.rows).map(difference).collect()
}
