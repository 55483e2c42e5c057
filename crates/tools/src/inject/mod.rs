//! `ferf inject`.

pub mod rewrite;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, bail};
use ferf_output::Destination;
use ferf_recording::Input;
use ferf_symbols::Object;
use rewrite::{BuildIds, Notice, Options};

use crate::flags::{Arguments, Command, Operands, switch, valued};
use crate::shared::failure::usage;
use crate::shared::reading::{self, runtimes};
use crate::shared::terminal::{self, say, warn};

pub const COMMAND: Command = Command {
    name: "inject",
    summary: "Copy a recording, and add build ids or the code of JITs to it",
    operands: Operands::None,
    flags: &[&[
        valued('i', "input", "file", "the recording (default: standard input)"),
        valued('o', "output", "file", "the copy (default: standard output)"),
        switch('j', "jit", "turn each jit-PID.dump into ELF files, and map those"),
        switch('b', "build-ids", "add the build ids of the files that were sampled"),
        switch(' ', "buildid-all", "add the build ids of all files that were mapped"),
        reading::itrace::FLAG,
        switch('f', "force", "read a recording and dumps that belong to other users"),
        switch('v', "verbose", "say what is added"),
    ]],
    absent: "B:mmap2-buildids k:vmlinux s:sched-stat aslr convert-callchain guest-data \
        guestmount ignore-vmlinux kallsyms known-build-ids mmap2-buildid-all strip \
        unwind-style vm-time-correlation",
    run,
};

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let path = |flag| arguments.path(flag).filter(|path| path.as_os_str() != "-");
    let options = Options {
        input: path("input").map_or(Input::Stdin, Input::Path),
        output: path("output").map_or(Destination::Stdout, Destination::Path),
        force: arguments.on("force"),
        jit: arguments.on("jit"),
        itrace: reading::itrace::options(arguments, ferf_itrace::Options::everything())?
            .filter(|_| arguments.on("itrace")),
        build_ids: match (arguments.on("buildid-all"), arguments.on("build-ids")) {
            (true, _) => BuildIds::All,
            (false, true) => BuildIds::Sampled,
            (false, false) => BuildIds::None,
        },
    };
    if options.itrace.is_some() && (options.jit || options.build_ids == BuildIds::Sampled) {
        return Err(usage!("--itrace excludes -j and -b\n   fix: run inject again on the copy, with those"));
    }
    if matches!(options.input, Input::Stdin) && io::stdin().is_terminal() {
        bail!("the input is a terminal\n   fix: name a recording with -i, or pipe one in");
    }
    if options.output == Destination::Stdout && io::stdout().is_terminal() {
        bail!("the output is a terminal\n   fix: name a file with -o, or pipe the copy on");
    }
    let recording = match options.input {
        Input::Path(_) => reading::open(arguments)?,
        Input::Stdin => ferf_recording::Recording::open(&Input::Stdin, options.force)?,
    };
    if matches!(options.input, Input::Stdin) && terminal::is_pipe(io::stdin()) {
        outlive_one_interrupt();
    }
    let (verbose, mut kept) = (arguments.on("verbose"), Vec::new());
    crate::inject::rewrite::inject(recording, &options, &mut |notice| tell(notice, verbose, &mut kept))?;
    if let Err(error) = crate::shared::caching::store(kept.iter(), options.output.path(), Default::default())
    {
        warn(format!("{error:#}\n   fix: set PERF_BUILDID_DIR to a writable directory"));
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

fn tell(notice: Notice, verbose: bool, kept: &mut Vec<Object>) {
    let text = String::from_utf8_lossy;
    match notice {
        Notice::Flaw(flaw) => warn(flaw.to_string()),
        Notice::Dump { dump, files, directory } => {
            runtimes::trouble(dump).inspect(|trouble| warn(format!("{}: {trouble}", text(&dump.path))));
            if verbose {
                say(format!("{}: wrote {files} files to {}", text(&dump.path), directory.display()));
            }
        }
        Notice::BuildId(entry) if verbose => say(format!("{} {}", entry.id, text(&entry.path))),
        Notice::BuildId(_) => {}
        Notice::Replaced(path) => warn(format!(
            "{} gets no build id, because it is not the file that was mapped\n   \
             fix: record with build ids, or add them before the file is replaced",
            text(path)
        )),
        Notice::Read(session) => reading::itrace::explain(session, verbose),
        Notice::Keep(object) => kept.push(*object),
    }
}
