//! The subcommands, and the words before them.

mod annotate;
mod archive;
mod buildid_cache;
mod buildid_list;
mod c2c;
mod completion;
mod config;
mod data;
mod diff;
mod doctor;
mod evlist;
mod flags;
mod flame;
mod help;
mod inject;
mod kallsyms;
mod kmem;
mod list;
mod lock;
mod mem;
mod nested;
mod probe;
mod record;
mod report;
mod sched;
mod script;
pub mod shared;
mod stat;
mod tables;
mod top;
mod trace;
mod version;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use ferf_symbols::Cache;
use flags::{Arguments, Command};
use shared::failure::usage;
use shared::{pager, terminal};

const COMMANDS: &[&Command] = &[
    &annotate::COMMAND,
    &archive::COMMAND,
    &buildid_cache::COMMAND,
    &buildid_list::COMMAND,
    &c2c::COMMAND,
    &completion::COMMAND,
    &config::COMMAND,
    &data::COMMAND,
    &diff::COMMAND,
    &doctor::COMMAND,
    &evlist::COMMAND,
    &flame::COMMAND,
    &help::COMMAND,
    &inject::COMMAND,
    &kallsyms::COMMAND,
    &kmem::COMMAND,
    &list::COMMAND,
    &lock::COMMAND,
    &mem::COMMAND,
    &probe::COMMAND,
    &record::COMMAND,
    &report::COMMAND,
    &sched::COMMAND,
    &script::COMMAND,
    &stat::COMMAND,
    &tables::COMMAND,
    &top::COMMAND,
    &trace::COMMAND,
    &version::COMMAND,
];

/// The subcommands whose output on a terminal goes through the pager.
const PAGED: &str = "annotate buildid-list c2c diff evlist help kmem list lock mem probe report sched script";

/// perf's subcommands that ferf lacks.
const ABSENT: &str = "bench check daemon ftrace iostat kvm kwork test timechart";

/// Whether this binary was started through a link named `perf`.
fn runs_as_perf() -> bool {
    std::env::args_os()
        .next()
        .is_some_and(|path| Path::new(&path).file_name().is_some_and(|name| name == "perf"))
}

fn program() -> &'static str {
    if runs_as_perf() { "perf" } else { "ferf" }
}

/// Says why `name` is no subcommand if it is none.
fn find(name: &str) -> Option<&'static Command> {
    let found = COMMANDS.iter().copied().find(|command| command.name == name);
    let program = program();
    if found.is_none() && ABSENT.split_whitespace().any(|absent| absent == name) {
        terminal::say(format!(
            "error: `{name}` is a subcommand of perf's that ferf does not have yet\n   fix: use perf for this"
        ));
    } else if found.is_none() {
        terminal::say(format!("{program}: '{name}' is not a {program}-command. See '{program} --help'."));
        let near = COMMANDS.iter().filter(|command| strsim::damerau_levenshtein(command.name, name) <= 2);
        near.for_each(|command| terminal::say(format!("   fix: did you mean `{}`?", command.name)));
    }
    found
}

/// As perf's own completion script asks for them.
fn print_words<T: std::fmt::Display>(words: impl IntoIterator<Item = T>) -> Result<ExitCode> {
    terminal::end_with(words.into_iter().map(|word| format!("{word} ")).collect::<String>() + "\n")
}

fn print_help(command: &Command) -> Result<ExitCode> {
    terminal::end_with(command.help(program()))
}

pub fn run(words: &[OsString]) -> Result<ExitCode> {
    let Some((first, rest)) = words.split_first() else {
        return terminal::print(help::overview()).map(|()| ExitCode::FAILURE);
    };
    if let Some(directory) = first.as_bytes().strip_prefix(b"--buildid-dir=") {
        return run_with_cache(Some(OsStr::from_bytes(directory)), rest);
    }
    let first = first.to_string_lossy();
    let name = match &*first {
        "-v" | "--version" => "version",
        "-vv" => return run(&["version".into(), "--build-options".into()]),
        "-h" | "--help" => "help",
        "--list-cmds" => return print_words(COMMANDS.iter().map(|command| command.name)),
        "--list-opts" => return print_words(help::LEADING_FLAGS.map(|(flag, _)| flag)),
        flag @ ("-p" | "--paginate" | "--no-pager") => {
            pager::force(flag != "--no-pager");
            return run(rest);
        }
        "--buildid-dir" => {
            return run_with_cache(rest.first().map(OsString::as_os_str), rest.get(1..).unwrap_or_default());
        }
        flag if flag.starts_with('-') => {
            return Err(usage!("`{flag}` is not a flag that ferf has before a subcommand"));
        }
        name => name,
    };
    let Some(command) = find(name) else { return Ok(ExitCode::FAILURE) };
    pager::want(PAGED.split(' ').any(|paged| paged == name));
    start(command, rest, None)
}

fn run_with_cache(directory: Option<&OsStr>, words: &[OsString]) -> Result<ExitCode> {
    let directory = directory.filter(|directory| !directory.is_empty());
    Cache::choose(directory.ok_or_else(|| usage!("No directory given for --buildid-dir."))?.into());
    run(words)
}

fn start(command: &'static Command, words: &[OsString], outer: Option<&Arguments>) -> Result<ExitCode> {
    match words {
        [word] if word == "--list-cmds" => return print_words(nested::inner_names(command)),
        [word] if word == "--list-opts" => {
            let longs = command.all_flags().filter(|flag| !flag.long.is_empty());
            return print_words(longs.map(|flag| format!("--{}", flag.long)));
        }
        _ => {}
    }
    match flags::parse(command, words)? {
        Some(mut arguments) => {
            match outer {
                Some(outer) => arguments.inherit(outer)?,
                // It reads the files that its flags name.
                None if command.name == config::COMMAND.name => {}
                None => crate::shared::config::apply(command.name, &mut arguments),
            }
            (command.run)(&arguments)
        }
        None => print_help(command),
    }
}
