//! The command line that made a recording, and how much of it a file for sharing gets.

use std::ffi::OsString;

use ferf_recording::Metadata;

use crate::flags::{Arguments, Command, Flag, parse, switch};
use crate::{COMMANDS, nested, record};

pub const SHOW_ARGUMENTS: Flag =
    switch(' ', "show-arguments", "include the recorded program's arguments, which can hold secrets");

fn operands(command: &'static Command, words: &[OsString]) -> Option<Vec<OsString>> {
    Some(parse(command, words).ok()??.operands)
}

/// The program that the recorder ran, and its arguments. Only the recorder's own grammar tells where they start: a
/// `--` can be the program's. They are empty if the line has a flag that ferf does not know.
pub fn command(metadata: &Metadata) -> Vec<OsString> {
    let words: Vec<OsString> = metadata.command_line().iter().skip(1).map(OsString::from).collect();
    let find = || {
        let start = if words.first()? == "--buildid-dir" { 2 } else { 0 };
        let at = (start..words.len()).find(|&at| !words[at].as_encoded_bytes().starts_with(b"-"))?;
        let outer = COMMANDS.iter().copied().find(|command| words[at] == command.name)?;
        let mut rest = operands(outer, &words[at + 1..])?;
        if let Some(inner) = nested::resolve(outer, record::COMMAND.name) {
            rest = operands(inner, rest.get(1..)?)?;
        }
        // `mem record` and `c2c record` pass on the flags after their `--`.
        if rest.first()?.as_encoded_bytes().starts_with(b"-") {
            operands(&record::COMMAND, &rest)
        } else {
            Some(rest)
        }
    };
    find().unwrap_or_default()
}

/// The program of a command, and with `--show-arguments` all of it.
pub fn shared(arguments: &Arguments, command: &[OsString]) -> String {
    let shown = if arguments.on(SHOW_ARGUMENTS.long) { command.len() } else { 1 };
    command.iter().take(shown).map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// What a conversion says was run: the program, or with `--show-arguments` the recorder's whole line.
pub fn describer(arguments: &Arguments) -> fn(&Metadata) -> String {
    if arguments.on(SHOW_ARGUMENTS.long) {
        |metadata| metadata.command_line().join(" ")
    } else {
        |metadata| command(metadata).first().map_or(String::new(), |program| program.to_string_lossy().into())
    }
}
