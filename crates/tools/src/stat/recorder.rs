//! Keeping the counts of `stat record` in a file.

use crate::shared::failure::Result;
use ferf_count::{Round, Run, Setup, Stored};
use ferf_recorder::{CountFile, Destination};

pub struct Recorder {
    pub destination: Destination,
    pub stored: Stored,
    pub interval_ms: u64,
    pub file: Option<CountFile>,
}

impl Recorder {
    pub fn start(&mut self, setup: &Setup) -> Result<()> {
        let version = crate::version::as_perf();
        self.file =
            Some(CountFile::start(self.destination.clone(), setup, self.stored, self.interval_ms, version)?);
        Ok(())
    }

    pub fn add(&mut self, setup: &Setup, round: &Round, last: bool) -> Result<()> {
        Ok(self.file.as_mut().map_or(Ok(()), |file| file.add(setup, round, last))?)
    }

    pub fn finish(mut self, run: &Run) -> Result<()> {
        if !self.stored.intervals {
            self.add(&run.setup, &run.round, true)?;
        }
        Ok(self.file.map_or(Ok(()), CountFile::finish)?)
    }
}
