//! What can be wrong with a recording.

use std::io;
use std::path::PathBuf;

use ferf_diagnostic::{Diagnostic, diagnostic};

/// An `Error` is a reason why a recording cannot be read on.
#[derive(Debug)]
pub enum Error {
    Open { path: PathBuf, cause: io::Error },
    NotOwned(PathBuf),
    Read { path: PathBuf, cause: io::Error },
    Foreign { path: PathBuf, kind: &'static str, fix: &'static str },
    Damaged { path: PathBuf, offset: u64, what: String },
    TooNew { path: PathBuf, event: String, part: String },
    TooLarge { path: PathBuf, what: String, fix: &'static str },
}

ferf_diagnostic::error_type!(Error);

impl From<&Error> for Diagnostic {
    fn from(error: &Error) -> Diagnostic {
        match error {
            Error::Open { path, cause } => diagnostic!("failed to open {}", path.display()).because(cause),
            Error::NotOwned(path) => {
                diagnostic!("File {} not owned by current user or root (use -f to override)", path.display())
            }
            Error::Read { path, cause } => diagnostic!("cannot read {}", path.display()).because(cause),
            Error::Foreign { path, kind, fix } => {
                diagnostic!("{} is {kind}, not a perf.data recording", path.display()).fix(*fix)
            }
            Error::Damaged { path, offset, what } => {
                diagnostic!("{} is damaged at offset {offset:#x}: {what}", path.display())
                    .fix("copy or record it again")
            }
            Error::TooNew { path, event, part } => diagnostic!(
                "{} is from a later kernel: its event `{event}` sets {part}, which ferf does not know, \
                 so its records cannot be read",
                path.display()
            )
            .fix("use a later ferf, or record without the option that sets it"),
            Error::TooLarge { path, what, fix } => {
                diagnostic!("{} is past a limit: {what}", path.display()).fix(*fix)
            }
        }
    }
}

/// A `Flaw` is a reason why a recording that can be read may lack something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flaw {
    Unfinished,
    Cut(u64),
    FeaturesCut,
    CompressedCut,
    NamesDamaged,
}

ferf_diagnostic::error_type!(Flaw);

impl From<&Flaw> for Diagnostic {
    fn from(flaw: &Flaw) -> Diagnostic {
        match flaw {
            Flaw::Unfinished => diagnostic!(
                "the recorder did not finish this file: it was killed, ran out of space or is still running"
            ),
            Flaw::Cut(offset) => diagnostic!(
                "the recording is cut short at offset {offset:#x}; only the records before that are used"
            ),
            Flaw::FeaturesCut => diagnostic!(
                "the recording is cut short after its samples: event names, build ids or machine facts can be missing"
            ),
            Flaw::CompressedCut => diagnostic!("the compressed data ends inside a record, which is left out"),
            Flaw::NamesDamaged => Diagnostic::new(
                "the names that the recording holds are damaged, so its files are asked instead",
                "copy it again",
            ),
        }
    }
}

const RECORD_AGAIN: &str = "give the file that `record` wrote";

/// These are the kinds of file that are mistaken for recordings: their first bytes, their name and what to do.
const FOREIGN: &[(&[u8], &str, &str)] = &[
    (
        b"\x1f\x8b",
        "gzip-compressed data",
        "unpack it with `gunzip`, or pipe it: `zcat FILE | ferf report -i -`",
    ),
    (b"\x28\xb5\x2f\xfd", "zstd-compressed data", "unpack it with `unzstd`"),
    (b"\xfd7zXZ\0", "xz-compressed data", "unpack it with `unxz`"),
    (b"BZh", "bzip2-compressed data", "unpack it with `bunzip2`"),
    (b"PK\x03\x04", "a zip archive", "unpack it with `unzip`"),
    (b"\x7fELF", "an ELF program or library", RECORD_AGAIN),
    (b"\x17\x08\x44tracing", "a trace-cmd trace", "read it with `trace-cmd report`"),
    (b"PERFFILE", "in the format of perf before Linux 3.4", "convert it with `perf inject -i FILE -o NEW`"),
    (b"DTiJ", "a jitdump file", RECORD_AGAIN),
];

/// Names the file that starts with `start`, which is not a recording's magic number.
pub(crate) fn foreign(path: PathBuf, start: &[u8]) -> Error {
    let (kind, fix) = match FOREIGN.iter().find(|(magic, ..)| start.starts_with(magic)) {
        Some(&(_, kind, fix)) => (kind, fix),
        None if start.is_empty() => ("empty", "record it again"),
        None if start.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) => {
            ("text", RECORD_AGAIN)
        }
        None => ("an unknown kind of file", RECORD_AGAIN),
    };
    Error::Foreign { path, kind, fix }
}
