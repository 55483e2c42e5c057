//! `trace`: a line for each syscall, page fault and event, and a table for each thread.

mod json;
mod lines;
mod stacks;
pub mod summary;
mod values;
pub mod words;

use ferf_samples::{KernelNames, Resolver, Unresolved, Walk};
use stacks::Stacks;

use super::analysis::{Line, Show, Subject};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub json: bool,
    /// It is true if lines have the column for a syscall's duration.
    pub durations: bool,
    /// Lines give the clock's own times, and not those since the first event.
    pub full_times: bool,
    /// It is the one thread that is expected. Lines go without its name until another has appeared.
    pub lone_thread: Option<i32>,
    pub commands: bool,
    /// Tracepoints are printed by their print formats.
    pub print_formats: bool,
    pub walk: Walk,
    /// What has a stack of fewer frames is left out.
    pub fewest_frames: usize,
}

pub struct Printer {
    options: Options,
    stacks: Stacks,
    kernel_names: KernelNames,
    errors: values::Errors,
}

impl Printer {
    pub fn new(options: Options) -> Printer {
        let (kernel_names, errors) = Default::default();
        Printer { stacks: Stacks::new(options.walk), kernel_names, errors, options }
    }

    pub fn take_unresolved(&mut self) -> Unresolved {
        std::mem::take(&mut self.stacks.unresolved)
    }
}

impl Show for Printer {
    fn show(&mut self, resolver: &Resolver, line: &Line, out: &mut Vec<u8>) -> bool {
        self.stacks.find(resolver, line.sample);
        if self.stacks.frames.len() < self.options.fewest_frames && !matches!(line.subject, Subject::Lost(_))
        {
            return false;
        }
        if self.options.json {
            self.json(resolver, line, out)
        } else {
            self.text(resolver, line, out)
        }
        true
    }
}
