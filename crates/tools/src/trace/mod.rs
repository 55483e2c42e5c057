//! `ferf trace`.

pub mod analysis;
mod choice;
mod copying;
mod events;
mod flags;
mod live;
mod record;
mod replay;
mod sharers;
mod show;
pub mod text;

use std::process::ExitCode;

use anyhow::Result;

use crate::flags::{Arguments, Command, Operands};
use crate::shared::failure::usage;
use crate::shared::values;

pub const COMMAND: Command = Command {
    name: "trace",
    summary: "Show syscalls, page faults and tracepoints as they happen",
    operands: Operands::Command("[record [<record's options>]] [--] [<command>]"),
    flags: &[flags::TARGET, flags::FLAGS],
    absent: flags::ABSENT,
    run,
};

fn data_limit(arguments: &Arguments) -> Result<u32> {
    let limit = |text: &str| {
        values::integer(text).ok().filter(|&bytes| bytes <= 4096).ok_or("expected 0 to 4096".to_owned())
    };
    let limit = arguments.read("string-limit", limit)?.unwrap_or(0);
    if limit > 0 && arguments.choice("strings") == Some(false) {
        return Err(usage!("--string-limit and --no-strings exclude each other"));
    }
    Ok(limit)
}

/// Fails for any of these flags, which would have no effect.
fn refuse(arguments: &Arguments, refused: impl Fn(&str) -> bool, why: &str) -> Result<()> {
    match arguments.given.iter().find(|given| refused(given.flag.long)) {
        Some(given) => Err(usage!("--{} {why}", given.flag.long)),
        None => Ok(()),
    }
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    if arguments.operands.first().is_some_and(|word| word == "record") {
        return record::run(arguments);
    }
    if arguments.on("input") { replay::run(arguments) } else { live::run(arguments) }
        .map(|()| ExitCode::SUCCESS)
}
