//! What a reader should know about an annotation.

use crate::annotate::analysis::Note;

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
        Note::NoSource(file) => {
            (file, "the source cannot be read", "give its new place with --prefix and --prefix-strip")
        }
        Note::NewerSource(file) => (
            file,
            "the source was changed after the build, so its lines may not match",
            "give the sources of that build with --prefix, or build and record again",
        ),
    }
}
