//! `-M`, `--topdown`, `-T`, `--smi-cost`, and the default metrics.

use ferf_count::Aggregation;
use ferf_diagnostic::Diagnostic;
use ferf_events::Parser;
use ferf_metrics::{DEFAULT_GROUPS, Error, Plan, Planner, Scope, Sharing};

use super::Flags;
use crate::shared::failure::{Failure, Result, usage};

fn failure(error: Error) -> Failure {
    match error {
        Error::Asked(why) => Failure::usage(why),
        Error::Machine(why) => why.into(),
    }
}

/// Returns whether the layout has a place to say that a metric is beyond its threshold.
fn shows_thresholds(flags: &Flags) -> bool {
    let has_only_values = flags.show.json_output && flags.shows_only_metrics();
    flags.show.field_separator.is_none() && !has_only_values && flags.compare.is_empty()
}

/// Adds the events that the flags' metrics need, or else the default ones. It also returns the warnings.
pub fn add(parser: &mut Parser, flags: &Flags, scope: Scope) -> Result<(Plan, Vec<Diagnostic>)> {
    let names = flags.metrics.concat();
    // A comparison has default events of its own.
    let is_plain = !flags.chooses_events() && flags.compare.is_empty();
    let last = if flags.null { 0 } else { 1 + flags.detailed };
    let (defaults, topdown) = (usize::from(!is_plain)..last.min(DEFAULT_GROUPS.len()), flags.wants_topdown());
    if names.is_empty() && !topdown && !flags.transaction && !flags.smi_cost && defaults.is_empty() {
        return Ok(Default::default());
    }
    let finer = matches!(flags.aggregation(), Some(Aggregation::Cpu | Aggregation::Thread));
    if finer && flags.topdown_aggregation().is_some() {
        return Err(usage!("this CPU's top-down events count both threads of a core").fix("use --per-core"));
    }
    let sharing = Sharing { group: !flags.metric_no_group, merge: !flags.metric_no_merge };
    let mut planner = Planner::new(parser, scope, sharing);
    if topdown {
        planner.add_topdown(flags.topdown_level()).map_err(failure)?;
    }
    if flags.transaction {
        planner.add_transactions().map_err(failure)?;
    }
    if flags.smi_cost {
        planner.add_smi_cost().map_err(failure)?;
    }
    // As with perf, top-down and the default metrics never cost more events for their thresholds.
    planner.counts_thresholds = !flags.metric_no_threshold && shows_thresholds(flags);
    names.iter().try_for_each(|name| planner.add(name)).map_err(failure)?;
    planner.counts_thresholds = false;
    planner.add_defaults(defaults).map_err(failure)?;
    Ok(planner.finish())
}
