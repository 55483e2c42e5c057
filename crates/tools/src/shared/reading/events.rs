//! Choosing among a recording's events by name.

use ferf_recording::Event;

use crate::shared::failure::{Result, usage};
use crate::shared::text::shown;

/// `cycles` also names `cycles:u` and `cpu_core/cycles/`.
fn goes_by(event: &str, name: &str) -> bool {
    let bare = event.rsplit_once(':').map(|(bare, _)| bare);
    [event].into_iter().chain(bare).chain(event.split('/')).any(|part| part.eq_ignore_ascii_case(name))
}

/// Returns the events that one name stands for.
pub fn named(events: &[Event], name: &str) -> Result<Vec<usize>> {
    let matching = |matches: &dyn Fn(&str) -> bool| {
        Some(Vec::from_iter((0..events.len()).filter(|&event| matches(&events[event].name))))
            .filter(|found| !found.is_empty())
    };
    matching(&|event| event == name).or_else(|| matching(&|event| goes_by(event, name))).ok_or_else(|| {
        let names: Vec<String> = events.iter().map(|event| shown(&event.name)).collect();
        usage!("the recording has no event '{name}'").fix(format!("give -e one of {}", names.join(", ")))
    })
}

/// Does the same for a list with commas, which one name can hold too, as between a PMU's terms.
pub fn listed(events: &[Event], list: &str) -> Result<Vec<usize>> {
    match events.iter().any(|event| event.name == list) {
        true => named(events, list),
        false => Ok(crate::shared::values::items(list)
            .map(|name| named(events, name))
            .collect::<Result<Vec<_>>>()?
            .concat()),
    }
}
