//! Naming the events of a table in its heading.

use std::ops::Range;

use ferf_recording::Metadata;

use super::text::shown;

/// A `Title` says what a table is about.
pub struct Title {
    /// It is the group's name, for a table of several events.
    pub group: Option<String>,
    pub events: Vec<String>,
}

impl Title {
    pub fn name(&self) -> String {
        let names = self.events.join(", ");
        shown(self.group.as_ref().map_or(names.clone(), |group| format!("{group} {{ {names} }}")))
    }
}

/// Returns the events that share a table, with the table's title.
pub fn tables(group: Option<bool>, metadata: &Metadata) -> Vec<(Title, Range<usize>)> {
    let groups = metadata.groups();
    let groups = match group {
        Some(false) => (0..metadata.events.len()).map(|event| (None, event..event + 1)).collect(),
        Some(true) if groups.len() > 1 && groups.iter().all(|(group, _)| group.is_none()) => {
            vec![(None, 0..metadata.events.len())]
        }
        _ => groups,
    };
    let table = |(group, events): (Option<&ferf_recording::feature::Group>, Range<usize>)| {
        let group = group.map(|group| group.name.clone().unwrap_or_else(|| "anon group".to_owned()));
        (
            Title {
                group,
                events: metadata.events[events.clone()].iter().map(|event| event.name.clone()).collect(),
            },
            events,
        )
    };
    groups.into_iter().map(table).collect()
}
