//! The probes and BPF programs that `-e` makes, which go when the command ends.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ferf_diagnostic::{Diagnostic, Sink};
use ferf_events::{Made, Recipe};
use ferf_probe::Inline;
use ferf_symbols::Search;

use crate::shared::failure::Result;

/// Dropping it removes them, so their events must have been closed by then.
#[derive(Default)]
pub struct Probes(Mutex<Option<Inline>>);

impl Probes {
    fn made(&self) -> MutexGuard<'_, Option<Inline>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn make(
        &self,
        recipe: Recipe,
        text: &str,
        search: Search,
        sink: &dyn Sink,
    ) -> Result<Vec<Made>, Diagnostic> {
        let mut made = self.made();
        let inline = match &mut *made {
            Some(inline) => inline,
            empty => empty.insert(Inline::new(search.into())?),
        };
        let mut notes = Vec::new();
        let events = inline.make(recipe, text, &mut notes);
        notes.into_iter().for_each(|note| sink.warn(note));
        Ok(events?)
    }

    pub fn remove(&self) {
        self.made().take();
    }
}
