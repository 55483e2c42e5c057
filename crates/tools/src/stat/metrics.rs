//! `-M`, `--topdown`, and the default metrics.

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

/// Adds the events that the flags' metrics need, or else the default ones. It also returns the warnings.
pub fn add(parser: &mut Parser, flags: &Flags, scope: Scope) -> Result<(Plan, Vec<Diagnostic>)> {
    let names = flags.metrics.concat();
    // A comparison has default events of its own.
    let is_plain = !flags.chooses_events() && flags.compare.is_empty();
    let last = if flags.null { 0 } else { 1 + flags.detailed };
    let (defaults, topdown) = (usize::from(!is_plain)..last.min(DEFAULT_GROUPS.len()), flags.wants_topdown());
    if names.is_empty() && !topdown && defaults.is_empty() {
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
    names.iter().try_for_each(|name| planner.add(name)).map_err(failure)?;
    planner.add_defaults(defaults).map_err(failure)?;
    Ok(planner.finish())
}
