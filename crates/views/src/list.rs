//! `list`.

use ferf_count::Metric;
use ferf_events::{Entry, Kind};
use serde_json::{Map, Value};

use crate::text::{Text, put};

#[derive(Clone, Copy)]
pub enum Item<'a> {
    Event(&'a Entry),
    Metric(&'a Metric),
    /// A marker that `probe` can make an event of.
    Marker(&'a str),
    /// A way to write an event that has no name, and what kind it makes.
    Form(&'a str, &'a str),
}

#[derive(Clone, Copy)]
pub struct Style {
    /// Show how each event is encoded, and which events each metric takes.
    pub details: bool,
    pub descriptions: bool,
    /// Put an empty line between the kinds.
    pub spaced: bool,
}

impl<'a> Item<'a> {
    fn name(self) -> &'a str {
        match self {
            Item::Event(entry) => &entry.name,
            Item::Metric(metric) => metric.name,
            Item::Form(name, _) | Item::Marker(name) => name,
        }
    }

    fn kind(self) -> &'a str {
        match self {
            Item::Event(entry) => match entry.kind {
                Kind::Hardware => "Hardware event",
                Kind::Software => "Software event",
                Kind::Tool => "Tool event",
                Kind::Cache => "Hardware cache event",
                Kind::Pmu => "Kernel PMU event",
                Kind::Tracepoint => "Tracepoint event",
            },
            Item::Metric(_) => "Metric",
            Item::Marker(_) => "SDT event",
            Item::Form(_, kind) => kind,
        }
    }
}

pub fn text(out: &mut Vec<u8>, items: &[Item], style: Style) {
    for section in items.chunk_by(|a, b| a.kind() == b.kind()) {
        out.text(if style.spaced { "\n" } else { "" });
        for &item in section {
            let (alias, description, details) = match item {
                Item::Event(entry) => (entry.alias.as_ref(), None, entry.encoding.clone()),
                Item::Metric(metric) => (None, Some(metric.unit), Some(metric.events().join(","))),
                Item::Form(..) | Item::Marker(_) => (None, None, None),
            };
            let names = alias.map_or(item.name().to_owned(), |alias| format!("{} OR {alias}", item.name()));
            put!(out, "  {names:50} [{}]\n", item.kind());
            description
                .filter(|_| style.descriptions)
                .inspect(|description| put!(out, "       [{description}]\n"));
            details.filter(|_| style.details).inspect(|details| put!(out, "        {details}\n"));
        }
    }
}

/// The names for a shell's completion, each followed by a space.
pub fn raw(out: &mut Vec<u8>, items: &[Item]) {
    for item in items.iter().filter(|item| !matches!(item, Item::Form(..))) {
        out.text(item.name()).text(" ");
    }
}

/// With the keys of later perfs.
pub fn json(out: &mut Vec<u8>, items: &[Item]) {
    let object = |item: &Item| {
        let (name, kind) = (Some(item.name().to_owned()), Some(item.kind().to_owned()));
        let members = match item {
            Item::Event(entry) => {
                let unit = (entry.unit != Default::default())
                    .then(|| format!("{:e}{}", entry.unit.scale, entry.unit.name));
                vec![
                    ("Unit", entry.pmu.clone()),
                    ("EventName", name),
                    ("EventAlias", entry.alias.clone()),
                    ("ScaleUnit", unit),
                    ("EventType", kind),
                    ("Encoding", entry.encoding.clone()),
                ]
            }
            Item::Metric(metric) => vec![
                ("MetricName", name),
                ("BriefDescription", Some(metric.unit.to_owned())),
                ("Events", Some(metric.events().join(","))),
            ],
            Item::Form(..) | Item::Marker(_) => return None,
        };
        Some(
            members
                .into_iter()
                .filter_map(|(key, value)| Some((key.to_owned(), value?.into())))
                .collect::<Map<_, _>>(),
        )
    };
    put!(out, "{:#}\n", items.iter().filter_map(object).collect::<Value>());
}
