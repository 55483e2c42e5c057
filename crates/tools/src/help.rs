//! `ferf help`.

use std::ffi::OsString;
use std::io::Write;
use std::process::{ExitCode, Stdio};

use roff::{bold, roman};

use crate::shared::command::help::{man_examples, man_heading};
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Describe, Result, failure};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;

flags! {
    struct Flags {
        all: bool = switch("-a, --all", "list every subcommand (the default)"),
        man: bool = switch("-m, --man", "show the man page"),
        roff: bool = switch("--roff", "print the man page's source"),
        operands: Vec<OsString> = operands(),
    }
}

pub const COMMAND: Command = Command {
    name: "help",
    summary: "List the subcommands, or the flags of one",
    action: &Run(run),
    operands: Operands::Words("[<subcommand>]"),
    examples: &[
        ("Show the flags of a subcommand", "help record"),
        ("Write its man page", "help --roff record"),
    ],
    absent: "w:web i:info",
    paged: true,
    ..Command::USUAL
};

const USAGE: &str = "[--version] [--help] [--no-pager] [--buildid-dir DIR] COMMAND [ARGS]";

/// These are the flags that stand before a subcommand.
pub const LEADING_FLAGS: [(&str, &str); 7] = [
    ("--help", "list the subcommands"),
    ("--version", "print the version"),
    ("--paginate", "send any subcommand's output on a terminal through the pager"),
    ("--no-pager", "use no pager"),
    ("--buildid-dir", "keep the build-id cache in the directory that follows"),
    ("--list-cmds", "print the subcommands on one line, or after a subcommand its own"),
    ("--list-opts", "print these flags on one line, or after a subcommand its own"),
];

pub fn overview(program: &str, commands: &[&Command]) -> String {
    let line = |command: &&Command| format!("   {:<15} {}\n", command.name, command.summary);
    let lines: String = commands.iter().map(line).collect();
    format!("\n usage: {program} {USAGE}\n\n{lines}\n See '{program} help COMMAND' for its flags.\n\n")
}

fn main_page(all: &[&Command]) -> String {
    let mut page =
        man_heading("ferf", "Count, sample, probe and trace, with perf's commands and files", USAGE);
    let commands = all.iter().map(|command| (format!("ferf-{}(1)", command.name), command.summary));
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
    let first_steps =
        ["stat", "record", "report"].map(|name| all.iter().find(|command| command.name == name));
    man_examples(&mut page, first_steps.into_iter().filter_map(|command| command?.examples.first().copied()));
    page.render()
}

fn show_with_man(page: &str) -> Result<ExitCode> {
    let man = std::process::Command::new("man").args(["-l", "-"]).stdin(Stdio::piped()).spawn();
    let mut man = man.map_err(|cause| failure!("cannot run man").because(cause).fix("leave out --man"))?;
    man.stdin
        .take()
        .map_or(Ok(()), |mut pipe| pipe.write_all(page.as_bytes()))
        .describe("cannot write to man")?;
    Ok(if man.wait().describe("cannot wait for man")?.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let find =
        |name: &OsString| crate::shared::command::find(cx.commands, cx.program, &name.to_string_lossy());
    let command = flags.operands.first().map(find).transpose()?;
    let page = || command.map_or_else(|| main_page(cx.commands), Command::man_page);
    match (flags.roff, flags.man) {
        (true, _) => cx.print(page())?,
        (false, true) => return show_with_man(&page()),
        (false, false) => cx.print(
            command.map_or_else(|| overview(cx.program, cx.commands), |command| command.help(cx.program)),
        )?,
    }
    Ok(ExitCode::SUCCESS)
}
