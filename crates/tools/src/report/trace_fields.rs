//! Tracepoints' fields as keys: `[EVENT.]FIELD[/raw]`, `EVENT.*` and `trace_fields`.

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_profile::{Column, FieldKey, Key};
use ferf_recording::{Event, Metadata};

use crate::shared::text::shown;

/// This holds the fields that the lists have named so far.
pub struct TraceFields<'a> {
    metadata: &'a Metadata,
    raw: bool,
    pub keys: Vec<FieldKey>,
}

impl TraceFields<'_> {
    pub fn new(metadata: &Metadata, raw: bool) -> TraceFields<'_> {
        TraceFields { metadata, raw, keys: Vec::new() }
    }

    /// Returns the columns that `name` stands for. It is `None` if it is a lone word that no event has a field for.
    pub fn columns(&mut self, name: &str) -> Result<Option<Vec<Column>>, Diagnostic> {
        let (name, raw) = match name.split_once('/') {
            Some((name, "raw")) => (name, true),
            Some((_, option)) => {
                return Err(diagnostic!("'/{option}' is not an option of a field").fix("use /raw"));
            }
            None => (name, self.raw),
        };
        let (event, name) = match name.rsplit_once('.').filter(|_| !self.metadata.events.is_empty()) {
            Some((event, field)) => (Some(self.event(event)?), field),
            None => (None, name),
        };
        let every = name == if event.is_some() { "*" } else { "trace_fields" };
        let mut keys: Vec<FieldKey> = Vec::new();
        for (index, each) in self.events(event) {
            let fields = each.format.iter().flat_map(|format| format.fields.iter().enumerate());
            for (place, field) in
                fields.filter(|(_, field)| if every { !field.is_common() } else { field.name == name })
            {
                // Events share the column of a field that is named, and keep their own order otherwise.
                match keys.last_mut() {
                    Some(key) if !every => key.places.push((index, place)),
                    _ => keys.push(FieldKey { field: field.clone(), places: vec![(index, place)], raw }),
                }
            }
        }
        if keys.is_empty() && !(every && self.events(event).any(|(_, event)| event.format.is_some())) {
            return event.map_or(Ok(None), |index| {
                let event = shown(&self.metadata.events[index].name);
                Err(match self.names(Some(index)) {
                    Some(names) => diagnostic!("{event} has no field '{name}'").fix(format!("use {names}")),
                    None => diagnostic!("the recording has no fields for {event}"),
                })
            });
        }
        Ok(Some(keys.into_iter().map(|key| self.column(key)).collect()))
    }

    /// Returns the fields of one event or of all, for a message.
    pub fn names(&self, event: Option<usize>) -> Option<String> {
        let formats = self.events(event).filter_map(|(_, event)| event.format.as_deref());
        let mut names: Vec<_> =
            formats.flat_map(|format| format.own_fields()).map(|(_, field)| &*field.name).collect();
        names.sort_unstable();
        names.dedup();
        (!names.is_empty()).then(|| names.join(", "))
    }

    /// Returns whether every event has payloads to show.
    pub fn are_everywhere(&self) -> bool {
        !self.metadata.events.is_empty() && self.metadata.events.iter().all(Event::has_payloads)
    }

    fn events(&self, only: Option<usize>) -> impl Iterator<Item = (usize, &Event)> {
        self.metadata
            .events
            .iter()
            .enumerate()
            .filter(move |(index, _)| only.is_none_or(|only| only == *index))
    }

    /// `%N` counts from 1. Otherwise it is the whole name, the name without the system, or a unique part.
    fn event(&self, name: &str) -> Result<usize, Diagnostic> {
        let events = &self.metadata.events;
        let listed = |indices: &[usize]| {
            let each = |&index: &usize| format!("{} (%{})", shown(&events[index].name), index + 1);
            indices.iter().map(each).collect::<Vec<_>>().join(", ")
        };
        let fits = |index: usize, event: &Event| {
            [
                event.name == name || name == format!("%{}", index + 1),
                event.format.as_ref().is_some_and(|format| format.name == name),
                event.name.contains(name),
            ]
        };
        for way in 0..3 {
            let found: Vec<usize> =
                (0..events.len()).filter(|&index| fits(index, &events[index])[way]).collect();
            match found[..] {
                [] => {}
                [index] => return Ok(index),
                _ => {
                    return Err(
                        diagnostic!("'{name}' fits several events").fix(format!("use {}", listed(&found)))
                    );
                }
            }
        }
        let all = listed(&Vec::from_iter(0..events.len()));
        Err(diagnostic!("the recording has no event '{name}'").fix(format!("use {all}")))
    }

    fn column(&mut self, key: FieldKey) -> Column {
        let number = self.keys.iter().position(|known| *known == key).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        });
        Column::Key(Key::Field(number as u32))
    }
}
