//! Naming the events of a table in its heading.

use super::text::shown;

/// What a table is about.
pub struct Title {
    /// The group's name, for a table of several events.
    pub group: Option<String>,
    pub events: Vec<String>,
}

impl Title {
    pub fn name(&self) -> String {
        let names = self.events.join(", ");
        shown(self.group.as_ref().map_or(names.clone(), |group| format!("{group} {{ {names} }}")))
    }
}
