//! Events that do not exist until `-e` asks for them: probes, and the programs of BPF objects.

use ferf_diagnostic::Diagnostic;

/// A `Made` is a tracepoint that has been made or given a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Made {
    /// It is what the user sees.
    pub name: String,
    pub system: String,
    pub event: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipe {
    Probe,
    Object,
}

/// A `Maker` makes the events that a text describes. It owns them, and so decides when they are removed.
pub trait Maker {
    fn make(&self, recipe: Recipe, text: &str) -> Result<Vec<Made>, Diagnostic>;
}

impl<F: Fn(Recipe, &str) -> Result<Vec<Made>, Diagnostic>> Maker for F {
    fn make(&self, recipe: Recipe, text: &str) -> Result<Vec<Made>, Diagnostic> {
        self(recipe, text)
    }
}

impl Recipe {
    /// Returns what the event that starts `text` is, if it is one of these.
    pub(crate) fn of(text: &str) -> Option<Recipe> {
        let kind = text.split_once(':').map_or("", |(kind, _)| kind.trim());
        let path = text.split([',', '}']).next().unwrap_or(text).trim_end();
        if ["kprobe", "kretprobe", "uprobe", "uretprobe"].iter().any(|known| known.eq_ignore_ascii_case(kind))
        {
            return Some(Recipe::Probe);
        }
        let is_object = |ending: &&str| path.ends_with(*ending) || path.contains(&format!("{ending}/"));
        [".o", ".bpf", ".c"].iter().any(is_object).then_some(Recipe::Object)
    }
}
