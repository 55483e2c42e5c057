//! `ferf stat report`.

use std::process::ExitCode;

use ferf_count::{Aggregation, Location, Replayed, Sums, Table};
use ferf_machine::Machine;
use ferf_recording::Feature;
use ferf_recording::feature::id;

use super::printer::Printer;
use super::text::Frame;
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, failure};
use crate::shared::flags::prelude::*;
use crate::shared::reading;

flags! {
    struct Flags {
        reading: reading::Flags = reading::one_input(),
        show: super::flags::ShowFlags = all(),
    }
}

pub const COMMAND: Command = Command {
    name: "stat report",
    summary: "Show the counts that `stat record` kept",
    action: &Run(run),
    ..Command::USUAL
};

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let (mut recording, mut printer) = (
        reading::open(&flags.reading.of_kind("stat record"))?,
        Printer::beside(cx, &flags.show, None, &flags.reading.inputs())?,
    );
    let (is_pipe, mut latest) = (recording.layout.is_none(), None);
    let mut show = |Replayed { metadata, stored, setup, clusters, round, last }: Replayed| {
        let aggregation = flags.show.aggregation().unwrap_or(stored.aggregation);
        match aggregation {
            Aggregation::Global => {}
            Aggregation::Thread if setup.threads.is_empty() => {
                return Err(failure!("the counts are of whole CPUs").fix("record with --per-thread"));
            }
            Aggregation::Thread => {}
            _ if setup.cpus.is_empty() => {
                return Err(failure!("the counts are of tasks, on any CPU").fix("record with -a or -C"));
            }
            _ => {}
        }
        (printer.shape.aggregation, printer.shape.scale) =
            (aggregation, flags.show.scale.unwrap_or(stored.scale));
        let mut setup = setup.clone();
        let mut warnings = Vec::new();
        setup.locations = Location::of_recording(metadata, clusters, aggregation);
        let is_own_topology = !setup.locations.is_empty();
        if aggregation.groups_cpus() && !is_own_topology {
            warnings
                .push("the recording does not say where its CPUs were, so they are taken for this machine's");
            setup.locations = Location::of_machine(&Machine::this(), aggregation);
        }
        let lacks_caches = is_own_topology && !metadata.features.contains_key(&id::CACHE);
        let unknown = match aggregation {
            Aggregation::Cluster if is_own_topology && clusters.is_empty() => {
                Some("the recording does not say which cores are a cluster, so each core is shown")
            }
            Aggregation::Cache(_) if lacks_caches => {
                Some("the recording does not say which CPUs share a cache, so each core is shown")
            }
            _ => None,
        };
        if let Some(unknown) = unknown {
            warnings.push(unknown);
            printer.shape.aggregation = Aggregation::Core;
        }
        warnings.iter().filter(|_| latest.is_none()).for_each(|&text| printer.remarks.warn(text));
        if !last {
            printer.interval(&setup, round)?;
        }
        let subject = match metadata.features.get(&id::CMDLINE) {
            Some(Feature::CommandLine(words)) if !is_pipe => format!("'{}'", words.join(" ")),
            _ => "'pipe'".to_owned(),
        };
        latest = Some((setup, round.clone(), last, subject));
        Ok(())
    };
    ferf_count::replay(&mut recording, &mut show)?;
    reading::warnings::about_flaws(cx, &recording);
    let Some((setup, round, last, subject)) = latest else {
        return Err(failure!("the recording has no counts")
            .fix("make one with `stat record`, or read its samples with `report`"));
    };
    let frame = Frame {
        subject: &subject,
        times: None,
        each_run: false,
        labelled: !last && !flags.show.no_csv_summary,
    };
    let table = Table::new(&setup, &[Sums::new(&setup, &round, &printer.shape)], printer.shape);
    printer.finish(&table, Some(frame).filter(|_| last || flags.show.summary))?;
    Ok(ExitCode::SUCCESS)
}
