//! The formats of a recording's tracepoints, from tracefs.

use std::collections::BTreeSet;

use ferf_abi::Endian;
use ferf_abi::attr::pmu;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_events::{Event, EventSet};
use ferf_machine::{Machine, Tracefs};
use ferf_recording::feature::TracingData;
use ferf_tracepoints::Format;

/// This is for an event that was given by its number, as `tracepoint/config=N/`.
fn name_of(tracefs: &Tracefs, id: u64) -> Option<(String, String)> {
    let in_system = |system: String| {
        let name =
            tracefs.events(&system).into_iter().find(|name| tracefs.id(&system, name) == Ok(Some(id)))?;
        Some((system, name))
    };
    tracefs.systems().into_iter().find_map(in_system)
}

/// Returns the running kernel's format of one tracepoint.
pub(crate) fn parse(machine: &Machine, system: &str, name: &str) -> Option<Format> {
    let text = machine.tracefs().ok()?.read(&format!("events/{system}/{name}/format")).ok()?;
    Format::parse(&String::from_utf8_lossy(&text), ferf_tracepoints::Machine::of(Endian::Native, ""))
}

/// Returns `None` if there are no tracepoints.
pub(crate) fn read(set: &EventSet, machine: &Machine) -> Result<Option<TracingData>, Diagnostic> {
    let events: Vec<&Event> = set.events.iter().filter(|event| event.attr.pmu == pmu::TRACEPOINT).collect();
    if events.is_empty() {
        return Ok(None);
    }
    let tracefs = machine.tracefs()?;
    let text = |path: &str| match tracefs.read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(cause) => Err(diagnostic!("cannot read tracefs's {path}").because(&cause).fix("run as root")),
    };
    let name = |event: &&Event| event.tracepoint.clone().or_else(|| name_of(&tracefs, event.attr.config));
    let names: BTreeSet<(String, String)> = events.iter().filter_map(name).collect();
    let format = |(system, name)| text(&format!("events/{system}/{name}/format")).map(|text| (system, text));
    Ok(Some(TracingData {
        page_size: rustix::param::page_size() as u32,
        header_page: text("events/header_page")?,
        header_event: text("events/header_event")?,
        formats: names.into_iter().map(format).collect::<Result<_, _>>()?,
        // It holds kernel addresses, which a locked-down kernel keeps to itself.
        printk_formats: text("printk_formats").unwrap_or_default(),
    }))
}
