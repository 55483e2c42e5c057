//! `report`'s flags.

use std::ffi::OsString;

use ferf_config::Setting;
use ferf_diagnostic::{Diagnostic, diagnostic};
use regex_lite::Regex;

use super::call_graph;
use crate::annotate::style;
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;
use crate::shared::{colour, reading, values};

flags! {
    pub struct Flags {
        reading: reading::Flags = all(),
        annotation: style::Flags = all(),
        stdio: bool = switch("--stdio", "print text (the default unless the output is a terminal)")
            .only_for(Mode::Text),
        tui: Option<bool> =
            switch("--tui", "open the browser (the default on a terminal)").setting_to_turn_off("tui.report"),
        stdio_color: Option<colour::When> = colour::flag(),
        json: bool = switch("--json", "print JSON").only_for(Mode::Text),
        quiet: bool = switch("-q, --quiet", "print no comments and no warnings"),
        stats: bool = switch("--stats", "count the records by type").only_for(Mode::Text),
        tasks: bool = switch("--tasks", "list the recorded threads, each under its parent").only_for(Mode::Text),
        mmaps: bool = switch("--mmaps", "list them with their mappings").only_for(Mode::Text),
        disable_order: bool = switch("--disable-order", "with -D: print records as they are stored, and not by time"),
        threads: bool = switch("-T, --threads", "add each thread's counts, from `record -s`").only_for(Mode::Text),
        pretty: Option<bool> =
            value("--pretty <normal|raw>", "show those with a line for each thread, or for each count", |text| {
                values::one_of(text, &[("normal", false), ("raw", true)])
            }),
        total_cycles: bool =
            switch("--total-cycles", "list the blocks between branches by their cycles").only_for(Mode::Text),
        waits: Option<Option<usize>> = value(
            "--waits[=<n>]",
            "rank the waits of `record --wall` or `--off-cpu`, and list the n longest (default: 10)",
            |text| (!text.is_empty()).then(|| values::integer(text)).transpose(),
        )
        .only_for(Mode::Text),
        event: Option<String> = text("-e, --event <event[,event...]>", "only these of the recording's events"),
        samples: Option<usize> =
            value("--samples <n>", "keep n samples of each function, for the browser's key r", values::integer),
        /// It says how many nanoseconds before and after such a sample are shown.
        samples_context: Option<u64> = setting("samples.context", |text| values::duration(text, Some(1))),
        sort: Option<Unparsed> = unparsed(
            "-s, --sort <key[,key...]>",
            format!("group and sort by these (default: comm,dso,symbol; a leading + adds to that)\n{}", super::keys::help()),
            |value| value,
        ),
        /// It has the default keys: `-s +key` adds to them, and `-F` without a `+` does without them.
        sort_order: Option<Setting> = unparsed_setting("report.sort_order"),
        fields: Option<Unparsed> =
            unparsed("-F, --fields <key[,key...]>", "the columns, from the same keys", |value| value),
        raw_trace: bool =
            switch("--raw-trace", "show tracepoints' fields as they are, and not as their formats say"),
        show_nr_samples: bool = switch("-n, --show-nr-samples", "add a column with the number of samples"),
        show_total_period: bool = switch("--show-total-period", "add a column with the sum of the periods"),
        show_cpu_utilization: bool =
            switch("--show-cpu-utilization", "add columns with the shares in the kernel and in user space")
                + switch("--showcpuutilization", "the same, in its older spelling"),
        latency: bool = switch("--latency", "sort by the share of wall-clock time, from `record --latency`"),
        children: Option<bool> =
            switch("--children", "also count samples for their callers (the default with call chains)")
                .setting("report.children"),
        call_graph: call_graph::Request = custom(
            "-g, --call-graph [<type,threshold[,limit],order,key,value>]",
            "type: graph fractal flat folded none; order: caller callee; key: function srcline address; branch;\n\
             value: percent period count (default: graph,0.5,caller,function,percent)",
            call_graph::Request::take,
        ),
        graph_settings: call_graph::Settings = all(),
        branch_stack: Option<bool> =
            switch("-b, --branch-stack", "count each recorded branch (the default for a recording with -b)"),
        branch_history: bool =
            switch("--branch-history", "show the branches that led to each sample, as its call graph"),
        mem_mode: bool = switch("--mem-mode", "weigh samples by their latency, and sort by the keys of data"),
        inverted: bool = switch("-G, --inverted", "start call graphs from the outermost caller"),
        modules: bool = switch("-m, --modules", "load the symbols of modules (the default)"),
        hierarchy: bool = switch("-H, --hierarchy", "nest the sort keys"),
        group: Option<bool> =
            switch("--group", "show events side by side (the default for a recorded group)")
                .setting_to_turn_off("report.group"),
        group_sort_idx: Option<usize> =
            value("--group-sort-idx <n>", "sort by a group's event of this number, from 0", values::integer),
        show_ref_call_graph: bool =
            switch("--show-ref-call-graph", "give a sample without a call chain the latest one of its thread"),
        skip_empty: Option<bool> =
            switch("--skip-empty", "leave out events without samples (the default)").setting("report.skip-empty"),
        percent_limit: Option<f64> = value(
            "--percent-limit <percent>",
            "leave out rows and branches under this share",
            values::percentage,
        ),
        /// Unlike the flag, it does not override the setting `call-graph.threshold`.
        configured_limit: Option<f64> = setting("report.percent-limit", values::percentage),
        relative: Option<bool> = percentage_flag(),
        parent: Option<Regex> = value("-p, --parent <regex>", "what the parent key looks for in call chains", regex),
        ignore_callees: Option<Regex> =
            value("--ignore-callees <regex>", "count what these functions call as their own", regex),
        symbol_filter: Option<OsString> = raw("--symbol-filter <text>", "only symbols whose names hold this text"),
        socket_filter: Option<u32> = value("--socket-filter <socket>", "only this socket's CPUs", values::integer),
        parallelism: Option<Vec<u32>> = value(
            "--parallelism <n[,n-m...]>",
            "only the times at which so many threads ran, from `record --latency`",
            |text| values::cpus(text).map_err(|_| "expected numbers of threads, such as 1,4-8".into()),
        ),
        addr2line_style: Option<String> =
            text("--addr2line-style <style>", "none is used: ferf reads debug information itself"),
        exclude_other: bool = switch("-x, --exclude-other", "only samples that have a parent"),
        hide_unresolved: bool = switch("-U, --hide-unresolved", "only code that has a symbol"),
        field_separator: Option<OsString> =
            raw("-t, --field-separator <separator>", "put this between the columns").only_for(Mode::Text),
        column_widths: Option<Vec<u16>> =
            value("-w, --column-widths <width[,width...]>", "fix the columns' widths", values::integers),
        time_quantum: Option<u64> =
            value("--time-quantum <time>", "the width of the time key's slices (default: 100ms)", quantum),
        operands: Vec<OsString> = operands(),
        given: GivenFlags = given(),
    }
}

/// Its value says whether shares are relative.
pub fn percentage_flag() -> Table<Option<bool>> {
    value(
        "--percentage <relative|absolute>",
        "shares of the filtered samples, or of all (the default)",
        |text| values::one_of(text, &[("relative", true), ("absolute", false)]),
    )
    .setting("hist.percentage")
}

fn regex(text: &str) -> Result<Regex, Diagnostic> {
    Regex::new(text).map_err(|error| diagnostic!("{error}"))
}

fn quantum(text: &str) -> Result<u64, Diagnostic> {
    values::duration(text, Some(1))
        .and_then(|ns| if ns == 0 { Err("it cannot be zero".into()) } else { Ok(ns) })
}

impl Flags {
    /// Returns `--sort`, after the configured keys if it adds to them.
    pub fn typed_sort(&self) -> Option<Unparsed> {
        let typed = self.sort.as_ref()?;
        Some(match (typed.text.strip_prefix('+'), &self.sort_order) {
            (Some(added), Some(usual)) => typed.with_text(format!("{},{added}", usual.text())),
            _ => typed.clone(),
        })
    }

    /// Returns the setting that stands for `--sort`, unless a flag takes its place.
    pub fn configured_sort(&self) -> Option<&Setting> {
        let is_replaced =
            self.sort.is_some() || self.fields.as_ref().is_some_and(|fields| !fields.text.starts_with('+'));
        self.sort_order.as_ref().filter(|_| !is_replaced)
    }

    /// Returns what `--branch-history`, the settings and `-g` say together. The later count for more.
    pub fn graph(&self) -> call_graph::Request {
        let history =
            if self.branch_history { call_graph::Request::of_branch_history() } else { Default::default() };
        let configured = self.graph_settings.request(self.inverted, self.percent_limit.is_some());
        self.call_graph.over(if self.call_graph.is_declined { history } else { configured.over(history) })
    }
}
