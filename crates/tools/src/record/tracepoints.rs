//! Recording a set of tracepoints, as `sched record`, `kmem record` and `lock record` do.

use std::process::ExitCode;

use ferf_machine::Machine;

use super::Flags;
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::Name;
use crate::shared::watching::EventFlag;

pub struct Tracepoints<'a> {
    pub system: &'a str,
    /// `a|b` is the first that the kernel has, and `a?` may be missing.
    pub names: &'a str,
    /// It says what a kernel needs to have them.
    pub needs: &'a str,
}

/// Sets the defaults that record every hit with its payload.
pub fn every_hit(flags: &mut Flags) {
    (flags.raw_samples, flags.count) = (true, Some(1));
}

/// Says what becomes of a tool's flag that stands before `record`.
pub fn inherits(flag: Name) -> Result<bool> {
    match flag.long {
        "verbose" | "quiet" => Ok(true),
        // There is no owner to check, and `record --force` means something else.
        "force" => Ok(false),
        "input" => {
            Err(usage!("--input is not a flag of `record`").fix("name the file with -o, after `record`"))
        }
        long => Err(usage!("--{long} is not a flag of `record`").fix("give it when reading the recording")),
    }
}

impl Tracepoints<'_> {
    /// Records these, and then the events that were typed.
    pub fn record(&self, cx: &Context, mut flags: Flags) -> Result<ExitCode> {
        flags.watch.add_first(self.events()?);
        super::run(cx, &flags)
    }

    /// Returns an `-e` for each that the kernel has.
    pub fn events(&self) -> Result<Vec<EventFlag>> {
        let tracefs =
            Machine::this().tracefs().map_err(|cause| cause.context("cannot list the tracepoints"))?;
        let (system, present, mut events) = (self.system, tracefs.events(self.system), Vec::new());
        for wanted in self.names.split_whitespace() {
            match wanted
                .trim_end_matches('?')
                .split('|')
                .find(|name| present.iter().any(|event| event == name))
            {
                Some(name) => events.push(EventFlag::Event(format!("{system}:{name}"))),
                None if wanted.ends_with('?') => {}
                None => {
                    return Err(failure!("this kernel has no tracepoint `{system}:{wanted}`")
                        .fix(format!("use {}", self.needs)));
                }
            }
        }
        Ok(events)
    }
}
