//! `ferf inject`.

mod known_ids;
pub mod rewrite;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use ferf_diagnostic::diagnostic;
use ferf_output::Destination;
use ferf_recording::Input;
use ferf_symbols::{Object, Search};
use rewrite::{BuildIds, KnownIds, Notice, Options};

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::prelude::*;
use crate::shared::reading::{self, runtimes};
use crate::shared::terminal;

flags! {
    struct Flags {
        reading: reading::Flags = pick("itrace ignore-vmlinux unwind-style")
            + pick_as("-k, --vmlinux <file>", "take the kernel's code, symbols and build id from this ELF file")
            + pick("kallsyms")
            + pick_as("-i, --input <file>", "the recording (default: standard input)")
            + pick_as("-f, --force", "read a recording and dumps that belong to other users")
            + pick_as("-v, --verbose", "say what is added"),
        output: Option<PathBuf> = raw("-o, --output <file>", "the copy (default: standard output)"),
        jit: bool = switch("-j, --jit", "turn each jit-PID.dump into ELF files, and map those"),
        build_ids: bool = switch("-b, --build-ids", "add the build ids of the files that were sampled"),
        buildid_all: bool = switch("--buildid-all", "add the build ids of all files that were mapped"),
        mmap2_buildids: bool =
            switch("-B, --mmap2-buildids", "drop the mappings that no sample needs, and put build ids into the others"),
        mmap2_buildid_all: bool = switch("--mmap2-buildid-all", "put build ids into all mappings"),
        known_build_ids: Option<KnownIds> = value(
            "--known-build-ids <id path[,id path...]>",
            "give these paths these ids (file://PATH lists them as buildid-list does)",
            known_ids::parse,
        ),
        strip: bool = switch("--strip", "with --itrace, keep no samples but those from the trace"),
        sched_stat: bool =
            switch("-s, --sched-stat", "weigh each sched_switch by the wait that a sched_stat_* event reports"),
        convert_callchain: bool =
            switch("--convert-callchain", "unwind the stacks of --call-graph dwarf, and drop their copies"),
        aslr: bool = switch("--aslr", "give everything new addresses, so that the copy does not tell the real ones"),
    }
}

pub const COMMAND: Command = Command {
    name: "inject",
    summary: "Copy a recording, and add to it or change it on the way",
    action: &Run(run),
    examples: &[
        ("Turn a JIT's dump into files that perf can read", "inject --jit -i perf.data -o jitted.data"),
        ("Turn a hardware trace into samples", "inject --itrace=i10us -i perf.data -o sampled.data"),
        (
            "Hide the addresses in a recording that is to be shared",
            "inject --aslr -i perf.data -o shared.data",
        ),
    ],
    absent: "guest-data guestmount vm-time-correlation",
    ..Command::USUAL
};

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let named = |path: Option<&PathBuf>| path.filter(|path| path.as_os_str() != "-").cloned();
    let cap = crate::shared::caching::cap(cx);
    let Search { vmlinux, kallsyms, ignore_vmlinux, trust_all, .. } = reading::search(cx, &flags.reading)?;
    let options = Options {
        input: named(flags.reading.input.first()).map_or(Input::Stdin, Input::Path),
        output: named(flags.output.as_ref()).map_or(Destination::Stdout, Destination::Path),
        force: flags.reading.force,
        jit: flags.jit,
        itrace: flags
            .reading
            .itrace(ferf_itrace::Options::everything())
            .filter(|_| flags.reading.itrace.value().is_some()),
        build_ids: extent(flags.buildid_all, flags.build_ids),
        mmap2_ids: extent(flags.mmap2_buildid_all, flags.mmap2_buildids),
        known_ids: flags.known_build_ids.clone().unwrap_or_default(),
        strip: flags.strip,
        sched_stat: flags.sched_stat,
        convert_callchain: flags.convert_callchain,
        aslr: flags.aslr,
        vmlinux,
    };
    check(cx, flags, &options)?;
    let search = || Search {
        vmlinux: options.vmlinux.clone(),
        kallsyms: kallsyms.clone(),
        ignore_vmlinux,
        trust_all,
        ..cx.search()
    };
    if matches!(options.input, Input::Stdin) && io::stdin().is_terminal() {
        return Err(failure!("the input is a terminal").fix("name a recording with -i, or pipe one in"));
    }
    if options.output == Destination::Stdout && io::stdout().is_terminal() {
        return Err(failure!("the output is a terminal").fix("name a file with -o, or pipe the copy on"));
    }
    let recording = match options.input {
        Input::Path(_) => reading::open(&flags.reading)?,
        Input::Stdin => ferf_recording::Recording::open(&Input::Stdin, options.force)?,
    };
    if matches!(options.input, Input::Stdin) && terminal::is_pipe(io::stdin()) {
        outlive_one_interrupt();
    }
    let (verbose, mut kept) = (flags.reading.verbose, Vec::new());
    crate::inject::rewrite::inject(recording, &options, &search, &mut |notice| {
        tell(cx, notice, verbose, &mut kept)
    })?;
    if let Err(failure) = crate::shared::caching::store(
        cx.cache.clone(),
        cap,
        cx,
        kept.iter(),
        options.output.path(),
        Default::default(),
    ) {
        cx.warn(failure.diagnostic.fix("set PERF_BUILDID_DIR to a writable directory"));
    }
    Ok(ExitCode::SUCCESS)
}

fn extent(all: bool, sampled: bool) -> BuildIds {
    match (all, sampled) {
        (true, _) => BuildIds::All,
        (false, true) => BuildIds::Sampled,
        (false, false) => BuildIds::None,
    }
}

fn check(cx: &Context, flags: &Flags, options: &Options) -> Result<()> {
    if options.itrace.is_some() && (options.jit || options.needs_hits()) {
        return Err(usage!("--itrace excludes -j, -b and -B").fix("run inject again on the copy, with those"));
    }
    if options.strip && options.itrace.is_none() {
        return Err(
            failure!("--strip option requires --itrace option").fix("add --itrace, or leave out --strip")
        );
    }
    if !options.known_ids.is_empty() && !options.adds_ids() {
        return Err(usage!("--known-build-ids does not say where the ids go")
            .fix("add -b, --buildid-all, -B or --mmap2-buildid-all"));
    }
    let reads_kernel = options.itrace.is_some() || options.aslr;
    if flags.reading.kallsyms.is_some() && !reads_kernel {
        cx.warn(
            diagnostic!("--kallsyms matters only with --itrace or --aslr")
                .fix("give it to the reader of the copy"),
        );
    }
    if options.vmlinux.is_some() && !reads_kernel && !options.adds_ids() {
        cx.warn(
            diagnostic!("--vmlinux matters only with --itrace, --aslr or a flag that adds build ids")
                .fix("give it to the reader of the copy"),
        );
    }
    Ok(())
}

/// Ctrl-C is how a recorder that feeds the pipe is stopped, and what it has recorded must still get through.
fn outlive_one_interrupt() {
    extern "C" fn carry_on(_: libc::c_int) {}
    // SAFETY: all zeros is a valid `sigaction`, and a handler that does nothing is safe at any point.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = carry_on as *const () as usize;
        action.sa_flags = libc::SA_RESETHAND | libc::SA_RESTART;
        libc::sigaction(libc::SIGINT, &action, std::ptr::null_mut());
    }
}

fn tell(cx: &Context, notice: Notice, verbose: bool, kept: &mut Vec<Object>) {
    let text = String::from_utf8_lossy;
    match notice {
        Notice::Flaw(flaw) => cx.warn(flaw),
        Notice::Dump { dump, files, directory } => {
            if let Some(trouble) = runtimes::trouble(dump) {
                cx.warn(trouble.context(text(&dump.path)));
            }
            if verbose {
                cx.say(format!("{}: wrote {files} files to {}", text(&dump.path), directory.display()));
            }
        }
        Notice::BuildId(entry) if verbose => cx.say(format!("{} {}", entry.id, text(&entry.path))),
        Notice::BuildId(_) => {}
        Notice::Replaced(path) => cx.warn(
            diagnostic!("{} gets no build id, because it is not the file that was mapped", text(path))
                .fix("record with build ids, or add them before the file is replaced"),
        ),
        Notice::Read(session) => reading::itrace::explain(cx, session, verbose),
        Notice::Unwound(session) => reading::stacks::explain(cx, &session.resolver()),
        Notice::Warning(warning) => cx.warn(warning),
        Notice::Keep(object) => kept.push(*object),
    }
}
