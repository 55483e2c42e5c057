//! `ferf stat record`.

use ferf_count::Stored;
use ferf_recorder::Destination;

use super::recorder::Recorder;
use super::session::Session;
use crate::shared::command::{Command, Run};
use crate::shared::flags::Operands;

pub const COMMAND: Command = Command {
    name: "stat record",
    summary: "Count events, and keep the counts in perf.data",
    action: &Run(|cx, flags| super::count(cx, flags, true)),
    operands: Operands::Command("[--] [<command>]"),
    absent: super::flags::ABSENT,
    ..Command::USUAL
};

pub fn prepare(session: &mut Session, destination: Destination) {
    let (options, shape) = (&mut session.options, session.printer.shape);
    (options.output_to_stderr, options.name_threads) = (destination == Destination::Stdout, true);
    let stored =
        Stored { aggregation: shape.aggregation, intervals: options.interval.is_some(), scale: shape.scale };
    let interval_ms = options.interval.map_or(0, |interval| interval.as_millis() as u64);
    session.recorder = Some(Recorder { destination, stored, interval_ms, file: None });
}
