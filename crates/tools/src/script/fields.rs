//! `script -F`.

use ferf_diagnostic::{Diagnostic, diagnostic};

use super::text::{ABSENT, Class, Fields, Selection};
use crate::shared::text::listing;
use crate::shared::values;

const CLASSES: &[(&str, Class)] = &[
    ("hw", Class::Hardware),
    ("sw", Class::Software),
    ("trace", Class::Tracepoint),
    ("raw", Class::Raw),
    ("break", Class::Breakpoint),
    ("synth", Class::Synthetic),
];

/// Lists the types of event and the fields for the flag's help.
pub fn help() -> String {
    let types = listing("types:", CLASSES.iter().map(|(name, _)| *name));
    format!("{types}\n{}", listing("fields:", Fields::named().map(|(name, _)| name)))
}

pub fn selection(text: &str) -> Result<Selection, Diagnostic> {
    let (class, list) = match text.split_once(':') {
        Some((class, list)) => (
            Some(values::word(class.trim(), CLASSES).ok_or(diagnostic!("'{class}' is not a type of event"))?),
            list,
        ),
        None => (None, text),
    };
    let mut selection =
        Selection { class, replaces: !list.trim_start().starts_with(['+', '-']), ..Selection::default() };
    for item in values::items(list) {
        let name = item.trim_start_matches(['+', '-']).trim_start().to_ascii_lowercase();
        if selection.replaces == item.starts_with(['+', '-']) {
            return Err("give either a whole list of fields, or only changes with + and -".into());
        }
        let set = if item.starts_with('-') { &mut selection.removed } else { &mut selection.added };
        match Fields::named().find(|(known, _)| *known == name) {
            Some((_, field)) => *set = *set | field,
            None if !ABSENT.contains(&&*name) => {
                return Err(diagnostic!("'{name}' is not a field"));
            }
            None if item.starts_with('-') => {}
            None => return Err(diagnostic!("'{name}' is a field of perf's that ferf does not have yet")),
        }
    }
    if class.is_none() && values::items(list).next().is_none() {
        Err("the list is empty".into())
    } else {
        Ok(selection)
    }
}
