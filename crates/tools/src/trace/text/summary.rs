//! A table of syscalls for each thread.

use ferf_samples::Resolver;
use serde_json::{Map, json};

use super::values::errno_name;
use super::{json, lines};
use crate::shared::text::{Text, put};
use crate::trace::analysis::{CallStatistics, Summary};

const HEADING: &str = "
   syscall            calls  errors  total       min       avg       max       stddev
                                     (msec)    (msec)    (msec)    (msec)        (%)
   --------------- --------  ------ -------- --------- --------- ---------     ------
";

fn name(call: &CallStatistics) -> Vec<u8> {
    let mut name = Vec::new();
    lines::name(&mut name, call.name, call.number);
    name
}

/// `errnos` adds a line for each kind of failure.
pub fn table(out: &mut Vec<u8>, resolver: &Resolver, summary: &Summary, errnos: bool) {
    out.text("\n Summary of events:\n\n");
    for thread in summary.threads() {
        let share = 100.0 * thread.events as f64 / summary.events as f64;
        out.text(" ").name(&resolver.command(thread.name, thread.tid));
        put!(out, " ({}), {} events, {share:.1}%", thread.tid, thread.events);
        for (count, kind) in [(thread.major_faults, "maj"), (thread.minor_faults, "min")] {
            if count > 0 {
                put!(out, ", {count} {kind}faults");
            }
        }
        if thread.runtime > 0 {
            put!(out, ", {:.3} msec", thread.runtime as f64 / 1e6);
        }
        out.text("\n");
        let calls = thread.calls();
        if calls.is_empty() {
            continue;
        }
        out.text(HEADING);
        for call in calls {
            out.spaces(3).left(name(call), 15);
            put!(out, " {:8} {:6}", call.calls, call.errors.values().sum::<u64>());
            for ns in [call.total as f64, call.shortest as f64, call.mean, call.longest as f64] {
                put!(out, " {:9.3}", ns / 1e6);
            }
            put!(out, " {:9.2}%\n", call.spread());
            for (&errno, count) in call.errors.iter().filter(|_| errnos) {
                put!(out, "\t\t\t\t{}: {count}\n", errno_name(errno));
            }
        }
        out.text("\n\n");
    }
}

/// Writes a line for each thread.
pub fn json(out: &mut Vec<u8>, resolver: &Resolver, summary: &Summary) {
    let row = |call: &&CallStatistics| {
        let errors: Map<_, _> =
            call.errors.iter().map(|(&errno, &count)| (errno_name(errno), count.into())).collect();
        json!({
            "name": json::text(&name(call)),
            "calls": call.calls,
            "errors": errors,
            "total_ns": call.total,
            "min_ns": call.shortest,
            "mean_ns": call.mean,
            "max_ns": call.longest,
        })
    };
    for thread in summary.threads() {
        let object = json!({
            "type": "summary",
            "comm": json::text(&resolver.command(thread.name, thread.tid)),
            "tid": thread.tid,
            "events": thread.events,
            "majfaults": thread.major_faults,
            "minfaults": thread.minor_faults,
            "runtime_ns": thread.runtime,
            "syscalls": thread.calls().iter().map(row).collect::<Vec<_>>(),
        });
        json::put(out, &object);
    }
}
