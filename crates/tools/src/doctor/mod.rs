//! `ferf doctor`.

pub mod analysis;
pub mod text;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use analysis::{DoctorReport, Outcome};
use ferf_machine::Machine;
use ferf_output::{Access, Earlier, Output};

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Failure, Result, usage};
use crate::shared::flags::prelude::*;
use crate::shared::outputs;

flags! {
    struct Flags {
        json: bool = switch("-j, --json", "print JSON"),
        verify: bool =
            switch("--verify", "also count work whose counts are known; this starts hardware counters"),
        force: bool = switch("-f, --force", "start them even where that is known to be dangerous"),
        save: Option<PathBuf> = raw("--save <file>", "keep the facts, for a bug report"),
        from: Option<PathBuf> =
            raw("--from <file>", "diagnose facts that were kept, or - for standard input"),
    }
}

pub const COMMAND: Command = Command {
    name: "doctor",
    summary: "Say what works on this machine, and why the rest does not",
    action: &Run(run),
    examples: &[("Say what can be measured on this machine, and why not the rest", "doctor")],
    ..Command::USUAL
};

fn report(flags: &Flags) -> Result<DoctorReport> {
    let Some(path) = flags.from.clone() else {
        let machine = Machine::this();
        let mut report = DoctorReport::take(&machine);
        if flags.verify {
            let faults = if flags.force { Vec::new() } else { report.facts.faults() };
            report.checks = crate::doctor::analysis::verify(&machine, &faults);
        }
        return Ok(report);
    };
    if flags.verify {
        return Err(usage!("--verify runs here, and --from is about another machine")
            .fix("use --verify with --save there"));
    }
    let report = if path.as_os_str() == "-" {
        DoctorReport::read(std::io::stdin())
    } else {
        File::open(&path).map_err(Into::into).and_then(DoctorReport::read)
    };
    report.map_err(|why| Failure::from(why).context(format!("cannot read {}", path.display())))
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let report = report(flags)?;
    match flags.save.clone() {
        Some(path) if path.as_os_str() == "-" => {
            return cx.print(report.to_json()).map(|()| ExitCode::SUCCESS);
        }
        Some(path) => {
            let output = Output::new(&path, Access::Usual, &outputs::inputs(&flags.from, &[]));
            output
                .and_then(|output| output.open(Earlier::Truncate)?.write_all(report.to_json().as_ref()))
                .map_err(|cause| outputs::not_written(&path, "--save", cause))?;
        }
        None => {}
    }
    let (write, mut text) =
        (if flags.json { crate::doctor::text::json } else { crate::doctor::text::text }, Vec::new());
    write(&mut text, &report, &crate::doctor::analysis::findings(&report));
    cx.print(text)?;
    Ok(u8::from(report.checks.iter().any(|check| matches!(check.outcome(), Outcome::Stuck | Outcome::Wrong)))
        .into())
}
