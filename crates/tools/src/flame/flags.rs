//! `flame`'s flags: its own, and those that it shares with `record` and `report`.

use std::ffi::OsString;
use std::path::PathBuf;

use ferf_events::CallGraph;

use crate::record;
use crate::shared::flags::prelude::*;
use crate::shared::{outputs, reading, recorded_command, values};

flags! {
    pub struct Flags {
        output: Option<PathBuf> =
            raw("-o, --output <file>", "where to write, or - for standard output (default: flame.html)"),
        svg: bool = switch("--svg", "write a picture (default name: flame.svg)"),
        folded: bool = switch("--folded", "write a line for each stack (default name: flame.folded)"),
        diff: Option<PathBuf> = raw("--diff <base>", "colour what has changed since this recording"),
        keep: Option<PathBuf> =
            raw("--keep <file>", "keep what is recorded in this file, for -i, --diff or `ferf report`")
                .only_for(Mode::Live),
        title: Option<OsString> = raw("--title <text>", "the heading (default: the program)"),
        source: bool = switch("--source", "put the source lines of sampled functions into the page"),
        prefix: Option<PathBuf> = raw("--prefix <directory>", "look for the source files under this directory"),
        prefix_strip: Option<usize> =
            value("--prefix-strip <n>", "leave out their first n directories", values::integer),
        show_arguments: bool = recorded_command::show_arguments(),
        record: record::Flags = shared()
            + only_for_recording().only_for(Mode::Live)
            + pick_as("-g", "record call chains (the default)")
            + settings("record.build-id record.aio").preset(whole_stacks),
        reading: reading::Flags = pick("time ignore-vmlinux kallsyms symfs demangle max-stack inline")
            + pick("comms vmlinux").without_letters()
            + pick_as(
                "-i, --input <file>...",
                "read these recordings, or - for standard input (default without a target: perf.data)",
            )
            + pick_as("-d, --dsos <dso[,dso...]>", "only the samples in these objects")
            + pick_as("-S, --symbols <symbol[,symbol...]>", "only the samples in these symbols"),
        given: GivenFlags = given(),
    }
}

/// These apply to recording if there is something to record, and to reading otherwise.
fn shared() -> Table<record::Flags> {
    pick("quiet")
        + pick_as(
            "-e, --event <event>",
            "what to sample (default: cycles, or else cpu-clock), or which recorded event to show",
        )
        + pick_as("-C, --cpu <cpu>", "record or show only these CPUs, such as 0,2-3")
        + pick_as("-p, --pid <pid[,pid...]>", "record or show only these processes, by id or name")
        + pick_as("-t, --tid <tid[,tid...]>", "record or show only these threads")
        + pick_as(
            "-f, --force",
            "read another user's recording, and open events that are known to hang this machine",
        )
        + pick_as("-v, --verbose", "print each event's attr, and which objects have symbols")
}

fn only_for_recording() -> Table<record::Flags> {
    pick(
        "uid cgroup filter all-user all-kernel control freq count user-callchains \
             kernel-callchains off-cpu wall all-waits wakers clockid delay mmap-pages compression-level max-size \
             no-buildid-cache",
    ) + pick("no-inherit").without_letters()
        + pick_as("-a, --all-cpus", "record everything on every CPU")
        + pick_as("--descendants", "with -p: also record the children that they have already (the default)")
        + pick_as("--strict-freq", "fail if -F is above the kernel's limit")
        + pick_as(
            "--call-graph <fp[,depth]|dwarf[,bytes]|unwind[,bytes]|lbr>",
            "how to find callers, as in `record` (default: unwind)",
        )
}

fn whole_stacks(flags: &mut record::Flags) {
    flags.call_graph = Declinable::Given(CallGraph::new("unwind", None).expect("it is a method").into());
}

impl Flags {
    /// Returns the flags for reading, with those that are shared with recording.
    pub fn for_reading(&self) -> reading::Flags {
        let watch = &self.record.watch;
        reading::Flags {
            cpu: watch.cpus(),
            pid: watch.pids(),
            tid: watch.tids(),
            force: watch.force,
            verbose: self.record.verbose,
            full_source_path: self.source.then_some(true),
            ..self.reading.clone()
        }
    }

    /// Returns the flags for recording into `path`.
    pub fn for_recording(&self, path: PathBuf) -> record::Flags {
        let mut flags = record::Flags { output: Some(path), ..self.record.clone() };
        let watch = &mut flags.watch;
        watch.descendants.get_or_insert(watch.pid.is_some() && watch.no_inherit != Some(true));
        flags
    }

    /// Returns what is read besides the recordings of `-i`.
    pub fn inputs(&self) -> ferf_output::Inputs {
        outputs::inputs(self.reading.symbol_files().chain(&self.diff), &self.record.watch.command)
    }
}
