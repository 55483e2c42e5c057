//! Standard output and standard error.

use std::cell::RefCell;
use std::ffi::CStr;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use rustix::fs::FileType;

use crate::flags::Arguments;
use crate::shared::browser::{Leave, Screen};
use crate::shared::failure::usage;
use crate::shared::numbers::Numbers;
use crate::shared::pager;
use crate::shared::text::shown;

/// Rust ignores SIGPIPE, which would turn `ferf script | head` into an error message.
pub fn end_quietly_on_closed_pipe() {
    // SAFETY: restoring a signal's default action runs no code of ours, and no other thread exists yet.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}

/// Writes a message to standard error. It may quote a recording, so it cannot steer the terminal.
pub fn say(message: impl AsRef<str>) {
    WITHHELD.with_borrow_mut(|withheld| match withheld {
        Some(messages) => messages.push(message.as_ref().to_owned()),
        None => say_laid_out(&message.as_ref().lines().map(|line| shown(line) + "\n").collect::<String>()),
    });
}

const WARNING: &str = "warning: ";

thread_local!(static WITHHELD: RefCell<Option<Vec<String>>> = const { RefCell::new(None) });

fn withhold<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let outer = WITHHELD.replace(Some(Vec::new()));
    (work(), WITHHELD.replace(outer).unwrap_or_default())
}

/// Returns what `work` says, in place of writing it.
pub fn gather<T>(work: impl FnOnce() -> T) -> (T, String) {
    let (result, messages) = withhold(work);
    (result, messages.into_iter().map(|message| message + "\n").collect())
}

/// Whether standard output is a terminal that can be drawn on, and keys can be read.
fn can_browse() -> bool {
    io::stdout().is_terminal()
        && std::env::var_os("TERM").is_some_and(|name| !name.is_empty() && name != "dumb")
        && (io::stdin().is_terminal() || File::open("/dev/tty").is_ok())
}

/// `for_text` are the flags whose meaning is in printed text. As in perf, `--tui` gives text where there is no terminal.
pub fn wants_browser(arguments: &Arguments, for_text: &[&'static str]) -> Result<bool> {
    match (arguments.choice("tui"), for_text.iter().find(|flag| arguments.on(flag))) {
        (Some(true), Some(flag)) => Err(usage!("--tui and --{flag} exclude each other")),
        (choice, for_text) => Ok(choice != Some(false) && for_text.is_none() && can_browse()),
    }
}

/// Gives `pages` the whole terminal.
pub fn browse(pages: impl FnOnce(&mut Screen) -> Result<(), Leave>) -> Result<()> {
    match Screen::open().map_err(Leave::Failed).and_then(|mut screen| pages(&mut screen)) {
        Err(Leave::Failed(cause)) => {
            bail!("cannot use the terminal: {cause}\n   fix: ask for text with --stdio")
        }
        Ok(()) | Err(Leave::Quit) => Ok(()),
    }
}

/// For text with tabs, whose names a view has made safe.
pub fn say_laid_out(text: &str) {
    if !pager::withholds(text) {
        let _ = io::stderr().write_all(text.as_bytes());
    }
}

pub fn warn(message: impl AsRef<str>) {
    say(format!("{WARNING}{}", message.as_ref()));
}

/// The warnings of `work`, which are not printed.
pub fn warnings_of(work: impl FnOnce()) -> Vec<String> {
    let (warnings, others): (Vec<_>, _) =
        withhold(work).1.into_iter().partition(|text| text.starts_with(WARNING));
    others.into_iter().for_each(say);
    warnings.iter().map(|text| text[WARNING.len()..].to_owned()).collect()
}

pub fn is_pipe(stream: impl AsFd) -> bool {
    rustix::fs::fstat(stream).is_ok_and(|status| FileType::from_raw_mode(status.st_mode) == FileType::Fifo)
}

/// Standard output or the pager, without a line buffer: views bring large blocks.
pub fn stdout() -> Result<File> {
    let file = File::from(pager::output().context(CANNOT_WRITE)?);
    // The default of 64 KiB would wake the reader for every few hundred samples. It fails unless this is a pipe.
    let _ = rustix::pipe::fcntl_setpipe_size(&file, 1 << 20);
    Ok(file)
}

pub const CANNOT_WRITE: &str = "cannot write to standard output";

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    stdout()?.write_all(text.as_ref()).context(CANNOT_WRITE)
}

/// Prints all that a subcommand has to show.
pub fn end_with(text: impl AsRef<[u8]>) -> Result<ExitCode> {
    print(text).map(|()| ExitCode::SUCCESS)
}

/// The rules of the user's locale.
pub fn numbers(grouped: bool) -> Numbers {
    // SAFETY: no other thread runs. `localeconv` gives C strings that stay valid until the locale is next set.
    let [point, separator, grouping] = unsafe {
        libc::setlocale(libc::LC_NUMERIC, c"".as_ptr());
        let rules = *libc::localeconv();
        [rules.decimal_point, rules.thousands_sep, rules.grouping].map(|text| CStr::from_ptr(text).to_owned())
    };
    let [point, separator] = [point, separator].map(|text| text.to_string_lossy().into_owned());
    Numbers { point, separator, grouping: if grouped { grouping.into_bytes() } else { Vec::new() } }
}
