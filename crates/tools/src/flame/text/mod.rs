//! A flame graph: as a page to explore, as a picture, and as folded stacks.

mod colours;
pub mod folded;
pub mod page;
mod spans;
pub mod svg;

use ferf_diagnostic::Diagnostic;

use super::analysis::{Function, Graph, Kind};
use super::excerpts::Excerpt;
use crate::shared::sharing::without_kernel_addresses;
use crate::shared::text::shown;

pub struct Event {
    pub name: String,
    /// It is true if the event's periods are nanoseconds.
    pub is_time: bool,
    /// It is true if its samples are spans, whose number says nothing.
    pub has_spans: bool,
}

/// A `Flame` is a graph, and what a reader needs to know of it. Views make all of its text safe.
pub struct Flame {
    pub graph: Graph,
    pub title: String,
    /// They are ordered by their numbers in the graph. The picture and the folded stacks show the first.
    pub events: Vec<Event>,
    /// It is the name of the recording that it is compared with.
    pub base: Option<String>,
    /// It is true if flags have chosen tasks, CPUs or times of the recording, which they cannot do for the base.
    pub is_part: bool,
    pub lost: u64,
    /// It holds what is missing or doubtful.
    pub warnings: Vec<Diagnostic>,
    /// It has an entry for each file of [`Graph::lines`].
    pub excerpts: Vec<Excerpt>,
}

impl Flame {
    /// An event's name can have a kernel's address, as a breakpoint's does, and other texts quote that.
    pub fn hide_kernel_addresses(&mut self) {
        let names = self.events.iter_mut().map(|event| &mut event.name);
        let warnings =
            self.warnings.iter_mut().flat_map(|Diagnostic { what, seen, fix, .. }| [what, seen, fix]);
        for text in names.chain(warnings).chain([&mut self.title]) {
            *text = without_kernel_addresses(text).into();
        }
    }
}

pub fn duration(ns: u64) -> String {
    match ns {
        ..1_000_000_000 => format!("{:.3} ms", ns as f64 / 1e6),
        _ => format!("{:.3} s", ns as f64 / 1e9),
    }
}

/// Code without a symbol goes by its object, in brackets.
fn label(function: &Function) -> String {
    let name = shown(&function.name);
    if function.kind == Kind::Unnamed && !name.starts_with('[') { format!("[{name}]") } else { name }
}
