//! The command line that made a recording, and how much of it a file for sharing gets.

use std::ffi::OsString;

use ferf_recording::Metadata;

use crate::shared::command::{Command, Request};
use crate::shared::flags::prelude::*;

pub fn show_arguments() -> Table<bool> {
    switch("--show-arguments", "include the recorded program's arguments, which can hold secrets")
}

/// Returns the program that the recorder ran, and its arguments. Only the recorder's own grammar tells where they start,
/// because a `--` can be the program's. They are empty if the line has a flag that ferf does not know.
pub fn command(commands: &[&'static Command], metadata: &Metadata) -> Vec<OsString> {
    let words: Vec<OsString> = metadata.command_line().iter().skip(1).map(OsString::from).collect();
    let is_flag = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
    let find = || {
        let start = if words.first()? == "--buildid-dir" { 2 } else { 0 };
        let at = (start..words.len()).find(|&at| !is_flag(&words[at]))?;
        let outer = commands.iter().find(|command| words[at] == command.name)?;
        let Request::Run(recorder, parsed) = outer.resolve(&words[at + 1..]).ok()? else { return None };
        // `mem record` and `c2c record` pass on the flags after their `--`.
        if is_flag(parsed.operands.first()?) {
            Some(recorder.based_on?.grammar().parse(&parsed.operands).ok()??.operands)
        } else {
            Some(parsed.operands)
        }
    };
    find().unwrap_or_default()
}

/// Returns the program of a command, or with `arguments` all of it.
pub fn shared(command: &[OsString], arguments: bool) -> String {
    let shown = if arguments { command.len() } else { 1 };
    command.iter().take(shown).map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
