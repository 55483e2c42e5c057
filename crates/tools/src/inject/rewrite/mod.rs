//! Copying a recording, with build ids, generated code or a hardware trace's samples added.
//!
//! The caller fills in [`Options`] and calls [`inject`]. A session reads the input first if the additions depend on
//! its samples, its dumps or its trace, and the records are then copied in stored order. The input is never changed, and
//! an output file gets its name only when it is whole. What the user should hear goes to a callback as a [`Notice`].

mod build_ids;
mod copy;
mod elf;
mod jitted;
mod lines;
mod splice;

use std::io;
use std::path::{Path, PathBuf};

use build_ids::Stamper;
use copy::Trace;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_jit::Dump;
use ferf_output::{Destination, Inputs, Naming};
use ferf_recording::{BuildIdEntry, Flaw, Input, Recording, Sink};
use ferf_samples::Session;
use ferf_symbols::{Object, Search};
use splice::Splicer;

/// This says which files get their build id added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildIds {
    None,
    Sampled,
    All,
}

pub struct Options {
    pub input: Input,
    pub output: Destination,
    /// It allows reading a recording and dumps that belong to other users.
    pub force: bool,
    /// It turns the dumps that the recording maps into ELF files.
    pub jit: bool,
    pub build_ids: BuildIds,
    /// It says which samples to put in the place of a hardware trace.
    pub itrace: Option<ferf_itrace::Options>,
}

pub enum Notice<'a> {
    Flaw(&'a Flaw),
    /// A dump has been read, well or not, and this many files have been written to a directory for it.
    Dump {
        dump: &'a Dump,
        files: usize,
        directory: &'a Path,
    },
    BuildId(&'a BuildIdEntry),
    /// This file gets no build id, because it is not the one that was mapped.
    Replaced(&'a [u8]),
    /// Its id has been added to an output file, so it belongs in the build-id cache.
    Keep(Box<Object>),
    /// This session has read the input, and decoded its hardware trace if that was asked for.
    Read(&'a Session),
}

#[derive(Debug)]
pub enum Error {
    Input(ferf_recording::Error),
    Create { path: PathBuf, cause: io::Error },
    Write { path: PathBuf, cause: io::Error },
    Spool { cause: io::Error },
    HardwareTrace,
}

ferf_diagnostic::error_type!(Error);

impl From<ferf_recording::Error> for Error {
    fn from(cause: ferf_recording::Error) -> Error {
        Error::Input(cause)
    }
}

impl From<&Error> for Diagnostic {
    fn from(error: &Error) -> Diagnostic {
        match error {
            Error::Input(cause) => cause.into(),
            Error::Create { path, cause } => {
                diagnostic!("cannot write {}", path.display()).because(cause).fix("name another file with -o")
            }
            Error::Write { path, cause } => diagnostic!("cannot write {}", path.display())
                .because(cause)
                .fix("name a file with -o in a directory that has room and is writable"),
            Error::Spool { cause } => {
                diagnostic!("cannot keep the piped recording in {}", std::env::temp_dir().display())
                    .because(cause)
                    .fix("set TMPDIR to a directory that has room")
            }
            Error::HardwareTrace => Diagnostic::new(
                "the recording has a hardware trace, which ferf cannot copy yet",
                "turn one of Intel's into samples with --itrace, or use perf",
            ),
        }
    }
}

type Tell<'a> = &'a mut dyn FnMut(Notice);

/// `recording` is `options.input`, opened.
pub fn inject(mut recording: Recording, options: &Options, tell: Tell) -> Result<(), Error> {
    let output = match &options.output {
        Destination::Path(link) if link.is_symlink() => {
            // The kernel may refuse to follow another user's link, and then the link itself gives way.
            Destination::Path(
                link.metadata().and_then(|_| link.canonicalize()).unwrap_or_else(|_| link.clone()),
            )
        }
        other => other.clone(),
    };
    let mut inputs = Inputs::default();
    inputs.add_recording(&options.input);
    let not_created = |cause| Error::Create { path: output.path().into(), cause };
    let (sink, unplaced) = output.create(Naming::Fixed, &inputs).map_err(not_created)?;
    let to_file = matches!(sink, Sink::File(_));
    let piped = match &options.input {
        Input::Stdin => true,
        Input::Path(path) => !path.is_file() && !path.is_dir(),
    };
    // Between two pipes, records pass on at once, before it is known which files will be sampled.
    let only_sampled = options.build_ids == BuildIds::Sampled && (to_file || !piped);
    let mut session = None;
    if options.jit || only_sampled || options.itrace.is_some() {
        let again = if piped {
            let failed = |cause| Error::Spool { cause };
            let file = tempfile::tempfile().map_err(failed)?;
            let path = recording.path.clone();
            let sink = Sink::File(file.try_clone().map_err(failed)?);
            copy::copy(recording, sink, Splicer::default(), Stamper::default(), Trace::Keep, tell)
                .map_err(|stop| stop.or(failed))?;
            recording = Recording::of_file(file.try_clone().map_err(failed)?, &path)?;
            Recording::of_file(file, &path)?
        } else {
            Recording::open(&options.input, options.force)?
        };
        let search = Search { trust_all: options.force, ..Search::default() };
        let itrace = options.itrace.clone().map(|itrace| ferf_itrace::Options { stored: true, ..itrace });
        let reading = ferf_samples::Options { search, itrace, only_dumps: true, ..Default::default() };
        session = Some(Session::start(again, reading)?);
    }

    let mut stamper = Stamper::default();
    if options.build_ids != BuildIds::None {
        let sampled = session.as_mut().filter(|_| only_sampled).map(build_ids::sampled_paths).transpose()?;
        stamper = Stamper::new(sampled, to_file);
    }
    let mut splicer = Splicer::default();
    if let Some(session) = session.as_mut().filter(|_| options.jit) {
        session.skim()?;
        splicer = Splicer::new(session, &jitted::write_all(session, output.directory(), tell)?);
    }
    let failed = |cause| Error::Write { path: output.path().into(), cause };
    let trace =
        session.as_mut().filter(|session| session.decoded().is_some()).map_or(Trace::Refuse, Trace::Decode);
    copy::copy(recording, sink, splicer, stamper, trace, tell).map_err(|stop| stop.or(failed))?;
    session.iter().for_each(|session| tell(Notice::Read(session)));
    unplaced.place().map(drop).map_err(not_created)
}
