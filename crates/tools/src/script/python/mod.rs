//! `script -s`: perf's Python scripts, run by the user's own interpreter.
//!
//! The interpreter is a child process. It loads the script and says which handlers that has. ferf then sends it
//! batches of messages, and decodes the next batch while the script works on the last.

mod code;
pub mod generate;
mod interpreter;
mod messages;
mod pickle;
mod sample;
mod tracepoint;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use ferf_count::Replayed;
use ferf_recording::{Input, Metadata, Recording};
use ferf_samples::Stopped;
use interpreter::{Handlers, Interpreter};
use messages::Messages;
use pickle::Pickle;

use super::dlfilter::Dlfilter;
use super::installed;
use crate::shared::command::Context;
use crate::shared::failure::{Failure, Result, failure, usage};
use crate::shared::reading::warnings::Shown;
use crate::shared::reading::{self, Plan, Reading};

const LANGUAGES: &str = "\nScripting language extensions (used in perf script -s [spec:]script.[spec]):\n\n  \
    Python                                     [Python]\n  py                                         [Python]\n\n";

fn is_python(language: &str) -> bool {
    ["python", "py"].iter().any(|name| language.trim().eq_ignore_ascii_case(name))
}

/// `text` is a language, a file, or both with a colon between them.
pub fn refuse_perl(text: &str) -> Result<()> {
    let text = text.trim().to_ascii_lowercase();
    if matches!(text.split(':').next(), Some("perl" | "pl")) || text.ends_with(".pl") {
        return Err(failure!(
            "ferf runs no Perl scripts: perf has deprecated them, and is built without them by default"
        )
        .fix("port the script to Python, starting from what `ferf script -g python` writes"));
    }
    Ok(())
}

fn no_language(flag: &str, text: &str) -> Failure {
    usage!("{flag}: '{text}' names no scripting language").fix(match flag {
        "-g" => "give python, or a file that ends in .py",
        _ => "give a file that ends in .py, or write python:FILE",
    })
}

/// Finds the file of `-s [language:]file`, here or among the installed scripts.
fn find(given: &OsStr) -> Result<PathBuf> {
    let text = given.to_string_lossy();
    refuse_perl(&text)?;
    let path = match text.split_once(':').filter(|(language, _)| is_python(language)) {
        Some((language, _)) => Path::new(OsStr::from_bytes(&given.as_bytes()[language.len() + 1..])),
        None if text.to_ascii_lowercase().ends_with(".py") => Path::new(given),
        None => return Err(no_language("-s", &text)),
    };
    let among_installed = installed::exec_path().join("scripts/python").join(path);
    match path.metadata() {
        Ok(found) if found.is_dir() => {
            Err(failure!("{} is a directory", path.display()).fix("name a script"))
        }
        Ok(_) => Ok(path.into()),
        Err(_) if among_installed.is_file() => Ok(among_installed),
        Err(cause) => Err(failure!("cannot read the script {}", path.display())
            .because(cause)
            .fix("name its file, or write one with `ferf script -g python`")),
    }
}

/// Returns the message with the names of the recorded machine's syscalls.
fn syscall_names(metadata: &Metadata) -> Vec<u8> {
    let mut out = Pickle::default();
    out.call("@syscalls").open();
    for (number, syscall) in ferf_syscalls::Table::of(metadata.arch()).all() {
        out.integer(number).text(syscall.name);
    }
    out.close_dictionary().close_call().take()
}

fn run_on_counts(python: Interpreter, recording: &mut Recording) -> Result<ExitCode> {
    let (mut out, mut is_running) = (Pickle::default(), python.handlers().is_some());
    let mut send = |replayed: Replayed| {
        messages::counts(&mut out, &replayed);
        let batch = out.take();
        is_running = is_running && python.send(&batch).is_ok();
        Ok::<(), Failure>(())
    };
    let replayed = ferf_count::replay(recording, &mut send);
    let status = python.finish(replayed.is_ok());
    replayed.and(status)
}

/// A `Job` is a script with what it is to be run with.
pub struct Job<'a> {
    pub script: &'a OsStr,
    pub arguments: &'a [OsString],
    /// It is true if the user has said how to decode a hardware trace, which the script then cannot change.
    pub chooses_itrace: bool,
}

/// Returns the plan with the samples that the script needs of a hardware trace, unless the user has chosen those.
fn with_decoding(plan: Plan, handlers: &Handlers, job: &Job) -> Result<Plan> {
    // The usual samples are only the calls, which could never be paired.
    let wanted = handlers.itrace.as_deref().or(handlers.pairs_calls.then_some("bepw"));
    let Some(text) = wanted.filter(|_| !job.chooses_itrace) else { return Ok(plan) };
    let options = ferf_itrace::Options::parse(text)
        .map_err(|why| Failure::from(why).context("perf_set_itrace_options"))?;
    Ok(Plan { itrace: Some(options), ..plan })
}

pub fn run(
    cx: &Context,
    flags: &reading::Flags,
    plan: Plan,
    job: &Job,
    dlfilter: Option<Dlfilter>,
) -> Result<ExitCode> {
    if job.script == "lang" {
        return cx.end_with(LANGUAGES);
    } else if flags.has_several_inputs() {
        return Err(usage!("a script reads one recording").fix("run it once for each"));
    }
    let (script, mut recording) = (find(job.script)?, reading::open(flags)?);
    if recording.holds_counts()? {
        return run_on_counts(Interpreter::start(cx, &script, job)?, &mut recording);
    }
    if flags.header {
        reading::header(cx, flags, &recording)?;
    }
    // The script begins first, because it can say how a hardware trace is to be decoded.
    let python = Interpreter::start(cx, &script, job)?;
    let Some(handlers) = python.handlers() else { return python.finish(false) };
    let started = with_decoding(plan, &handlers, job).and_then(|plan| {
        Ok((reading::start_opened(cx, flags, recording, plan)?, installed::outlive_interrupt()?))
    });
    let (Reading { mut session, filter, .. }, interrupted) = match started {
        Ok(started) => started,
        Err(failure) => return python.finish(false).and(Err(failure)),
    };
    if python.send(&syscall_names(&session.recording().metadata)).is_err() {
        return python.finish(false);
    }
    // The recorder at the other end of a pipe is interrupted too, and its last records are still to come.
    let is_file = matches!(flags.input(), Input::Path(_));
    let send = |batch: Vec<u8>| match is_file && interrupted.load(Ordering::Relaxed) {
        true => Err(std::io::ErrorKind::Interrupted.into()),
        false => python.send(&batch),
    };
    let mut consumers = [Messages::new(handlers, filter, dlfilter, flags.walk())];
    let read = session.in_order(&mut consumers, |messages: &mut Messages| messages.out.take(), send);
    let [Messages { unresolved, dlfilter, .. }] = consumers;
    let filtered = dlfilter.map_or(Ok(()), Dlfilter::stop);
    let status = python.finish(filtered.is_ok() && !matches!(read, Err(Stopped::Input(_))));
    match read {
        Err(Stopped::Input(error)) => return Err(error.into()),
        Err(Stopped::Output(_)) => {}
        Ok(()) => {
            let shown = Shown { unresolved, lines: false, verbose: flags.verbose };
            reading::warnings::about_the_samples(cx, &session, &shown);
        }
    }
    reading::finish(session);
    filtered.and(status)
}
