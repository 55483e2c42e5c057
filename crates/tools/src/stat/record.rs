//! `ferf stat record`.

use ferf_count::{Round, Run, Setup, Stored};
use ferf_recorder::{CountFile, Destination};

use super::session::Session;
use crate::shared::command::{self, Command};
use crate::shared::failure::Result;
use crate::shared::flags::Operands;

pub const COMMAND: Command = Command {
    name: "stat record",
    summary: "Count events, and keep the counts in perf.data",
    action: &command::Run(|cx, flags| super::count(cx, flags, true)),
    operands: Operands::Command("[--] [<command>]"),
    absent: super::flags::ABSENT,
    ..Command::USUAL
};

pub struct Recorder {
    destination: Destination,
    stored: Stored,
    interval_ms: u64,
    file: Option<CountFile>,
}

pub fn prepare(session: &mut Session, destination: Destination) {
    let (options, shape) = (&mut session.options, session.printer.shape);
    (options.output_to_stderr, options.name_threads) = (destination == Destination::Stdout, true);
    let stored = Stored {
        aggregation: shape.aggregation,
        cache_level: None,
        intervals: options.interval.is_some(),
        scale: shape.scale,
    };
    let interval_ms = options.interval.map_or(0, |interval| interval.as_millis() as u64);
    session.recorder = Some(Recorder { destination, stored, interval_ms, file: None });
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
