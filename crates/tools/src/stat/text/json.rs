//! `-j`: an object on each line, spaced as perf's are.

use ferf_count::{Derived, Place, Row, Table};

use super::{Span, missing, place_name, stamp};
use crate::shared::text::put;

pub(super) fn string(text: impl Into<String>) -> String {
    serde_json::Value::String(text.into()).to_string()
}

/// Takes keys with values that are JSON already.
pub(super) fn object(out: &mut Vec<u8>, members: &[(&str, String)]) {
    let members: Vec<String> =
        members.iter().map(|(key, value)| format!("{} : {value}", string(*key))).collect();
    put!(out, "{{{}}}\n", members.join(", "));
}

fn place(table: &Table, row: &Row) -> Option<(&'static str, String)> {
    let key = match row.place {
        Place::Everywhere => return None,
        Place::Cpu(cpu) => return Some(("cpu", string(cpu.to_string()))),
        Place::Socket(_) => "socket",
        Place::Die { .. } => "die",
        Place::Cluster { .. } => "cluster",
        Place::Cache { .. } => "cache",
        Place::Core { .. } => "core",
        Place::Node(_) => "node",
        Place::Thread(_) => "thread",
    };
    Some((key, string(place_name(table, row.place))))
}

fn derived(row: &Row, derived: &Derived) -> impl Iterator<Item = (&'static str, String)> {
    let value = if derived.value.is_finite() { format!("{:.6}", derived.value) } else { "nan".to_owned() };
    let members = [
        Some(("metric-value", string(value))),
        Some(("metric-unit", string(&derived.unit))),
        derived.is_bad.map(|is_bad| ("metric-threshold", string(if is_bad { "bad" } else { "good" }))),
        row.marks(derived).then(|| ("metric-estimate", "true".to_owned())),
    ];
    members.into_iter().flatten()
}

/// Returns the time and the place.
pub(super) fn start<'a>(table: &Table, row: &Row, span: Span) -> Vec<(&'a str, String)> {
    let mut members = Vec::new();
    if let Span::Interval(time) = span {
        members.push(("interval", stamp(time).trim_start().to_owned()));
    }
    members.extend(place(table, row));
    members.extend(table.shape.aggregation.groups_cpus().then(|| ("counters", row.cpus.to_string())));
    members
}

pub(super) fn write(out: &mut Vec<u8>, table: &Table, span: Span) {
    for row in &table.rows {
        let (mut members, values) = (start(table, row, span), row.values());
        let (shared, repeated) = (members.len(), table.elapsed.len() > 1);
        let value = match row.count.value() {
            None => missing(row).to_owned(),
            Some(value) if row.event.unit.scale == 1.0 && !repeated => format!("{value}.000000"),
            Some(_) => format!("{:.6}", row.amount.mean),
        };
        if row.heading.is_none() {
            members.extend([
                ("counter-value", string(value)),
                ("unit", string(&row.event.unit.name)),
                ("event", string(row.name)),
            ]);
        }
        members.extend(row.event.cgroup.iter().map(|cgroup| ("cgroup", string(cgroup))));
        members.extend(repeated.then(|| ("variance", format!("{:.2}", row.amount.percent()))));
        members.push(("event-runtime", row.tally.running.to_string()));
        members.push(("pcnt-running", format!("{:.2}", row.tally.percent_running())));
        members.extend(row.heading.map(|heading| ("metricgroup", string(heading))));
        if row.heading.is_some() || values.is_empty() {
            object(out, &members);
            members.truncate(shared);
        }
        for value in values {
            members.extend(derived(row, value));
            object(out, &members);
            members.truncate(shared);
        }
    }
}
