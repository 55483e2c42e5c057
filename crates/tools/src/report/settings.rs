//! From `report`'s flags and the recording's events to a query and a style.

use anyhow::{Result, bail};
use ferf_profile::{Column, Key, Mode, Order, Query};
use ferf_recording::Metadata;
use ferf_samples::{Filter, Walk};
use regex_lite::Regex;

use super::call_graph::{self, Grain};
use super::text::Style;
use super::trace_fields::TraceFields;
use super::{columns, mode};
use crate::flags::Arguments;
use crate::shared::failure::usage;
use crate::shared::values;

/// The flags, checked before any time is spent on the recording.
pub struct Request<'a> {
    arguments: &'a Arguments,
    call_graph: call_graph::Request,
    query: Query,
    style: Style,
}

pub struct Settings {
    pub query: Query,
    pub style: Style,
    /// The keys that a filter has narrowed to one value, which is said once and not in every row.
    pub constants: Vec<(&'static str, Vec<u8>)>,
}

/// Rows of plain samples, by `sort`. `--percentage` is the one flag that it reads.
pub fn plain_query(arguments: &Arguments, sort: Vec<Column>) -> Result<Query> {
    let relative = |text: &str| values::one_of(text, &[("relative", true), ("absolute", false)]);
    Ok(Query {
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
        parent: Regex::new("^sys_|^do_page_fault")?,
        only_with_parent: false,
        only_resolved: false,
        relative: arguments.read("percentage", relative)?.unwrap_or(false),
        quantum_ns: 100_000_000,
        fields: Vec::new(),
        raw_trace: false,
    })
}

impl Request<'_> {
    pub fn new(arguments: &Arguments) -> Result<Request<'_>> {
        let mut call_graph = call_graph::Request::default();
        if arguments.on("branch-history") {
            call_graph.add("callee,address,branch").map_err(anyhow::Error::msg)?;
        }
        arguments.all("call-graph").try_for_each(|given| given.read(|text| call_graph.add(text)))?;
        if arguments.on("hierarchy") && (arguments.on("fields") || arguments.on("json")) {
            return Err(usage!("--hierarchy cannot be combined with --fields or --json"));
        }
        let regex = |text: &str| Regex::new(text).map_err(|error| error.to_string());
        arguments.read("stdio-color", |text| {
            values::one_of(text, &[("never", false)])
                .map_err(|why| format!("this text has no colours yet: {why}"))
        })?;
        let quantum = |text: &str| {
            values::duration(text, Some(1))
                .and_then(|ns| if ns == 0 { Err("it cannot be zero".to_owned()) } else { Ok(ns) })
        };
        let walk = Walk {
            audit: !arguments.on("quiet"),
            stitch: arguments.on("stitch-lbr"),
            history: call_graph.history,
            ..crate::shared::reading::walk(arguments)?
        };
        let plain = plain_query(arguments, columns::Request::new(arguments, None)?.resolve(false).0)?;
        let query = Query {
            walk,
            parent: arguments.read("parent", regex)?.unwrap_or(plain.parent),
            only_with_parent: arguments.on("exclude-other"),
            only_resolved: arguments.on("hide-unresolved"),
            quantum_ns: arguments.read("time-quantum", quantum)?.unwrap_or(plain.quantum_ns),
            raw_trace: arguments.on("raw-trace"),
            ..plain
        };
        let separator = arguments.raw("field-separator").map(|text| text.to_string_lossy().into_owned());
        if matches!(separator.as_deref(), Some("." | "")) {
            return Err(usage!(
                "the field separator cannot be empty or '.', which stands in for it inside names"
            ));
        }
        let limit = arguments.read("percent-limit", values::percentage)?;
        let style = Style {
            columns: Vec::new(),
            separator,
            widths: arguments
                .read("column-widths", values::integers::<u16>)?
                .into_iter()
                .flatten()
                .map(usize::from)
                .collect(),
            call_graph: call_graph.resolve(limit).filter(|_| arguments.choice("call-graph") != Some(false)),
            hierarchy: arguments.on("hierarchy"),
            symbol_first: false,
            limit: limit.unwrap_or(0.0),
            nanoseconds: arguments.on("ns"),
            quiet: arguments.on("quiet"),
            sort_order: arguments.on("mem-mode").then(|| mode::sort_order(arguments)),
            time_slices: arguments.raw("time").map(|text| text.to_string_lossy().into_owned()),
        };
        Ok(Request { arguments, call_graph, query, style })
    }

    pub fn needs_symbols(&self) -> bool {
        self.query.needs_symbols()
    }

    /// Only the recording can tell a tracepoint's field from a mistake.
    pub fn check_keys(&self, metadata: &Metadata) -> Result<()> {
        columns::Request::new(self.arguments, Some(&mut TraceFields::new(metadata, false))).map(drop)
    }

    pub fn resolve(self, filter: Filter, metadata: &Metadata) -> Result<Settings> {
        let Request { arguments, call_graph, mut query, mut style } = self;
        let mut fields = TraceFields::new(metadata, query.raw_trace);
        let mut columns = columns::Request::new(arguments, Some(&mut fields))?;
        let (keys, history) = (columns.keys(), call_graph.history);
        let asked = mode::asked(arguments, &keys, history)?;
        let by_parent = query.has(Key::Parent).then_some(Mode::Samples);
        query.mode = asked.or(by_parent).unwrap_or_else(|| mode::of_recording(arguments, metadata));
        mode::check(metadata, query.mode, &keys, history)?;
        mode::default_keys(arguments, query.mode, metadata).inspect(|keys| columns.default_to(keys));
        (query.fields, style.symbol_first) = (fields.keys, columns.symbol_first());
        let chains = history || metadata.events.iter().any(|event| event.has_call_chains());
        if !chains && ((arguments.on("call-graph") && style.call_graph.is_some()) || query.has(Key::Parent)) {
            bail!(
                "the recording has no call chains, which -g and the parent key need\n   fix: record with -g"
            );
        }
        const NO_CALLERS: &str =
            "a branch has no callers\n   fix: use --branch-history, or --no-branch-stack";
        if query.mode == Mode::Branches && query.has(Key::Parent) {
            return Err(usage!("{NO_CALLERS}"));
        } else if query.mode == Mode::Branches && arguments.on("call-graph") && style.call_graph.is_some() {
            crate::shared::terminal::warn(NO_CALLERS);
        }
        let chains = chains && query.mode != Mode::Branches;
        // perf adds up callers only for plain samples.
        let children = arguments.choice("children").unwrap_or(query.mode == Mode::Samples && !history);
        query.order = call_graph.order.unwrap_or(if children || arguments.on("inverted") {
            Order::Caller
        } else {
            Order::Callee
        });
        (query.children, query.nested) = (children && chains, style.hierarchy);
        style.call_graph = style.call_graph.filter(|_| chains);
        query.call_trees = style.call_graph.is_some();
        query.tree_lines = query.call_trees && call_graph.grain != Grain::Function;
        query.tree_addresses = query.call_trees && call_graph.grain == Grain::Address;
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
        Ok(Settings { query: Query { filter, ..query }, style, constants })
    }
}
