//! What can be wrong with a recording.

use std::io;
use std::path::PathBuf;

/// A reason why a recording cannot be read on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("failed to open {}: {cause}", path.display())]
    Open { path: PathBuf, cause: io::Error },
    #[error("File {} not owned by current user or root (use -f to override)", .0.display())]
    NotOwned(PathBuf),
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is {kind}, not a perf.data recording\n   fix: {fix}", path.display())]
    Foreign { path: PathBuf, kind: &'static str, fix: &'static str },
    #[error("{} is damaged at offset {offset:#x}: {what}\n   fix: copy or record it again", path.display())]
    Damaged { path: PathBuf, offset: u64, what: String },
    #[error(
        "{} is from a later kernel: its event `{event}` sets {part}, which ferf does not know, so its records cannot be read\n   \
         fix: use a later ferf, or record without the option that sets it",
        path.display()
    )]
    TooNew { path: PathBuf, event: String, part: String },
    #[error("{} is past a limit: {what}\n   fix: {fix}", path.display())]
    TooLarge { path: PathBuf, what: String, fix: &'static str },
}

/// A reason why a recording that can be read may lack something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("the recorder did not finish this file: it was killed, ran out of space or is still running")]
    Unfinished,
    #[error("the recording is cut short at offset {0:#x}; only the records before that are used")]
    Cut(u64),
    #[error(
        "the recording is cut short after its samples: event names, build ids or machine facts can be missing"
    )]
    FeaturesCut,
    #[error("the compressed data ends inside a record, which is left out")]
    CompressedCut,
    #[error(
        "the names that the recording holds are damaged, so its files are asked instead\n   fix: copy it again"
    )]
    NamesDamaged,
}

const RECORD_AGAIN: &str = "give the file that `record` wrote";

/// The kinds of file that are mistaken for recordings: their first bytes, their name and what to do.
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
