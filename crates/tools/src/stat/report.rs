//! `ferf stat report`.

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use ferf_count::{Aggregation, Location, Replayed, Sums, Table};
use ferf_machine::Machine;
use ferf_recording::Feature;
use ferf_recording::feature::id;

use super::printer::{self, Printer};
use super::text::Frame;
use crate::flags::{Arguments, Command, Operands};
use crate::shared::reading;

pub const COMMAND: Command = Command {
    name: "stat report",
    summary: "Show the counts that `stat record` kept",
    operands: Operands::None,
    flags: &[reading::INPUT_FLAGS, super::flags::SHOWING],
    absent: "per-cache per-cluster",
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
        let mut setup = setup.clone();
        let mut warnings = Vec::new();
        if aggregation == Aggregation::Cluster {
            warnings.push("the recording does not say which cores are a cluster, so each core is shown");
        }
        if aggregation.groups_cpus() && setup.locations.is_empty() {
            warnings
                .push("the recording does not say where its CPUs were, so they are taken for this machine's");
            setup.locations = Location::of_machine(&Machine::this());
        }
        if aggregation == Aggregation::Cache && setup.locations.iter().all(|location| location.cache.1 < 0) {
            warnings.push("the recording does not say which CPUs share a cache, so each core is shown");
            printer.shape.aggregation = Aggregation::Core;
        }
        warnings
            .iter()
            .filter(|_| latest.is_none())
            .for_each(|text| printer.remark(format!("warning: {text}")));
        if !last {
            printer.interval(&setup, round)?;
        }
        let subject = match metadata.features.get(&id::CMDLINE) {
            Some(Feature::CommandLine(words)) => format!("'{}'", words.join(" ")),
            _ => "'pipe'".to_owned(),
        };
        latest = Some((setup, round.clone(), last, subject));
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
