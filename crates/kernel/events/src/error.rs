//! A mistake in an event's text, and where it is.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("event syntax error: '{text}'\n{:margin$}\\___ {what}", "", margin = 21 + column)]
pub struct SyntaxError {
    /// The text, or the part of a long one that has the mistake.
    pub text: String,
    /// In characters from the start of `text`.
    pub column: usize,
    pub what: String,
}

pub(crate) struct Mistake<'a> {
    /// A part of the text.
    pub at: &'a str,
    pub what: String,
}

pub(crate) fn mistake<T>(at: &str, what: impl Into<String>) -> Result<T, Mistake<'_>> {
    Err(Mistake { at, what: what.into() })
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
        SyntaxError { text: shown.into_iter().collect(), column: column - skipped, what: self.what }
    }
}

/// The one of `known` that `name` is most likely a slip for.
pub fn nearest(name: &str, known: impl IntoIterator<Item = String>) -> Option<String> {
    let (name, most) = (name.to_lowercase(), 1 + name.len() / 4);
    let alike = known.into_iter().filter(|known| known.len().abs_diff(name.len()) <= most);
    let distances = alike.map(|known| (strsim::damerau_levenshtein(&known.to_lowercase(), &name), known));
    distances.min().filter(|&(distance, _)| distance <= most).map(|(_, known)| known)
}

/// Says that `name` is not one of `known`, with the nearest that is or else with `advice`.
pub(crate) fn unknown<'a, T>(
    name: &'a str,
    kind: &str,
    known: impl IntoIterator<Item = String>,
    advice: &str,
) -> Result<T, Mistake<'a>> {
    let hint = nearest(name, known).map_or(advice.to_owned(), |nearest| format!("did you mean `{nearest}`?"));
    mistake(name, format!("unknown {kind}: {hint}"))
}
