//! `ferf stat report`.

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use ferf_count::{Aggregation, Replayed, Sums, Table};
use ferf_recording::Feature;
use ferf_recording::feature::id;
use ferf_views::stat::Frame;

use super::printer::{self, Printer};
use crate::flags::{Arguments, Command, Operands};
use crate::reading;

pub const COMMAND: Command = Command {
    name: "stat report",
    summary: "Show the counts that `stat record` kept",
    operands: Operands::None,
    flags: &[reading::INPUT_FLAGS, super::flags::SHOWING],
    absent: "",
    run,
};

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (mut recording, mut printer) = (reading::open(arguments)?, Printer::of_replay(arguments)?);
    let mut latest = None;
    let mut show = |Replayed { metadata, stored, setup, round, last }: Replayed| {
        let aggregation = printer::aggregation(arguments).unwrap_or(stored.aggregation);
        match aggregation {
            Aggregation::Global => {}
            Aggregation::Thread => ensure!(
                !setup.threads.is_empty(),
                "the counts are of whole CPUs\n   fix: record with --per-thread"
            ),
            _ => ensure!(
                !setup.cpus.is_empty(),
                "the counts are of tasks, on any CPU\n   fix: record with -a or -C"
            ),
        }
        (printer.shape.aggregation, printer.shape.scale) =
            (aggregation, arguments.choice("scale").unwrap_or(stored.scale));
        if !last {
            printer.interval(setup, round)?;
        }
        let subject = match metadata.features.get(&id::CMDLINE) {
            Some(Feature::CommandLine(words)) => format!("'{}'", words.join(" ")),
            _ => "'pipe'".to_owned(),
        };
        latest = Some((setup.clone(), round.clone(), last, subject));
        Ok(())
    };
    ferf_count::replay(&mut recording, &mut show)?;
    reading::warnings::about_flaws(&recording);
    let Some((setup, round, last, subject)) = latest else {
        bail!(
            "the recording has no counts\n   fix: make one with `stat record`, or read its samples with `report`"
        );
    };
    let frame = Frame {
        subject: &subject,
        times: None,
        each_run: false,
        labelled: !last && !arguments.on("no-csv-summary"),
    };
    let table = Table::new(&setup, &[Sums::new(&setup, &round, &printer.shape)], printer.shape);
    printer.finish(&table, Some(frame).filter(|_| last || arguments.on("summary")))?;
    Ok(ExitCode::SUCCESS)
}
