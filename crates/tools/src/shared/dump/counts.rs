//! The records of a `stat record` file.

use crate::shared::text::{put, ranges, shown};
use ferf_abi::stat::{Config, Stat, Update};

/// Writes what `report -D` says of a record.
pub(crate) fn record(out: &mut Vec<u8>, stat: &Stat) {
    match stat {
        Stat::Threads(threads) => {
            let ids: Vec<String> = threads.iter().map(|(tid, _)| format!(" {tid}")).collect();
            put!(out, " nr: {} thread{}:{}", ids.len(), if ids.len() > 1 { "s" } else { "" }, ids.join(","));
        }
        Stat::Cpus(cpus) => put!(out, ": {}", cpu_list(cpus)),
        Stat::Update { id, update } => {
            let text = match update {
                Update::Unit(unit) => format!("unit:  {}", shown(unit)),
                Update::Scale(scale) => format!("scale: {scale:.6}"),
                Update::Name(name) => format!("name:  {}", shown(name)),
                Update::Cpus(cpus) => cpu_list(cpus),
                Update::Cgroup(path) => format!("cgroup: {}", shown(path)),
                Update::Snapshot => "snapshot".to_owned(),
                Update::Clusters(clusters) => format!("clusters: {clusters:?}"),
            };
            put!(out, "\n... id:    {id}\n... {text}");
        }
        Stat::Config(Config { aggregation, interval_ms, scale, .. }) => {
            put!(
                out,
                "\n... aggr_mode {aggregation}\n... scale     {}\n... interval  {interval_ms}",
                u8::from(*scale)
            );
        }
        Stat::Counts { id, cpu, thread, counts } => {
            put!(out, "\n... id {id}, cpu {cpu}, thread {thread}");
            put!(out, "\n... value {}, enabled {}, running {}", counts.value, counts.enabled, counts.running);
        }
        Stat::Round { last, time } => {
            put!(out, "\n... time {time}, type {}", if *last { "FINAL" } else { "INTERVAL" })
        }
    }
}

fn cpu_list(cpus: &[i32]) -> String {
    let numbers: Result<Vec<u32>, _> = cpus.iter().map(|&cpu| u32::try_from(cpu)).collect();
    numbers.map_or("-1".to_owned(), |numbers| ranges(&numbers))
}
