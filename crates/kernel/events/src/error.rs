//! A mistake in an event's text, and where it is.

use ferf_diagnostic::{Diagnostic, diagnostic};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// It is the text, or the part of a long one that has the mistake.
    pub text: Box<str>,
    /// It counts in characters from the start of `text`.
    pub column: usize,
    pub cause: Diagnostic,
}

ferf_diagnostic::error_type!(SyntaxError);

impl From<&SyntaxError> for Diagnostic {
    fn from(SyntaxError { text, column, cause }: &SyntaxError) -> Diagnostic {
        let margin = 21 + column;
        let what = format!("event syntax error: '{text}'\n{:margin$}\\___ {}", "", cause.what);
        Diagnostic { what, ..cause.clone() }
    }
}

pub(crate) struct Mistake<'a> {
    /// It is a part of the text.
    pub at: &'a str,
    pub cause: Diagnostic,
}

pub(crate) fn mistake<T>(at: &str, cause: impl Into<Diagnostic>) -> Result<T, Mistake<'_>> {
    Err(Mistake { at, cause: cause.into() })
}

impl Mistake<'_> {
    pub fn within(self, text: &str) -> SyntaxError {
        // A caret under a line that the terminal has wrapped points at nothing.
        const BEFORE: usize = 40;
        let column = text[..self.at.as_ptr() as usize - text.as_ptr() as usize].chars().count();
        let skipped = column.saturating_sub(BEFORE);
        let flat = text.chars().map(|sign| if sign.is_control() { ' ' } else { sign });
        let mut shown: Vec<char> = flat.skip(skipped).take(2 * BEFORE).collect();
        if skipped > 0 {
            shown[..2].fill('.');
        }
        if skipped + shown.len() < text.chars().count() {
            shown.extend(['.'; 2]);
        }
        SyntaxError { text: shown.into_iter().collect(), column: column - skipped, cause: self.cause }
    }
}

/// Returns the one of `known` that `name` is most likely a slip for.
pub fn nearest(name: &str, known: impl IntoIterator<Item = String>) -> Option<String> {
    let (name, max) = (name.to_lowercase(), 1 + name.len() / 4);
    let alike = known.into_iter().filter(|known| known.len().abs_diff(name.len()) <= max);
    let distances = alike.map(|known| (strsim::damerau_levenshtein(&known.to_lowercase(), &name), known));
    distances.min().filter(|&(distance, _)| distance <= max).map(|(_, known)| known)
}

/// Says that `name` is not one of `known`, with the nearest that is or else with `advice`.
pub(crate) fn unknown<'a, T>(
    name: &'a str,
    kind: &str,
    known: impl IntoIterator<Item = String>,
    advice: impl Into<Diagnostic>,
) -> Result<T, Mistake<'a>> {
    let hint = nearest(name, known).map_or(advice.into(), |nearest| diagnostic!("did you mean `{nearest}`?"));
    mistake(name, hint.context(format_args!("unknown {kind}")))
}
