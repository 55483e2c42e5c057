//! `-x`. Numbers are written the same way in every locale.

use ferf_count::{Derived, Place, Row, Table};

use super::{Frame, Span, amount, digits, place_name, stamp};
use crate::shared::text::{Text, shown};

/// Formats a name as one field of text, for a CSV reader and for a spreadsheet.
pub(super) fn field(name: &str, separator: &str) -> String {
    let formula = if name.starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    let name = format!("{formula}{}", shown(name));
    if name.contains(separator) || name.contains('"') {
        format!("\"{}\"", name.replace('"', "\"\""))
    } else {
        name
    }
}

fn derived(row: &Row, derived: Option<&Derived>, separator: &str) -> Vec<String> {
    let Some(derived) = derived else { return vec![String::new(); 2] };
    // Only a table's text can hold anything.
    let unit =
        if derived.rank.is_some() { field(&derived.unit, separator) } else { derived.unit.to_string() };
    let value = if derived.value.is_finite() { digits(derived) } else { String::new() };
    [value, unit].into_iter().chain(row.marks(derived).then(|| "estimate".to_owned())).collect()
}

/// Returns the time and the place.
pub(super) fn start(table: &Table, row: &Row, separator: &str, span: Span) -> Vec<String> {
    let mut fields = match span {
        Span::Interval(time) => vec![stamp(time).trim_start().to_owned()],
        Span::Whole(Frame { labelled: true, .. }) => vec!["summary".to_owned()],
        Span::Whole(_) => Vec::new(),
    };
    fields.extend((row.place != Place::Everywhere).then(|| field(&place_name(table, row.place), separator)));
    fields.extend(table.shape.aggregation.groups_cpus().then(|| row.cpus.to_string()));
    fields
}

pub(super) fn write(out: &mut Vec<u8>, table: &Table, separator: &str, span: Span) {
    let name = |name: &str| field(name, separator);
    let in_cgroups = table.rows.iter().any(|row| row.event.cgroup.is_some());
    for row in &table.rows {
        let (mut fields, values) = (start(table, row, separator, span), row.values());
        let shared = fields.len();
        fields.extend([amount(row), name(&row.event.unit.name), name(row.name)]);
        fields.extend(in_cgroups.then(|| name(row.event.cgroup.as_deref().unwrap_or_default())));
        fields.extend((table.elapsed.len() > 1).then(|| format!("{:.2}%", row.amount.percent())));
        fields.extend([row.tally.running.to_string(), format!("{:.2}", row.tally.percent_running())]);
        if let Some(heading) = row.heading {
            // perf puts the two times first here, and the heading where a metric has its unit.
            let times = fields.split_off(fields.len() - 2);
            fields[shared..shared + 3].fill(String::new());
            fields.splice(shared + 1..shared + 1, times);
            out.text([&fields[..], &[String::new(), name(heading)]].concat().join(separator)).text("\n");
            fields[shared..].fill(String::new());
        }
        // Each further derived value has a line of its own, with the count's fields left empty.
        for index in 0..values.len().max(1) {
            let derived = derived(row, values.get(index).copied(), separator);
            out.text([&fields[..], &derived].concat().join(separator)).text("\n");
            fields[shared..].fill(String::new());
        }
    }
}
