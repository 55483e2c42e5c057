//! `/tmp/perf-PID.map`: lines of `START SIZE NAME` that a JIT writes for its code.

use std::io::{Read, Seek};
use std::ops::Range;
use std::time::SystemTime;

use ferf_elf::{Claim, LinkAddress, Missing, Names, Segment, Symbol, Table, files};

use crate::map_line::{Line, lines};
use crate::reuse::contested;
use crate::{Locator, Ranges};

impl Locator {
    /// Reads the process's map. `started` is when the process did, if the recording holds that.
    pub fn load_map(&self, pid: i32, started: Option<SystemTime>) -> Result<Table, Missing> {
        let opened = self.open_map(pid, started);
        let mut found =
            opened.map_err(|why| if why == Missing::NotFound { Missing::NoJitMap } else { why })?;
        let mut text = Vec::new();
        let read = found.file.rewind().and_then(|()| found.file.read_to_end(&mut text));
        read.map_err(|error| files::unreadable(&found.path, &error))?;
        let lines = lines(&text);
        let overlaps = contested(&lines);
        let ambiguous = overlaps.iter().map(|(range, name)| Line { range: range.clone(), name });
        Ok(table(newest(lines.into_iter().chain(ambiguous)).into_iter()))
    }
}

/// Makes a table in which each of `functions` has a start of its own.
pub(crate) fn table<'a>(functions: impl Iterator<Item = (Range<u64>, &'a [u8])>) -> Table {
    let mut names = Names::default();
    let symbols = functions.map(|(range, name)| Symbol {
        start: LinkAddress(range.start),
        size: (range.end - range.start) as u32,
        name: names.add(&[name]),
        source: 0,
        claim: Claim::Global,
        open_ended: false,
    });
    Table::new(symbols.collect(), vec![names.into_bytes()], vec![Segment::shifted(0, 0)])
}

/// Returns each entry from the first to the last of its bytes that no later entry covers. Whatever starts between those
/// is newer, so a table's rule that the innermost symbol wins picks the newest.
fn newest<'a>(lines: impl Iterator<Item = Line<'a>>) -> Vec<(Range<u64>, &'a [u8])> {
    let (mut entries, mut visible) = (Vec::new(), Ranges::default());
    for Line { range, name } in lines {
        visible.insert(range, entries.len());
        entries.push((0..0, name));
    }
    for (part, entry) in visible.within(0..u64::MAX) {
        let (span, _) = &mut entries[entry];
        *span = if span.end == 0 { part } else { span.start..part.end };
    }
    entries.retain(|(span, _)| !span.is_empty());
    entries
}
