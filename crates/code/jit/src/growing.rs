//! A map that is read beside a running recorder, while its runtime adds to it.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use rustix::time::ClockId;

use crate::map_line::lines;
use crate::reuse::{Timeline, look};
use crate::{Dump, Locator, LogWriter, Placement};

/// Looking for a map takes far longer than reading on in one, and many runtimes never write any.
const SEARCH_INTERVAL: u64 = 500_000_000;

/// Its times are on the monotonic clock.
pub struct GrowingMap {
    pid: i32,
    file: Option<File>,
    /// It is the start of a line whose end has not been written.
    rest: Vec<u8>,
    timeline: Timeline,
    last_look: u64,
    next_search: u64,
    /// It is true if the process was running before the recording, so that what its map has at first is all in the
    /// past.
    is_old: bool,
}

fn now() -> u64 {
    Duration::try_from(rustix::time::clock_gettime(ClockId::Monotonic))
        .map_or(0, |time| time.as_nanos() as u64)
}

impl GrowingMap {
    pub fn new(pid: i32, is_old: bool) -> GrowingMap {
        let (file, rest, timeline) = Default::default();
        GrowingMap { pid, file, rest, timeline, last_look: 0, next_search: 0, is_old }
    }

    /// Returns what the map has gained since the last call, in order of time.
    pub fn read(&mut self, locator: &Locator) -> Vec<Placement> {
        if self.file.is_none() && now() >= self.next_search {
            self.file = locator.open_map(self.pid, None).ok().map(|found| found.file);
            self.next_search = now() + SEARCH_INTERVAL;
        }
        let is_old = std::mem::take(&mut self.is_old);
        let Some(file) = &mut self.file else { return Vec::new() };
        let known = self.rest.len() as u64;
        let read_on = || {
            // What was read before an error is kept, and the next look goes on from there.
            let _ = file.read_to_end(&mut self.rest);
            self.rest.len() as u64
        };
        let (_, time) = look(known, read_on, now);
        let (after, by) = (std::mem::replace(&mut self.last_look, time), if is_old { 0 } else { time });
        let (whole, mut log) =
            (memchr::memrchr(b'\n', &self.rest).map_or(0, |at| at + 1), LogWriter::new(None));
        self.timeline.add(&lines(&self.rest[..whole]), after, by, &mut log);
        self.rest = self.rest.split_off(whole);
        log.finish().map_or_else(Vec::new, |records| Dump::stored(self.pid, b"", records).1)
    }
}
