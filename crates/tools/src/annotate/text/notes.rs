//! What a reader should know about an annotation.

use crate::annotate::analysis::Note;
use crate::shared::source_files::{CHANGED, UNREADABLE};

/// This text follows the name of an event that is not precise.
pub const SKID: &str = "is not precise, so an instruction's cost may show on the next one";

/// Returns the file that a note is about, what is wrong with that, and the fix.
pub fn cause_and_fix(note: &Note) -> (&std::path::Path, &'static str, &'static str) {
    match note {
        Note::NoLines(object) => (
            object,
            "no source lines, because there is no debug information",
            "build with -g, install the debug symbols, or set DEBUGINFOD_URLS",
        ),
        Note::NoSource(file) => (file, UNREADABLE.0, UNREADABLE.1),
        Note::NewerSource(file) => (file, CHANGED.0, CHANGED.1),
    }
}
