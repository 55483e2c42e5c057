//! `ferf data`.

mod convert;
mod dataset;
pub mod formats;
mod output;
mod staging;

use std::process::ExitCode;

use anyhow::Result;

use crate::flags::{Arguments, Command, Operands};
use crate::nested::{self, Action};

pub const COMMAND: Command = Command {
    name: "data",
    summary: "Convert recordings for other tools",
    operands: Operands::Words("convert [<options>]"),
    flags: &[convert::OWN],
    absent: "",
    run,
};

pub const NESTED: &[&Command] = &[&convert::COMMAND];

fn run(arguments: &Arguments) -> Result<ExitCode> {
    nested::dispatch("data", arguments, &[("convert", Action::Run(&convert::COMMAND))])
}
