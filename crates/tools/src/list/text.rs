//! `list`.

use ferf_events::{Entry, Kind};
use ferf_metrics::Definition;
use serde_json::{Map, Value};

use crate::shared::text::{Text, put, shown};

pub struct MetricGroup {
    pub name: String,
    pub description: String,
    pub members: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Item<'a> {
    Event(&'a Entry),
    Metric(&'a Definition),
    /// A group stands by itself.
    Group(&'a MetricGroup),
    /// A group stands above its metrics.
    Heading(&'a MetricGroup),
    /// `probe` can make an event of this marker.
    Marker(&'a str),
    /// It is a way to write an event that has no name, and what kind it makes.
    Form(&'a str, &'a str),
}

#[derive(Clone, Copy)]
pub struct Style {
    /// It shows how each event is encoded, each metric's formula and each group's members.
    pub details: bool,
    pub descriptions: bool,
    /// Long descriptions are preferred.
    pub long: bool,
}

fn event_type(entry: &Entry) -> &'static str {
    if entry.kind == Kind::Tracepoint { "Tracepoint event" } else { "Kernel PMU event" }
}

/// Writes a description between brackets, and wrapped for a terminal of 80 columns.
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

impl Style {
    fn describe(self, out: &mut Vec<u8>, [brief, long]: [&str; 2], pmu: Option<&str>) {
        let text = if self.long && !long.is_empty() { long } else { brief };
        if self.descriptions && !text.is_empty() {
            describe(
                out,
                &pmu.map_or(text.to_owned(), |pmu| format!("{}. Unit: {pmu}", text.trim_end_matches('.'))),
            );
        }
    }

    fn event(self, out: &mut Vec<u8>, entry: &Entry) {
        let names = shown(
            entry.alias.as_ref().map_or(entry.name.clone(), |alias| format!("{} OR {alias}", entry.name)),
        );
        if entry.topic.is_empty() {
            put!(out, "  {names:51}[{}]\n", event_type(entry));
        } else {
            put!(out, "  {names}\n");
        }
        self.describe(out, [&entry.brief, &entry.long], Some(&entry.pmu));
        entry
            .encoding
            .iter()
            .filter(|_| self.details)
            .for_each(|encoding| put!(out, "        {}\n", shown(encoding)));
    }

    fn metric(self, out: &mut Vec<u8>, metric: &Definition) {
        let names =
            metric.alias.as_ref().map_or(metric.name.clone(), |alias| format!("{} OR {alias}", metric.name));
        put!(out, "  {}\n", shown(names));
        self.describe(out, [&metric.brief, &metric.long], metric.pmu.as_deref());
        if self.details {
            describe(out, &metric.expression);
            describe(out, &metric.threshold);
        }
    }

    fn group(self, out: &mut Vec<u8>, group: &MetricGroup, colon: &str) {
        put!(out, "{}{colon}", shown(&group.name));
        if self.descriptions && !group.description.is_empty() {
            put!(out, " [{}]", shown(&group.description));
        }
        out.text("\n");
    }
}

pub fn text(out: &mut Vec<u8>, items: &[Item], style: Style) {
    let (mut topic, mut has_title) = ("", false);
    for &item in items {
        let title = match item {
            Item::Metric(_) => "\nMetrics:\n\n",
            Item::Group(_) => "\nMetric Groups:\n\n",
            Item::Heading(_) => "\nMetric Groups:\n",
            _ => "",
        };
        if !title.is_empty() && !std::mem::replace(&mut has_title, true) {
            out.text(title);
        }
        match item {
            Item::Event(entry) => {
                if std::mem::replace(&mut topic, &entry.topic) != entry.topic && !topic.is_empty() {
                    put!(out, "\n{}:\n", shown(topic));
                }
                style.event(out, entry);
            }
            Item::Metric(metric) => style.metric(out, metric),
            Item::Heading(group) => style.group(out.text("\n"), group, ":"),
            Item::Group(group) => {
                style.group(out, group, "");
                if style.details {
                    put!(out, "        {}\n", shown(group.members.join(",")));
                }
            }
            Item::Marker(name) => put!(out, "  {name:50} [SDT event]\n"),
            Item::Form(form, kind) => put!(out, "  {:50} [{kind}]\n", shown(form)),
        }
    }
}

/// Writes the names for a shell's completion, each followed by a space.
pub fn raw(out: &mut Vec<u8>, items: &[Item]) {
    let names = items.iter().filter_map(|item| match *item {
        Item::Event(entry) => Some(entry.alias.as_deref().unwrap_or(&entry.name)),
        Item::Metric(metric) => Some(&metric.name),
        Item::Group(group) | Item::Heading(group) => Some(&group.name),
        Item::Marker(name) => Some(name),
        Item::Form(..) => None,
    });
    // Each core type has its own entry for a name, and each group for a metric.
    let mut seen = std::collections::HashSet::new();
    names.filter(|name| seen.insert(*name)).for_each(|name| _ = out.text(shown(name)).text(" "));
}

/// Writes JSON with perf's keys. A metric has one object, whose `MetricGroup` has all its groups.
pub fn json(out: &mut Vec<u8>, items: &[Item]) {
    let mut seen = std::collections::HashSet::new();
    let object = |item: &Item| {
        let members = match *item {
            Item::Event(entry) => {
                let is_scaled = entry.unit != Default::default();
                vec![
                    ("Unit", entry.pmu.clone()),
                    ("Topic", entry.topic.clone()),
                    ("EventName", entry.name.clone()),
                    ("EventAlias", entry.alias.clone().unwrap_or_default()),
                    (
                        "ScaleUnit",
                        if is_scaled {
                            format!("{:e}{}", entry.unit.scale, entry.unit.name)
                        } else {
                            String::new()
                        },
                    ),
                    ("EventType", event_type(entry).to_owned()),
                    ("Deprecated", if entry.deprecated { "1" } else { "" }.to_owned()),
                    ("BriefDescription", entry.brief.clone()),
                    ("PublicDescription", entry.long.clone()),
                    ("Encoding", entry.encoding.clone().unwrap_or_default()),
                ]
            }
            Item::Metric(metric) if seen.insert(std::ptr::from_ref(metric)) => vec![
                ("MetricGroup", metric.groups.join(";")),
                ("MetricName", metric.name.clone()),
                ("MetricExpr", metric.expression.clone()),
                ("MetricThreshold", metric.threshold.clone()),
                (
                    "ScaleUnit",
                    metric.scale.as_ref().map(|(scale, unit)| format!("{scale}{unit}")).unwrap_or_default(),
                ),
                ("BriefDescription", metric.brief.clone()),
                ("PublicDescription", metric.long.clone()),
                ("Unit", metric.pmu.clone().unwrap_or("default_core".to_owned())),
            ],
            Item::Group(group) => vec![
                ("MetricGroup", group.name.clone()),
                ("BriefDescription", group.description.clone()),
                ("Metrics", group.members.join(",")),
            ],
            _ => return None,
        };
        let members = members.into_iter().filter(|(_, value)| !value.is_empty());
        Some(members.map(|(key, value)| (key.to_owned(), value.into())).collect::<Map<_, _>>())
    };
    put!(out, "{:#}\n", items.iter().filter_map(object).collect::<Value>());
}
