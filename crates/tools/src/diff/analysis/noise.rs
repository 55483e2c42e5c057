//! Which differences are larger than the luck of where samples fell.
//!
//! Periods become counts of equal samples that are known equally well. Each difference gets an exact two-sided
//! test on those, and Holm's method allows for the number of differences in the table.

use rayon::prelude::*;

use super::{Amount, Comparison, Compute, Entry};

/// This is the chance that a table has any mark although nothing changed.
pub const FALSE_ALARMS: f64 = 0.01;

/// `Tested` is the figure whose change is tested.
#[derive(Clone, Copy)]
pub enum Tested {
    Share,
    Amount,
    Weighted { baseline: i64, other: i64 },
}

pub(super) fn mark(comparison: &mut Comparison, marks_amounts: bool) {
    let table = &*comparison;
    let chance = |entry: &Entry, other: usize| {
        let chance = |tested| table.chance(entry, other, tested);
        match table.compute {
            Compute::Weighted { baseline, other } => chance(Tested::Weighted { baseline, other }),
            // A share also moves when other rows change, so the row's own amount must have changed too.
            Compute::Delta | Compute::DeltaAbs if !marks_amounts => {
                Some(chance(Tested::Share)?.max(chance(Tested::Amount)?))
            }
            _ => chance(Tested::Amount),
        }
    };
    let mut tests: Vec<(f64, usize, usize)> = (table.entries.par_iter().enumerate())
        .flat_map_iter(|(number, entry)| {
            (1..table.totals.len()).filter_map(move |other| Some((chance(entry, other)?, number, other)))
        })
        .collect();
    comparison.tested = tests.len();
    tests.retain(|&(p, ..)| p <= FALSE_ALARMS);
    tests.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    for (done, (p, number, other)) in tests.into_iter().enumerate() {
        if p * (comparison.tested - done) as f64 > FALSE_ALARMS {
            break;
        }
        comparison.entries[number].cells[other].beyond_noise = true;
    }
}

/// Returns the chance of a difference this large, if the tested figure did not change. It is `None` if there is
/// nothing to test.
pub(super) fn p_value(tested: Tested, parts: [Amount; 2], totals: [Amount; 2]) -> Option<f64> {
    if totals.iter().any(|total| total.period == 0) || parts.iter().all(|part| part.period == 0) {
        return None;
    }
    // The period that one sample stands for. Dividing the total by it gives Kish's effective sample size.
    let units = totals.map(|total| total.squares / total.period as f64);
    let counts = |amounts: [Amount; 2]| [0, 1].map(|side| amounts[side].period as f64 / units[side]);
    // How much heavier some samples are than their recordings' usual ones, which makes them as much fewer.
    let heaviness = |amounts: [Amount; 2]| {
        let squares: f64 = (0..2).map(|side| amounts[side].squares / (units[side] * units[side])).sum();
        let count: f64 = counts(amounts).iter().sum();
        if count > 0.0 { squares / count } else { 1.0 }
    };
    let fewer = |amounts, heaviness: f64| counts(amounts).map(|count| (count / heaviness.max(1.0)).round());
    let weights = match tested {
        Tested::Share => {
            let rests = [0, 1].map(|side| Amount {
                period: totals[side].period.saturating_sub(parts[side].period),
                squares: (totals[side].squares - parts[side].squares).max(0.0),
            });
            // A small share varies with its own samples, and a large one with the others.
            let share = counts(parts).iter().sum::<f64>() / counts(totals).iter().sum::<f64>();
            let heaviness = (1.0 - share) * heaviness(parts) + share * heaviness(rests);
            return Some(fisher(fewer(parts, heaviness), fewer(rests, heaviness)));
        }
        Tested::Amount => [1.0, 1.0],
        // With opposite signs, it is a sum.
        Tested::Weighted { baseline, other } if (baseline < 0) != (other < 0) => return None,
        Tested::Weighted { baseline, other } => [baseline as f64, other as f64],
    };
    Some(binomial(fewer(parts, heaviness(parts)), weights[1] * units[1] / (weights[0] * units[0])))
}

/// Runs fisher's exact test of whether `hits` are the same share of two sets of samples.
fn fisher(hits: [f64; 2], misses: [f64; 2]) -> f64 {
    if hits[0] * misses[1] < hits[1] * misses[0] {
        return fisher([hits[1], hits[0]], [misses[1], misses[0]]);
    }
    let ln_first = ln_ways(hits[0], misses[0]) + ln_ways(hits[1], misses[1])
        - ln_ways(hits[0] + hits[1], misses[0] + misses[1]);
    both_tails(ln_first, |step| {
        (hits[1] - step) * (misses[0] - step) / ((hits[0] + step + 1.0) * (misses[1] + step + 1.0))
    })
}

/// Runs the exact test of whether the first count is `odds` times the second, for two Poisson counts.
fn binomial([first, second]: [f64; 2], odds: f64) -> f64 {
    if first == 0.0 && second == 0.0 {
        return 1.0;
    }
    let (high, low, odds) =
        if first < odds * second { (second, first, 1.0 / odds) } else { (first, second, odds) };
    let ln_first = ln_ways(high, low) + high * odds.ln() - (high + low) * odds.ln_1p();
    both_tails(ln_first, |step| odds * (low - step) / (high + step + 1.0))
}

/// Returns the logarithm of the number of ways to order `a` things of one kind and `b` of another.
fn ln_ways(a: f64, b: f64) -> f64 {
    libm::lgamma(a + b + 1.0) - libm::lgamma(a + 1.0) - libm::lgamma(b + 1.0)
}

/// Returns twice the sum of a tail, from the logarithm of its first term and the ratio of each term to the one before.
fn both_tails(ln_first: f64, ratio: impl Fn(f64) -> f64) -> f64 {
    let (mut term, mut sum, mut step) = (ln_first.exp(), 0.0, 0.0);
    while term > sum * 1e-12 {
        sum += term;
        term *= ratio(step);
        step += 1.0;
    }
    (2.0 * sum).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::super::Cell;
    use super::*;

    #[test]
    fn the_tests_give_the_chances_that_counting_gives() {
        let close =
            |p: f64, expected: f64| assert!((p / expected - 1.0).abs() < 1e-9, "{p} is not {expected}");
        // Of the 70 ways to pick four of eight cups, one has all four right and sixteen have three.
        close(fisher([4.0, 0.0], [0.0, 4.0]), 2.0 / 70.0);
        close(fisher([1.0, 3.0], [3.0, 1.0]), 34.0 / 70.0);
        close(binomial([1.0, 9.0], 1.0), 22.0 / 1024.0);
        close(binomial([0.0, 3.0], 3.0), 2.0 / 64.0);
        close(fisher([5e8, 5e8], [5e8, 5e8]), 1.0);
    }

    /// Returns how many of 200 tables of 60 rows have a mark. The second recording has a third of the samples, each
    /// three times as heavy, and its first row is `factor` times as busy. `period` takes a row and a number below 1.
    fn tables_with_marks(compute: Compute, factor: f64, period: fn(usize, f64) -> u64) -> usize {
        let mut state = 1u64;
        let mut random = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 11) as f64 / (1u64 << 53) as f64
        };
        let table = |_: &usize| {
            let entry = |_| Entry { values: Vec::new(), generic: None, cells: vec![Cell::default(); 2] };
            let (mut entries, mut totals) =
                ((0..60).map(entry).collect::<Vec<_>>(), vec![Amount::default(); 2]);
            for (row, side) in (0..60).flat_map(|row| [(row, 0), (row, 1)]) {
                let busy = if (row, side) == (0, 1) { factor } else { 1.0 };
                let mut left = busy * [900.0, 300.0][side] / (row + 1) as f64 + f64::ln(random());
                while left > 0.0 {
                    let period = [1, 3][side] * period(row, random());
                    let amount = Amount { period, squares: (period * period) as f64 };
                    *entries[row].cells[side].amount.get_or_insert_default() += amount;
                    totals[side] += amount;
                    left += f64::ln(random());
                }
            }
            let mut comparison = Comparison { compute, totals, entries, has_unresolved: false, tested: 0 };
            mark(&mut comparison, false);
            comparison.beyond_noise() > 0
        };
        (0..200).filter(table).count()
    }

    #[test]
    fn chance_is_seldom_marked_however_periods_vary_and_a_change_is() {
        let periods: [fn(usize, f64) -> u64; 3] = [
            |_, _| 1000,
            |_, luck| 1 + (2000.0 * luck) as u64,
            |row, luck| if row % 10 == 5 && luck < 0.1 { 30_000 } else { 1000 },
        ];
        for compute in [Compute::Delta, Compute::Ratio] {
            for period in periods {
                // Two are to be expected.
                assert!(tables_with_marks(compute, 1.0, period) <= 5);
                assert!(tables_with_marks(compute, 3.0, period) >= 195);
            }
        }
    }
}
