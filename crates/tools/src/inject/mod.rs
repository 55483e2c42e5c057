//! `ferf inject`.

pub mod rewrite;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use ferf_diagnostic::diagnostic;
use ferf_output::Destination;
use ferf_recording::Input;
use ferf_symbols::Object;
use rewrite::{BuildIds, Notice, Options};

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::prelude::*;
use crate::shared::reading::{self, runtimes};
use crate::shared::terminal;

flags! {
    struct Flags {
        reading: reading::Flags = pick("itrace")
            + pick_as("-i, --input <file>", "the recording (default: standard input)")
            + pick_as("-f, --force", "read a recording and dumps that belong to other users")
            + pick_as("-v, --verbose", "say what is added"),
        output: Option<PathBuf> = raw("-o, --output <file>", "the copy (default: standard output)"),
        jit: bool = switch("-j, --jit", "turn each jit-PID.dump into ELF files, and map those"),
        build_ids: bool = switch("-b, --build-ids", "add the build ids of the files that were sampled"),
        buildid_all: bool = switch("--buildid-all", "add the build ids of all files that were mapped"),
    }
}

pub const COMMAND: Command = Command {
    name: "inject",
    summary: "Copy a recording, and add build ids or the code of JITs to it",
    action: &Run(run),
    examples: &[
        ("Turn a JIT's dump into files that perf can read", "inject --jit -i perf.data -o jitted.data"),
        ("Turn a hardware trace into samples", "inject --itrace=i10us -i perf.data -o sampled.data"),
    ],
    absent: "B:mmap2-buildids k:vmlinux s:sched-stat aslr convert-callchain guest-data \
        guestmount ignore-vmlinux kallsyms known-build-ids mmap2-buildid-all strip \
        unwind-style vm-time-correlation",
    ..Command::USUAL
};

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let named = |path: Option<&PathBuf>| path.filter(|path| path.as_os_str() != "-").cloned();
    let cap = crate::shared::caching::cap(cx);
    let options = Options {
        input: named(flags.reading.input.first()).map_or(Input::Stdin, Input::Path),
        output: named(flags.output.as_ref()).map_or(Destination::Stdout, Destination::Path),
        force: flags.reading.force,
        jit: flags.jit,
        itrace: flags
            .reading
            .itrace(ferf_itrace::Options::everything())
            .filter(|_| flags.reading.itrace.value().is_some()),
        build_ids: match (flags.buildid_all, flags.build_ids) {
            (true, _) => BuildIds::All,
            (false, true) => BuildIds::Sampled,
            (false, false) => BuildIds::None,
        },
    };
    if options.itrace.is_some() && (options.jit || options.build_ids == BuildIds::Sampled) {
        return Err(usage!("--itrace excludes -j and -b").fix("run inject again on the copy, with those"));
    }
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
    crate::inject::rewrite::inject(recording, &options, &mut |notice| tell(cx, notice, verbose, &mut kept))?;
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
        Notice::Keep(object) => kept.push(*object),
    }
}
