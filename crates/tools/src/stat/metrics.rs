//! `-M`, `--topdown`, and the default metrics.

use anyhow::{Result, anyhow};
use ferf_count::Aggregation;
use ferf_events::Parser;
use ferf_machine::Machine;
use ferf_metrics::{DEFAULT_GROUPS, Error, Plan, Planner, Scope, Sharing};

use crate::flags::Arguments;
use crate::shared::failure::usage;
use crate::shared::values;

/// `stat report` has neither flag.
pub fn wants_topdown(arguments: &Arguments) -> bool {
    arguments.in_force().any(|given| ["topdown", "td-level"].contains(&given.flag.long))
}

fn level(arguments: &Arguments) -> Result<usize> {
    Ok(arguments.read("td-level", values::integer)?.unwrap_or(1).max(1))
}

/// What top-down is added up by, unless a flag says.
pub fn aggregation(arguments: &Arguments) -> Option<Aggregation> {
    let from_kernel = wants_topdown(arguments) && matches!(level(arguments), Ok(1));
    (from_kernel && ferf_metrics::topdown_is_per_core(&Machine::this())).then_some(Aggregation::Core)
}

fn failure(error: Error) -> anyhow::Error {
    match error {
        Error::Asked(text) => usage!("{text}"),
        Error::Machine(text) => anyhow!(text),
    }
}

/// Adds the events that the flags' metrics need, or else the default ones. It also returns the warnings.
pub fn add(parser: &mut Parser, arguments: &Arguments, scope: Scope) -> Result<(Plan, Vec<String>)> {
    let split = |list: &str| match values::items(list).map(str::to_owned).collect::<Vec<_>>() {
        names if names.is_empty() => Err("expected a metric: see `ferf list metric`".to_owned()),
        names => Ok(names),
    };
    let names = arguments.all("metrics").map(|given| given.read(split)).collect::<Result<Vec<_>>>()?.concat();
    // A comparison has default events of its own.
    let is_plain = !super::counting::is_chosen(arguments) && !arguments.on("compare");
    let last = if arguments.on("null") { 0 } else { 1 + arguments.all("detailed").count() };
    let (defaults, topdown) =
        (usize::from(!is_plain)..last.min(DEFAULT_GROUPS.len()), wants_topdown(arguments));
    if names.is_empty() && !topdown && defaults.is_empty() {
        return Ok(Default::default());
    }
    let finer =
        matches!(super::printer::aggregation(arguments), Some(Aggregation::Cpu | Aggregation::Thread));
    if finer && aggregation(arguments).is_some() {
        return Err(usage!(
            "this CPU's top-down events count both threads of a core\n   fix: use --per-core"
        ));
    }
    let sharing =
        Sharing { group: !arguments.on("metric-no-group"), merge: !arguments.on("metric-no-merge") };
    let mut planner = Planner::new(parser, scope, sharing);
    if topdown {
        planner.add_topdown(level(arguments)?).map_err(failure)?;
    }
    names.iter().try_for_each(|name| planner.add(name)).map_err(failure)?;
    planner.add_defaults(defaults).map_err(failure)?;
    let (plan, warnings) = planner.finish();
    Ok((plan, warnings.iter().map(ToString::to_string).collect()))
}
