//! The kernel's function tracers, borrowed and given back.
//!
//! The caller opens [`Ftrace`], which first undoes what killed runs have left, and starts a [`Session`] from a [`Plan`].
//! It then reads the session as text, or through [`Calls`] or [`Pairs`], which decode the kernel's binary pages and so
//! spare it the formatting. Dropping the session gives everything back.
//!
//! A session has a tracefs instance of its own if the kernel offers its tracer there. Any setting outside that instance
//! is first written to a journal, and is changed only if no running trace depends on it.

#![forbid(unsafe_code)]

mod calls;
mod directory;
mod instance;
mod journal;
mod names;
mod others;
mod page;
mod pairs;
mod plan;
mod rings;
mod session;

pub use calls::Calls;
use directory::Directory;
use ferf_diagnostic::{Diagnostic, Sink, diagnostic};
use ferf_machine::{Machine, Tracefs};
use instance::TracefsLock;
pub use pairs::Pairs;
pub use plan::{Plan, Tracepoint, Tracer};
pub use session::Session;

pub type Result<T> = std::result::Result<T, Diagnostic>;

const NEEDS_FUNCTIONS: &str = "run a kernel built with CONFIG_FUNCTION_TRACER and CONFIG_DYNAMIC_FTRACE";

pub struct Ftrace<'a> {
    machine: Machine,
    tracefs: Tracefs,
    /// It is the top directory of tracefs, which every program on the machine shares.
    top: Directory,
    sink: &'a dyn Sink,
}

impl<'a> Ftrace<'a> {
    /// What could not be given back is said to `sink`, now and when a session ends.
    pub fn open(sink: &'a dyn Sink) -> Result<Ftrace<'a>> {
        let machine = Machine::this();
        let tracefs = machine.tracefs()?;
        let top = Directory::top(&tracefs)?;
        // A command that only lists functions, or that is refused, cleans up after a killed one too.
        TracefsLock::take(&top, sink)?;
        Ok(Ftrace { machine, tracefs, top, sink })
    }

    /// Returns a line for each function that can be traced. That of a module ends with its name in brackets.
    pub fn functions(&self) -> Result<String> {
        if !self.top.has("available_filter_functions") {
            return Err(diagnostic!("this kernel lists no functions to trace").fix(NEEDS_FUNCTIONS));
        }
        self.top.read("available_filter_functions")
    }

    /// Finds a tracepoint, with or without its system and a colon before its name.
    pub fn tracepoint(&self, typed: &str) -> Result<Tracepoint> {
        let (system, name) =
            typed.split_once(':').map_or((None, typed), |(system, name)| (Some(system), name));
        let mut found: Vec<Tracepoint> = (self.tracefs.systems().into_iter())
            .filter(|known| system.is_none_or(|system| known.eq_ignore_ascii_case(system.trim())))
            .filter_map(|system| {
                let mut names = self.tracefs.events(&system).into_iter();
                Some(Tracepoint {
                    name: names.find(|known| known.eq_ignore_ascii_case(name.trim()))?,
                    system,
                })
            })
            .filter(|tracepoint| self.top.has(&tracepoint.file("enable")))
            .collect();
        match &found[..] {
            [] => {
                Err(diagnostic!("there is no tracepoint `{typed}`").fix("`ferf list tracepoint` shows them"))
            }
            [_] => Ok(found.remove(0)),
            [first, ..] => Err(diagnostic!("several systems have a tracepoint `{typed}`")
                .fix(format!("name one, as in {}:{}", first.system, first.name))),
        }
    }
}
