//! What resctrl's events cannot be combined with.

use ferf_count::{Aggregation, Options};
use ferf_events::Tool;

use crate::shared::failure::{Result, usage};

/// A monitoring group has one count for all its tasks, wherever they run.
pub fn check(options: &Options, aggregation: Aggregation) -> Result<()> {
    for event in options.events.events.iter().filter(|event| matches!(event.tool, Some(Tool::Resctrl(_)))) {
        let limits = [
            (options.cpus.is_some(), "be limited to some CPUs", "-C"),
            (event.cgroup.is_some(), "be limited to a cgroup", "-G and --for-each-cgroup"),
            (!options.inherit, "leave out new threads and children", "-i"),
            (aggregation != Aggregation::Global, "be split by CPU or by thread", "-A and the --per-* flags"),
        ];
        if let Some((_, what, flags)) = limits.into_iter().find(|(asked, ..)| *asked) {
            return Err(usage!("`{}` cannot {what}", event.name).fix(format!("leave out {flags}")));
        }
    }
    Ok(())
}
