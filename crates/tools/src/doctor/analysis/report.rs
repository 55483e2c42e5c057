//! All that is known of a machine, and its saved form.

use std::collections::BTreeMap;
use std::io::Read;

use ferf_machine::{Facts, Machine};
use serde::{Deserialize, Serialize};

use super::Check;
use super::trials::{TRIALS, Trial};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DoctorReport {
    /// It is the version of the saved form. It grows only if a field changes its meaning.
    #[serde(rename = "ferf_doctor")]
    version: u32,
    #[serde(default)]
    pub facts: Facts,
    /// It holds the errno of each event that was asked for, or 0 where it opened.
    #[serde(default)]
    pub(crate) trials: BTreeMap<String, i32>,
    #[serde(default)]
    pub checks: Vec<Check>,
}

const VERSION: u32 = 1;
/// A real one has a few kilobytes.
const LARGEST: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("{0}")]
    Read(#[from] std::io::Error),
    #[error("it is larger than {LARGEST} bytes, so `doctor --save` did not write it")]
    TooLarge,
    #[error("it is not what `doctor --save` writes: {0}")]
    Foreign(#[from] serde_json::Error),
    #[error("it has version {0}, and this ferf reads up to {VERSION}")]
    Later(u32),
}

impl From<Unreadable> for ferf_diagnostic::Diagnostic {
    fn from(why: Unreadable) -> Self {
        Self::new(why.to_string(), if matches!(why, Unreadable::Later(_)) { "use a newer ferf" } else { "" })
    }
}

impl DoctorReport {
    pub fn take(machine: &Machine) -> DoctorReport {
        let facts = machine.all_facts();
        let faults = facts.faults();
        let trials =
            TRIALS.iter().filter_map(|trial| Some((trial.name.to_owned(), trial.attempt(machine, &faults)?)));
        DoctorReport { version: VERSION, trials: trials.collect(), facts, checks: Vec::new() }
    }

    /// Says why a trial's event cannot be had, if it cannot.
    pub(crate) fn obstacle(&self, trial: &Trial) -> Option<ferf_diagnostic::Diagnostic> {
        trial.obstacle(&self.facts, &self.trials)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }

    pub fn read(source: impl Read) -> Result<DoctorReport, Unreadable> {
        #[derive(Deserialize)]
        struct Head {
            ferf_doctor: u32,
        }
        let mut bytes = Vec::new();
        if source.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 > LARGEST {
            return Err(Unreadable::TooLarge);
        }
        // It may have come through a bug report and an editor.
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str::<Head>(text)?.ferf_doctor {
            ..=VERSION => Ok(serde_json::from_str(text)?),
            later => Err(Unreadable::Later(later)),
        }
    }
}
