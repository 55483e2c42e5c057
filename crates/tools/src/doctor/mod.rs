//! `ferf doctor`.

pub mod analysis;
pub mod text;

use std::fs::File;
use std::io::Write;
use std::process::ExitCode;

use analysis::{Chart, Outcome};
use anyhow::{Context, Result};
use ferf_machine::Machine;
use ferf_output::{Access, Earlier, Output};

use crate::flags::{Arguments, Command, Operands, switch, valued};
use crate::shared::failure::usage;
use crate::shared::{outputs, terminal};

pub const COMMAND: Command = Command {
    name: "doctor",
    summary: "Say what works on this machine, and why the rest does not",
    operands: Operands::None,
    flags: &[&[
        switch('j', "json", "print JSON"),
        switch(' ', "verify", "also count work whose counts are known; this starts hardware counters"),
        switch('f', "force", "start them even where that is known to be dangerous"),
        valued(' ', "save", "file", "keep the facts, for a bug report"),
        valued(' ', "from", "file", "diagnose facts that were kept, or - for standard input"),
    ]],
    absent: "",
    run,
};

fn chart(arguments: &Arguments) -> Result<Chart> {
    let Some(path) = arguments.path("from") else {
        let machine = Machine::this();
        let mut chart = Chart::take(&machine);
        if arguments.on("verify") {
            let faults = if arguments.on("force") { Vec::new() } else { chart.facts.faults() };
            chart.checks = crate::doctor::analysis::verify(&machine, &faults);
        }
        return Ok(chart);
    };
    if arguments.on("verify") {
        return Err(usage!(
            "--verify runs here, and --from is about another machine\n   fix: use --verify with --save there"
        ));
    }
    let chart = if path.as_os_str() == "-" {
        Chart::read(std::io::stdin())
    } else {
        File::open(&path).map_err(Into::into).and_then(Chart::read)
    };
    chart.with_context(|| format!("cannot read {}", path.display()))
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let chart = chart(arguments)?;
    match arguments.path("save") {
        Some(path) if path.as_os_str() == "-" => {
            return terminal::print(chart.to_json()).map(|()| ExitCode::SUCCESS);
        }
        Some(path) => {
            let output = Output::new(&path, Access::Usual, &outputs::inputs(arguments));
            output
                .and_then(|output| output.open(Earlier::Truncate)?.write_all(chart.to_json().as_ref()))
                .map_err(|cause| outputs::not_written(&path, "--save", cause))?;
        }
        None => {}
    }
    let (write, mut text) = (
        if arguments.on("json") { crate::doctor::text::json } else { crate::doctor::text::text },
        Vec::new(),
    );
    write(&mut text, &chart, &crate::doctor::analysis::findings(&chart));
    terminal::print(text)?;
    Ok(u8::from(chart.checks.iter().any(|check| matches!(check.outcome(), Outcome::Stuck | Outcome::Wrong)))
        .into())
}
