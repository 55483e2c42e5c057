//! `list`.

use ferf_count::Metric;
use ferf_events::{Entry, Kind};
use ferf_metrics::Definition;
use serde_json::{Map, Value};

use crate::text::{Text, put, shown};

pub struct MetricGroup {
    pub name: String,
    pub description: String,
    pub members: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Item<'a> {
    Event(&'a Entry),
    Metric(&'a Metric),
    /// A metric of a vendor's table.
    Defined(&'a Definition),
    Group(&'a MetricGroup),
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
    /// Prefer the long ones.
    pub long: bool,
    /// Put an empty line between the kinds.
    pub spaced: bool,
}

impl<'a> Item<'a> {
    fn name(self) -> &'a str {
        match self {
            Item::Event(entry) => &entry.name,
            Item::Metric(metric) => metric.name,
            Item::Defined(metric) => &metric.name,
            Item::Group(group) => &group.name,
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
                Kind::Vendor => entry.named.as_ref().map_or("", |named| &named.topic),
                Kind::Tracepoint => "Tracepoint event",
            },
            Item::Metric(_) | Item::Defined(_) => "Metric",
            Item::Group(_) => "Metric group",
            Item::Marker(_) => "SDT event",
            Item::Form(_, kind) => kind,
        }
    }
}

/// Between brackets, and wrapped for a terminal of 80 columns.
fn describe(out: &mut Vec<u8>, description: &str) {
    let mut column = 0;
    for word in description.split_whitespace().map(shown) {
        let width = word.chars().count();
        let (gap, start) = match column {
            0 => ("       [", 8),
            _ if column + width >= 78 => ("\n        ", 8),
            _ => (" ", column + 1),
        };
        out.text(gap).text(word);
        column = start + width;
    }
    out.text(if column > 0 { "]\n" } else { "" });
}

/// The description and the details.
fn explain(item: Item, style: Style) -> (String, Option<String>) {
    let chosen = |brief: &str, long: &str, pmu: Option<&String>| {
        let text = if style.long && !long.is_empty() { long } else { brief };
        let pmu = pmu.filter(|pmu| *pmu != "cpu");
        pmu.map_or(text.to_owned(), |pmu| format!("{}. Unit: {pmu}", text.trim_end_matches('.')))
    };
    match item {
        Item::Event(Entry { named, pmu, encoding, .. }) => {
            let description = named.as_ref().map(|named| chosen(&named.brief, &named.long, pmu.as_ref()));
            (description.unwrap_or_default(), encoding.clone())
        }
        Item::Metric(metric) => (metric.unit.to_owned(), Some(metric.events().join(","))),
        Item::Defined(metric) => {
            (chosen(&metric.brief, &metric.long, metric.pmu.as_ref()), Some(metric.expression.clone()))
        }
        Item::Group(group) => (group.description.clone(), Some(group.members.join(","))),
        Item::Form(..) | Item::Marker(_) => Default::default(),
    }
}

pub fn text(out: &mut Vec<u8>, items: &[Item], style: Style) {
    for section in items.chunk_by(|a, b| a.kind() == b.kind()) {
        // As with perf, a table's events stand under their topic.
        let topical = matches!(section[0], Item::Event(Entry { kind: Kind::Vendor, .. }));
        out.text(if style.spaced || topical { "\n" } else { "" });
        if topical {
            put!(out, "{}:\n", shown(section[0].kind()));
        }
        for &item in section {
            let alias = match item {
                Item::Event(entry) => entry.alias.as_ref(),
                Item::Defined(metric) => metric.alias.as_ref(),
                _ => None,
            };
            let names =
                shown(alias.map_or(item.name().to_owned(), |alias| format!("{} OR {alias}", item.name())));
            if topical {
                put!(out, "  {names}\n");
            } else {
                put!(out, "  {names:50} [{}]\n", item.kind());
            }
            let (description, details) = explain(item, style);
            describe(out, if style.descriptions { &description } else { "" });
            details.filter(|_| style.details).inspect(|details| put!(out, "        {}\n", shown(details)));
        }
    }
}

/// The names for a shell's completion, each followed by a space.
pub fn raw(out: &mut Vec<u8>, items: &[Item]) {
    let mut seen = std::collections::HashSet::new();
    // Each core type has its own entry for a name of a table.
    for item in items.iter().filter(|item| !matches!(item, Item::Form(..)) && seen.insert(item.name())) {
        out.text(shown(item.name())).text(" ");
    }
}

/// With the keys of later perfs.
pub fn json(out: &mut Vec<u8>, items: &[Item]) {
    let filled = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let object = |item: &Item| {
        let (name, kind) = (Some(item.name().to_owned()), Some(item.kind().to_owned()));
        let members = match item {
            Item::Event(entry) => {
                let named = entry.named.as_ref();
                let unit = (entry.unit != Default::default())
                    .then(|| format!("{:e}{}", entry.unit.scale, entry.unit.name));
                vec![
                    ("Unit", entry.pmu.clone()),
                    ("EventName", name),
                    ("EventAlias", entry.alias.clone()),
                    ("ScaleUnit", unit),
                    ("EventType", kind.filter(|_| named.is_none())),
                    ("Encoding", entry.encoding.clone()),
                    ("Topic", named.map(|named| named.topic.to_string())),
                    ("Deprecated", named.filter(|named| named.deprecated).map(|_| "1".to_owned())),
                    ("BriefDescription", named.and_then(|named| filled(&named.brief))),
                    ("PublicDescription", named.and_then(|named| filled(&named.long))),
                ]
            }
            Item::Metric(metric) => vec![
                ("MetricName", name),
                ("BriefDescription", Some(metric.unit.to_owned())),
                ("Events", Some(metric.events().join(","))),
            ],
            Item::Defined(metric) => vec![
                ("Unit", metric.pmu.clone()),
                ("MetricGroup", filled(&metric.groups.join(";"))),
                ("MetricName", name),
                ("MetricExpr", filled(&metric.expression)),
                ("ScaleUnit", metric.scale.as_ref().map(|(scale, unit)| format!("{scale}{unit}"))),
                ("BriefDescription", filled(&metric.brief)),
                ("PublicDescription", filled(&metric.long)),
            ],
            Item::Group(group) => vec![
                ("MetricGroup", name),
                ("BriefDescription", filled(&group.description)),
                ("Metrics", filled(&group.members.join(","))),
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
