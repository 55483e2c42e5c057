//! Storing one recording's files, within a cap on all that recordings have stored.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ferf_abi::BuildId;
use ferf_kallsyms::LiveKallsyms;
use foldhash::HashSet;

use crate::ledger::Ledger;
use crate::{Cache, Original, RecordedFile};

/// A `LeftOut` is a file that the cap had no room for.
#[derive(Debug, PartialEq, Eq)]
pub struct LeftOut {
    pub path: PathBuf,
    pub bytes: u64,
    /// It is true if only its separate debug file was left out.
    pub debug: bool,
}

/// An `IntakeReport` holds what the user should hear of the cap.
#[derive(Default)]
pub struct IntakeReport {
    pub left_out: Vec<LeftOut>,
    /// It holds the recordings that keep the cache above its cap, because it has the only copies of their files.
    pub pinning: Vec<PathBuf>,
}

/// An `Intake` takes files in until [`Self::finish`]. From the first, other recorders wait.
pub struct Intake {
    cache: Cache,
    cap: u64,
    kallsyms: Arc<LiveKallsyms>,
    ledger: Option<Ledger>,
    /// It holds the recording's builds, and how much of the cap they take.
    needed: HashSet<BuildId>,
    taken: u64,
    left_out: Vec<LeftOut>,
}

impl Intake {
    pub fn new(cache: Cache, cap: u64, kallsyms: Arc<LiveKallsyms>) -> Intake {
        Intake {
            cache,
            cap,
            kallsyms,
            ledger: None,
            needed: HashSet::default(),
            taken: 0,
            left_out: Vec::new(),
        }
    }

    pub fn root(&self) -> &Path {
        self.cache.root()
    }

    /// Stores what the cache lacks of `object`, if there is room and this machine still has the recorded build.
    pub fn add<'a>(&mut self, object: impl Into<RecordedFile<'a>>) -> io::Result<()> {
        let object = &object.into();
        let Some(id) = object.build_id.filter(|id| !self.needed.contains(id)) else { return Ok(()) };
        let mut ledger = match self.ledger.take().map_or_else(|| Ledger::open(&self.cache), Ok) {
            Ok(ledger) => ledger,
            // A cache that cannot be written is good enough if it has the file.
            Err(error) if error.kind() != io::ErrorKind::TimedOut && self.cache.holds(id) => return Ok(()),
            Err(error) => return Err(error),
        };
        let line = ledger
            .lines
            .iter()
            .find(|line| line.id == id)
            .filter(|line| Ledger::is_current(&self.cache, line));
        let counted = line.map(|line| line.bytes);
        let added = self.cache.lacking(object, &self.kallsyms).and_then(|lacking| match (lacking, counted) {
            (Some(original), _) => self.store(original, counted, &mut ledger),
            (None, Some(bytes)) => {
                self.taken = self.taken.saturating_add(bytes);
                self.needed.insert(id);
                Ok(())
            }
            (None, None) => Ok(()),
        });
        self.ledger = Some(ledger);
        added
    }

    /// `counted` is what the ledger has for an entry of this build that is there already.
    fn store(&mut self, mut original: Original, counted: Option<u64>, ledger: &mut Ledger) -> io::Result<()> {
        self.needed.insert(original.id);
        let (room, mut bytes) = (self.cap.saturating_sub(self.taken), original.main.size()?);
        if bytes > room {
            self.left_out.push(LeftOut { path: original.path, bytes, debug: false });
            return Ok(());
        }
        match original.debug.as_ref().map_or(Ok(0), |debug| debug.size())? {
            more if more <= room - bytes => bytes += more,
            more => {
                self.left_out.push(LeftOut { path: original.path.clone(), bytes: more, debug: true });
                original.debug = None;
            }
        }
        // Evicting takes a whole entry, so one in which somebody has put a file is not ours.
        let holds_files = |directory: PathBuf| {
            let mut files = directory.read_dir().into_iter().flatten().flatten();
            files.any(|file| !file.file_name().as_encoded_bytes().starts_with(b"."))
        };
        let shared = counted.is_none()
            && (holds_files(self.cache.link(original.id))
                || holds_files(self.root().join(original.directory()?)));
        let (stored, bytes) = (self.cache.store(&original), bytes.max(counted.unwrap_or(0)));
        self.taken += bytes;
        if shared { stored } else { stored.and(ledger.claim(original.id, bytes)) }
    }

    /// Notes that `recording` needs the entries, and evicts those of earlier recordings until the cap is kept.
    pub fn finish(self, recording: &Path) -> io::Result<IntakeReport> {
        let Intake { cache, cap, ledger, needed, left_out, .. } = self;
        let mut report = IntakeReport { left_out, pinning: Vec::new() };
        let Some(mut ledger) = ledger else { return Ok(report) };
        let noted = ledger.touch(&needed).and(cache.note_recording(recording, needed.iter().copied()));
        // The entries themselves are looked at only when some may have to go.
        if ledger.total() <= cap && !cache.lists_many_recordings() {
            return noted.map(|()| report);
        }
        ledger.drop_stale();
        let dependents = cache.dependents();
        let in_use: HashSet<BuildId> =
            dependents.iter().flat_map(|dependent| &dependent.ids).copied().collect();
        // What no recording needs goes first, and in each of the two groups the least recently used.
        let mut candidates: Vec<_> =
            ledger.lines.iter().filter(|line| !needed.contains(&line.id)).copied().collect();
        candidates.sort_by_key(|line| in_use.contains(&line.id));
        let (mut excess, mut failure) = (ledger.total().saturating_sub(cap), noted);
        let (mut evicted, mut pinned) = (Vec::new(), HashSet::default());
        for line in candidates {
            if excess == 0 {
                break;
            }
            let entry = cache.find(line.id);
            if in_use.contains(&line.id) && entry.as_ref().is_some_and(|entry| !cache.has_original(entry)) {
                pinned.insert(line.id);
            } else if let Err(error) = entry.map_or(Ok(()), |entry| cache.delete(&entry)) {
                failure = Err(error);
            } else {
                excess = excess.saturating_sub(line.bytes);
                evicted.push(line.id);
            }
        }
        if excess > 0 {
            let pinning =
                dependents.into_iter().filter(|dependent| dependent.ids.iter().any(|id| pinned.contains(id)));
            report.pinning = pinning.map(|dependent| dependent.path).collect();
            report.pinning.sort();
            report.pinning.dedup();
        }
        if !evicted.is_empty() {
            failure = failure.and(cache.note_evicted(&evicted));
            ledger.drop_stale();
        }
        ledger.save().and(failure).map(|()| report)
    }
}
