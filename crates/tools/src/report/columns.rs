//! `--sort` and `--fields`.

use anyhow::Result;
use ferf_profile::{Column, Key, Measure};

use super::text::DETAILS;
use super::trace_fields::TraceFields;
use crate::flags::Arguments;
use crate::shared::values;

/// In the order in which perf resolves a prefix. `None` marks a key of perf's that ferf lacks.
#[rustfmt::skip]
pub const NAMES: &[(&str, Option<Column>)] = &[
    ("pid", Some(Column::Key(Key::Pid))), ("comm", Some(Column::Key(Key::Command))),
    ("dso", Some(Column::Key(Key::Object))), ("symbol", Some(Column::Key(Key::Symbol))),
    ("parent", Some(Column::Key(Key::Parent))), ("cpu", Some(Column::Key(Key::Cpu))),
    ("socket", None), ("srcline", Some(Column::Key(Key::Line))), ("srcfile", Some(Column::Key(Key::File))),
    ("trace", Some(Column::Key(Key::Trace))), ("symbol_size", None), ("dso_size", None),
    ("cgroup", None), ("cgroup_id", None), ("ipc_null", None), ("time", Some(Column::Key(Key::Time))),
    ("overhead", Some(Column::Measure(Measure::Overhead))), ("overhead_sys", None), ("overhead_us", None),
    ("overhead_guest_sys", None), ("overhead_guest_us", None),
    ("overhead_children", Some(Column::Measure(Measure::Children))),
    ("sample", Some(Column::Measure(Measure::Samples))), ("period", Some(Column::Measure(Measure::Period))),
    ("tid", Some(Column::Key(Key::Tid))), ("tgid", Some(Column::Key(Key::Tgid))), ("ipc_lbr", None),
    ("host", Some(Column::Key(Key::Host))),
];

/// Those of [`NAMES`], and then the keys of branches and data.
pub fn all_names() -> Vec<(&'static str, Option<Column>)> {
    let details = DETAILS.iter().map(|&(detail, name, ..)| (name, Some(Column::Key(Key::Detail(detail)))));
    NAMES.iter().copied().chain(details).collect()
}

const DEFAULT_KEYS: [Column; 3] =
    [Column::Key(Key::Command), Column::Key(Key::Object), Column::Key(Key::Symbol)];

/// A list of columns, and whether a leading `+` adds it to the default.
struct List {
    columns: Vec<Column>,
    adds: bool,
}

/// Without `fields`, it passes over any name that a tracepoint's field could have.
fn list(text: &str, mut fields: Option<&mut TraceFields>) -> Result<List, String> {
    let names: Vec<_> =
        text.trim_start_matches('+').split([',', ' ']).filter(|name| !name.is_empty()).collect();
    if names.is_empty() {
        return Err("the list is empty".to_owned());
    }
    let mut columns = Vec::new();
    for name in names {
        let lacking = || format!("'{name}' is a key of perf's that ferf does not have yet");
        match (values::word(name, &all_names()), &mut fields) {
            // A tracepoint's own `addr` or `host` is meant where there is one.
            (Some(Some(detail @ Column::Key(Key::Detail(_) | Key::Host))), Some(fields)) => {
                columns.extend(fields.columns(name)?.unwrap_or(vec![detail]))
            }
            (Some(Some(column)), _) => columns.push(column),
            _ if NAMES.contains(&(name, None)) => return Err(lacking()),
            (_, None) => {}
            (known, Some(fields)) => columns.extend(
                fields
                    .columns(name)?
                    .ok_or_else(|| if known.is_some() { lacking() } else { unknown(name, fields) })?,
            ),
        }
    }
    Ok(List { columns, adds: text.starts_with('+') })
}

fn unknown(name: &str, fields: &TraceFields) -> String {
    let known: Vec<_> = all_names().into_iter().filter_map(|(name, column)| column.map(|_| name)).collect();
    let fields =
        fields.names(None).map_or(String::new(), |names| format!(", trace_fields, or a field: {names}"));
    format!("'{name}' is not a key\n   fix: use {}{fields}", known.join(", "))
}

/// What the flags say about columns, before the recording says whether there are children.
pub struct Request {
    sort: Option<List>,
    fields: Option<List>,
    default_keys: Vec<Column>,
    extra: Vec<Column>,
    parent: bool,
}

impl Request {
    /// `fields` is `None` until the recording's events are known.
    pub fn new(arguments: &Arguments, mut fields: Option<&mut TraceFields>) -> Result<Request> {
        let default_keys = match fields.as_deref_mut().filter(|fields| fields.are_everywhere()) {
            Some(fields) if arguments.on("raw-trace") => {
                fields.columns("trace_fields").ok().flatten().unwrap_or_default()
            }
            Some(_) => vec![Column::Key(Key::Trace)],
            None => DEFAULT_KEYS.to_vec(),
        };
        let extra = [("show-nr-samples", Measure::Samples), ("show-total-period", Measure::Period)];
        Ok(Request {
            sort: arguments.read("sort", |text| list(text, fields.as_deref_mut()))?,
            fields: arguments.read("fields", |text| list(text, fields))?,
            default_keys,
            extra: extra
                .into_iter()
                .filter(|(flag, _)| arguments.on(flag))
                .map(|(_, measure)| Column::Measure(measure))
                .collect(),
            parent: arguments.on("parent") || arguments.on("exclude-other"),
        })
    }

    /// Takes these for the keys where `--sort` names none.
    pub fn default_to(&mut self, keys: &str) {
        self.default_keys = list(keys, None).map_or(Vec::new(), |list| list.columns);
    }

    /// The keys that the flags name.
    pub fn keys(&self) -> Vec<Key> {
        let columns = self.sort.iter().chain(&self.fields).flat_map(|list| &list.columns);
        columns.filter_map(|column| if let Column::Key(key) = column { Some(*key) } else { None }).collect()
    }

    pub fn symbol_first(&self) -> bool {
        self.fields.is_none()
            && self
                .sort
                .as_ref()
                .is_some_and(|sort| !sort.adds && sort.columns.first() == Some(&Column::Key(Key::Symbol)))
    }

    /// What to sort by, and what to show. Whatever is in one list is also in the other, at its end.
    pub fn resolve(&self, children: bool) -> (Vec<Column>, Vec<Column>) {
        let shares = [Measure::Children, Measure::Overhead].map(Column::Measure);
        let shares = &shares[usize::from(!children)..];
        let own_fields = self.fields.as_ref().is_some_and(|fields| !fields.adds);
        let fields = self.fields.as_ref().map_or(&[][..], |fields| &fields.columns);
        let mut keys = match &self.sort {
            Some(List { columns, adds: false }) => columns.clone(),
            Some(List { columns, adds: true }) => [&self.default_keys[..], columns].concat(),
            None if own_fields => Vec::new(),
            None => self.default_keys.clone(),
        };
        keys.extend(self.parent.then_some(Column::Key(Key::Parent)));
        let leading: Vec<Column> =
            shares.iter().copied().filter(|share| !own_fields && !keys.contains(share)).collect();
        let shown = if own_fields {
            [fields, &self.extra, &keys].concat()
        } else {
            [shares, &self.extra, fields, &keys].concat()
        };
        (distinct([&leading[..], &keys, &shown].concat()), distinct(shown))
    }
}

fn distinct(columns: Vec<Column>) -> Vec<Column> {
    columns
        .iter()
        .enumerate()
        .filter(|&(index, column)| !columns[..index].contains(column))
        .map(|(_, column)| *column)
        .collect()
}
