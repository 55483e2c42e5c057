//! Addresses that several lines of a map claim, because the runtime has put new code where old code was.
//!
//! A map has no times. Where a recorder has watched it grow, each line is known to have appeared between two looks,
//! and that gives a log like a jitdump's. Wherever it is not known which code was there, the name lists the candidates.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::map_line::{Line, lines};
use crate::{LogWriter, Ranges};

/// The name of an address starts with this if the address may have held any of several functions.
pub const AMBIGUOUS: &[u8] = b"[ambiguous] ";

/// A `Growth` is a look at a map that found it longer than the look before. Times are on the samples' clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Growth {
    pub size: u64,
    /// The new lines were written after the first of these times, and by the second.
    pub after: u64,
    pub by: u64,
}

/// Looks at a map whose size was `known`, and returns its size with a time at which it had exactly that size.
///
/// That time lies between two equal sizes. One instant must end a look's doubt and start the next one's, however long the
/// looking thread is held up, or a line would count as certain after its successor has been written.
pub fn look(mut known: u64, mut size: impl FnMut() -> u64, mut now: impl FnMut() -> u64) -> (u64, u64) {
    // No runtime writes a line for each of this many system calls of ours, and no other writer may hold up a recorder.
    const TRIES: usize = 1000;
    for _ in 0..TRIES {
        let time = now();
        if std::mem::replace(&mut known, size()) == known {
            return (known, time);
        }
    }
    (known, now())
}

/// Returns the parts that lines of different names cover, each with a name that lists those.
pub(crate) fn contested(lines: &[Line]) -> Vec<(Range<u64>, Vec<u8>)> {
    const LISTED: usize = 3;
    let ends = |(line, number): (&Line, usize)| [(line.range.start, number), (line.range.end, number)];
    let mut borders: Vec<(u64, usize)> = lines.iter().zip(0..).flat_map(ends).collect();
    borders.sort_unstable();
    // The lines that cover the address, by name.
    let (mut covering, mut parts) = (BTreeMap::<&[u8], BTreeSet<usize>>::new(), Vec::new());
    for (&(address, number), &(next, _)) in borders.iter().zip(borders.iter().skip(1)) {
        let name = lines[number].name;
        let numbers = covering.entry(name).or_default();
        if !numbers.insert(number) && numbers.remove(&number) && numbers.is_empty() {
            covering.remove(name);
        }
        if covering.len() > 1 && address < next {
            let mut name =
                [AMBIGUOUS, &Vec::from_iter(covering.keys().copied().take(LISTED)).join(&b" or "[..])]
                    .concat();
            if let more @ 1.. = covering.len().saturating_sub(LISTED) {
                name.extend(format!(" or {more} more").bytes());
            }
            parts.push((address..next, name));
        }
    }
    parts
}

/// A `Timeline` turns a map's lines into a log, as they appear.
#[derive(Default)]
pub(crate) struct Timeline {
    /// It holds what each address has now, as a place in `names`.
    present: Ranges<usize>,
    names: Vec<Box<[u8]>>,
}

impl Timeline {
    /// Takes in the lines that were written between two times.
    pub fn add(&mut self, new: &[Line], after: u64, by: u64, log: &mut LogWriter) {
        let (mut spans, mut doubtful) = (Ranges::default(), Ranges::default());
        if after < by {
            new.iter().for_each(|line| spans.insert(line.range.clone(), ()));
            let replaced = spans.within(0..u64::MAX).flat_map(|(span, ())| self.present.within(span));
            let replaced = replaced.map(|(range, name)| Line { range, name: &self.names[name] });
            for (range, name) in contested(&Vec::from_iter(replaced.chain(new.iter().cloned()))) {
                log.load(after, range.clone(), &name, &[]);
                doubtful.insert(range, ());
            }
        }
        for Line { range, name } in new.iter().cloned() {
            // Where no other code can have run, a line holds from the earlier time on.
            let is_certain = doubtful.within(range.clone()).next().is_none();
            log.load(if is_certain { after } else { by }, range.clone(), name, &[]);
            self.present.insert(range, self.names.len());
            self.names.push(name.into());
        }
    }
}

/// Returns the log of a map that grew like this. It has only the lines that share addresses, unless `all` are wanted.
/// What follows the last growth was written at an unknown time after it.
pub fn log_of_map(text: &[u8], growths: &[Growth], all: bool) -> Option<Vec<u8>> {
    let mut shared = Ranges::default();
    contested(&lines(text)).into_iter().for_each(|(range, _)| shared.insert(range, ()));
    let unseen = Growth { size: u64::MAX, after: growths.last().map_or(0, |last| last.by), by: u64::MAX };
    let (mut log, mut timeline, mut done) = (LogWriter::new(None), Timeline::default(), 0);
    for &Growth { size, after, by } in growths.iter().chain([&unseen]) {
        // A buffered writer stops anywhere, and a line has appeared once its first bytes have.
        let seen = size.clamp(done as u64, text.len() as u64) as usize;
        let end =
            memchr::memchr(b'\n', &text[seen.saturating_sub(1)..]).map_or(text.len(), |at| seen.max(1) + at);
        let mut new = lines(&text[std::mem::replace(&mut done, end)..end]);
        new.retain(|line| all || shared.within(line.range.clone()).next().is_some());
        timeline.add(&new, after, by, &mut log);
    }
    log.finish()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::Dump;

    /// Returns the name at `address` at each of these times.
    fn names(text: &str, growths: &[Growth], address: u64, times: [u64; 3]) -> [String; 3] {
        let (_, placements) = Dump::stored(1, b"", log_of_map(text.as_bytes(), growths, false).unwrap());
        times.map(|time| {
            let mut earlier = placements.iter().rev().filter(|placement| placement.time <= time);
            let code = earlier.find(|placement| placement.code.range_at(placement.start).contains(&address));
            code.map_or("-".into(), |placement| String::from_utf8_lossy(placement.code.name()).into())
        })
    }

    #[test]
    fn a_reused_address_is_in_doubt_only_between_the_two_looks() {
        let text = "100 40 old\n500 10 apart\n120 40 new\n";
        let growths = [Growth { size: 11, after: 0, by: 10 }, Growth { size: 26, after: 20, by: 30 }];
        let at = |address| names(text, &growths, address, [15, 25, 30]);
        assert_eq!(at(0x130), ["old", "[ambiguous] new or old", "new"]);
        assert_eq!(at(0x110), ["old"; 3]);
        assert_eq!(at(0x500), ["-"; 3]);
    }

    #[test]
    fn a_line_is_never_certain_after_its_successor_however_the_looks_are_delayed() {
        // The line `fN` is written at the time 10 * N + 5, and any one step of the looks takes 25 longer.
        let text: String = (0..6).map(|number| format!("100 40 f{number}\n")).collect();
        for delayed in 0..60 {
            let (clock, steps) = (Cell::new(0), Cell::new(0));
            let now = || {
                let step = steps.replace(steps.get() + 1);
                clock.set(clock.get() + if step == delayed { 26 } else { 1 });
                clock.get()
            };
            let (mut growths, mut known, mut after) = (Vec::new(), 0, 0);
            while after < 70 {
                let (size, by) = look(known, || ((now() + 5) / 10).min(6) * 10, now);
                growths.extend((size > known).then_some(Growth { size, after, by }));
                (known, after) = (size, by);
            }
            for time in 5..65 {
                let [name, ..] = names(&text, &growths, 0x100, [time; 3]);
                let is_listed = name.contains(&format!("f{}", (time - 5) / 10)) || name.ends_with(" more");
                assert!(is_listed, "{name} at {time} with {growths:?}");
            }
        }
    }

    #[test]
    fn of_lines_from_before_the_recording_the_last_holds() {
        let growths = [Growth { size: 20, after: 0, by: 0 }];
        let text = "100 40 old\n100 40 new\n100 40 unseen\n";
        assert_eq!(names(&text[..22], &growths, 0x100, [0, 5, 9]), ["new"; 3]);
        assert_eq!(names(text, &growths, 0x100, [0, 5, 9])[2], "[ambiguous] new or unseen");
    }

    #[test]
    fn lines_of_one_name_do_not_contest_an_address() {
        let text: String = ["a", "a", "b", "c", "d", "e"].map(|name| format!("10 10 {name}\r\n")).concat();
        assert_eq!(contested(&lines(text.as_bytes())[..2]), []);
        assert_eq!(
            contested(&lines(text.as_bytes())),
            [(0x10..0x20, b"[ambiguous] a or b or c or 2 more".to_vec())]
        );
    }
}
