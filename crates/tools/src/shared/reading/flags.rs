//! The flags that say which recording to read, where its files are, and which samples count.

use std::path::PathBuf;

use ferf_output::Inputs;
use ferf_recording::Input;
use ferf_samples::{Sides, Walk};

use super::filter::names;
use super::time::{self, Times};
use crate::shared::flags::prelude::*;
use crate::shared::outputs::{self, input_at};
use crate::shared::{terminal, values};

flags! {
    /// A tool picks those that it has.
    pub struct Flags {
        input: Vec<PathBuf> = custom(
            "-i, --input <file>...",
            "the recording or recordings, or - for standard input (default: perf.data)",
            |paths: &mut Vec<PathBuf>, given| {
                *paths = given.values.iter().map(PathBuf::from).collect();
                Ok(())
            },
        ),
        force: bool = switch("-f, --force", "read a recording that belongs to another user"),
        verbose: bool = switch("-v, --verbose", "also say which objects have symbols"),
        dump_raw_trace: bool = switch("-D, --dump-raw-trace", "print every record, as bytes and in words")
            .only_for(Mode::Text),
        header: bool = switch("--header", "print what the recording says about itself first")
            .only_for(Mode::Text),
        header_only: bool = switch("--header-only", "print only that").only_for(Mode::Text),
        show_info: bool = switch("-I, --show-info", "add the machine's topology to the header"),
        vmlinux: Option<PathBuf> =
            raw("-k, --vmlinux <file>", "take the kernel's symbols from this ELF file"),
        ignore_vmlinux: bool = switch("--ignore-vmlinux", "do not look for the kernel's ELF file"),
        kallsyms: Option<PathBuf> =
            raw("--kallsyms <file>", "take the kernel's symbols from this copy of /proc/kallsyms"),
        symfs: Option<PathBuf> =
            raw("--symfs <directory>", "look for the recorded files under this directory"),
        guests: super::guests::Flags = all(),
        /// Only `kvm` sets it.
        sides: Option<Sides> = Table::default(),
        /// It is the subcommand that makes such a recording, if that is not `record`.
        made_by: Option<&'static str> = Table::default(),
        demangle: Option<bool> = switch("--demangle", "demangle C++, Rust and OCaml names (the default)"),
        demangle_kernel: bool = switch("--demangle-kernel", "demangle those of the kernel and its modules too"),
        max_stack: Option<usize> =
            value("--max-stack <n>", "use only the innermost n frames of each call chain", values::integer),
        inline: Option<bool> = switch("--inline", "show inlined functions in call chains (the default)"),
        full_source_path: Option<bool> =
            switch("--full-source-path", "give source files with their directories"),
        addr2line: Option<PathBuf> =
            raw("--addr2line <path>", "not run: ferf reads debug information itself"),
        unwind_style: Option<Vec<()>> = value("--unwind-style <libdw|libunwind>", "neither is used: ferf unwinds stacks itself", |text| {
            values::words(text, &[("libdw", ()), ("libunwind", ()), ("dw", ()), ("unwind", ())])
        }),
        ns: bool = switch("--ns", "show times in nanoseconds"),
        stitch_lbr: bool = switch(
            "--stitch-lbr",
            "guess the callers that `--call-graph lbr` has lost from each thread's sample before",
        ),
        /// Without letters, it holds `None`.
        itrace: Declinable<Option<ferf_itrace::Options>> = value(
            "--itrace[=<letters>]",
            "the samples to make of a hardware trace: i[period] instructions, b branches, c calls, r returns,\n\
             x transactions, w ptwrites, p power events, e errors; g[n] adds call chains and l[n] last branches,\n\
             sN skips the first N, and Z ignores times. A period is in i, t, ns, us or ms (default: 100us).\n\
             For SPE: M accesses, f first level, m last level, t TLB, a remote; i[N]i keeps every Nth record",
            |text| (!text.is_empty()).then(|| ferf_itrace::Options::parse(text)).transpose(),
        ),
        comms: Option<Vec<Vec<u8>>> =
            value("-c, --comms <comm[,comm...]>", "only these commands (file://PATH lists one a line)", names)
                .only_for(Mode::Filtered),
        dsos: Option<Vec<Vec<u8>>> = value("-d, --dsos <dso[,dso...]>", "only these objects", names)
            .only_for(Mode::Filtered),
        symbols: Option<Vec<Vec<u8>>> =
            value("-S, --symbols <symbol[,symbol...]>", "only these symbols", names).only_for(Mode::Filtered),
        cpu: Option<Vec<u32>> = value("-C, --cpu <cpu>", "only these CPUs, such as 0,2-3", values::cpus)
            .only_for(Mode::Filtered),
        pid: Option<Vec<i32>> = value("--pid <pid[,pid...]>", "only these processes", values::integers)
            .only_for(Mode::Filtered),
        tid: Option<Vec<i32>> = value("--tid <tid[,tid...]>", "only these threads", values::integers)
            .only_for(Mode::Filtered),
        switch_on: Option<String> =
            text("--switch-on <event>", "only what follows a sample of this event").only_for(Mode::Filtered),
        switch_off: Option<String> =
            text("--switch-off <event>", "leave out what follows a sample of this event, until --switch-on")
                .only_for(Mode::Filtered),
        show_on_off_events: bool = switch("--show-on-off-events", "keep the samples that switch on and off"),
        time: Option<Spelled<Times>> = value(
            "--time <start,stop>",
            "only these times, in seconds, or slices such as 10%/2 and 0%-10%",
            spelled(time::parse),
        ).only_for(Mode::Filtered),
    }
}

/// Declares `-i` and `-f`, for a tool that reads only one recording.
pub fn one_input() -> Table<Flags> {
    pick_as("-i, --input <file>", "the recording, or - for standard input (default: perf.data)")
        + pick("force")
}

impl Flags {
    /// Returns these flags for a recording of the kind that `ferf HOW` makes.
    pub fn of_kind(&self, how: &'static str) -> Flags {
        Flags { made_by: Some(how), ..self.clone() }
    }

    /// Returns the first recording.
    pub fn input(&self) -> Input {
        match self.input.first() {
            Some(path) => input_at(path),
            None if terminal::is_pipe(std::io::stdin()) => Input::Stdin,
            None => Input::Path("perf.data".into()),
        }
    }

    pub fn has_several_inputs(&self) -> bool {
        self.input.len() > 1
    }

    /// Returns the files with symbols that the flags name.
    pub fn symbol_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.kallsyms.iter().chain(&self.vmlinux).chain(self.guests.files())
    }

    pub fn add_recordings(&self, inputs: &mut Inputs) {
        inputs.add_recording(&self.input());
        self.input.iter().for_each(|path| inputs.add_recording(&input_at(path)));
    }

    /// Returns all that is read, which no output may replace.
    pub fn inputs(&self) -> Inputs {
        let mut inputs = outputs::inputs(self.symbol_files(), &[]);
        self.add_recordings(&mut inputs);
        inputs
    }

    pub fn walk(&self) -> Walk {
        Walk {
            max: self.max_stack.unwrap_or(usize::MAX),
            inlines: self.inline != Some(false),
            stitch: self.stitch_lbr,
            ..Walk::default()
        }
    }

    /// Returns what to make of a hardware trace. That is `None` for `--no-itrace`.
    pub fn itrace(&self, usual: ferf_itrace::Options) -> Option<ferf_itrace::Options> {
        (!self.itrace.is_declined()).then(|| self.itrace.value().cloned().flatten().unwrap_or(usual))
    }
}
