//! Why a table's counts are missing, zero or inexact.

use std::collections::BTreeSet;

use ferf_abi::attr::flag;
use ferf_diagnostic::Diagnostic;
use ferf_events::Tool;
use ferf_machine::{Facts, Reach};

use crate::{Count, Row, Table};

pub struct Note<'a> {
    /// It is empty for a note about all of them.
    pub events: Vec<&'a str>,
    pub cause: Diagnostic,
}

/// `rows` are one event's, in all places.
fn cause(table: &Table, rows: &[&Row], facts: &dyn Fn() -> Facts) -> Option<Diagnostic> {
    let (setup, row) = (table.setup, rows[0]);
    let (any, all) = (
        |count| rows.iter().any(|row| row.count == count),
        |count| rows.iter().all(|row| row.count == count),
    );
    let mut family = (0..setup.set.events.len()).filter(|&index| {
        index == row.line.event || (row.line.family && setup.set.events[index].number == row.event.number)
    });
    if let Some(refusal) = family.find_map(|index| setup.refusals[index].clone()) {
        return Some(refusal.context("not supported"));
    }
    let (what, fix) = match () {
        _ if any(Count::NeverScheduled) => {
            return Some(
                facts()
                    .explain_unscheduled(setup.set.group_of(row.line.event).is_some())
                    .context("not counted"),
            );
        }
        _ if all(Count::Idle) && matches!(row.event.tool, Some(Tool::User | Tool::System)) => (
            "not counted: it is known only once a command has ended",
            "give a command, and with -I add --summary",
        ),
        _ if row.event.attr.has(flag::EXCLUDE_KERNEL)
            && row.event.happens_in_the_kernel()
            && rows.iter().all(|row| row.tally.raw == 0) =>
        {
            let effect = if all(Count::Idle) { "not counted" } else { "always 0 in user space" };
            return Some(ferf_machine::only_in_the_kernel(setup.unprivileged).context(effect));
        }
        // One note tells of the missing programs for all events.
        _ if all(Count::Idle) && setup.coverage.is_some() => return None,
        // Its sum says that the task ran on other cores.
        _ if all(Count::Idle) && !row.line.family && row.event.family.is_some() => return None,
        _ if all(Count::Idle) => {
            ("not counted: nothing that it watches ran while it was on", "count while the target is busy")
        }
        _ if matches!(row.event.reach, Reach::Uncore(_)) && !setup.threads.is_empty() => (
            "counted for the whole machine: its PMU knows nothing of tasks",
            "keep the machine otherwise idle",
        ),
        _ if !rows.iter().any(|row| matches!(row.count, Count::Estimated { .. })) => return None,
        _ if setup.coverage.is_some() && rows.iter().all(|row| row.tally.scaled == row.tally.raw) => {
            return None;
        }
        _ if table.shape.only_metrics => return None,
        _ if table.shape.scale => (
            "estimated: it had a counter for only the share of the time in brackets",
            "count fewer events, or see raw counts with --no-scale",
        ),
        _ => ("partial: it had a counter for only the share of the time in brackets", "count fewer events"),
    };
    Some(Diagnostic::new(what, fix))
}

fn of_metrics<'a>(table: &Table) -> Vec<Note<'a>> {
    let all = || table.rows.iter().flat_map(|row| row.derived.iter().map(move |derived| (row, derived)));
    let marked = all().any(|(row, derived)| {
        derived.value.is_finite() && (row.marks(derived) || (table.shape.only_metrics && derived.estimated))
    });
    let estimate = Diagnostic::new(
        "a value with ~ is an estimate: an event of it had a counter for only a part of the time, or it takes a mean latency from its table",
        "count fewer metrics at once, if an event has a share in brackets",
    );
    let (mut lacking, mut valued) = (BTreeSet::new(), BTreeSet::new());
    for (_, derived) in all().filter(|(_, derived)| derived.asked) {
        if derived.value.is_finite() { &mut valued } else { &mut lacking }
            .insert(derived.unit.rsplit("  ").next());
    }
    let names: Vec<&str> = lacking.difference(&valued).flatten().copied().collect();
    let valueless = Diagnostic::new(
        format!("{}: no value: an event of it was not counted, or it divides by 0", names.join(", ")),
        "see the counts, and `ferf list --details` for the formula",
    );
    let no_columns = Diagnostic::new(
        "--metric-only has nothing to show: events alone give no metrics",
        "name some with -M",
    );
    let causes = [
        (marked, estimate),
        (!names.is_empty(), valueless),
        (table.shape.only_metrics && all().next().is_none(), no_columns),
    ];
    let causes = causes.into_iter().filter_map(|(applies, cause)| applies.then_some(cause));
    causes.map(|cause| Note { events: Vec::new(), cause }).collect()
}

/// Returns one note for each cause.
pub fn notes<'a>(table: &Table<'a>, facts: &dyn Fn() -> Facts) -> Vec<Note<'a>> {
    let (mut rows, mut notes): (Vec<&Row>, Vec<Note>) = (table.event_rows().collect(), Vec::new());
    rows.sort_by_key(|row| row.line);
    for rows in rows.chunk_by(|a, b| a.line == b.line) {
        let Some(cause) = cause(table, rows, facts) else { continue };
        match notes.iter_mut().find(|note| note.cause == cause) {
            Some(note) if note.events.contains(&rows[0].name) => {}
            Some(note) => note.events.push(rows[0].name),
            None => notes.push(Note { events: vec![rows[0].name], cause }),
        }
    }
    notes.extend(of_metrics(table));
    notes.extend(table.setup.gaps().map(|cause| Note { events: Vec::new(), cause }));
    notes
}
