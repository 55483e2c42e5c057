//! `diff --json`. `docs/reference/diff.md` describes the members.

use std::io::{self, Write};

use serde_json::{Map, json};

use super::amounts::{Unit, growth};
use super::analysis::{Change, Comparison, Entry, Request};
use super::gate::{Check, Gate, Outcome, Verdict};
use crate::report::text::json::key_value;

pub fn start(out: &mut impl Write, files: &[String], request: &Request) -> io::Result<()> {
    write!(
        out,
        "{{\"version\":1,\"recordings\":{},\"children\":{},\"tables\":[",
        json!(files),
        request.children
    )
}

pub fn write_table(
    out: &mut impl Write,
    event: &str,
    unit: Unit,
    comparison: &Comparison,
    request: &Request,
    is_first: bool,
) -> io::Result<()> {
    let out = &mut io::BufWriter::new(out);
    let (event, unit) = (json!(event), if unit == Unit::Nanoseconds { "ns" } else { "events" });
    let totals: serde_json::Value = comparison.totals.iter().map(|total| total.period).collect();
    let comma = |is_first| if is_first { "" } else { "," };
    write!(
        out,
        "{}\n{{\"event\":{event},\"unit\":\"{unit}\",\"totals\":{totals},\"rows\":[",
        comma(is_first)
    )?;
    for (index, entry) in comparison.entries.iter().enumerate() {
        write!(out, "{}\n{}", comma(index == 0), row(comparison, entry, request))?;
    }
    out.write_all(b"\n]}")?;
    out.flush()
}

fn row(comparison: &Comparison, entry: &Entry, request: &Request) -> serde_json::Value {
    let mut members = Map::new();
    for (index, &key) in request.keys.iter().enumerate() {
        let value = key_value(&mut members, key, entry.value(index));
        members.insert(key.descriptor().member.into(), value);
    }
    let counts = entry.cells.iter().enumerate().map(|(recording, cell)| {
        let (old, new, percent) =
            (entry.cells[0].period(), cell.period(), comparison.percent(entry, recording));
        let mut counts = json!({"period": new, "percent": percent});
        if recording > 0 {
            counts["change"] = i64::try_from(i128::from(new) - i128::from(old)).ok().into();
            counts["change_percent"] = growth(old, new).into();
            counts["share_change"] = (percent - comparison.percent(entry, 0)).into();
            counts["beyond_noise"] =
                comparison.is_comparable(entry, recording).then_some(cell.beyond_noise).into();
            if let Some(Change::Weighted(amount)) = comparison.change(entry, recording) {
                counts["weighted_change"] = (amount as f64).into();
            }
        }
        counts
    });
    members.insert("counts".into(), counts.collect());
    members.into()
}

pub fn finish(out: &mut impl Write, gate: &Gate) -> io::Result<()> {
    let word = |verdict| match verdict {
        Verdict::Passed => "passed",
        Verdict::Noise => "noise",
        Verdict::Failed => "failed",
        Verdict::Unknown => "unknown",
    };
    let failure = |(check, _): (&Check, Verdict)| json!({"symbol": check.function, "event": check.event, "periods": check.periods, "percents": check.shares});
    let limit = |outcome: &Outcome| {
        let failures: Vec<_> =
            gate.verdicts(outcome).filter(|(_, verdict)| *verdict == Verdict::Failed).map(failure).collect();
        json!({
            "function": outcome.limit.function,
            "limit": outcome.limit.max,
            "of": if outcome.limit.of_share { "share" } else { "amount" },
            "recording": outcome.recording,
            "verdict": word(gate.verdict(outcome)),
            "failures": failures,
        })
    };
    let limits: serde_json::Value = gate.outcomes.iter().map(limit).collect();
    out.write_all(format!("],\n\"limits\":{limits}}}\n").as_bytes())
}
