//! `trace`: a line for each syscall, page fault and event, and a table for each thread.

mod json;
mod lines;
mod stacks;
pub mod summary;
mod types;
mod values;
pub mod words;

use ferf_samples::{KernelNames, Resolver, ThreadSample, Unresolved, Walk};
use stacks::Stacks;
pub use types::Types;

use super::analysis::{Line, Show, Subject};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub json: bool,
    /// It is true if lines have the column for a syscall's duration.
    pub durations: bool,
    /// It is true if lines start with a time.
    pub times: bool,
    pub cpus: bool,
    /// Lines give the clock's own times, and not those since the first event.
    pub full_times: bool,
    /// It is the one thread that is expected. Lines go without its name until another has appeared.
    pub lone_thread: Option<i32>,
    pub commands: bool,
    /// Tracepoints are printed by their print formats.
    pub print_formats: bool,
    /// These say whether arguments have names, whether those that are zero are shown, and whether constants have their
    /// prefixes.
    pub names: bool,
    pub zeros: bool,
    pub prefixes: bool,
    /// It is the width that a call is padded to, before its result.
    pub alignment: usize,
    /// Masks of CPUs are printed as lists.
    pub cpu_lists: bool,
    /// A probe's own address is printed among its fields.
    pub probe_addresses: bool,
    /// Each sample of a syscall gets a line of its own too.
    pub samples: bool,
    pub types: Types,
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

    #[inline]
    fn syscall_sample(&mut self, resolver: &Resolver, sample: &ThreadSample, out: &mut Vec<u8>) {
        if self.options.samples {
            lines::sample(out, resolver, sample);
        }
    }
}
