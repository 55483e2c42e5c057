//! `sched stats record`: snapshots of the scheduler's counters to a recording.

use ferf_abi::Encoder;
use ferf_abi::schedstat::Schedstat;
use ferf_events::EventSet;
use ferf_machine::Machine;
use ferf_output::Naming;
use ferf_recording::feature::CpuDomains;
use ferf_recording::{Description, Feature};

use crate::files::Files;
use crate::shards::Shards;
use crate::{Destination, Error, describe, round};

pub struct SchedstatFile(Files);

impl SchedstatFile {
    /// `version` is what the recording says wrote it.
    pub fn start(destination: Destination, domains: CpuDomains, version: String) -> Result<Self, Error> {
        let mut features =
            describe::features(&EventSet::default(), version, &Machine::this()).map_err(Error::Refused)?;
        features.push(Feature::CpuDomains(domains));
        let mut files = Files::new(destination, Naming::Fixed, false);
        files.start(Description { features, ..Description::default() })?;
        Ok(SchedstatFile(files))
    }

    /// The file gets its name only here, so a command that cannot start replaces no earlier recording.
    pub fn finish<'a>(mut self, lines: impl IntoIterator<Item = &'a Schedstat>) -> Result<(), Error> {
        let mut encoder = Encoder::default();
        lines.into_iter().for_each(|line| line.encode(&mut encoder));
        let mut round = round::Round { preface: encoder.out, incomplete: true, ..Default::default() };
        self.0.write(&mut round, &mut Shards::default())?;
        self.0.place()?;
        self.0.finish(Vec::new())
    }
}
