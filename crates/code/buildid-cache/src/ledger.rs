//! The list of the entries that `record` added, which are the only ones that may be evicted.
//!
//! It is a stored format: `docs/reference/format.md` describes it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use ferf_abi::BuildId;
use foldhash::HashSet;

use crate::atomic::replace;
use crate::{Cache, parse_id};

pub(crate) const LEDGER: &str = ".ferf-ledger";
const LOCK: &str = ".ferf-lock";
/// Another recorder may be copying gigabytes, but it may also be stopped.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Line {
    pub id: BuildId,
    pub bytes: u64,
    /// It says when the entry's link was made, in nanoseconds. Whoever stores the build anew makes a new link.
    linked: i64,
}

impl Line {
    fn parse(text: &str) -> Option<Line> {
        let mut words = text.split_ascii_whitespace();
        let (id, bytes, linked) = (words.next()?, words.next()?, words.next()?);
        Some(Line { id: parse_id(id)?, bytes: bytes.parse().ok()?, linked: linked.parse().ok()? })
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} {} {}", self.id, self.bytes, self.linked)
    }
}

/// While one is open, no other ferf changes the cache.
pub(crate) struct Ledger {
    cache: Cache,
    /// The least recently used comes first.
    pub lines: Vec<Line>,
    /// These are the lines that the file holds.
    saved: Vec<Line>,
    _lock: File,
}

fn lock(cache: &Cache) -> io::Result<File> {
    fs::create_dir_all(&cache.root)?;
    let path = cache.root.join(LOCK);
    // A run under sudo may have left the file to root, and reading is enough to lock it on a local disk.
    let file = File::options().append(true).create(true).open(&path);
    let file = file.or_else(|error| File::open(&path).map_err(|_| error))?;
    let start = Instant::now();
    // On a file system without locks, the worst outcome is a lost line, whose entry is then never evicted.
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        if start.elapsed() > PATIENCE {
            let why = format!("another process has held {} for {PATIENCE:?}", path.display());
            return Err(io::Error::new(io::ErrorKind::TimedOut, why));
        }
        thread::sleep(Duration::from_millis(5));
    }
    Ok(file)
}

fn link_time(cache: &Cache, id: BuildId) -> io::Result<i64> {
    let status = cache.link(id).symlink_metadata()?;
    Ok(status.mtime().wrapping_mul(1_000_000_000).wrapping_add(status.mtime_nsec()))
}

impl Ledger {
    pub fn open(cache: &Cache) -> io::Result<Ledger> {
        let lock = lock(cache)?;
        let text = match fs::read(cache.root.join(LEDGER)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let saved: Vec<Line> = String::from_utf8_lossy(&text).lines().filter_map(Line::parse).collect();
        let mut seen = HashSet::default();
        let mut lines: Vec<Line> = saved.iter().rev().filter(|line| seen.insert(line.id)).copied().collect();
        lines.reverse();
        Ok(Ledger { cache: cache.clone(), lines, saved, _lock: lock })
    }

    /// Notes a new entry, and at once on disk: the recorder may be killed before it has stored the rest.
    pub fn claim(&mut self, id: BuildId, bytes: u64) -> io::Result<()> {
        let line = Line { id, bytes, linked: link_time(&self.cache, id)? };
        self.lines.retain(|line| line.id != id);
        self.lines.push(line);
        self.append(1)
    }

    /// Makes these entries the most recently used.
    pub fn touch(&mut self, ids: &HashSet<BuildId>) -> io::Result<()> {
        let is_used = |line: &Line| ids.contains(&line.id);
        let Some(first) = self.lines.iter().position(is_used) else { return Ok(()) };
        let (places, used): (_, Vec<Line>) =
            (self.lines.len() - first, self.lines.extract_if(first.., |line| is_used(line)).collect());
        self.lines.extend(&used);
        if used.len() == places { Ok(()) } else { self.append(used.len()) }
    }

    /// Writes the last `count` lines, which void the earlier ones for their ids. That is quicker than rewriting a
    /// long ledger, which is left until half of it is void.
    fn append(&mut self, count: usize) -> io::Result<()> {
        let new = &self.lines[self.lines.len() - count..];
        match File::options().append(true).create(true).open(self.cache.root.join(LEDGER)) {
            Ok(mut file) if self.saved.len() <= 2 * self.lines.len() => {
                self.saved.extend(new);
                file.write_all(new.iter().map(Line::to_string).collect::<String>().as_bytes())
            }
            // One that is root's can be replaced, though not changed.
            _ => self.save(),
        }
    }

    /// Makes an entry one that is never evicted.
    pub fn forget(&mut self, id: BuildId) -> io::Result<()> {
        self.lines.retain(|line| line.id != id);
        self.save()
    }

    /// Returns whether the entry is still the one that `record` added, and nobody else has added it since.
    pub fn is_current(cache: &Cache, line: &Line) -> bool {
        // perf leaves `probes` in each entry that it adds, even in one that was there already.
        link_time(cache, line.id).is_ok_and(|time| time == line.linked)
            && !cache.entry(line.id, "probes").exists()
    }

    pub fn drop_stale(&mut self) {
        self.lines.retain(|line| Ledger::is_current(&self.cache, line));
    }

    pub fn total(&self) -> u64 {
        self.lines.iter().fold(0, |sum, line| sum.saturating_add(line.bytes))
    }

    pub fn save(&mut self) -> io::Result<()> {
        if self.lines != self.saved {
            let text: String = self.lines.iter().map(Line::to_string).collect();
            replace(&self.cache.root.join(LEDGER), |partial| fs::write(partial, text))?;
            self.saved.clone_from(&self.lines);
        }
        Ok(())
    }
}
