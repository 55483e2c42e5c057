//! `stat`'s flags.

use crate::flags::{Flag, switch, valued};

/// Those that `stat report` has too.
pub const SHOWING: &[Flag] = &[
    switch('A', "no-aggr", "a row for each CPU, and for each instance of an uncore PMU"),
    switch(' ', "per-core", "a row for each core"),
    switch(' ', "per-die", "a row for each die"),
    switch(' ', "per-socket", "a row for each socket"),
    switch(' ', "per-node", "a row for each NUMA node"),
    switch(' ', "per-thread", "a row for each thread"),
    switch(' ', "no-merge", "the same as -A"),
    switch(' ', "hybrid-merge", "only the sum over the core types"),
    switch(' ', "metric-only", "only the metrics, in columns"),
    switch(' ', "scale", "estimate what a counter missed while it had no turn (the default)"),
    switch('B', "big-num", "group digits as the locale does (the default)"),
    valued('x', "field-separator", "separator", "print separated values"),
    switch('j', "json-output", "print JSON, an object on each line"),
    valued(
        'o',
        "output",
        "file",
        "write to this file, and not to standard error; for `stat record`, the recording",
    ),
    switch(' ', "append", "add to the end of that file"),
    valued(' ', "log-fd", "n", "write to this descriptor"),
    switch(' ', "summary", "with -I, end with the totals"),
    switch(' ', "no-csv-summary", "do not start their lines with `summary`"),
    switch(' ', "interval-clear", "clear the screen for each interval"),
    switch(' ', "quiet", "print only errors"),
    switch('v', "verbose", "print raw counts and times; twice, each event's attr too"),
];

pub const COUNTING: &[Flag] = &[
    valued('e', "event", "event", "what to count: see `list`"),
    valued('M', "metrics", "metric[,metric...]", "count what these need: see `list metric metricgroup`"),
    switch(' ', "metric-no-group", "do not count a metric's events as a group"),
    switch(' ', "metric-no-merge", "do not let metrics share events"),
    switch(' ', "topdown", "show where the cores' slots went; implies --metric-only"),
    valued(' ', "td-level", "n", "the same for this level (default: 1)"),
    switch('d', "detailed", "add the miss rates of caches; up to three times, for more"),
    switch('n', "null", "count nothing, and only take the time"),
    valued(
        ' ',
        "for-each-cgroup",
        "name[,name...]",
        "count every event in each of these; a name can be a regex",
    ),
    switch(' ', "percore-show-thread", "with -A, show a `percore` event's sum at each of the core's threads"),
    valued('r', "repeat", "n", "run n times and print the mean, or with 0 each run, for ever"),
    switch(' ', "table", "with -r, list the time of each run"),
    valued(' ', "pre", "command", "a shell command to run before each run"),
    valued(' ', "post", "command", "a shell command to run after each run"),
    switch('S', "sync", "write out the file systems' caches before each run"),
    valued('D', "delay", "ms", "start counting after this long; -1 waits for --control"),
    valued('I', "interval-print", "ms", "print what was counted in each interval"),
    valued(' ', "interval-count", "n", "stop counting after n intervals"),
    valued(' ', "timeout", "ms", "stop, and end the command, after this long"),
    switch(' ', "compare", "take two quoted commands, run them in turns, and print the differences"),
    valued(' ', "fail-above", "event=percent", "with --compare, exit with 1 if the second is higher by more"),
];

pub const ABSENT: &str = "T:transaction hide-zero-events affinity cputype iostat metric-no-threshold per-cache per-cluster \
    pmu-filter record-tpebs smi-cost tpebs-mode";
