//! `--sort` and `--fields`.

use ferf_abi::CpuMode;
use ferf_diagnostic::{Diagnostic, Sink, diagnostic};
use ferf_profile::columns::{FIELD_NAMES, NAMES, Topic};
use ferf_profile::{Column, Key, Measure};

use super::Flags;
use super::trace_fields::TraceFields;
use crate::shared::failure::Result;
use crate::shared::values;

/// A tracepoint's own `addr` or `host` is meant where there is one.
fn yields_to_a_field(column: Column) -> bool {
    match column {
        Column::Key(key) => {
            matches!(key, Key::Host | Key::DataType | Key::Cgroup | Key::Socket)
                || key.descriptor().topic != Topic::General
        }
        Column::Measure(measure) => measure.key().is_some(),
    }
}

const DEFAULT_KEYS: [Column; 3] =
    [Column::Key(Key::Command), Column::Key(Key::Object), Column::Key(Key::Symbol)];

/// This is a list of columns, and whether a leading `+` adds it to the default.
struct List {
    columns: Vec<Column>,
    adds: bool,
}

/// Without `fields`, it passes over any name that a tracepoint's field could have.
fn list(text: &str, fields: Option<&mut TraceFields>) -> Result<List, Diagnostic> {
    list_with(text, &[], fields)
}

/// The names of `sums` count for more than those of keys.
fn list_with(
    text: &str,
    sums: &[(&str, Measure)],
    mut fields: Option<&mut TraceFields>,
) -> Result<List, Diagnostic> {
    let names: Vec<_> =
        text.trim_start_matches('+').split([',', ' ']).filter(|name| !name.is_empty()).collect();
    if names.is_empty() {
        return Err("the list is empty".into());
    }
    let mut columns = Vec::new();
    for name in names {
        let lacking = || diagnostic!("'{name}' is a key of perf's that ferf does not have yet");
        let sum = sums.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        match (
            sum.map_or_else(|| values::word(name, NAMES), |&(_, sum)| Some(Some(Column::Measure(sum)))),
            &mut fields,
        ) {
            (Some(Some(column)), Some(fields)) if yields_to_a_field(column) => {
                columns.extend(fields.columns(name)?.unwrap_or(vec![column]))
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

fn unknown(name: &str, fields: &TraceFields) -> Diagnostic {
    let known: Vec<_> = NAMES.iter().filter_map(|&(name, column)| column.map(|_| name)).collect();
    let fields =
        fields.names(None).map_or(String::new(), |names| format!(", trace_fields, or a field: {names}"));
    diagnostic!("'{name}' is not a key").fix(format!("use {}{fields}", known.join(", ")))
}

/// A `Request` holds what the flags say about columns, before the recording says whether there are children.
pub struct Request {
    sort: Option<List>,
    fields: Option<List>,
    default_keys: Vec<Column>,
    extra: Vec<Column>,
    parent: bool,
    /// It is true if the usual shares have those of latency beside them.
    pub with_latency: bool,
    latency_first: bool,
    nested: bool,
}

impl Request {
    /// `fields` is `None` until the recording's events are known.
    pub fn new(sink: &dyn Sink, flags: &Flags, mut fields: Option<&mut TraceFields>) -> Result<Request> {
        let default_keys = match fields.as_deref_mut().filter(|fields| fields.are_everywhere()) {
            Some(fields) if flags.raw_trace => {
                fields.columns("trace_fields").ok().flatten().unwrap_or_default()
            }
            Some(_) => vec![Column::Key(Key::Trace)],
            None => DEFAULT_KEYS.to_vec(),
        };
        let has_guests = flags.reading.sides.is_some_and(|sides| sides.include(CpuMode::GuestKernel));
        let extra = [
            (flags.show_cpu_utilization, Measure::InMode(CpuMode::Kernel)),
            (flags.show_cpu_utilization, Measure::InMode(CpuMode::User)),
            (flags.show_cpu_utilization && has_guests, Measure::InMode(CpuMode::GuestKernel)),
            (flags.show_cpu_utilization && has_guests, Measure::InMode(CpuMode::GuestUser)),
            (flags.show_nr_samples, Measure::Samples),
            (flags.show_total_period, Measure::Period),
        ];
        let sort = match (flags.typed_sort(), flags.configured_sort()) {
            (Some(typed), _) => Some(typed.parse(|text| list(text, fields.as_deref_mut()))?),
            (None, Some(setting)) => list(&setting.text(), fields.as_deref_mut())
                .map_err(|why| crate::shared::flags::warn_ignored(sink, setting, why))
                .ok(),
            (None, None) => None,
        };
        Ok(Request {
            sort,
            fields: flags
                .fields
                .as_ref()
                .map(|typed| typed.parse(|text| list_with(text, FIELD_NAMES, fields)))
                .transpose()?,
            default_keys,
            extra: extra
                .into_iter()
                .filter(|&(is_on, _)| is_on)
                .map(|(_, measure)| Column::Measure(measure))
                .collect(),
            parent: flags.parent.is_some() || flags.exclude_other,
            with_latency: flags.latency,
            latency_first: flags.latency,
            nested: flags.hierarchy,
        })
    }

    /// Takes these for the keys where `--sort` names none.
    pub fn default_to(&mut self, keys: &str) {
        self.default_keys = list(keys, None).map_or(Vec::new(), |list| list.columns);
    }

    /// Returns the keys that the flags name.
    pub fn keys(&self) -> Vec<Key> {
        self.named().filter_map(|column| column.key()).collect()
    }

    fn named(&self) -> impl Iterator<Item = Column> {
        self.sort.iter().chain(&self.fields).flat_map(|list| list.columns.iter().copied())
    }

    /// Returns the keys whose values the named columns need.
    pub fn needed_keys(&self) -> Vec<Key> {
        let needed = |column| match column {
            Column::Key(key) => Some(key),
            Column::Measure(measure) => measure.key(),
        };
        self.named().filter_map(needed).collect()
    }

    /// Returns the shares that rows start with. As in perf, naming a share among the keys does away with the others.
    fn shares(&self, children: bool) -> Vec<Column> {
        let mut pairs =
            [[Measure::Children, Measure::LatencyChildren], [Measure::Overhead, Measure::Latency]];
        if self.latency_first {
            pairs.iter_mut().for_each(|pair| pair.reverse());
        }
        let sorts_by_share = self
            .sort
            .iter()
            .flat_map(|list| &list.columns)
            .any(|column| matches!(column, Column::Measure(Measure::Latency | Measure::InMode(_))));
        let is_shown = |share: &Measure| match share {
            // A stack can pass through several rows of a group, and only Children is summed with that in mind.
            Measure::LatencyChildren => self.with_latency && !self.nested,
            Measure::Children => true,
            _ => !sorts_by_share && (self.with_latency || *share == Measure::Overhead),
        };
        pairs[usize::from(!children)..].concat().into_iter().filter(is_shown).map(Column::Measure).collect()
    }

    pub fn symbol_first(&self) -> bool {
        self.fields.is_none()
            && self
                .sort
                .as_ref()
                .is_some_and(|sort| !sort.adds && sort.columns.first() == Some(&Column::Key(Key::Symbol)))
    }

    /// Returns what to sort by, and what to show. Whatever is in one list is also in the other, at its end.
    pub fn resolve(&self, children: bool) -> (Vec<Column>, Vec<Column>) {
        let shares = &self.shares(children)[..];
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
