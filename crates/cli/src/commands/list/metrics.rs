//! The metrics that a machine can count, and their groups.

use std::collections::BTreeMap;

use ferf_events::{Parser, Shelf};
use ferf_metrics::{Definition, ENERGY, Planner, Scope, Sharing};
use ferf_views::list::MetricGroup;

/// The tables' metrics whose events the machine has, by name.
pub fn defined<'a>(shelf: &'a Shelf, parser: &mut Parser) -> Vec<&'a Definition> {
    let Ok(tables) = shelf.tables() else { return Vec::new() };
    let mut planner = Planner::new(parser, Scope::default(), Sharing { group: true, merge: true });
    let mut metrics: Vec<_> = tables.metrics.iter().filter(|metric| planner.can_count(metric)).collect();
    metrics.sort_by_key(|metric| metric.name.to_lowercase());
    metrics
}

pub fn groups(shelf: &Shelf, metrics: &[&Definition]) -> Vec<MetricGroup> {
    let (mut all, described) = (BTreeMap::new(), shelf.tables().map_or(&[][..], |tables| &tables.groups));
    let group = |name: &str, description: &str, members| MetricGroup {
        name: name.to_owned(),
        description: description.to_owned(),
        members,
    };
    let domains = ferf_metrics::energy_domains(shelf.machine);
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
