//! A run with what the flags put around it, and the exit status that runs lead to.

use std::ffi::{CStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use anyhow::{Result, bail};
use ferf_count::{End, Notice, Options, Run, Runner};

use super::printer::Printer;
use super::record::Recorder;
use crate::flags::Arguments;

pub struct Session<'a> {
    pub arguments: &'a Arguments,
    pub options: Options,
    pub printer: Printer,
    pub recorder: Option<Recorder>,
    runner: Runner,
}

pub fn shell(line: impl Into<OsString>) -> Vec<OsString> {
    vec!["/bin/sh".into(), "-c".into(), line.into()]
}

/// As a shell reports it.
pub fn code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(0) as u8
}

pub fn exit(end: End) -> ExitCode {
    match end {
        End::Signal(signal) => crate::shared::watching::probes::die_by(signal),
        End::Workload(status) => code(status).into(),
        End::Stopped => ExitCode::SUCCESS,
    }
}

impl<'a> Session<'a> {
    pub fn new(
        arguments: &'a Arguments,
        options: Options,
        printer: Printer,
        warnings: &[String],
    ) -> Result<Session<'a>> {
        warnings.iter().for_each(|warning| printer.remark(format!("warning: {warning}")));
        Ok(Session { arguments, options, printer, recorder: None, runner: Runner::new()? })
    }

    /// Runs `--pre` or `--post`. Returns the signal that has asked ferf to end meanwhile, if any.
    fn hook(&self, flag: &'static str) -> Result<Option<i32>> {
        let Some(line) = self.arguments.raw(flag) else { return Ok(None) };
        match self.runner.execute(&shell(line), self.options.output_to_stderr)? {
            End::Signal(signal) => Ok(Some(signal)),
            End::Workload(status) if !status.success() => {
                bail!("--{flag} '{}' failed: {status}", line.display())
            }
            _ => Ok(None),
        }
    }

    /// The error within is a signal that came before the counting started.
    pub fn run(&mut self) -> Result<Result<Run, i32>> {
        if let Some(signal) = self.hook("pre")? {
            return Ok(Err(signal));
        }
        if self.arguments.on("sync") {
            rustix::fs::sync();
        }
        let (printer, recorder, attrs) =
            (&mut self.printer, &mut self.recorder, self.arguments.all("verbose").count() > 1);
        printer.start_run();
        let mut tell = |notice: Notice| -> Result<()> {
            match notice {
                Notice::Opened(setup) => {
                    let events = setup.set.events.iter().filter(|event| attrs && event.tool.is_none());
                    events.for_each(|event| {
                        crate::shared::terminal::say(crate::shared::event_list::attr_block(&event.attr))
                    });
                    recorder.as_mut().map_or(Ok(()), |recorder| recorder.start(setup))?;
                }
                Notice::Enabled(enabled) => {
                    printer.remark(if enabled { "Events enabled" } else { "Events disabled" })
                }
                Notice::Reply(text) => printer.remark(text),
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
            // SAFETY: the result is a C string that stays valid until the next call, and no other thread runs.
            let name = unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy();
            self.printer.remark(format!("{}: {name}", self.options.command[0].display()));
        }
        if !matches!(run.end, End::Signal(_)) {
            run.end = self.hook("post")?.map_or(run.end, End::Signal);
        }
        Ok(Ok(run))
    }
}
