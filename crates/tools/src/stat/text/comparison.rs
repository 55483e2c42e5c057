//! `--compare`.

use ferf_count::{Difference, Row, Table, Verdict};

use super::json::{object, string};
use super::separated::field;
use super::{Format, amount, table};
use crate::shared::text::{Text, put, shown};

fn verdict(difference: &Difference) -> &'static str {
    match difference.verdict {
        Verdict::Noise => "noise",
        Verdict::Higher => "higher",
        Verdict::Lower => "lower",
        Verdict::Same => "same",
        Verdict::Unknown => "unknown",
    }
}

/// A small mean keeps its decimals, or a change would not show in it.
fn mean(row: &Row) -> String {
    let mean = row.amount.mean;
    if mean < 1000.0 && mean.fract() != 0.0 { format!("{mean:.2}") } else { amount(row) }
}

/// Returns the change and its margin, unless there is no first count for them to be a share of.
fn percentages(difference: &Difference) -> Option<[f64; 2]> {
    let both = [difference.change, difference.margin].map(|amount| difference.percent(amount));
    (difference.verdict != Verdict::Unknown && both.iter().all(|percent| percent.is_finite())).then_some(both)
}

/// `first` is the first command's table.
pub fn write(
    out: &mut Vec<u8>,
    commands: [&str; 2],
    first: &Table,
    differences: &[Difference],
    format: &Format,
) {
    let unit_width = table::unit_width(first);
    if let Format::Table(_) = format {
        let [a, b] = commands.map(shown);
        put!(
            out,
            "\n Performance counter stats for {} pairs of runs:\n\n   A: {a}\n   B: {b}\n\n",
            first.elapsed.len()
        );
        put!(out, "{:>18} {:>18} {:unit_width$} {:32} B - A, with 95% confidence\n", "A", "B", "", "");
    }
    for difference in differences {
        let (row, [a, b]) = (difference.first, [difference.first, difference.second].map(mean));
        let (shares, verdict) = (percentages(difference), verdict(difference));
        let precision = if difference.is_estimate() { "estimate" } else { "exact" };
        match format {
            Format::Table(numbers) => {
                let (name, unit) = (shown(row.name), shown(&row.event.unit.name));
                let shares =
                    shares.map(|[change, margin]| numbers.plain(format!("{change:+8.2}% +-{margin:6.2}%")));
                let (shares, mark) =
                    (shares.unwrap_or_default(), if difference.is_estimate() { " (estimate)" } else { "" });
                let [a, b] = [a, b].map(|amount| numbers.grouped(&amount));
                put!(out, "{a:>18} {b:>18} {unit:unit_width$} {name:32} {shares:19}  {verdict}{mark}\n");
            }
            Format::Separated(separator) => {
                let [change, margin] =
                    shares.map(|shares| shares.map(|share| format!("{share:.4}"))).unwrap_or_default();
                let [unit, name] = [&row.event.unit.name, row.name].map(|name| field(name, separator));
                out.text(
                    [a, b, unit, name, change, margin, verdict.to_owned(), precision.to_owned()]
                        .join(separator),
                )
                .text("\n");
            }
            Format::Json => {
                let number = |number: Option<f64>| serde_json::Value::from(number).to_string();
                let [a, b] = [difference.first, difference.second]
                    .map(|row| number(row.count.value().map(|_| row.amount.mean)));
                let [change, margin] = [0, 1].map(|index| number(shares.map(|shares| shares[index])));
                let members = [
                    ("event", string(row.name)),
                    ("unit", string(&row.event.unit.name)),
                    ("a", a),
                    ("b", b),
                    ("change-percent", change),
                    ("margin-percent", margin),
                    ("verdict", string(verdict)),
                    ("precision", string(precision)),
                ];
                object(out, &members);
            }
        }
    }
    if let Format::Table(_) = format {
        out.text("\n");
    }
}
