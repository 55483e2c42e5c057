//! The metrics that a machine can count, and their groups.

use std::collections::BTreeMap;

use ferf_events::{EventCache, Parser, matches};
use ferf_metrics::{Definition, ENERGY, Planner, Scope, Sharing, common_metrics};

use super::text::{Item, MetricGroup};

/// This is the group that perf lists a metric under if it has none.
const UNGROUPED: &str = "No_group";

/// Returns the metrics whose events the machine has, by name. `opens` asks the kernel for a generic event.
pub fn defined(
    event_cache: &EventCache,
    parser: &mut Parser,
    mut opens: impl FnMut(&str) -> bool,
) -> Vec<Definition> {
    let mut planner = Planner::new(parser, Scope::default(), Sharing { group: true, merge: true });
    let (mut metrics, vendors) =
        (planner.built_in_topdown(), event_cache.tables().map_or(&[][..], |tables| &tables.metrics));
    metrics.retain(|own| !vendors.iter().any(|metric| metric.goes_by(&own.name)));
    metrics.extend(vendors.iter().cloned());
    metrics.retain(|metric| planner.can_count(metric));
    metrics.extend(common_metrics().into_iter().filter(|(_, event)| opens(event)).map(|(metric, _)| metric));
    metrics.sort_by_cached_key(|metric| metric.name.to_lowercase());
    metrics
}

/// Returns the metrics that `glob` matches, by their own name or by a group's, under each of their groups.
pub fn by_group<'a>(groups: &'a [MetricGroup], metrics: &'a [Definition], glob: &str) -> Vec<Item<'a>> {
    let is_named =
        |metric: &Definition| [&metric.name].into_iter().chain(&metric.alias).any(|name| matches(glob, name));
    let named: Vec<bool> = metrics.iter().map(is_named).collect();
    let mut items = Vec::new();
    for group in groups {
        let whole = matches(glob, &group.name);
        let members = metrics
            .iter()
            .zip(&named)
            .filter(|(metric, named)| (whole || **named) && group.members.contains(&metric.name));
        let members: Vec<Item> = members.map(|(metric, _)| Item::Metric(metric)).collect();
        if whole || !members.is_empty() {
            items.push(Item::Heading(group));
            items.extend(members);
        }
    }
    items
}

/// Returns the metrics that are in no group, as one.
pub fn ungrouped(metrics: &[Definition]) -> Option<MetricGroup> {
    let members: Vec<String> =
        metrics.iter().filter(|metric| metric.groups.is_empty()).map(|metric| metric.name.clone()).collect();
    (!members.is_empty()).then(|| MetricGroup {
        name: UNGROUPED.to_owned(),
        description: String::new(),
        members,
    })
}

pub fn groups(event_cache: &EventCache, metrics: &[Definition]) -> Vec<MetricGroup> {
    let (mut all, described) =
        (BTreeMap::new(), event_cache.tables().map_or(&[][..], |tables| &tables.groups));
    let group = |name: &str, description: &str, members| MetricGroup {
        name: name.to_owned(),
        description: description.to_owned(),
        members,
    };
    let domains = ferf_metrics::energy_domains(event_cache.machine);
    all.extend(
        (!domains.is_empty()).then(|| {
            (ENERGY.to_owned(), group(ENERGY, "Each of RAPL's domains, in joules and watts", domains))
        }),
    );
    for (metric, name) in
        metrics.iter().flat_map(|metric| metric.groups.iter().map(move |name| (metric, name)))
    {
        let description = described.iter().find(|(known, _)| known == name).map_or("", |(_, text)| text);
        let members = &mut all
            .entry(name.to_lowercase())
            .or_insert_with(|| group(name, description, Vec::new()))
            .members;
        members.extend((!members.contains(&metric.name)).then(|| metric.name.clone()));
    }
    all.into_values().collect()
}
