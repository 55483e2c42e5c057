//! `report`'s own flags.

use crate::flags::{Flag, Takes, flag, switch, valued};
use crate::shared::reading;

pub const FLAGS: &[Flag] = &[
    switch(' ', "stdio", "print text (the default unless the output is a terminal)"),
    switch(' ', "tui", "open the browser (the default on a terminal)"),
    valued(' ', "stdio-color", "mode", "never (the only mode so far)"),
    switch(' ', "json", "print JSON"),
    switch('q', "quiet", "print no comments and no warnings"),
    switch(' ', "stats", "count the records by type"),
    valued(
        's',
        "sort",
        "key[,key...]",
        "group and sort by these (default: comm,dso,symbol; a leading + adds to that)\n\
         keys: comm pid tid tgid dso symbol srcline srcfile parent cpu host time trace trace_fields\n\
         of branches: {dso,symbol,srcline,addr}_{from,to} mispredict abort in_tx cycles\n\
         of data: mem snoop tlb locked blocked symbol_daddr dso_daddr dcacheline phys_daddr data_page_size\n\
         of precise samples: [local_]{weight,ins_lat,p_stage_cyc} transaction exact addr symbol_iaddr code_page_size\n\
         tracepoints' fields: [event.]field[/raw] event.*\n\
         and: overhead overhead_children sample period",
    ),
    valued('F', "fields", "key[,key...]", "the columns, from the same keys"),
    switch(' ', "raw-trace", "show tracepoints' fields as they are, and not as their formats say"),
    switch('n', "show-nr-samples", "add a column with the number of samples"),
    switch(' ', "show-total-period", "add a column with the sum of the periods"),
    switch(' ', "children", "also count samples for their callers (the default with call chains)"),
    flag(
        'g',
        "call-graph",
        Takes::Maybe("type,threshold[,limit],order,key,value"),
        "type: graph fractal flat folded none; order: caller callee; key: function srcline address; branch;\n\
         value: percent period count (default: graph,0.5,caller,function,percent)",
    ),
    switch('b', "branch-stack", "count each recorded branch (the default for a recording with -b)"),
    switch(' ', "branch-history", "show the branches that led to each sample, as its call graph"),
    switch(' ', "mem-mode", "weigh samples by their latency, and sort by the keys of data"),
    reading::STITCH,
    reading::itrace::FLAG,
    switch('G', "inverted", "start call graphs from the outermost caller"),
    switch('m', "modules", "load the symbols of modules (the default)"),
    switch('H', "hierarchy", "nest the sort keys"),
    switch(' ', "group", "show events side by side (the default for a recorded group)"),
    switch(' ', "skip-empty", "leave out events without samples (the default)"),
    valued(' ', "percent-limit", "percent", "leave out rows and branches under this share"),
    valued(' ', "percentage", "relative|absolute", "shares of the filtered samples, or of all (the default)"),
    valued('d', "dsos", "dso[,dso...]", "only these objects"),
    valued('p', "parent", "regex", "what the parent key looks for in call chains"),
    switch('x', "exclude-other", "only samples that have a parent"),
    switch('U', "hide-unresolved", "only code that has a symbol"),
    valued('t', "field-separator", "separator", "put this between the columns"),
    valued('w', "column-widths", "width[,width...]", "fix the columns' widths"),
    valued(' ', "time-quantum", "time", "the width of the time key's slices (default: 100ms)"),
];
