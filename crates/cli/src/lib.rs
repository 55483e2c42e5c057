//! The `ferf` command, which reads the words before a subcommand's name, finds the subcommand and starts it.
//!
//! This is a library only so that the fuzz targets can call it. The caller sets up the process, and its
//! [`environment`].

#![forbid(unsafe_code)]

mod leading;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitCode;

use ferf_config::{Config, ConfigFile};
use ferf_diagnostic::Sink;
use ferf_output::{Access, Earlier, Inputs, Output};
use ferf_tools::shared::command::{self, Command, Context, Globals, Request};
use ferf_tools::shared::failure::{self, Describe, Failure, Result};
use ferf_tools::shared::flags::Parsed;
use ferf_tools::shared::outputs;
use ferf_tools::shared::terminal::{CANNOT_WRITE, Terminal};
use ferf_tools::{COMMANDS, config, help};
use leading::Word;
pub use leading::environment;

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
    fn run(&self, mut globals: Globals, words: &[OsString]) -> Result<ExitCode> {
        let Some(Word { name, value, rest }) = leading::first(words)? else {
            return self.print(help::overview(self.program, COMMANDS)).map(|_| ExitCode::FAILURE);
        };
        match (name.as_str(), value) {
            ("-v" | "--version", None) => return self.start(globals, "version", rest),
            ("-vv", None) => return self.start(globals, "version", &["--build-options".into()]),
            ("-h" | "--help", None) => return self.start(globals, "help", rest),
            ("--list-cmds", None) => return self.print_words(COMMANDS.iter().map(|command| command.name)),
            ("--list-opts", None) => return self.print_words(help::LEADING_FLAGS.map(|(flag, _)| flag)),
            ("--html-path", None) => return self.print_path(&help::write_html(COMMANDS)?),
            ("--exec-path", None) => {
                let unknown = Failure::from("ferf cannot find its own binary").fix("mount /proc");
                return self.print_path(&leading::exec_path().ok_or(unknown)?);
            }
            // `environment` has done all that it takes.
            ("--exec-path", Some(_)) => {}
            ("-p" | "--paginate", None) => globals.paginate = Some(true),
            ("--no-pager", None) => globals.paginate = Some(false),
            // If several directories are given, the first counts.
            ("--buildid-dir", Some(directory)) => _ = globals.cache_directory.get_or_insert(directory.into()),
            ("--debugfs-dir", Some(directory)) => leading::check_debugfs(directory.as_ref())?,
            ("--debug-file", Some(path)) => self.log_to(path.as_ref())?,
            ("--debug", Some(list)) => {
                let debug = leading::debug(&list.to_string_lossy())?;
                globals.verbosity = globals.verbosity.max(debug.verbosity);
                debug
                    .silent
                    .iter()
                    .for_each(|name| self.note(format!("ferf has no messages for --debug {name}")));
            }
            (flag, _) if flag.starts_with('-') => {
                let flag = words[0].display();
                return Err(Failure::usage(format!(
                    "`{flag}` is not a flag that ferf has before a subcommand"
                )));
            }
            (name, _) => return self.start(globals, name, rest),
        }
        self.run(globals, rest)
    }

    fn note(&self, text: String) {
        <dyn Sink>::note(&self.terminal, text);
    }

    fn log_to(&self, path: &Path) -> Result<()> {
        let file =
            Output::new(path, Access::Usual, &Inputs::default()).and_then(|log| log.open(Earlier::Append));
        self.terminal.log_to(file.map_err(|cause| outputs::not_created(path, "--debug-file", cause))?);
        Ok(())
    }

    /// Gives a subcommand the flag that makes it say more, as often as `--debug` asks.
    fn add_verbosity(&self, command: &Command, parsed: &mut Parsed, times: usize) {
        let grammar = command.grammar();
        let has = |long: &&str| grammar.flags.iter().any(|flag| flag.name.is(long));
        match ["verbose", "debug"].into_iter().find(has) {
            Some(long) => parsed.given.extend((0..times).map(|_| grammar.give(long, OsString::new()))),
            None => self.note(format!("`{}` has no messages for --debug", command.name)),
        }
    }

    /// Becomes the program `perf-NAME` of the exec path, if there is one. Otherwise it returns `unknown`.
    fn start_program(&self, name: &str, words: &[OsString], unknown: Failure) -> Failure {
        let program = leading::exec_path().map(|directory| directory.join(format!("perf-{name}")));
        let Some(program) = program.filter(|program| !name.contains('/') && program.is_file()) else {
            return unknown;
        };
        let cause = std::process::Command::new(&program).args(words).exec();
        Failure::from(format!("cannot run {}", program.display())).because(cause).fix("make it executable")
    }

    fn start(&self, globals: Globals, name: &str, words: &[OsString]) -> Result<ExitCode> {
        let outer = command::find(COMMANDS, self.program, name)
            .map_err(|unknown| self.start_program(name, words, unknown))?;
        self.terminal.use_pager(globals.paginate.unwrap_or(outer.paged));
        match outer.resolve(words)? {
            Request::List(words) => self.print_words(words),
            Request::Help(command) => self.print(command.help(self.program)),
            Request::Run(command, mut parsed) => {
                if globals.verbosity > 0 {
                    self.add_verbosity(command, &mut parsed, globals.verbosity);
                }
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

    fn print_path(&self, path: &Path) -> Result<ExitCode> {
        self.print(format!("{}\n", path.display()))
    }

    /// Prints them as perf's own completion script asks for them.
    fn print_words(&self, words: impl IntoIterator<Item: std::fmt::Display>) -> Result<ExitCode> {
        self.print(words.into_iter().map(|word| format!("{word} ")).collect::<String>() + "\n")
    }
}
