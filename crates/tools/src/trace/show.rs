//! From a recording, live or not, to lines and tables.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use ferf_output::{Access, Earlier, Output, Refusal};
use ferf_recording::Recording;
use ferf_samples::{Session, Stopped, Walk};
use ferf_syscalls::Table;

use super::analysis::{self as trace, OpenFile, Selection, Tracer};
use super::text::{self as view, Printer, summary};
use crate::flags::Arguments;
use crate::shared::failure::usage;
use crate::shared::reading::warnings::{self, Shown};
use crate::shared::{outputs, terminal, values};

/// What the flags say about the output.
pub struct Wishes {
    pub tracing: trace::Options,
    pub output: File,
    printing: view::Options,
    switches: [Option<String>; 2],
    errnos: bool,
    verbose: bool,
}

/// What only a live trace knows.
#[derive(Default)]
pub struct Source {
    /// Processes and their descriptors.
    pub files: Vec<(i32, i32, OpenFile)>,
    /// Processes whose descriptors can change unseen.
    pub unfollowed: Vec<i32>,
    pub lone_thread: Option<i32>,
    pub live: bool,
}

fn output(arguments: &Arguments) -> Result<File> {
    let Some(path) = arguments.path("output") else {
        return Ok(io::stderr().as_fd().try_clone_to_owned()?.into());
    };
    if path.as_os_str() == "-" {
        return terminal::stdout();
    }
    if path.as_os_str().is_empty() {
        return Err(usage!("-o needs a file's name"));
    }
    let (inputs, access) = if arguments.on("input") {
        let inputs = outputs::inputs_with_recordings(arguments);
        let access = inputs.access();
        (inputs, access)
    } else {
        // A live trace holds what a recording of it would.
        (outputs::inputs(arguments), Access::Private)
    };
    Output::new(&path, access, &inputs).and_then(|output| output.open(Earlier::BackUp)).map_err(|cause| {
        match Refusal::of(&cause) {
            Some(_) => usage!("{}", outputs::not_created(&path, "-o", cause)),
            None => outputs::not_created(&path, "-o", cause),
        }
    })
}

fn positive(text: &str) -> Result<u64, String> {
    values::count(text)
        .and_then(|count| if count > 0 { Ok(count) } else { Err("it must be 1 or more".to_owned()) })
}

impl Wishes {
    pub fn read(arguments: &Arguments) -> Result<Wishes> {
        let (json, errnos) = (arguments.on("json"), arguments.on("errno-summary"));
        let only_summary = arguments.on("summary") || (errnos && !arguments.on("with-summary"));
        let fewest_frames = arguments.read("min-stack", values::integer)?.unwrap_or(0);
        let tracing = trace::Options {
            ignored: arguments.read("filter-pids", crate::shared::watching::target::ids)?.unwrap_or_default(),
            lines: !only_summary,
            interleave: !json,
            summary: only_summary || arguments.on("with-summary"),
            longer_than: arguments
                .read("duration", |text| values::duration(text, Some(1_000_000)))?
                .filter(|&ns| ns > 0),
            only_failures: arguments.on("failure"),
            most_lines: arguments.read("max-events", positive)?,
            show_switches: arguments.on("show-on-off-events"),
            ..trace::Options::default()
        };
        let printing = view::Options {
            json,
            full_times: arguments.on("time"),
            commands: arguments.choice("comm") != Some(false),
            print_formats: arguments.on("libtraceevent_print"),
            walk: Walk {
                most: arguments.read("max-stack", values::integer)?.unwrap_or(usize::MAX),
                ..Walk::default()
            },
            fewest_frames,
            ..view::Options::default()
        };
        let name = |flag| arguments.read(flag, |text| Ok(text.to_owned()));
        let switches = [name("switch-on")?, name("switch-off")?];
        Ok(Wishes {
            tracing,
            printing,
            switches,
            errnos,
            verbose: arguments.on("verbose"),
            output: output(arguments)?,
        })
    }

    /// Finds the events of `--switch-on` and `--switch-off` among these.
    pub fn find_switches(&mut self, names: &[&str]) -> Result<()> {
        let find = |wanted: &Option<String>| {
            let found = |wanted: &String| {
                let index = names.iter().position(|name| name.eq_ignore_ascii_case(wanted));
                index.ok_or_else(|| {
                    usage!("`{wanted}` cannot be a switch, because it is not traced\n   fix: add it with -e")
                })
            };
            wanted.as_ref().map(found).transpose()
        };
        (self.tracing.switch_on, self.tracing.switch_off) =
            (find(&self.switches[0])?, find(&self.switches[1])?);
        Ok(())
    }

    pub fn start(&self, recording: Recording) -> Result<Session> {
        let search = crate::shared::reading::usual_search();
        Ok(Session::start(recording, ferf_samples::Options { search, ordered: true, ..Default::default() })?)
    }

    pub fn show(
        self,
        mut session: Session,
        table: Table,
        syscalls: Option<Selection>,
        source: Source,
    ) -> Result<()> {
        let Wishes { tracing, mut output, printing, errnos, verbose, .. } = self;
        let (json, summarized, done) = (printing.json, tracing.summary, AtomicBool::new(false));
        let printer = Printer::new(view::Options {
            durations: syscalls.is_some(),
            lone_thread: source.lone_thread,
            ..printing
        });
        let options = trace::Options { syscalls, ..tracing };
        let mut tracer = Tracer::new(options, table, &session.recording().metadata, printer, &done);
        source.files.into_iter().for_each(|(pid, fd, file)| tracer.was_open(pid, fd, file));
        source.unfollowed.into_iter().for_each(|pid| tracer.cannot_follow(pid));
        let printed = session.print_with(std::slice::from_mut(&mut tracer), |text| {
            output.write_all(text).map_err(Some)?;
            if done.load(Ordering::Relaxed) { Err(None) } else { Ok(()) }
        });
        let (scene, mut text) = (session.scene(), Vec::new());
        let unresolved = tracer.finish(&scene, &mut text).take_unresolved();
        match (summarized, json) {
            (true, true) => summary::json(&mut text, &scene, &tracer.summary),
            (true, false) => summary::table(&mut text, &scene, &tracer.summary, errnos),
            (false, _) => {}
        }
        let written = match printed {
            Err(Stopped::Input(error)) => return Err(error.into()),
            Err(Stopped::Output(Some(error))) => Err(error),
            _ => output.write_all(&text),
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            written => written.context("cannot write the trace")?,
        }
        if let lost @ 1.. = session.tally().lost() {
            let fix = if source.live {
                "trace fewer syscalls with -e, print to a file with -o, or"
            } else {
                "record again, and"
            };
            terminal::warn(format!(
                "{lost} events were lost, so syscalls are missing, and some have no entry or no exit\n   \
                 fix: {fix} use a larger ring (-m)"
            ));
        }
        tracer.unjoined_warning().into_iter().for_each(terminal::warn);
        warnings::about_all_but_losses(&session, &Shown { unresolved, lines: false, verbose });
        Ok(())
    }
}
