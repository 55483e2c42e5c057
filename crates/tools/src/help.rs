//! `ferf help`.

use std::io::Write;
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result};
use roff::{bold, roman};

use crate::flags::help::{man_examples, man_heading};
use crate::flags::{Arguments, Command, Operands, switch};
use crate::nested::within;
use crate::shared::terminal;
use crate::{COMMANDS, find, program};

pub const COMMAND: Command = Command {
    name: "help",
    summary: "List the subcommands, or the flags of one",
    operands: Operands::Words("[<subcommand>]"),
    flags: &[&[
        switch('a', "all", "list every subcommand (the default)"),
        switch('m', "man", "show the man page"),
        switch(' ', "roff", "print the man page's source"),
    ]],
    absent: "w:web i:info",
    run,
};

const USAGE: &str = "[--version] [--help] [--no-pager] [--buildid-dir DIR] COMMAND [ARGS]";

/// The flags that stand before a subcommand.
pub const LEADING_FLAGS: [(&str, &str); 7] = [
    ("--help", "list the subcommands"),
    ("--version", "print the version"),
    ("--paginate", "send any subcommand's output on a terminal through the pager"),
    ("--no-pager", "use no pager"),
    ("--buildid-dir", "keep the build-id cache in the directory that follows"),
    ("--list-cmds", "print the subcommands on one line, or after a subcommand its own"),
    ("--list-opts", "print these flags on one line, or after a subcommand its own"),
];

pub fn overview() -> String {
    let (program, line) =
        (program(), |command: &&Command| format!("   {:<15} {}\n", command.name, command.summary));
    let lines: String = COMMANDS.iter().map(line).collect();
    format!("\n usage: {program} {USAGE}\n\n{lines}\n See '{program} help COMMAND' for its flags.\n\n")
}

fn main_page() -> String {
    let mut page =
        man_heading("ferf", "Count, sample, probe and trace, with perf's commands and files", USAGE);
    let commands = COMMANDS.iter().map(|command| (format!("ferf-{}(1)", command.name), command.summary));
    let environment = [
        ("PERF_PAGER, PAGER", "the pager for long output on a terminal; empty or cat for none"),
        ("PERF_CONFIG", "the config file, in place of ~/.perfconfig"),
        ("PERF_BUILDID_DIR", "the build-id cache, in place of ~/.debug"),
        ("DEBUGINFOD_URLS", "servers to ask for debug information"),
    ];
    let owned =
        |pairs: &[(&str, &'static str)]| pairs.iter().map(|&(name, text)| (name.to_owned(), text)).collect();
    let sections: [(_, Vec<_>); 3] = [
        ("OPTIONS", owned(&LEADING_FLAGS)),
        ("COMMANDS", commands.collect()),
        ("ENVIRONMENT", owned(&environment)),
    ];
    for (title, entries) in sections {
        page.control("SH", [title]);
        entries
            .into_iter()
            .for_each(|(name, text)| _ = page.control("TP", []).text([bold(name)]).text([roman(text)]));
    }
    let first_steps = [&crate::stat::COMMAND, &crate::record::COMMAND, &crate::report::COMMAND];
    man_examples(&mut page, first_steps.iter().filter_map(|command| command.examples().next()));
    page.render()
}

fn show_with_man(page: &str) -> Result<ExitCode> {
    let man = std::process::Command::new("man").args(["-l", "-"]).stdin(Stdio::piped()).spawn();
    let mut man = man.map_err(|cause| anyhow::anyhow!("cannot run man: {cause}\n   fix: leave out --man"))?;
    man.stdin
        .take()
        .map_or(Ok(()), |mut pipe| pipe.write_all(page.as_bytes()))
        .context("cannot write to man")?;
    Ok(if man.wait()?.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let command = match arguments.operands.first().map(|name| find(&name.to_string_lossy())) {
        Some(None) => return Ok(ExitCode::FAILURE),
        named => named.flatten(),
    };
    let page = || command.map_or_else(main_page, |command| command.man_page(&within(command)));
    match (arguments.on("roff"), arguments.on("man")) {
        (true, _) => terminal::print(page())?,
        (false, true) => return show_with_man(&page()),
        (false, false) => terminal::print(command.map_or_else(overview, |command| command.help(program())))?,
    }
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nested::resolve;

    #[test]
    fn every_subcommand_has_examples_and_takes_their_flags() {
        for command in COMMANDS {
            assert!(command.examples().next().is_some(), "{} has no example", command.name);
            for (_, line) in command.examples() {
                let words = shlex::split(line).unwrap();
                assert_eq!(words[0], command.name);
                let inner = words.get(1).and_then(|word| resolve(command, word));
                let flags: Vec<_> =
                    words[1 + usize::from(inner.is_some())..].iter().map(Into::into).collect();
                let parsed = crate::flags::parse(inner.unwrap_or(command), &flags);
                assert!(matches!(parsed, Ok(Some(_))), "{line}");
            }
        }
    }
}
