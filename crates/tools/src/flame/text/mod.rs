//! A flame graph: as a page to explore, as a picture, and as folded stacks.

mod colours;
pub mod folded;
pub mod page;
pub mod svg;

use ferf_diagnostic::Diagnostic;

use super::analysis::{Function, Graph, Kind};
use crate::shared::sharing::without_kernel_addresses;
use crate::shared::text::shown;

pub struct Event {
    pub name: String,
    /// It is true if the event's periods are nanoseconds.
    pub is_time: bool,
}

/// A `Flame` is a graph, and what a reader needs to know of it. Views make all of its text safe.
pub struct Flame {
    pub graph: Graph,
    pub title: String,
    /// They are ordered by their numbers in the graph. The picture and the folded stacks show the first.
    pub events: Vec<Event>,
    /// It is the name of the recording that it is compared with.
    pub base: Option<String>,
    pub lost: u64,
    /// It holds what is missing or doubtful.
    pub warnings: Vec<Diagnostic>,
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

/// Code without a symbol goes by its object, in brackets.
fn label(function: &Function) -> String {
    let name = shown(&function.name);
    if function.kind == Kind::Unnamed && !name.starts_with('[') { format!("[{name}]") } else { name }
}
