//! From a recording, live or not, to lines and tables.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};

use ferf_diagnostic::diagnostic;
use ferf_output::{Access, Earlier, Output, Refusal};
use ferf_recording::Recording;
use ferf_samples::{Session, Stopped, Walk};
use ferf_syscalls::Table;

use super::Flags;
use super::analysis::{self, OpenFile, Selection, Tracer};
use super::text::{self, Printer, summary};
use crate::shared::command::Context;
use crate::shared::failure::{Describe, Result, usage};
use crate::shared::outputs;
use crate::shared::reading::warnings::{self, Shown};

/// This holds what the flags say about the output.
pub struct TraceSettings {
    pub tracing: analysis::Options,
    pub output: File,
    printing: text::Options,
    switches: [Option<String>; 2],
    errnos: bool,
    verbose: bool,
}

/// A `Source` holds what only a live trace knows.
#[derive(Default)]
pub struct Source {
    /// It holds processes and their descriptors.
    pub files: Vec<(i32, i32, OpenFile)>,
    /// It holds processes whose descriptors can change unseen.
    pub unfollowed: Vec<i32>,
    pub lone_thread: Option<i32>,
    pub live: bool,
}

fn output(cx: &Context, flags: &Flags) -> Result<File> {
    let Some(path) = flags.output.clone() else {
        return Ok(io::stderr()
            .as_fd()
            .try_clone_to_owned()
            .describe("cannot write to standard error")?
            .into());
    };
    if path.as_os_str() == "-" {
        return cx.stdout();
    }
    if path.as_os_str().is_empty() {
        return Err(usage!("-o needs a file's name"));
    }
    let (inputs, access) = if !flags.reading.input.is_empty() {
        let inputs = flags.reading.inputs();
        let access = inputs.access();
        (inputs, access)
    } else {
        // A live trace holds what a recording of it would.
        (outputs::inputs([], &flags.record.watch.command), Access::Private)
    };
    Output::new(&path, access, &inputs).and_then(|output| output.open(Earlier::BackUp)).map_err(|cause| {
        match Refusal::of(&cause) {
            Some(_) => outputs::not_created(&path, "-o", cause).with_status(crate::shared::failure::USAGE),
            None => outputs::not_created(&path, "-o", cause),
        }
    })
}

impl TraceSettings {
    pub fn read(cx: &Context, flags: &Flags) -> Result<TraceSettings> {
        let (json, errnos) = (flags.json, flags.errno_summary);
        let only_summary = flags.summary || (errnos && !flags.with_summary);
        let fewest_frames = flags.min_stack.unwrap_or(0);
        let tracing = analysis::Options {
            ignored: flags.filter_pids.clone().unwrap_or_default(),
            lines: !only_summary,
            interleave: !json,
            summary: only_summary || flags.with_summary,
            longer_than: flags.duration.filter(|&ns| ns > 0),
            only_failures: flags.failure,
            max_lines: flags.max_events,
            show_switches: flags.show_on_off_events,
            ..analysis::Options::default()
        };
        let printing = text::Options {
            json,
            full_times: flags.time,
            commands: flags.comm != Some(false),
            print_formats: flags.libtraceevent_print,
            walk: Walk { max: flags.reading.max_stack.unwrap_or(usize::MAX), ..Walk::default() },
            fewest_frames,
            ..text::Options::default()
        };
        let switches = [flags.switch_on.clone(), flags.switch_off.clone()];
        Ok(TraceSettings {
            tracing,
            printing,
            switches,
            errnos,
            verbose: flags.record.verbose,
            output: output(cx, flags)?,
        })
    }

    /// Finds the events of `--switch-on` and `--switch-off` among these.
    pub fn find_switches(&mut self, names: &[&str]) -> Result<()> {
        let find = |wanted: &Option<String>| {
            let found = |wanted: &String| {
                let index = names.iter().position(|name| name.eq_ignore_ascii_case(wanted));
                index.ok_or_else(|| {
                    usage!("`{wanted}` cannot be a switch, because it is not traced").fix("add it with -e")
                })
            };
            wanted.as_ref().map(found).transpose()
        };
        (self.tracing.switch_on, self.tracing.switch_off) =
            (find(&self.switches[0])?, find(&self.switches[1])?);
        Ok(())
    }

    pub fn start(&self, cx: &Context, recording: Recording) -> Result<Session> {
        let search = cx.search();
        Ok(Session::start(recording, ferf_samples::Options { search, ordered: true, ..Default::default() })?)
    }

    pub fn show(
        self,
        cx: &Context,
        mut session: Session,
        table: Table,
        syscalls: Option<Selection>,
        source: Source,
    ) -> Result<()> {
        let TraceSettings { tracing, mut output, printing, errnos, verbose, .. } = self;
        let (json, summarized, done) = (printing.json, tracing.summary, AtomicBool::new(false));
        let printer = Printer::new(text::Options {
            durations: syscalls.is_some(),
            lone_thread: source.lone_thread,
            ..printing
        });
        let options = analysis::Options { syscalls, ..tracing };
        let mut tracer = Tracer::new(options, table, &session.recording().metadata, printer, &done);
        source.files.into_iter().for_each(|(pid, fd, file)| tracer.was_open(pid, fd, file));
        source.unfollowed.into_iter().for_each(|pid| tracer.cannot_follow(pid));
        let printed = session.print_with(std::slice::from_mut(&mut tracer), |text| {
            output.write_all(text).map_err(Some)?;
            if done.load(Ordering::Relaxed) { Err(None) } else { Ok(()) }
        });
        let (resolver, mut text) = (session.resolver(), Vec::new());
        let unresolved = tracer.finish(&resolver, &mut text).take_unresolved();
        match (summarized, json) {
            (true, true) => summary::json(&mut text, &resolver, &tracer.summary),
            (true, false) => summary::table(&mut text, &resolver, &tracer.summary, errnos),
            (false, _) => {}
        }
        let written = match printed {
            Err(Stopped::Input(error)) => return Err(error.into()),
            Err(Stopped::Output(Some(error))) => Err(error),
            _ => output.write_all(&text),
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            written => written.describe("cannot write the trace")?,
        }
        if let lost @ 1.. = session.tally().lost() {
            let fix = if source.live {
                "trace fewer syscalls with -e, print to a file with -o, or"
            } else {
                "record again, and"
            };
            cx.warn(
                diagnostic!(
                    "{lost} events were lost, so syscalls are missing, and some have no entry or no exit"
                )
                .fix(format!("{fix} use a larger ring (-m)")),
            );
        }
        tracer.unjoined_warning().into_iter().for_each(|warning| cx.warn(warning));
        warnings::about_all_but_losses(cx, &session, &Shown { unresolved, lines: false, verbose });
        Ok(())
    }
}
