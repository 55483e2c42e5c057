//! `top`'s flags, which are those of `record` and of `report` under perf's letters.

use std::ffi::OsString;

use anyhow::Result;

use crate::flags::{self, Arguments, Flag, long, of, switch, valued};
use crate::record::flags::FLAGS as RECORD;
use crate::report::flags::FLAGS as REPORT;
use crate::shared::reading::{FILTER_FLAGS, SESSION_FLAGS};
use crate::shared::values;
use crate::{record, report};

/// Passed on to `record`.
pub const SAMPLING: &[Flag] = &[
    of(RECORD, "event"),
    of(RECORD, "freq"),
    of(RECORD, "count"),
    valued('m', "mmap-pages", "pages", "the size of each CPU's ring, in pages or with a unit"),
    switch('b', "branch-any", "show the branches that were taken"),
    valued('j', "branch-filter", "filter[,filter...]", "show those of some kinds, as in `record`"),
    switch(' ', "no-bpf-event", "do not follow the loading of BPF programs"),
];

/// Passed on to `report`.
pub const SHOWING: &[Flag] = &[
    switch(' ', "stdio", "print text, and do not open the browser"),
    of(REPORT, "tui"),
    valued(' ', "fields", "key[,key...]", "the columns, from the keys of --sort"),
    of(REPORT, "show-nr-samples"),
    of(REPORT, "show-total-period"),
    of(REPORT, "children"),
    of(REPORT, "hierarchy"),
    switch(' ', "raw-trace", "show tracepoints' fields as they are"),
    of(REPORT, "percent-limit"),
    of(REPORT, "percentage"),
    of(REPORT, "column-widths"),
    valued(' ', "comms", "comm[,comm...]", "only these commands"),
    long(of(REPORT, "dsos")),
    long(of(FILTER_FLAGS, "symbols")),
    of(SESSION_FLAGS, "max-stack"),
    crate::shared::reading::STITCH,
    switch(' ', "inline", "show inlined functions in call chains"),
    of(SESSION_FLAGS, "vmlinux"),
    of(SESSION_FLAGS, "ignore-vmlinux"),
    of(SESSION_FLAGS, "kallsyms"),
    of(SESSION_FLAGS, "verbose"),
];

pub const OWN: &[Flag] = &[
    valued('s', "sort", "key[,key...]", "group and sort by these keys of `report` (default: dso,symbol)"),
    switch('g', "", "sample and show call chains"),
    valued(
        ' ',
        "call-graph",
        "mode[,bytes],type,threshold,...",
        "the same, with a mode of `record` (fp dwarf unwind lbr) and the words of `report -g`",
    ),
    valued('d', "delay", "seconds", "the time between refreshes (default: 2)"),
    valued('E', "entries", "n", "with --stdio: how many rows to print"),
    switch('z', "zero", "show only what came since the last refresh"),
    switch('K', "hide_kernel_symbols", "leave out samples of the kernel"),
    switch('U', "hide_user_symbols", "leave out samples of user space"),
];

pub const ABSENT: &str = "D:dump-symtab f:count-filter r:realtime addr2line all-cgroups branch-history \
        demangle-kernel group-sort-idx ignore-callees namespaces num-thread-synthesize \
        objdump overwrite proc-map-timeout show-on-off-events switch-off switch-on \
        sym-annotate";

/// `--call-graph`'s words for `record`, and those for `report`.
fn split(text: &str) -> (Option<String>, Vec<&str>) {
    let (mut mode, mut rest, mut items) = (None, Vec::new(), values::items(text).peekable());
    while let Some(item) = items.next() {
        if ["fp", "dwarf", "unwind", "lbr"].iter().any(|mode| item.eq_ignore_ascii_case(mode)) {
            let size = items.next_if(|next| next.bytes().all(|byte| byte.is_ascii_digit()));
            mode = Some([item].into_iter().chain(size).collect::<Vec<_>>().join(","));
        } else {
            rest.push(item);
        }
    }
    (mode, rest)
}

fn call_graphs(arguments: &Arguments) -> Vec<String> {
    let wanted = arguments.on("") || arguments.on("call-graph");
    let text =
        |given: &flags::Given| given.value.as_deref().unwrap_or_default().to_string_lossy().into_owned();
    arguments.all("call-graph").map(text).chain([String::new()]).filter(|_| wanted).collect()
}

pub fn for_record(arguments: &Arguments) -> Result<Arguments> {
    let (mut words, graphs) = (Vec::new(), call_graphs(arguments));
    if !graphs.is_empty() {
        let mode = graphs.iter().rev().find_map(|text| split(text).0);
        words.push(format!("--call-graph={}", mode.as_deref().unwrap_or("fp")).into());
    }
    words.extend(["--sample-cpu", "--"].map(OsString::from).into_iter().chain(arguments.operands.clone()));
    arguments.handed_to(&record::COMMAND, &words, &[crate::shared::watching::FLAGS, SAMPLING])
}

/// `traced` says that all events are tracepoints, whose default key is `report`'s.
pub fn for_report(arguments: &Arguments, traced: bool) -> Result<Arguments> {
    let mut words = Vec::new();
    for text in call_graphs(arguments) {
        words.extend(
            Some(split(&text).1.join(","))
                .filter(|rest| !rest.is_empty())
                .map(|rest| format!("-g{rest}").into()),
        );
    }
    let fields = arguments.read("fields", |text| Ok(!text.starts_with('+')))?;
    let branches = arguments.on("branch-any") || arguments.on("branch-filter");
    words.push(if branches { "--branch-stack" } else { "--no-branch-stack" }.into());
    let usual = Some("dso,symbol").filter(|_| !traced && !branches && fields != Some(true));
    let keys = match (arguments.read("sort", |text| Ok(text.to_owned()))?, usual) {
        (Some(added), Some(usual)) if added.starts_with('+') => Some(format!("{usual},{}", &added[1..])),
        (typed, usual) => typed.or(usual.map(str::to_owned)),
    };
    words.extend(keys.map(|keys| format!("--sort={keys}").into()));
    arguments.handed_to(&report::COMMAND, &words, &[SHOWING, crate::shared::reading::annotation::FLAGS])
}

/// In milliseconds.
pub fn delay(text: &str) -> Result<u64, String> {
    let ms = values::duration(text, Some(1_000_000_000))? / 1_000_000;
    // perf takes 0 for its shortest, which is a second.
    Ok(if ms == 0 { 1000 } else { ms.max(100) })
}
