//! The recordings that need the cache's entries, and the entries that the cap has evicted.
//!
//! Both lists are stored formats: `docs/reference/format.md` describes them.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use ferf_abi::BuildId;
use ferf_elf::Stamp;
use foldhash::HashMap;

use crate::atomic::replace;
use crate::ledger::LEDGER;
use crate::{Cache, parse_id};

const RECORDINGS: &str = ".ferf-recordings";
const EVICTED: &str = ".ferf-evicted";
/// Beyond this size, the list of recordings is worth thinning out even if nothing has to be evicted.
const LONG_LIST: u64 = 256 << 10;
const MAX_EVICTED: usize = 4096;

/// A `Dependent` holds a recording, and the builds that it needs.
pub(crate) struct Dependent {
    pub path: PathBuf,
    /// These two find it again after it is renamed, as to `.old`.
    inode: u64,
    modified: i64,
    pub ids: Vec<BuildId>,
}

impl Dependent {
    fn parse(line: &str) -> Option<Dependent> {
        let mut words = line.split_ascii_whitespace();
        let (inode, modified) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        let ids = words.next()?.split(',').filter_map(parse_id).collect();
        Some(Dependent {
            path: OsStr::from_bytes(&hex::decode(words.next()?).ok()?).into(),
            inode,
            modified,
            ids,
        })
    }

    fn line(&self) -> String {
        let ids = Vec::from_iter(self.ids.iter().map(BuildId::to_string)).join(",");
        format!("{} {} {ids} {}\n", self.inode, self.modified, hex::encode(self.path.as_os_str().as_bytes()))
    }
}

fn file_key(path: &Path) -> Option<(u64, i64)> {
    path.metadata().ok().map(|status| (status.ino(), Stamp::of(&status).modified))
}

fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The list has the paths of a user's recordings, which others need not see.
fn private() -> fs::OpenOptions {
    File::options().append(true).create(true).mode(0o600).clone()
}

impl Cache {
    /// Notes that a recording needs these builds. While it exists, the only copy of one is never evicted.
    pub fn note_recording(&self, recording: &Path, ids: impl Iterator<Item = BuildId>) -> io::Result<()> {
        let mut ids: Vec<BuildId> = ids.filter(|&id| self.link(id).is_symlink()).collect();
        let found = recording.canonicalize().ok().and_then(|path| Some((file_key(&path)?, path)));
        let Some(((inode, modified), path)) = found.filter(|_| !ids.is_empty()) else { return Ok(()) };
        ids.sort_unstable_by_key(|id| *id.padded());
        ids.dedup();
        let (list, line) = (self.root.join(RECORDINGS), Dependent { path, inode, modified, ids }.line());
        match private().open(&list) {
            Ok(mut file) => file.write_all(line.as_bytes()),
            // A run under sudo may have left the list to root. It can be replaced, though not changed.
            Err(_) => replace(&list, |partial| {
                private().open(partial)?.write_all((read_text(&list) + &line).as_bytes())
            }),
        }
    }

    /// Works like [`Self::note_recording`] for a recording that is being read, which may have been copied, moved, or
    /// made by perf.
    pub fn note_reading(&self, recording: &Path, ids: impl Iterator<Item = BuildId>) -> io::Result<()> {
        // A cache that only perf has filled evicts nothing.
        if !self.root.join(LEDGER).exists() {
            return Ok(());
        }
        let key = file_key(recording);
        let listed = read_text(&self.root.join(RECORDINGS));
        let own = listed
            .lines()
            .filter_map(Dependent::parse)
            .filter(|known| Some((known.inode, known.modified)) == key);
        let known: Vec<BuildId> =
            own.filter(|known| file_key(&known.path) == key).flat_map(|known| known.ids).collect();
        self.note_recording(recording, ids.filter(|id| !known.contains(id)))
    }

    pub(crate) fn lists_many_recordings(&self) -> bool {
        self.root.join(RECORDINGS).metadata().is_ok_and(|status| status.len() > LONG_LIST)
    }

    /// Returns the recordings that are still in their directories, under any name. The others are dropped from the
    /// list.
    pub(crate) fn dependents(&self) -> Vec<Dependent> {
        let (list, mut directories) = (self.root.join(RECORDINGS), HashMap::default());
        let still_there = |dependent: Dependent| {
            let key = (dependent.inode, dependent.modified);
            if file_key(&dependent.path) == Some(key) {
                return Some(dependent);
            }
            let files = directories.entry(dependent.path.parent()?.to_owned()).or_insert_with_key(
                |directory: &PathBuf| {
                    let paths =
                        directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
                    HashMap::from_iter(paths.filter_map(|path| Some((file_key(&path)?, path))))
                },
            );
            Some(Dependent { path: files.get(&key)?.clone(), ..dependent })
        };
        let dependents: Vec<_> =
            read_text(&list).lines().filter_map(Dependent::parse).filter_map(still_there).collect();
        let text: String = dependents.iter().map(Dependent::line).collect();
        // A list that stays longer than it need be does no harm.
        let _ = replace(&list, |partial| private().open(partial)?.write_all(text.as_bytes()));
        dependents
    }

    pub(crate) fn note_evicted(&self, ids: &[BuildId]) -> io::Result<()> {
        let (list, new) = (self.root.join(EVICTED), ids.iter().map(BuildId::to_string));
        let lines: Vec<String> = read_text(&list).lines().map(str::to_owned).chain(new).collect();
        let text = lines[lines.len().saturating_sub(MAX_EVICTED)..].join("\n") + "\n";
        replace(&list, |partial| fs::write(partial, text))
    }

    /// Returns whether the cache had this build, until the cap made room for others.
    pub fn has_evicted(&self, id: BuildId) -> bool {
        read_text(&self.root.join(EVICTED)).lines().any(|line| parse_id(line.trim()) == Some(id))
    }
}
