//! `-M` and `--topdown`.

use anyhow::{Result, anyhow};
use ferf_count::{Aggregation, METRICS, Metric};
use ferf_events::Parser;
use ferf_machine::Machine;
use ferf_metrics::{Error, Plan, Planner, Scope, Sharing};

use crate::failure::usage;
use crate::flags::Arguments;
use crate::values;
use crate::watching::events;

/// `stat report` has neither flag.
pub fn wants_topdown(arguments: &Arguments) -> bool {
    arguments.in_force().any(|given| ["topdown", "td-level"].contains(&given.flag.long))
}

/// `None` for as deep as the kernel's events go.
fn level(arguments: &Arguments) -> Result<Option<usize>> {
    Ok(arguments.read("td-level", values::integer)?.filter(|&level| level > 0))
}

/// What top-down is added up by, unless a flag says. Deeper levels come from a table, which allows for threads.
pub fn aggregation(arguments: &Arguments) -> Option<Aggregation> {
    let from_kernel = wants_topdown(arguments) && matches!(level(arguments), Ok(None | Some(1)));
    (from_kernel && ferf_metrics::topdown_is_per_core(&Machine::this())).then_some(Aggregation::Core)
}

fn failure(error: Error) -> anyhow::Error {
    match error {
        Error::Asked(text) => usage!("{text}"),
        Error::Machine(text) => anyhow!(text),
    }
}

fn built_in(name: &str) -> Option<&'static Metric> {
    METRICS.iter().find(|metric| metric.name.eq_ignore_ascii_case(name))
}

/// Adds the events that the flags' metrics need, and with `defaults` those of top-down that cost nothing. It also
/// returns the warnings.
pub fn add(
    parser: &mut Parser,
    arguments: &Arguments,
    scope: Scope,
    defaults: bool,
) -> Result<(Plan, Vec<String>)> {
    let split = |list: &str| match values::items(list).map(str::to_owned).collect::<Vec<_>>() {
        names if names.is_empty() => Err("expected a metric: see `ferf list metric`".to_owned()),
        names => Ok(names),
    };
    let mut names =
        arguments.all("metrics").map(|given| given.read(split)).collect::<Result<Vec<_>>>()?.concat();
    for event in names.iter().filter_map(|name| built_in(name)).flat_map(Metric::events) {
        if !parser.set.events.iter().any(|known| known.goes_by(&event)) {
            events::add(parser, &event)?;
        }
    }
    names.retain(|name| built_in(name).is_none());
    let (machine, topdown) = (parser.shelf.machine, wants_topdown(arguments));
    let free =
        defaults && ["cpu", "cpu_core"].iter().any(|pmu| machine.pmu_detail(pmu, "events/slots").is_some());
    if names.is_empty() && !topdown && !free {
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
    planner.built_in = METRICS.iter().map(|metric| metric.name.to_owned()).collect();
    if topdown {
        planner.add_topdown(level(arguments)?).map_err(failure)?;
    } else if free {
        planner.add_free_topdown().map_err(failure)?;
    }
    names.iter().try_for_each(|name| planner.add(name)).map_err(failure)?;
    Ok(planner.finish())
}
