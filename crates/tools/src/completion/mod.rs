//! `ferf completion`.

mod words;

use std::ffi::OsString;
use std::process::ExitCode;

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Failure, Result, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::values;

flags! {
    struct Flags {
        line: Option<OsString> =
            raw("--line <text>", "print what can end this command line, as the script asks"),
        operands: Vec<OsString> = operands(),
    }
}

pub const COMMAND: Command = Command {
    name: "completion",
    summary: "Print a shell's script for completing subcommands, flags and events",
    action: &Run(run),
    operands: Operands::Words("{bash|zsh|fish}"),
    examples: &[("Print the script that completes ferf's words in bash", "completion bash")],
    ..Command::USUAL
};

#[derive(Clone, Copy)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let shells = [("bash", Shell::Bash), ("zsh", Shell::Zsh), ("fish", Shell::Fish)];
    let [name] = &flags.operands[..] else { return Err(usage!("name one shell: bash, zsh or fish")) };
    let shell = values::one_of(name.to_string_lossy().trim(), &shells).map_err(Failure::usage)?;
    let Some(line) = flags.line.as_deref().map(|line| line.to_string_lossy()) else {
        let script = match shell {
            Shell::Bash => include_str!("ferf.bash"),
            Shell::Zsh => include_str!("ferf.zsh"),
            Shell::Fish => include_str!("ferf.fish"),
        };
        return cx.end_with(script);
    };
    let (before, last) = line.rsplit_once(char::is_whitespace).unwrap_or_default();
    let entry = |(word, help): (String, String)| match shell {
        // bash starts a new word after each of these.
        Shell::Bash => format!("{}\n", &word[last.rfind([':', '=']).map_or(0, |at| at + 1)..]),
        Shell::Zsh if help.is_empty() => format!("{}\n", word.replace(':', "\\:")),
        Shell::Zsh => format!("{word}:{help}\n"),
        Shell::Fish => format!("{word}\t{help}\n"),
    };
    let before: Vec<&str> = before.split_whitespace().skip(1).collect();
    let text: String = words::fitting(cx.commands, &before, last).into_iter().map(entry).collect();
    cx.end_with(text)
}
