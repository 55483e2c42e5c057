//! From a recording, live or not, to lines and tables.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};

use ferf_abi::attr::field;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_output::{Access, Earlier, Output, Refusal};
use ferf_recording::feature::id;
use ferf_recording::{Metadata, Recording};
use ferf_samples::{Session, Stopped, Walk};
use ferf_syscalls::Table;

use super::Flags;
use super::analysis::{self, OpenFile, Selection, SummaryMode, Tracer};
use super::text::{self, Printer, summary};
use crate::shared::command::Context;
use crate::shared::failure::{Describe, Result, failure, usage};
use crate::shared::reading::warnings::{self, Shown};
use crate::shared::text::put;
use crate::shared::{cgroups, outputs};

/// This holds what the flags say about the output.
pub struct TraceSettings {
    pub tracing: analysis::Options,
    pub output: File,
    /// It holds the cgroups that a live trace starts with.
    pub cgroups: cgroups::Paths,
    printing: text::Options,
    switches: [Option<String>; 2],
    errnos: bool,
    max_calls: usize,
    tool_stats: bool,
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

fn printing(cx: &Context, flags: &Flags) -> Result<text::Options> {
    let for_text = [
        (flags.print_sample, "--print-sample"),
        (flags.tool_stats, "--tool_stats"),
        (flags.bitmask_list, "--bitmask-list"),
        (flags.force_btf, "--force-btf"),
    ];
    if let Some((_, flag)) = for_text.into_iter().find(|&(is_given, _)| is_given && flags.json) {
        return Err(usage!("{flag} is for text, and cannot be used with --json"));
    }
    let (settings, mut types) = (&flags.settings, text::Types::default());
    let names = settings.show_arg_names != Some(false);
    if !names && settings.show_zeros == Some(false) {
        cx.warn(Diagnostic::new(
            "ignoring trace.show_zeros: without their names, only their places tell the arguments apart",
            "remove it or trace.show_arg_names with `ferf config`",
        ));
    }
    if flags.force_btf && !types.learn_timespec() {
        cx.warn(Diagnostic::new(
            "--force-btf has no effect: /sys/kernel/btf/vmlinux cannot be read",
            "use a kernel with CONFIG_DEBUG_INFO_BTF",
        ));
    }
    Ok(text::Options {
        json: flags.json,
        durations: settings.show_duration != Some(false),
        times: flags.time || settings.show_timestamp != Some(false),
        cpus: flags.show_cpu,
        full_times: flags.time,
        lone_thread: None,
        commands: flags.comm != Some(false),
        print_formats: flags.libtraceevent_print.or(settings.print_formats) == Some(true),
        names,
        zeros: !names || settings.show_zeros == Some(true),
        prefixes: settings.show_prefix == Some(true),
        alignment: settings.args_alignment.unwrap_or(70).into(),
        cpu_lists: flags.bitmask_list,
        probe_addresses: flags.reading.verbose || flags.record.verbose,
        samples: flags.print_sample,
        types,
        walk: Walk { max: flags.reading.max_stack.unwrap_or(usize::MAX), ..Walk::default() },
        fewest_frames: flags.min_stack.unwrap_or(0),
    })
}

fn is_of_running_kernel(metadata: &Metadata) -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease");
    release.is_ok_and(|release| metadata.text(id::OSRELEASE) == Some(release.trim()))
}

impl TraceSettings {
    pub fn read(cx: &Context, flags: &Flags) -> Result<TraceSettings> {
        let (json, errnos) = (flags.json, flags.errno_summary);
        let only_summary = flags.summary || (errnos && !flags.with_summary);
        let summary =
            (only_summary || flags.with_summary).then(|| flags.summary_mode.unwrap_or(SummaryMode::Thread));
        if summary.is_none()
            && (flags.summary_mode.is_some() || flags.max_summary.is_some() || flags.bpf_summary)
        {
            cx.warn(Diagnostic::new(
                "--summary-mode, --max-summary and --bpf-summary have no effect without a summary",
                "add -s or -S",
            ));
        }
        let tracing = analysis::Options {
            ignored: flags.filter_pids.clone().unwrap_or_default(),
            lines: !only_summary,
            interleave: !json,
            summary,
            longer_than: flags.duration.filter(|&ns| ns > 0),
            only_failures: flags.failure,
            max_lines: flags.max_events,
            show_switches: flags.show_on_off_events,
            ..analysis::Options::default()
        };
        let switches = [flags.switch_on.clone(), flags.switch_off.clone()];
        Ok(TraceSettings {
            tracing,
            printing: printing(cx, flags)?,
            cgroups: cgroups::Paths::default(),
            switches,
            errnos,
            max_calls: flags.max_summary.filter(|&max| max > 0).unwrap_or(usize::MAX),
            tool_stats: flags.tool_stats,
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

    /// Checks that a recording's samples have what the flags ask about.
    pub fn check(&self, metadata: &Metadata) -> Result<()> {
        let lacks = |field| !metadata.events.iter().any(|event| event.attr.samples(field));
        if self.printing.cpus && lacks(field::CPU) {
            return Err(
                failure!("the samples have no CPUs, which --show-cpu needs").fix("record with --sample-cpu")
            );
        }
        if self.tracing.summary == Some(SummaryMode::Cgroup) && lacks(field::CGROUP) {
            return Err(failure!("the samples have no cgroups, which --summary-mode=cgroup needs")
                .fix("record with --all-cgroups"));
        }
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
        let TraceSettings {
            tracing,
            mut output,
            cgroups,
            mut printing,
            errnos,
            max_calls,
            tool_stats,
            verbose,
            ..
        } = self;
        // An enum's values change from one kernel to the next.
        if tracing.lines && (source.live || is_of_running_kernel(&session.recording().metadata)) {
            printing.types.learn_enums(&session.recording().metadata);
        }
        let (json, summarized, done) = (printing.json, tracing.summary, AtomicBool::new(false));
        let printer = Printer::new(text::Options {
            durations: printing.durations && syscalls.is_some(),
            lone_thread: source.lone_thread,
            ..printing
        });
        let options = analysis::Options { syscalls, ..tracing };
        let mut tracer = Tracer::new(options, table, &session.recording().metadata, printer, &done);
        let from_proc = source.files.len();
        source.files.into_iter().for_each(|(pid, fd, file)| tracer.was_open(pid, fd, file));
        source.unfollowed.into_iter().for_each(|pid| tracer.cannot_follow(pid));
        let printed = session.print_with(std::slice::from_mut(&mut tracer), |text| {
            output.write_all(text).map_err(Some)?;
            if done.load(Ordering::Relaxed) { Err(None) } else { Ok(()) }
        });
        let (resolver, mut text) = (session.resolver(), Vec::new());
        let unresolved = tracer.finish(&resolver, &mut text).take_unresolved();
        if let Some(mode) = summarized {
            let write = if json { summary::json } else { summary::table };
            write(
                &mut text,
                &resolver,
                &tracer.summary,
                &summary::Options { mode, errnos, max_calls, cgroups },
            );
        }
        if tool_stats {
            put!(
                &mut text,
                "Stats:\n  vfs_getname : {}\n proc_getname: {from_proc}\n",
                tracer.named_descriptors()
            );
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
        tracer
            .unjoined_warning()
            .into_iter()
            .chain(tracer.narrow_warning())
            .for_each(|warning| cx.warn(warning));
        warnings::about_all_but_losses(cx, &session, &Shown { unresolved, lines: false, verbose });
        Ok(())
    }
}
