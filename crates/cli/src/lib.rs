//! The `ferf` command, which reads the words before a subcommand's name, finds the subcommand and starts it.
//!
//! This is a library only so that the fuzz targets can call it. The caller sets up the process.

#![forbid(unsafe_code)]

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use ferf_config::{Config, ConfigFile};
use ferf_tools::shared::command::{self, Context, Globals, Request};
use ferf_tools::shared::failure::{self, Describe, Failure, Result};
use ferf_tools::shared::terminal::{CANNOT_WRITE, Terminal};
use ferf_tools::{COMMANDS, config, help};

/// `program` is `ferf` or `perf`, and `words` are those after it.
pub fn run(program: &'static str, words: &[OsString]) -> ExitCode {
    let dispatcher = Dispatcher { program, terminal: Terminal::default() };
    let status = dispatcher
        .run(Globals::default(), words)
        .unwrap_or_else(|failure| failure.report(&dispatcher.terminal));
    failure::after_changes(&dispatcher.terminal, status)
}

struct Dispatcher {
    program: &'static str,
    terminal: Terminal,
}

impl Dispatcher {
    fn run(&self, globals: Globals, words: &[OsString]) -> Result<ExitCode> {
        let Some((first, rest)) = words.split_first() else {
            return self.print(help::overview(self.program, COMMANDS)).map(|_| ExitCode::FAILURE);
        };
        if let Some(directory) = first.as_bytes().strip_prefix(b"--buildid-dir=") {
            return self.run_with_cache(globals, Some(OsStr::from_bytes(directory)), rest);
        }
        match &*first.to_string_lossy() {
            "-v" | "--version" => self.start(globals, "version", rest),
            "-vv" => self.start(globals, "version", &["--build-options".into()]),
            "-h" | "--help" => self.start(globals, "help", rest),
            "--list-cmds" => self.print_words(COMMANDS.iter().map(|command| command.name)),
            "--list-opts" => self.print_words(help::LEADING_FLAGS.map(|(flag, _)| flag)),
            "-p" | "--paginate" => self.run(Globals { paginate: Some(true), ..globals }, rest),
            "--no-pager" => self.run(Globals { paginate: Some(false), ..globals }, rest),
            "--buildid-dir" => self.run_with_cache(
                globals,
                rest.first().map(OsString::as_os_str),
                rest.get(1..).unwrap_or_default(),
            ),
            flag if flag.starts_with('-') => {
                Err(Failure::usage(format!("`{flag}` is not a flag that ferf has before a subcommand")))
            }
            name => self.start(globals, name, rest),
        }
    }

    /// If several directories are given, the first counts.
    fn run_with_cache(
        &self,
        mut globals: Globals,
        directory: Option<&OsStr>,
        words: &[OsString],
    ) -> Result<ExitCode> {
        let directory = directory.filter(|directory| !directory.is_empty());
        globals
            .cache_directory
            .get_or_insert(directory.ok_or(Failure::usage("No directory given for --buildid-dir."))?.into());
        self.run(globals, words)
    }

    fn start(&self, globals: Globals, name: &str, words: &[OsString]) -> Result<ExitCode> {
        let outer = command::find(COMMANDS, self.program, name)?;
        self.terminal.use_pager(globals.paginate.unwrap_or(outer.paged));
        match outer.resolve(words)? {
            Request::List(words) => self.print_words(words),
            Request::Help(command) => self.print(command.help(self.program)),
            Request::Run(command, parsed) => {
                let config = if outer.uses_config {
                    config::read(&self.terminal, &ConfigFile::in_force())
                } else {
                    Config::default()
                };
                command.run(
                    &Context::new(self.program, COMMANDS, outer, globals, config, &self.terminal),
                    &parsed,
                )
            }
        }
    }

    fn print(&self, text: String) -> Result<ExitCode> {
        self.terminal.stdout()?.write_all(text.as_bytes()).describe(CANNOT_WRITE).map(|()| ExitCode::SUCCESS)
    }

    /// Prints them as perf's own completion script asks for them.
    fn print_words(&self, words: impl IntoIterator<Item: std::fmt::Display>) -> Result<ExitCode> {
        self.print(words.into_iter().map(|word| format!("{word} ")).collect::<String>() + "\n")
    }
}
