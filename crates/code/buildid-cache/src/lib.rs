//! perf's build-id cache, `~/.debug`, which keeps a recorded file readable after it is rebuilt.
//!
//! An entry is the directory `PATH/ID`, and `.build-id/I/D` links to it. It holds the file as `elf`, `vdso` or
//! `kallsyms`, and any separate debug file as `debug`. `probes` has the probes that were cached for it.

#![forbid(unsafe_code)]

mod archive;
mod atomic;
mod entries;
mod intake;
mod kcore;
mod ledger;
mod original;
mod probes;
mod recordings;
mod store;
mod unpack;

use std::env;
use std::path::{Path, PathBuf};

pub use archive::Bundle;
pub use entries::Entry;
use ferf_abi::BuildId;
pub use intake::{Intake, IntakeReport, LeftOut};
pub use kcore::KcoreSource;
pub use original::{Original, RecordedFile, RecordedKind};
pub use probes::CachedProbe;

#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
}

const LINKS: &str = ".build-id";

/// Returns `ab/cdef`, as both the cache and `/usr/lib/debug` file a build id.
pub fn split_id(id: BuildId) -> String {
    let text = id.to_string();
    format!("{}/{}", &text[..2], &text[2..])
}

/// Returns the ids that a recorded one may stand for: older perf pads a 16-byte id to 20.
pub fn spellings(id: BuildId) -> impl Iterator<Item = BuildId> {
    let shorter = id.as_bytes().strip_suffix(&[0; 4]).and_then(BuildId::new);
    [id].into_iter().chain(shorter)
}

/// Returns the id that is written as `text`, and in no other way.
fn parse_id(text: &str) -> Option<BuildId> {
    let mut bytes = [0; BuildId::MAX];
    let bytes = bytes.get_mut(..text.len() / 2)?;
    hex::decode_to_slice(text, bytes).ok()?;
    BuildId::new(bytes).filter(|_| !text.bytes().any(|digit| digit.is_ascii_uppercase()))
}

impl Cache {
    pub fn at(root: PathBuf) -> Cache {
        Cache { root }
    }

    /// Returns the cache in `root`. It is `None` for `/dev/null`, which turns the cache off.
    pub fn named(root: PathBuf) -> Option<Cache> {
        (root != Path::new("/dev/null")).then(|| Cache::at(root))
    }

    /// Returns the directory that the environment names.
    pub fn named_by_environment() -> Option<PathBuf> {
        env::var_os("PERF_BUILDID_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from)
    }

    /// Returns the cache that perf uses. Returns `None` if there is no home, or if it is turned off by naming
    /// `/dev/null`.
    pub fn of_user() -> Option<Cache> {
        Cache::named(Cache::named_by_environment().or_else(|| Some(env::home_dir()?.join(".debug")))?)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn link(&self, id: BuildId) -> PathBuf {
        self.root.join(LINKS).join(split_id(id))
    }

    /// `file` is `elf`, `debug`, `vdso` or `kallsyms`.
    pub fn entry(&self, id: BuildId, file: &str) -> PathBuf {
        self.link(id).join(file)
    }
}
