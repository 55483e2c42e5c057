//! All that a subcommand has besides its flags: the terminal, the config files and the cache.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ferf_config::{Config, Setting};
use ferf_diagnostic::{Diagnostic, Message, Silent, Sink};
use ferf_symbols::{Cache, Debuginfod, Search};

use super::Command;
use crate::shared::failure::{Describe, Result};
use crate::shared::flags::warn_ignored;
use crate::shared::paths;
use crate::shared::probes::Probes;
use crate::shared::terminal::{CANNOT_WRITE, Terminal};
use crate::shared::values;

/// `Globals` holds what the words before the subcommand's name say.
#[derive(Default)]
pub struct Globals {
    pub paginate: Option<bool>,
    pub cache_directory: Option<PathBuf>,
    /// It says how many `-v` the subcommand gets from `--debug`.
    pub verbosity: usize,
}

pub struct Context<'a> {
    /// It is `perf` if the binary was started through a link of that name, and otherwise `ferf`.
    pub program: &'static str,
    pub commands: &'static [&'static Command],
    pub config: Config,
    /// It is the user's build-id cache, unless that is turned off.
    pub cache: Option<Cache>,
    pub probes: Probes,
    terminal: &'a Terminal,
}

fn directory(setting: &Setting) -> Result<PathBuf, Diagnostic> {
    if setting.value.is_empty() {
        return Err("expected a directory, or /dev/null for no cache".into());
    }
    paths::with_home(Path::new(OsStr::from_bytes(&setting.value))).ok_or("there is no home".into())
}

impl<'a> Context<'a> {
    /// `command` is the outermost one, which decides on the pager.
    pub fn new(
        program: &'static str,
        commands: &'static [&'static Command],
        command: &Command,
        globals: Globals,
        config: Config,
        terminal: &'a Terminal,
    ) -> Context<'a> {
        let mut cx = Context { program, commands, config, cache: None, probes: Probes::default(), terminal };
        let configured = || {
            let setting = cx.config.get("buildid.dir")?;
            directory(setting).map_err(|why| warn_ignored(terminal, setting, why)).ok()
        };
        cx.cache = match globals.cache_directory.or_else(Cache::named_by_environment).or_else(configured) {
            Some(directory) => Cache::named(directory),
            None => Cache::of_user(),
        };
        let configured = cx.setting(&format!("pager.{}", command.name), values::boolean);
        terminal.use_pager(globals.paginate.or(configured).unwrap_or(command.paged));
        cx
    }

    /// Returns the value of a setting that no flag stands for. A wrong one gives a warning that names its line.
    pub fn setting<T>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, Diagnostic>) -> Option<T> {
        let setting = self.config.get(key)?;
        parse(&setting.text()).map_err(|why| warn_ignored(self, setting, why)).ok()
    }

    /// Returns where files are looked for if no flag says.
    pub fn search(&self) -> Search {
        Search {
            cache: self.cache.clone(),
            debuginfod: Debuginfod::of_user(self.terminal.sink()),
            ..Search::default()
        }
    }

    /// Returns a client for the servers in `urls`, which are written as in `DEBUGINFOD_URLS`.
    pub fn debuginfod_at(&self, urls: &str) -> Option<Debuginfod> {
        Debuginfod::at(urls, self.terminal.sink())
    }

    /// Returns standard output or the pager, without a line buffer.
    pub fn stdout(&self) -> Result<File> {
        self.terminal.stdout()
    }

    pub fn print(&self, text: impl AsRef<[u8]>) -> Result<()> {
        self.stdout()?.write_all(text.as_ref()).describe(CANNOT_WRITE)
    }

    /// Prints all that a subcommand has to show.
    pub fn end_with(&self, text: impl AsRef<[u8]>) -> Result<ExitCode> {
        self.print(text).map(|()| ExitCode::SUCCESS)
    }

    /// Writes text with tabs to standard error. The caller has made its names safe.
    pub fn say_laid_out(&self, text: &str) {
        self.terminal.say_laid_out(text);
    }

    pub fn say(&self, line: impl Into<Diagnostic>) {
        <dyn Sink>::say(self, line);
    }

    pub fn note(&self, note: impl Into<Diagnostic>) {
        <dyn Sink>::note(self, note);
    }

    pub fn warn(&self, warning: impl Into<Diagnostic>) {
        <dyn Sink>::warn(self, warning);
    }

    /// Returns the sink for what `--quiet` leaves out.
    pub fn unless(&self, quiet: bool) -> &dyn Sink {
        if quiet { &Silent } else { self }
    }

    /// Ends ferf as a signal would, and leaves no probe behind.
    pub fn die_by(&self, signal: i32) -> ! {
        self.probes.remove();
        ferf_capture::die_by(signal)
    }
}

impl Sink for Context<'_> {
    fn emit(&self, message: Message) {
        self.terminal.emit(message);
    }
}
