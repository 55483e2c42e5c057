//! `evlist`, and the attr that `record -v` prints.

use ferf_abi::Attr;
use ferf_abi::attr::{flag, pmu};
use ferf_recording::{Event, Metadata};

use crate::shared::text::{Text, put, shown};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Name,
    Frequency,
    Attr,
    Groups,
}

pub fn list(out: &mut Vec<u8>, metadata: &Metadata, detail: Detail, trace_fields: bool) {
    lines(out, metadata, detail, trace_fields);
    if !trace_fields && metadata.events.iter().any(|event| event.attr.pmu == pmu::TRACEPOINT) {
        out.text("# Tip: use 'perf evlist --trace-fields' to show fields for tracepoint events\n");
    }
    if detail != Detail::Groups && metadata.groups().iter().any(|(group, _)| group.is_some()) {
        out.text("# Tip: use 'perf evlist -g' to show group information\n");
    }
}

/// Returns an attr's fields, with the names that the recording's machine has for its PMU and its tracepoint.
pub(crate) fn attr_fields(attr: &Attr, metadata: &Metadata) -> Vec<(String, String)> {
    attr.fields(metadata.pmus(), metadata.tracepoint_name(attr).as_deref())
}

fn lines(out: &mut Vec<u8>, metadata: &Metadata, detail: Detail, trace_fields: bool) {
    if detail == Detail::Groups {
        for (group, events) in metadata.groups() {
            let names =
                metadata.events[events].iter().map(|event| shown(&event.name)).collect::<Vec<_>>().join(",");
            match group {
                Some(group) => put!(out, "{}{{{names}}}\n", shown(group.name.as_deref().unwrap_or(""))),
                None => put!(out, "{names}\n"),
            }
        }
        return;
    }
    for event in &metadata.events {
        out.name(event.name.as_bytes());
        if detail == Detail::Frequency {
            let kind = if event.attr.has(flag::FREQ) { "freq" } else { "period" };
            put!(out, ": sample_{kind}={}", event.attr.sample_period);
        } else if detail == Detail::Attr {
            let fields: Vec<_> = attr_fields(&event.attr, metadata)
                .iter()
                .map(|(name, value)| format!("{name}: {value}"))
                .collect();
            put!(out, ": {}", shown(fields.join(", ")));
        }
        if trace_fields {
            out.text(if detail == Detail::Name { ": " } else { ", " }).text(fields_of(event));
        }
        out.text("\n");
    }
}

fn fields_of(event: &Event) -> String {
    let Some(format) = &event.format else {
        return if event.attr.pmu == pmu::TRACEPOINT { "(no format)" } else { "(not a tracepoint)" }
            .to_owned();
    };
    let names: Vec<&str> = format.own_fields().map(|(_, field)| &*field.name).collect();
    if names.is_empty() {
        "(no trace field)".to_owned()
    } else {
        format!("trace_fields: {}", names.join(","))
    }
}

pub fn attr_block(attr: &Attr) -> String {
    let rule = "-".repeat(60);
    let fields: String =
        attr.fields(&[], None).iter().map(|(name, value)| format!("  {name:<32} {value}\n")).collect();
    format!("{rule}\nperf_event_attr:\n{fields}{rule}\n")
}
