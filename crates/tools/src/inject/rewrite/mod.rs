//! Copying a recording, with things added to it or changed in it.
//!
//! The caller fills in [`Options`] and calls [`inject`]. The work has up to four steps, each of which copies what the
//! one before has written, in stored order. A step reads its input beforehand if it depends on later records. The input
//! is never changed, and an output file gets its name only when it is whole. What the user should hear goes to a
//! callback as a [`Notice`].

mod aslr;
mod build_ids;
mod callchains;
mod copy;
mod elf;
mod file_ids;
mod jitted;
mod lines;
mod source;
mod splice;
mod used_mappings;
mod waits;

use std::io;
use std::path::{Path, PathBuf};

use build_ids::Stamper;
use copy::{Editor, Edits, Trace};
use ferf_abi::BuildId;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_jit::Dump;
use ferf_output::{Destination, Inputs, Naming};
use ferf_recording::{BuildIdEntry, Flaw, Input, Recording, Sink};
use ferf_samples::Session;
use ferf_symbols::{Object, Search};
use foldhash::HashMap;
use source::Source;
use splice::Splicer;
use used_mappings::UsedMappings;

/// The key is a path.
pub type KnownIds = HashMap<Box<[u8]>, BuildId>;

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
    /// These two say which ids go into the header, and which into the mmap records.
    pub build_ids: BuildIds,
    pub mmap2_ids: BuildIds,
    pub known_ids: KnownIds,
    /// It says which samples to put in the place of a hardware trace.
    pub itrace: Option<ferf_itrace::Options>,
    /// It keeps no samples but those from the trace.
    pub strip: bool,
    pub sched_stat: bool,
    pub convert_callchain: bool,
    pub aslr: bool,
    /// It is the kernel's ELF file, if the user has named one.
    pub vmlinux: Option<PathBuf>,
}

impl Options {
    pub fn adds_ids(&self) -> bool {
        self.build_ids != BuildIds::None || self.mmap2_ids != BuildIds::None
    }

    /// Returns whether it asks for anything that goes by where samples lie.
    pub fn needs_hits(&self) -> bool {
        self.build_ids == BuildIds::Sampled || self.mmap2_ids == BuildIds::Sampled
    }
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
    /// This session has unwound the copied stacks.
    Unwound(&'a Session),
    Warning(Diagnostic),
}

#[derive(Debug)]
pub enum Error {
    Input(ferf_recording::Error),
    Create {
        path: PathBuf,
        cause: io::Error,
    },
    Write {
        path: PathBuf,
        cause: io::Error,
    },
    Spool {
        cause: io::Error,
    },
    HardwareTrace,
    /// The recording lacks what a flag works on.
    Unsuited(Diagnostic),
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
                diagnostic!("cannot keep a copy of the recording in {}", std::env::temp_dir().display())
                    .because(cause)
                    .fix("set TMPDIR to a directory that has room")
            }
            Error::Unsuited(why) => why.clone(),
            Error::HardwareTrace => Diagnostic::new(
                "the recording has a hardware trace, which ferf cannot copy yet",
                "turn one of Intel's into samples with --itrace, or use perf",
            ),
        }
    }
}

type Tell<'a> = &'a mut dyn FnMut(Notice);

/// Steps come in this order. Those that drop samples are first, so that only the files of the others get ids, and the
/// last one leaves no address that an earlier one has added.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    MergeWaits,
    ConvertCallchains,
    /// It adds build ids, generated code and the samples of a trace.
    Add,
    Relocate,
}

fn steps(options: &Options) -> Vec<Step> {
    let edits = options.sched_stat || options.convert_callchain || options.aslr;
    let adds = options.jit || options.itrace.is_some() || options.adds_ids();
    let wanted = [
        (Step::MergeWaits, options.sched_stat),
        (Step::ConvertCallchains, options.convert_callchain),
        (Step::Add, adds || !edits),
        (Step::Relocate, options.aslr),
    ];
    wanted.into_iter().filter_map(|(step, is_wanted)| is_wanted.then_some(step)).collect()
}

/// `recording` is `options.input`, opened. `search` says where each step looks for the recorded files.
pub fn inject(
    mut recording: Recording,
    options: &Options,
    search: &dyn Fn() -> Search,
    tell: Tell,
) -> Result<(), Error> {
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
    let (mut source, steps) = (Source::new(options, search), steps(options));
    // Between two pipes, records pass on at once, before it is known which files will be sampled.
    let streams =
        source.is_piped() && !to_file && steps == [Step::Add] && options.mmap2_ids != BuildIds::Sampled;
    let only_sampled = options.build_ids == BuildIds::Sampled && !streams;
    let adding_reads =
        options.jit || options.itrace.is_some() || only_sampled || options.mmap2_ids == BuildIds::Sampled;
    if source.is_piped() && (adding_reads || steps != [Step::Add]) {
        recording = source.spool(recording, Edits { trace: Trace::Keep, ..Edits::default() }, tell)?;
    }
    for &step in &steps {
        let (mut session, mut editor) = (None, editor(step, &source, to_file)?);
        let mut edits = Edits::default();
        if let Some(editor) = &mut editor {
            let is_decoded_later = options.itrace.is_some() && step != Step::Relocate;
            edits.trace = if is_decoded_later { Trace::Keep } else { Trace::Refuse };
            edits.editor = Some(&mut **editor);
        } else {
            edits.stamper = Stamper::new(options, recording.names.as_deref(), to_file);
            if adding_reads {
                let session = session.insert(session_for_adding(&source)?);
                prepare_additions(&mut edits, session, &source, only_sampled, output.directory(), tell)?;
            }
        }
        if Some(&step) == steps.last() {
            let failed = |cause| Error::Write { path: output.path().into(), cause };
            copy::copy(recording, sink, edits, tell).map_err(|stop| stop.or(failed))?;
            session.iter().for_each(|session| tell(Notice::Read(session)));
            break;
        }
        recording = source.spool(recording, edits, tell)?;
        session.iter().for_each(|session| tell(Notice::Read(session)));
    }
    unplaced.place().map(drop).map_err(not_created)
}

fn editor(step: Step, source: &Source, to_file: bool) -> Result<Option<Box<dyn Editor>>, Error> {
    Ok(match step {
        Step::MergeWaits => Some(Box::new(waits::WaitMerger::new(source)?)),
        Step::ConvertCallchains => Some(Box::new(callchains::Converter::new(source)?)),
        Step::Add => None,
        Step::Relocate => Some(Box::new(aslr::Relocator::new(source, to_file)?)),
    })
}

fn session_for_adding(source: &Source) -> Result<Session, Error> {
    let itrace = source.options.itrace.clone().map(|itrace| ferf_itrace::Options { stored: true, ..itrace });
    source.session(ferf_samples::Options { itrace, only_dumps: true, ..Default::default() })
}

/// Fills in the edits that depend on samples, dumps or a trace. `directory` takes the files for generated code that
/// cannot go beside their dump.
fn prepare_additions<'a>(
    edits: &mut Edits<'a>,
    session: &'a mut Session,
    source: &Source,
    only_sampled: bool,
    directory: &Path,
    tell: Tell,
) -> Result<(), Error> {
    let options = source.options;
    if only_sampled {
        edits.stamper.wanted = Some(build_ids::sampled_paths(session)?);
    }
    if options.mmap2_ids == BuildIds::Sampled {
        // A session gives out its samples only once.
        let mut second = only_sampled.then(|| session_for_adding(source)).transpose()?;
        edits.stamper.used = Some(UsedMappings::of(second.as_mut().unwrap_or(session))?);
    }
    if options.jit {
        session.skim()?;
        edits.splicer = Splicer::new(session, &jitted::write_all(session, directory, tell)?);
    }
    if session.decoded().is_some() {
        (edits.trace, edits.strip) = (Trace::Decode(session), options.strip);
    } else if options.strip {
        return Err(Error::Unsuited(Diagnostic::new(
            "--strip would leave no samples, because the recording has no hardware trace that ferf can decode",
            "leave out --strip",
        )));
    }
    Ok(())
}
