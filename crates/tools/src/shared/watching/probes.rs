//! The probes and BPF programs that `-e` makes, which go when the command ends.

use std::sync::{Mutex, PoisonError};

use ferf_diagnostic::Diagnostic;
use ferf_events::{Made, Parser, Purpose, Recipe};
use ferf_machine::Machine;
use ferf_probe::Inline;

use crate::shared::reading::usual_search;
use crate::shared::terminal;

static MADE: Mutex<Option<Inline>> = Mutex::new(None);

fn make(recipe: Recipe, text: &str) -> Result<Vec<Made>, Diagnostic> {
    let (mut made, mut notes) = (MADE.lock().unwrap_or_else(PoisonError::into_inner), Vec::new());

    let inline = match &mut *made {
        Some(inline) => inline,
        empty => empty.insert(Inline::new(usual_search().into())?),
    };
    let events = inline.make(recipe, text, &mut notes).map_err(Diagnostic::from);
    notes.iter().for_each(|note| terminal::warn(note.to_string()));
    events
}

/// A parser for the events of a run. It first clears the probes that a killed run has left.
pub fn parser(machine: &Machine, purpose: Purpose) -> Parser<'_> {
    ferf_probe::clear_leftovers();
    Parser::new(machine, purpose).with_maker(&make)
}

/// The events must have been closed.
pub fn remove() {
    MADE.lock().unwrap_or_else(PoisonError::into_inner).take();
}

/// Ends ferf as a signal would, and leaves no probe behind.
pub fn die_by(signal: i32) -> ! {
    remove();
    ferf_capture::die_by(signal)
}
