//! Which PMUs a text is meant for, and what its event is called on each.

use ferf_machine::{Machine, Pmu, Reach};

use crate::error::{Mistake, mistake, unknown};
use crate::syntax::{Spec, Term};
use crate::tracepoint::matching;
use crate::{Event, EventCache, PmuFilter, Purpose, names, pmu};

/// Returns the PMUs that `name` stands for: the one so named, or else its instances, with or without their `uncore_`.
pub(crate) fn named(machine: &Machine, name: &str) -> Vec<Pmu> {
    if let Some(pmu) = machine.pmu(name) {
        return vec![pmu];
    }
    let all = machine.pmu_names();
    let patterns =
        ["", "uncore_"].map(|prefix| ["", "_[0-9]*", "[0-9]*"].map(|end| format!("{prefix}{name}{end}")));
    let mut found: Vec<String> =
        patterns.as_flattened().iter().flat_map(|pattern| matching(pattern, all.clone())).collect();
    found.sort_by_key(|name| (name.len(), name.clone()));
    found.dedup();
    found.iter().filter_map(|name| machine.pmu(name)).collect()
}

/// Core types are in the order of their names, and instances in that of their numbers.
fn having(event_cache: &EventCache, alias: &str) -> Vec<Pmu> {
    let mut pmus: Vec<Pmu> =
        event_cache.having(alias).iter().filter_map(|name| event_cache.machine.pmu(name)).collect();
    pmus.sort_by_key(|pmu| if matches!(pmu.reach, Reach::CoreType(_)) { 0 } else { pmu.name.len() });
    pmus
}

/// Returns the name of an event on one PMU: `cpu_core/cycles,period=9/u` for `cycles/period=9/u`.
pub(crate) fn with_pmu(pmu: &str, name: &str) -> String {
    match (name.split_once('/'), name.split_once(':')) {
        (Some((event, rest)), _) if rest.starts_with('/') => format!("{pmu}/{event}{rest}"),
        (Some((event, rest)), _) => format!("{pmu}/{event},{rest}"),
        (None, Some((event, modifiers))) => format!("{pmu}/{event}/{modifiers}"),
        (None, None) => format!("{pmu}/{name}/"),
    }
}

/// Returns every event that takes no more than its name.
pub(crate) fn known_names(event_cache: &EventCache) -> impl Iterator<Item = String> {
    let machine = event_cache.machine;
    let aliases = machine.pmu_names().into_iter().flat_map(|pmu| machine.alias_names(&pmu));
    names::all()
        .flat_map(|(names, ..)| names)
        .chain(names::TOOLS.map(|(name, _)| name.to_owned()))
        .chain(aliases)
        .chain(event_cache.names(None))
}

fn not_found<'a, T>(event_cache: &EventCache, spec: &Spec<'a>) -> Result<T, Mistake<'a>> {
    let (machine, first) = (event_cache.machine, spec.words[0]);
    let pmus = machine.pmu_names();
    let name = spec
        .terms
        .iter()
        .flatten()
        .next()
        .filter(|_| first == crate::event::TOOL_PMU)
        .map_or(first, |term| term.name);
    if names::ABSENT_TOOLS.iter().any(|absent| absent.eq_ignore_ascii_case(name)) {
        return mistake(name, format!("`{name}` is an event of perf's that ferf does not have yet"));
    }
    if let Some(cause) = event_cache.explain_absence(first) {
        return mistake(first, cause);
    }
    if spec.terms.is_none() || first.contains('.') {
        return unknown(
            first,
            "event",
            known_names(event_cache),
            event_cache.advice(first, "see `ferf list`"),
        );
    }
    if let Some(cause) = machine.facts().explain_missing_pmu(first) {
        return mistake(first, cause);
    }
    let kind = |name: &String| {
        name.trim_start_matches("uncore_")
            .trim_end_matches(|sign: char| sign.is_ascii_digit() || sign == '_')
            .to_owned()
    };
    let known = pmus.iter().cloned().chain(pmus.iter().map(kind)).chain(known_names(event_cache));
    unknown(first, "PMU", known, format!("this machine has {}", pmus.join(", ")))
}

/// Returns the events for `PMU/TERMS/`, or for an alias on whichever PMUs have it. There is at least one.
pub(crate) fn events<'a>(
    event_cache: &EventCache,
    spec: &Spec<'a>,
    purpose: Purpose,
    filter: &PmuFilter,
) -> Result<Vec<Event>, Mistake<'a>> {
    let machine = event_cache.machine;
    let (first, mut terms) = (spec.words[0], spec.terms.clone().unwrap_or_default());
    let mut pmus = if spec.terms.is_some() { named(machine, first) } else { Vec::new() };
    let by_pmu = !pmus.is_empty();
    if !by_pmu {
        pmus = having(event_cache, first);
        terms.insert(0, Term { name: first, value: None });
    }
    if !matches!(&pmus[..], [only] if by_pmu && only.name == first) {
        pmus = filter.narrow(pmus).or_else(|why| mistake(first, why))?;
    }
    // Of the PMUs that a pattern matches, some may lack the event.
    let (mut found, mut failure) = (Vec::new(), None);
    for pmu in &pmus {
        match pmu::event(event_cache, pmu, &terms, purpose) {
            Ok(event) => found.push((pmu, event)),
            Err(mistake) => _ = failure.get_or_insert(mistake),
        }
    }
    let several = found.len() > 1;
    let name = |(pmu, mut event): (&Pmu, Event)| {
        let (by_term, core_type) = (!event.name.is_empty(), matches!(pmu.reach, Reach::CoreType(_)));
        if !by_term {
            (event.name, event.modified) = (spec.text.clone(), spec.terms.is_some() || spec.words.len() > 1);
        }
        if several || (core_type && !by_pmu) {
            let own = match () {
                _ if by_pmu && !by_term => format!("{}{}", pmu.name, &spec.text[first.len()..]),
                _ if by_term && !core_type => event.name.clone(),
                _ => with_pmu(&pmu.name, &event.name),
            };
            event.family = Some(std::mem::replace(&mut event.name, own));
        } else if !by_pmu && !by_term {
            event.full_name = Some(with_pmu(&pmu.name, &event.name));
        }
        event
    };
    if found.is_empty() {
        failure.map_or_else(|| not_found(event_cache, spec), Err)
    } else {
        Ok(found.into_iter().map(name).collect())
    }
}
