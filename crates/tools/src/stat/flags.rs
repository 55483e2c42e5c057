//! `stat`'s flags.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use ferf_count::{Aggregation, Delay};
use ferf_diagnostic::Diagnostic;

use crate::shared::colour::{self, When};
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;
use crate::shared::{values, watching};

flags! {
    /// `stat report` has these too.
    pub struct ShowFlags {
        /// The last one counts.
        aggregations: Vec<Aggregation> = constant(
            "-A, --no-aggr",
            "a row for each CPU, and for each instance of an uncore PMU",
            Aggregation::Cpu,
        ) + constant("--no-merge", "the same as -A", Aggregation::Cpu)
            + constant("--per-core", "a row for each core", Aggregation::Core)
            + constant("--per-cluster", "a row for each cluster of cores", Aggregation::Cluster)
            + value("--per-cache[=<level>]", "a row for each cache of a level, such as L2 (default: the last)", cache)
            + constant("--per-die", "a row for each die", Aggregation::Die)
            + constant("--per-socket", "a row for each socket", Aggregation::Socket)
            + constant("--per-node", "a row for each NUMA node", Aggregation::Node)
            + constant("--per-thread", "a row for each thread", Aggregation::Thread),
        hybrid_merge: bool = switch("--hybrid-merge", "only the sum over the core types"),
        metric_only: Option<bool> = switch("--metric-only", "only the metrics, in columns"),
        hide_zero_events: bool = switch("--hide-zero-events", "leave out the rows that counted nothing"),
        colour: Option<When> = setting("color.ui", colour::when),
        scale: Option<bool> =
            switch("--scale", "estimate what a counter missed while it had no turn (the default)"),
        big_num: Option<bool> = switch("-B, --big-num", "group digits as the locale does (the default)")
            .setting_to_turn_off("stat.big-num"),
        field_separator: Option<OsString> =
            raw("-x, --field-separator <separator>", "print separated values"),
        json_output: bool = switch("-j, --json-output", "print JSON, an object on each line"),
        output: Option<PathBuf> = raw(
            "-o, --output <file>",
            "write to this file, and not to standard error; for `stat record`, the recording",
        ),
        append: bool = switch("--append", "add to the end of that file"),
        log_fd: Option<Unparsed> = unparsed("--log-fd <n>", "write to this descriptor", |value| value),
        summary: bool = switch("--summary", "with -I, end with the totals"),
        no_csv_summary: bool =
            switch("--no-csv-summary", "do not start their lines with `summary`").setting("stat.no-csv-summary"),
        interval_clear: bool = switch("--interval-clear", "clear the screen for each interval"),
        quiet: bool = switch("--quiet", "print only errors"),
        verbose: usize = switch("-v, --verbose", "print raw counts and times; twice, each event's attr too"),
    }
}

flags! {
    pub struct Flags {
        watch: watching::Flags =
            pick_as("-e, --event <event>", "what to count: see `list`") + rest().without("exclude-perf"),
        show: ShowFlags = all(),
        metrics: Vec<Vec<String>> = value(
            "-M, --metrics <metric[,metric...]>",
            "count what these need: see `list metric metricgroup`",
            metric_names,
        ),
        metric_no_group: bool = switch("--metric-no-group", "do not count a metric's events as a group"),
        metric_no_merge: bool = switch("--metric-no-merge", "do not let metrics share events"),
        metric_no_threshold: bool =
            switch("--metric-no-threshold", "do not count the events that only a metric's threshold takes"),
        transaction: bool = switch("-T, --transaction", "show the cycles in Intel TSX's transactions"),
        smi_cost: bool =
            switch("--smi-cost", "show the cycles that the firmware's interrupts take; implies --metric-only"),
        iostat: Option<Unparsed> = unparsed(
            "--iostat[=<list|port[,port...]>]",
            "show the traffic of each PCIe root port of an Intel server, or list the ports",
            |value| value,
        ),
        cputype: Option<Unparsed> =
            unparsed("--cputype <type>", "on a hybrid CPU, count only on this core type: core or atom", |value| value),
        pmu_filter: Option<Unparsed> =
            unparsed("--pmu-filter <pmu>", "of the PMUs that have an event, count only on these", |value| value),
        affinity: bool =
            switch("--affinity", "move to each CPU to start, stop and read its counters, which saves interrupts"),
        /// perf shares counters among its runs with these two. The counts are the same without.
        _bpf_counters: bool = switch("--bpf-counters", "accepted: ferf gives the same counts without BPF"),
        _bpf_attr_map: Option<PathBuf> = raw("--bpf-attr-map <path>", "accepted: ferf pins no map"),
        topdown: bool = switch("--topdown", "show where the cores' slots went; implies --metric-only"),
        td_level: Option<usize> =
            value("--td-level <n>", "the same for this level (default: 1)", values::integer),
        detailed: usize =
            switch("-d, --detailed", "add the miss rates of caches; up to three times, for more"),
        null: bool = switch("-n, --null", "count nothing, and only take the time"),
        for_each_cgroup: Option<Unparsed> = unparsed(
            "--for-each-cgroup <name[,name...]>",
            "count every event in each of these; a name can be a regex",
            |value| value,
        ),
        percore_show_thread: bool = switch(
            "--percore-show-thread",
            "with -A, show a `percore` event's sum at each of the core's threads",
        ),
        repeat: Option<u64> = value(
            "-r, --repeat <n>",
            "run n times and print the mean, or with 0 each run, for ever",
            values::integer,
        ),
        table: bool = switch("--table", "with -r, list the time of each run"),
        pre: Option<OsString> = raw("--pre <command>", "a shell command to run before each run"),
        post: Option<OsString> = raw("--post <command>", "a shell command to run after each run"),
        sync: bool = switch("-S, --sync", "write out the file systems' caches before each run"),
        /// This and the next two hold `None` for 0.
        delay: Option<Option<Delay>> =
            value("-D, --delay <ms>", "start counting after this long; -1 waits for --control", delay),
        interval_print: Option<Option<Duration>> =
            value("-I, --interval-print <ms>", "print what was counted in each interval", interval),
        timeout: Option<Option<Duration>> =
            value("--timeout <ms>", "stop, and end the command, after this long", milliseconds),
        interval_count: Option<u64> =
            value("--interval-count <n>", "stop counting after n intervals", values::integer),
        /// It has the two commands, which are operands until they are regrouped.
        compare: Vec<OsString> =
            raw("--compare", "take two quoted commands, run them in turns, and print the differences"),
        fail_above: Vec<Limit> = value(
            "--fail-above <event=percent>",
            "with --compare, exit with 1 if the second is higher by more",
            limit,
        ),
    }
}

pub const ABSENT: &str = "record-tpebs tpebs-mode";

impl ShowFlags {
    pub fn aggregation(&self) -> Option<Aggregation> {
        self.aggregations.last().copied()
    }
}

impl Flags {
    pub fn wants_topdown(&self) -> bool {
        self.topdown || self.td_level.is_some()
    }

    pub fn shows_only_metrics(&self) -> bool {
        self.show.metric_only.unwrap_or(self.wants_topdown() || self.smi_cost)
    }

    pub fn topdown_level(&self) -> usize {
        self.td_level.unwrap_or(1).max(1)
    }

    /// Returns what top-down is added up by, unless a flag says.
    pub fn topdown_aggregation(&self) -> Option<Aggregation> {
        let from_kernel = self.wants_topdown() && self.topdown_level() == 1;
        (from_kernel && ferf_metrics::topdown_is_per_core(&ferf_machine::Machine::this()))
            .then_some(Aggregation::Core)
    }

    pub fn aggregation(&self) -> Option<Aggregation> {
        self.show.aggregation().or_else(|| self.topdown_aggregation())
    }

    /// Returns whether the flags say what to count.
    pub fn chooses_events(&self) -> bool {
        self.watch.has_events()
            || !self.metrics.is_empty()
            || self.wants_topdown()
            || self.transaction
            || self.smi_cost
            || self.iostat.is_some()
    }
}

/// A recording has numbers for only four levels.
fn cache(text: &str) -> Result<Aggregation, Diagnostic> {
    match text.as_bytes() {
        [] => Ok(Aggregation::Cache(None)),
        [b'L' | b'l', level @ b'1'..=b'4'] => Ok(Aggregation::Cache(Some((level - b'0').into()))),
        _ => Err("expected a level from L1 to L4".into()),
    }
}

fn metric_names(list: &str) -> Result<Vec<String>, Diagnostic> {
    let names: Vec<_> = values::items(list).map(str::to_owned).collect();
    if names.is_empty() { Err("expected a metric: see `ferf list metric`".into()) } else { Ok(names) }
}

fn milliseconds(text: &str) -> Result<Option<Duration>, Diagnostic> {
    values::duration(text, Some(1_000_000)).map(|ns| (ns > 0).then(|| Duration::from_nanos(ns)))
}

fn delay(text: &str) -> Result<Option<Delay>, Diagnostic> {
    if text == "-1" { Ok(Some(Delay::Indefinite)) } else { Ok(milliseconds(text)?.map(Delay::For)) }
}

fn interval(text: &str) -> Result<Option<Duration>, Diagnostic> {
    match milliseconds(text)? {
        Some(interval) if interval < Duration::from_millis(1) => {
            Err("an interval takes at least 1 ms".into())
        }
        interval => Ok(interval),
    }
}

/// The second command may count this much more of an event than the first.
#[derive(Clone)]
pub struct Limit {
    pub event: String,
    pub percent: f64,
}

/// An event's name can hold `=` too.
fn limit(text: &str) -> Result<Limit, Diagnostic> {
    let (name, percent) = text.rsplit_once('=').ok_or("expected EVENT=PERCENT, such as instructions=2")?;
    let percent = percent
        .trim()
        .trim_end_matches('%')
        .trim_end()
        .parse()
        .ok()
        .filter(|percent: &f64| percent.is_finite() && *percent >= 0.0);
    Ok(Limit {
        event: name.trim().to_owned(),
        percent: percent.ok_or("expected a percentage of 0 or more after the `=`")?,
    })
}
