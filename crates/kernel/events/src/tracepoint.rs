//! `SYSTEM:EVENT`, where either can be a glob.

use ferf_abi::Attr;
use ferf_abi::attr::pmu;
use ferf_diagnostic::Diagnostic;
use ferf_machine::Tracefs;

use crate::Event;
use crate::error::{Mistake, mistake, unknown};

fn is_glob(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

/// Returns whether a glob matches a name, in either case.
pub fn matches(glob: &str, name: &str) -> bool {
    let options = glob::MatchOptions { case_sensitive: false, ..Default::default() };
    glob::Pattern::new(glob).is_ok_and(|glob| glob.matches_with(name, options))
}

/// Returns those of `names` that `glob` matches, or only the one that is spelled just so.
pub(crate) fn matching(glob: &str, mut names: Vec<String>) -> Vec<String> {
    let exact = names.iter().any(|name| name == glob);
    names.retain(|name| if exact { name == glob } else { matches(glob, name) });
    names
}

pub(crate) fn event(tracefs: &Tracefs, system: &str, name: &str) -> Result<Option<Event>, Diagnostic> {
    Ok(tracefs.id(system, name)?.map(|id| Event {
        name: format!("{system}:{name}"),
        attr: Attr::new(pmu::TRACEPOINT, id),
        tracepoint: Some((system.to_owned(), name.to_owned())),
        ..Event::default()
    }))
}

/// Returns at least one event, in the order of their names.
pub(crate) fn events<'a>(
    tracefs: &Tracefs,
    system: &'a str,
    name: &'a str,
) -> Result<Vec<Event>, Mistake<'a>> {
    const ADVICE: &str = "see `ferf list tracepoint`";
    let find = |system_name: &str, name: &str| {
        event(tracefs, system_name, name).or_else(|cause| mistake(system, cause))
    };
    if let Some(event) = find(system, name)? {
        return Ok(vec![event]);
    }
    let (systems, mut events) = (matching(system, tracefs.systems()), Vec::new());
    for system in &systems {
        for name in matching(name, tracefs.events(system)) {
            events.extend(find(system, &name)?);
        }
    }
    match () {
        _ if !events.is_empty() => Ok(events),
        _ if systems.is_empty() => {
            unknown(system, "event or system of tracepoints", tracefs.systems(), ADVICE)
        }
        _ if is_glob(name) => mistake(name, format!("no tracepoint matches: {ADVICE}")),
        _ => unknown(name, "tracepoint", systems.iter().flat_map(|system| tracefs.events(system)), ADVICE),
    }
}
