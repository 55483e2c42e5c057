//! From `report`'s flags and the recording's events to a query and a style.

use std::ffi::OsStr;

use ferf_diagnostic::{Diagnostic, Silent, Sink};
use ferf_profile::{Column, Key, Mode, Order, Query};
use ferf_recording::{Input, Metadata, Recording};
use ferf_samples::{Filter, Walk};
use regex_lite::Regex;

use super::call_graph::{self, Granularity};
use super::text::Style;
use super::trace_fields::TraceFields;
use super::{Flags, columns, mode};
use crate::shared::failure::{Failure, Result, failure, usage};
use crate::shared::reading;

/// A `Request` holds the flags, checked before any time is spent on the recording.
pub struct Request<'a> {
    flags: &'a Flags,
    call_graph: call_graph::Request,
    query: Query,
    style: Style,
}

pub struct Settings {
    pub query: Query,
    pub style: Style,
    /// It holds the keys that a filter has narrowed to one value, which is said once and not in every row.
    pub constants: Vec<(&'static str, Vec<u8>)>,
    /// It is true if the columns of latency were not asked for, and go unless threads ran in parallel.
    pub is_latency_optional: bool,
}

impl Settings {
    pub fn drop_latency(&mut self) {
        let is_other = |column: &Column| !matches!(column, Column::Measure(measure) if measure.is_latency());
        self.style.columns.retain(is_other);
        self.query.sort.retain(is_other);
    }
}

/// Asks for rows of plain samples, by `sort`.
pub fn plain_query(sort: Vec<Column>, relative: bool) -> Query {
    Query {
        mode: Mode::Samples,
        sort,
        filter: Filter::default(),
        children: false,
        nested: false,
        call_trees: false,
        order: Order::Callee,
        walk: Walk::default(),
        tree_lines: false,
        tree_addresses: false,
        parent: Regex::new("^sys_|^do_page_fault").expect("it is a regular expression"),
        only_with_parent: false,
        only_resolved: false,
        relative,
        quantum_ns: 100_000_000,
        fields: Vec::new(),
        raw_trace: false,
        ignored_callees: None,
        borrows_chains: false,
        leading_event: 0,
        groups_unnamed: false,
    }
}

fn is_recording(word: &OsStr) -> bool {
    let is_file = std::fs::metadata(word).is_ok_and(|status| status.is_file());
    is_file && Recording::open(&Input::Path(word.into()), true).is_ok()
}

impl Request<'_> {
    pub fn new(flags: &Flags) -> Result<Request<'_>> {
        if let [_, second, ..] = &flags.operands[..] {
            return Err(usage!(
                "`report` takes one part of a symbol's name, and '{}' is a second",
                second.display()
            )
            .fix("name a recording with -i"));
        } else if let Some(file) = flags.operands.first().filter(|word| is_recording(word)) {
            return Err(usage!(
                "'{}' is a recording, and would be taken for part of a symbol's name",
                file.display()
            )
            .fix("name it with -i"));
        }
        let call_graph = flags.graph();
        if flags.hierarchy && (flags.fields.is_some() || flags.json) {
            return Err(usage!("--hierarchy cannot be combined with --fields or --json"));
        }
        let shapes_table = flags.sort.is_some() || flags.fields.is_some() || flags.field_separator.is_some();
        if flags.waits.is_some() && (shapes_table || flags.hierarchy || flags.total_cycles || flags.threads) {
            return Err(usage!(
                "--waits has a layout of its own, without -s, -F, -t, -H, -T and --total-cycles"
            )
            .fix("for a table of your own, leave it out and use the keys state, syscall and waker"));
        }
        if flags.ignore_callees.is_some() && (call_graph.history || flags.show_ref_call_graph) {
            return Err(usage!(
                "--ignore-callees cannot be combined with --branch-history or --show-ref-call-graph"
            ));
        }
        let walk = Walk { audit: !flags.quiet, history: call_graph.history, ..flags.reading.walk() };
        let plain = plain_query(
            columns::Request::new(&Silent, flags, None)?.resolve(false).0,
            flags.relative == Some(true),
        );
        let query = Query {
            walk,
            parent: flags.parent.clone().unwrap_or(plain.parent),
            only_with_parent: flags.exclude_other,
            only_resolved: flags.hide_unresolved,
            quantum_ns: flags.time_quantum.unwrap_or(plain.quantum_ns),
            raw_trace: flags.raw_trace,
            ignored_callees: flags.ignore_callees.clone(),
            borrows_chains: flags.show_ref_call_graph,
            leading_event: flags.group_sort_idx.unwrap_or(0),
            ..plain
        };
        let separator = flags.field_separator.as_deref().map(|text| text.to_string_lossy().into_owned());
        if matches!(separator.as_deref(), Some("." | "")) {
            return Err(usage!(
                "the field separator cannot be empty or '.', which stands in for it inside names"
            ));
        }
        let limit = flags.percent_limit.or(flags.configured_limit);
        let style = Style {
            columns: Vec::new(),
            separator,
            widths: flags.column_widths.clone().into_iter().flatten().map(usize::from).collect(),
            call_graph: call_graph.resolve(limit),
            hierarchy: flags.hierarchy,
            symbol_first: false,
            limit: limit.unwrap_or(0.0),
            nanoseconds: flags.reading.ns,
            quiet: flags.quiet,
            colour: false,
            socket: flags.socket_filter,
            sort_order: flags.mem_mode.then(|| mode::sort_order(flags)),
            time_slices: flags.reading.time.as_ref().map(|time| time.text.clone()),
        };
        Ok(Request { flags, call_graph, query, style })
    }

    pub fn needs_symbols(&self) -> bool {
        self.query.needs_symbols()
    }

    /// Returns whether the callers in a recording with call chains would be shown.
    pub fn shows_callers(&self) -> bool {
        self.style.call_graph.is_some() || self.flags.children != Some(false)
    }

    /// Only the recording can tell a tracepoint's field from a mistake.
    pub fn check_keys(&self, sink: &dyn Sink, metadata: &Metadata) -> Result<()> {
        columns::Request::new(sink, self.flags, Some(&mut TraceFields::new(metadata, false))).map(drop)
    }

    pub fn resolve(self, sink: &dyn Sink, filter: Filter, metadata: &Metadata) -> Result<Settings> {
        let Request { flags, call_graph, mut query, mut style } = self;
        let mut fields = TraceFields::new(metadata, query.raw_trace);
        let mut columns = columns::Request::new(sink, flags, Some(&mut fields))?;
        let (keys, history) = (columns.keys(), call_graph.history);
        let asked = mode::asked(flags, &keys, history)?;
        let by_parent = query.has(Key::Parent).then_some(Mode::Samples);
        query.mode = asked.or(by_parent).unwrap_or_else(|| mode::of_recording(flags, metadata));
        let mut needed = columns.needed_keys();
        needed.extend((flags.latency || flags.parallelism.is_some()).then_some(Key::Parallelism));
        needed.extend(flags.socket_filter.map(|_| Key::Socket));
        mode::check(metadata, query.mode, &needed, history)?;
        // The switches of a recording of waits are ferf's own means, which perf's lacks.
        let has_latency =
            metadata.has_context_switches() && !metadata.events.iter().any(|event| event.is_off_cpu());
        columns.with_latency |= has_latency && query.mode != Mode::Branches && !flags.json;
        let is_latency_optional = !needed.contains(&Key::Parallelism);
        if let Some(keys) = mode::default_keys(flags, query.mode, metadata) {
            columns.default_to(keys);
        }
        (query.fields, style.symbol_first) = (fields.keys, columns.symbol_first());
        let chains = history || metadata.events.iter().any(|event| event.has_call_chains());
        if !chains
            && ((call_graph.is_typed && style.call_graph.is_some())
                || query.has(Key::Parent)
                || query.ignored_callees.is_some()
                || query.borrows_chains)
        {
            return Err(failure!(
                "the recording has no call chains, which -g, the parent key and the flags about callers need"
            )
            .fix("record with -g"));
        }
        let no_callers =
            || Diagnostic::new("a branch has no callers", "use --branch-history, or --no-branch-stack");
        if query.mode == Mode::Branches && query.has(Key::Parent) {
            return Err(Failure::usage(no_callers()));
        } else if query.mode == Mode::Branches && call_graph.is_typed && style.call_graph.is_some() {
            sink.warn(no_callers());
        }
        let chains = chains && query.mode != Mode::Branches;
        // perf adds up callers only for plain samples.
        // A caller accesses no data of the sample's.
        let by_type =
            keys.iter().any(|key| matches!(key, Key::DataType | Key::DataTypeOffset | Key::DataTypeLine));
        if by_type {
            crate::annotate::data_types::check(metadata)?;
        }
        let children = !by_type && flags.children.unwrap_or(query.mode == Mode::Samples && !history);
        query.order = call_graph.order.unwrap_or(if children || flags.inverted {
            Order::Caller
        } else {
            Order::Callee
        });
        (query.children, query.nested) = (children && chains, style.hierarchy);
        style.call_graph = style.call_graph.filter(|_| chains);
        query.call_trees = style.call_graph.is_some();
        query.tree_lines =
            query.call_trees && call_graph.granularity.unwrap_or_default() != Granularity::Function;
        query.tree_addresses = query.call_trees && call_graph.granularity == Some(Granularity::Address);
        (query.sort, style.columns) = columns.resolve(query.children);

        let single = |key| match key {
            Key::Command => Some(("comm", &filter.commands)),
            Key::Object => Some(("dso", &filter.objects)),
            Key::Symbol => Some(("symbol", &filter.symbols)),
            _ => None,
        };
        let single = |key| {
            single(key).filter(|(_, names)| names.len() == 1).map(|(label, names)| (label, names[0].clone()))
        };
        let constants: Vec<_> = query.keys().filter_map(single).collect();
        if constants.len() < query.keys().count() {
            style.columns.retain(|column| !matches!(column, Column::Key(key) if single(*key).is_some()));
        }
        let events =
            flags.event.as_ref().map(|list| reading::events::listed(&metadata.events, list)).transpose()?;
        let filter = Filter {
            events: events.into_iter().flatten().map(|event| metadata.events[event].name.clone()).collect(),
            symbol_part: flags
                .operands
                .first()
                .or(flags.symbol_filter.as_ref())
                .map(|part| part.as_encoded_bytes().trim_ascii().to_vec()),
            sockets: Vec::from_iter(flags.socket_filter),
            parallelism: flags.parallelism.clone().unwrap_or_default(),
            ..filter
        };
        Ok(Settings { query: Query { filter, ..query }, style, constants, is_latency_optional })
    }
}
