//! A run with what the flags put around it, and the exit status that runs lead to.

use std::ffi::{CStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use ferf_count::{End, Notice, Options, Run, Runner};
use ferf_diagnostic::Diagnostic;

use super::Flags;
use super::printer::Printer;
use super::recorder::Recorder;
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure};

pub struct Session<'a> {
    pub flags: &'a Flags,
    pub options: Options,
    pub printer: Printer<'a>,
    cx: &'a Context<'a>,
    pub recorder: Option<Recorder>,
    runner: Runner,
}

pub fn shell(line: impl Into<OsString>) -> Vec<OsString> {
    vec!["/bin/sh".into(), "-c".into(), line.into()]
}

/// Returns the status as a shell reports it.
pub fn code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(0) as u8
}

pub fn exit(cx: &Context, end: End) -> ExitCode {
    match end {
        End::Signal(signal) => cx.die_by(signal),
        End::Workload(status) => code(status).into(),
        End::Stopped => ExitCode::SUCCESS,
    }
}

impl<'a> Session<'a> {
    pub fn new(
        cx: &'a Context,
        flags: &'a Flags,
        options: Options,
        printer: Printer<'a>,
        warnings: &[Diagnostic],
    ) -> Result<Session<'a>> {
        warnings.iter().for_each(|warning| printer.remarks.warn(warning));
        Ok(Session { cx, flags, options, printer, recorder: None, runner: Runner::new()? })
    }

    /// Runs `--pre` or `--post`. Returns the signal that has asked ferf to end meanwhile, if any.
    fn hook(&self, flag: &str, line: &Option<OsString>) -> Result<Option<i32>> {
        let Some(line) = line else { return Ok(None) };
        match self.runner.execute(&shell(line), self.options.output_to_stderr)? {
            End::Signal(signal) => Ok(Some(signal)),
            End::Workload(status) if !status.success() => {
                Err(failure!("--{flag} '{}' failed: {status}", line.display()))
            }
            _ => Ok(None),
        }
    }

    /// The error within is a signal that came before the counting started.
    pub fn run(&mut self) -> Result<Result<Run, i32>> {
        if let Some(signal) = self.hook("pre", &self.flags.pre)? {
            return Ok(Err(signal));
        }
        if self.flags.sync {
            rustix::fs::sync();
        }
        let (printer, recorder, attrs) = (&mut self.printer, &mut self.recorder, self.flags.show.verbose > 1);
        let cx = self.cx;
        printer.start_run();
        let mut tell = |notice: Notice| -> Result<()> {
            match notice {
                Notice::Opened(setup) => {
                    let events = setup.set.events.iter().filter(|event| attrs && event.tool.is_none());
                    events.for_each(|event| cx.say(crate::shared::event_list::attr_block(&event.attr)));
                    recorder.as_mut().map_or(Ok(()), |recorder| recorder.start(setup))?;
                }
                Notice::Enabled(enabled) => {
                    printer.remarks.say(if enabled { "Events enabled" } else { "Events disabled" })
                }
                Notice::Reply(text) => printer.remarks.say(text),
                Notice::Interval(setup, round) => {
                    recorder.as_mut().map_or(Ok(()), |recorder| recorder.add(setup, round, false))?;
                    printer.interval(setup, round)?;
                }
            }
            Ok(())
        };
        let mut run = self.runner.measure(&mut self.options, &mut tell)?;
        if let End::Workload(status) = run.end
            && let Some(signal) = status.signal()
        {
            // SAFETY: the result is a constant C string, or is in this thread's own buffer until its next call.
            let name = unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy();
            self.printer.remarks.say(format!("{}: {name}", self.options.command[0].display()));
        }
        if !matches!(run.end, End::Signal(_)) {
            run.end = self.hook("post", &self.flags.post)?.map_or(run.end, End::Signal);
        }
        Ok(Ok(run))
    }
}
