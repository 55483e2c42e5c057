//! `ferf completion`.

mod words;

use std::process::ExitCode;

use anyhow::Result;

use crate::flags::{Arguments, Command, Operands, valued};
use crate::shared::failure::usage;
use crate::shared::{terminal, values};

pub const COMMAND: Command = Command {
    name: "completion",
    summary: "Print a shell's script for completing subcommands, flags and events",
    operands: Operands::Words("{bash|zsh|fish}"),
    flags: &[&[valued(' ', "line", "text", "print what can end this command line, as the script asks")]],
    absent: "",
    run,
};

#[derive(Clone, Copy)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let shells = [("bash", Shell::Bash), ("zsh", Shell::Zsh), ("fish", Shell::Fish)];
    let [name] = &arguments.operands[..] else { return Err(usage!("name one shell: bash, zsh or fish")) };
    let shell = values::one_of(name.to_string_lossy().trim(), &shells).map_err(|why| usage!("{why}"))?;
    let Some(line) = arguments.raw("line").map(|line| line.to_string_lossy()) else {
        let script = match shell {
            Shell::Bash => include_str!("ferf.bash"),
            Shell::Zsh => include_str!("ferf.zsh"),
            Shell::Fish => include_str!("ferf.fish"),
        };
        return terminal::end_with(script);
    };
    let (before, last) = line.rsplit_once(char::is_whitespace).unwrap_or_default();
    let entry = |(word, help): (String, &str)| match shell {
        // bash starts a new word after each of these.
        Shell::Bash => format!("{}\n", &word[last.rfind([':', '=']).map_or(0, |at| at + 1)..]),
        Shell::Zsh if help.is_empty() => format!("{}\n", word.replace(':', "\\:")),
        Shell::Zsh => format!("{word}:{help}\n"),
        Shell::Fish => format!("{word}\t{help}\n"),
    };
    let before: Vec<&str> = before.split_whitespace().skip(1).collect();
    let text: String = words::fitting(&before, last).into_iter().map(entry).collect();
    terminal::end_with(text)
}
