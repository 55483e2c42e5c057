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

use flags::Flags;

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::Result;
use crate::shared::flags::Operands;

pub const COMMAND: Command = Command {
    name: "trace",
    summary: "Show syscalls, page faults and tracepoints as they happen",
    action: &Run(run),
    operands: Operands::Command("[record [<record's options>]] [--] [<command>]"),
    children: &[&record::COMMAND],
    examples: &[
        ("Show a command's syscalls", "trace -- ls"),
        ("Sum up the syscalls of a running process", "trace -s -p 1234"),
    ],
    ..Command::USUAL
};

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    if flags.reading.input.is_empty() { live::run(cx, flags) } else { replay::run(cx, flags) }
        .map(|()| ExitCode::SUCCESS)
}
