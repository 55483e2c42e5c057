//! A table of syscalls for each thread, for each cgroup, or for all.

use std::sync::Arc;

use ferf_samples::Resolver;
use serde_json::{Map, json};

use super::values::errno_name;
use super::{json, lines};
use crate::shared::cgroups;
use crate::shared::text::{Text, put};
use crate::trace::analysis::{CallStatistics, Summary, SummaryMode, ThreadSummary};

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

pub struct Options {
    pub mode: SummaryMode,
    /// It adds a line for each kind of failure.
    pub errnos: bool,
    pub max_calls: usize,
    /// It holds the cgroups that the recording need not name.
    pub cgroups: cgroups::Paths,
}

impl Options {
    fn cgroup(&self, resolver: &Resolver, id: u64) -> Arc<[u8]> {
        let path = resolver.cgroup_path(id).map(|path| resolver.text(path));
        path.or_else(|| self.cgroups.get(&id).cloned()).unwrap_or_else(|| cgroups::unnamed(id))
    }

    fn calls<'a>(&self, thread: &'a ThreadSummary) -> Vec<&'a CallStatistics> {
        thread.calls().into_iter().take(self.max_calls).collect()
    }
}

pub fn table(out: &mut Vec<u8>, resolver: &Resolver, summary: &Summary, options: &Options) {
    out.text("\n Summary of events:\n\n");
    for thread in summary.threads() {
        match options.mode {
            SummaryMode::Thread => {
                let share = 100.0 * thread.events as f64 / summary.events as f64;
                out.text(" ").name(&resolver.command(thread.name, thread.tid));
                put!(out, " ({}), {} events, {share:.1}%", thread.tid, thread.events);
            }
            SummaryMode::Total => put!(out, " total, {} events", summary.events),
            SummaryMode::Cgroup => {
                out.text(" cgroup ").name(&options.cgroup(resolver, thread.key));
                put!(out, ", {} events", thread.events);
            }
        }
        for (count, kind) in [(thread.major_faults, "maj"), (thread.minor_faults, "min")] {
            if count > 0 {
                put!(out, ", {count} {kind}faults");
            }
        }
        if thread.runtime > 0 {
            put!(out, ", {:.3} msec", thread.runtime as f64 / 1e6);
        }
        out.text("\n");
        let calls = options.calls(thread);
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
            for (&errno, count) in call.errors.iter().filter(|_| options.errnos) {
                put!(out, "\t\t\t\t{}: {count}\n", errno_name(errno));
            }
        }
        out.text("\n\n");
    }
}

/// Writes a line for each table.
pub fn json(out: &mut Vec<u8>, resolver: &Resolver, summary: &Summary, options: &Options) {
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
        let (mut object, mut events) = (json!({ "type": "summary" }), thread.events);
        match options.mode {
            SummaryMode::Thread => {
                object["comm"] = json::text(&resolver.command(thread.name, thread.tid));
                object["tid"] = thread.tid.into();
            }
            SummaryMode::Total => events = summary.events,
            SummaryMode::Cgroup => object["cgroup"] = json::text(&options.cgroup(resolver, thread.key)),
        }
        object["events"] = events.into();
        object["majfaults"] = thread.major_faults.into();
        object["minfaults"] = thread.minor_faults.into();
        object["runtime_ns"] = thread.runtime.into();
        object["syscalls"] = options.calls(thread).iter().map(row).collect();
        json::put(out, &object);
    }
}
