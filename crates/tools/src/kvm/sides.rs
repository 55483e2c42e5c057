//! `--guest` and `--host`, which choose the samples and the recording's usual name.

use std::path::Path;

use ferf_samples::Sides;

use crate::record;
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::prelude::*;
use crate::shared::reading;

flags! {
    pub struct SideFlags {
        guest: Option<bool> = switch("--guest", "take the samples of guests (the default)"),
        host: bool = switch(
            "--host",
            "take those of the host too, and call the recording perf.data.kvm;\n\
             with --no-guest, take only those, and call it perf.data.host",
        ),
    }
}

pub fn file_name(sides: Sides) -> &'static str {
    match sides {
        Sides::Guest => "perf.data.guest",
        Sides::Both => "perf.data.kvm",
        Sides::Host => "perf.data.host",
    }
}

fn spelling(sides: Sides) -> &'static str {
    match sides {
        Sides::Guest => "without --host",
        Sides::Both => "with --host",
        Sides::Host => "with --host --no-guest",
    }
}

impl SideFlags {
    pub fn chosen(&self) -> Result<Sides> {
        match (self.host, self.guest != Some(false)) {
            (false, true) => Ok(Sides::Guest),
            (true, true) => Ok(Sides::Both),
            (true, false) => Ok(Sides::Host),
            (false, false) => Err(usage!("--no-guest alone leaves nothing to look at").fix("add --host")),
        }
    }

    /// Returns `typed` with the usual name for the recording, if it has none.
    pub fn recording(&self, typed: &record::Flags) -> Result<record::Flags> {
        let usual = file_name(self.chosen()?);
        Ok(record::Flags { output: typed.output.clone().or(Some(usual.into())), ..typed.clone() })
    }

    /// Does the same for a recording that `ferf HOW` has made, and lets only the chosen samples through.
    pub fn reading(&self, typed: &reading::Flags, how: &str) -> Result<reading::Flags> {
        let sides = self.chosen()?;
        let mut flags = reading::Flags { sides: Some(sides), ..typed.clone() };
        if !flags.input.is_empty() {
            return Ok(flags);
        }
        let usual = Path::new(file_name(sides));
        if let Err(cause) = usual.metadata() {
            let other = [Sides::Guest, Sides::Both, Sides::Host]
                .into_iter()
                .find(|&other| Path::new(file_name(other)).exists());
            return Err(failure!("failed to open {}", usual.display()).because(cause).fix(match other {
                Some(other) => format!("to read {}, run `ferf kvm` {}", file_name(other), spelling(other)),
                None => reading::no_input_fix(how),
            }));
        }
        flags.input.push(usual.into());
        Ok(flags)
    }
}
