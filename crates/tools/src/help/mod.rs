//! `ferf help`.

mod pages;
mod viewers;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use ferf_diagnostic::Diagnostic;
use roff::{bold, roman};

use crate::shared::command::help::{man_examples, man_heading};
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::Result;
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::values;

#[derive(Clone, Copy)]
enum Format {
    Man,
    Info,
    Web,
}

fn format(text: &str) -> Result<Format, Diagnostic> {
    values::one_of(
        text,
        &[("man", Format::Man), ("info", Format::Info), ("web", Format::Web), ("html", Format::Web)],
    )
}

flags! {
    struct Flags {
        all: bool = switch("-a, --all", "list every subcommand (the default)"),
        /// The last one counts.
        formats: Vec<Format> = constant("-m, --man", "show the man page", Format::Man)
            + constant("-i, --info", "show the page in GNU Info", Format::Info)
            + constant("-w, --web", "show the page in a web browser", Format::Web),
        configured_format: Option<Format> = setting("help.format", format),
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
    paged: true,
    ..Command::USUAL
};

const SUMMARY: &str = "Count, sample, probe and trace, with perf's commands and files";
const USAGE: &str = "[--version] [--help] [--no-pager] [--buildid-dir DIR] COMMAND [ARGS]";

/// These are the flags that stand before a subcommand.
pub const LEADING_FLAGS: [(&str, &str); 12] = [
    ("--help", "list the subcommands"),
    ("--version", "print the version"),
    ("--paginate", "send any subcommand's output on a terminal through the pager"),
    ("--no-pager", "use no pager"),
    ("--buildid-dir", "keep the build-id cache in the directory that follows"),
    ("--debugfs-dir", "take tracepoints and probes from `tracing` in the directory that follows"),
    ("--exec-path", "print where other subcommands are looked for, or with =DIR set that"),
    ("--html-path", "write the manual as HTML, and print its directory"),
    ("--debug", "say more, as in `--debug verbose=2` or `--debug perf-event-open`"),
    ("--debug-file", "add ferf's messages to the file that follows"),
    ("--list-cmds", "print the subcommands on one line, or after a subcommand its own"),
    ("--list-opts", "print these flags on one line, or after a subcommand its own"),
];

pub fn overview(program: &str, commands: &[&Command]) -> String {
    let line = |command: &&Command| format!("   {:<15} {}\n", command.name, command.summary);
    let lines: String = commands.iter().map(line).collect();
    format!("\n usage: {program} {USAGE}\n\n{lines}\n See '{program} help COMMAND' for its flags.\n\n")
}

fn main_page(all: &[&Command]) -> String {
    let mut page = man_heading("ferf", SUMMARY, USAGE);
    let commands = all.iter().map(|command| (format!("ferf-{}(1)", command.name), command.summary));
    let environment = [
        ("PERF_PAGER, PAGER", "the pager for long output on a terminal; empty or cat for none"),
        ("PERF_CONFIG", "the config file, in place of ~/.perfconfig"),
        ("PERF_BUILDID_DIR", "the build-id cache, in place of ~/.debug"),
        ("PERF_DEBUGFS_DIR", "the same as --debugfs-dir"),
        ("PERF_EXEC_PATH", "the same as --exec-path=DIR"),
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

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let find =
        |name: &OsString| crate::shared::command::find(cx.commands, cx.program, &name.to_string_lossy());
    let command = flags.operands.first().map(find).transpose()?;
    let (name, roff) =
        (pages::name(command), || command.map_or_else(|| main_page(cx.commands), Command::man_page));
    // `ferf help` by itself stays a list, whichever form the settings prefer for a page.
    let configured = flags.configured_format.filter(|_| command.is_some() && !flags.all);
    match flags.formats.last().copied().or(configured) {
        _ if flags.roff => cx.end_with(roff()),
        Some(Format::Man) => viewers::man(cx, &name, &roff()),
        Some(Format::Info) => viewers::info(&name, &pages::info(cx.commands)),
        Some(Format::Web) => viewers::web(cx, &write_html(cx.commands)?.join(name + ".html")),
        None => cx.end_with(
            command.map_or_else(|| overview(cx.program, cx.commands), |command| command.help(cx.program)),
        ),
    }
}

/// Writes the manual for a web browser, and returns its directory. The pages link to each other, so all are written.
pub fn write_html(commands: &[&Command]) -> Result<PathBuf> {
    let directory = viewers::directory()?;
    for command in [None].into_iter().chain(commands.iter().copied().map(Some)) {
        viewers::write(&directory.join(pages::name(command) + ".html"), &pages::html(commands, command))?;
    }
    Ok(directory)
}
