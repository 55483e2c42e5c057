//! What the earlier reads of a thread's list say of the callers in the latest.
//!
//! A call from Python to Python leaves nothing in the copied stack, so a caller that is read afterwards may have taken the place of
//! the sample's. It counts only if the reads on both sides of the sample agree on it, and if enough reads before them do.

use std::time::Instant;

use ferf_abi::frame_list::ListedFrame;
use foldhash::HashMap;

use crate::Sample;

/// What so many reads in a row have found is taken to have been there between them too. Something that only comes back often
/// can pass for that in at most 0.6% of the samples.
const LASTING: u32 = 64;
/// So many reads confirm a function's first caller. Of two that take equal turns, one passes by chance once in 2,000 times.
const STEADY: u32 = 12;
/// So many confirm a caller that follows a steady one, as when a program goes on to its next phase.
const AFTER_STEADY: u32 = 3;

/// A `Certainty` says how much of a frame is known to be as it was at the sample's moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    Nothing,
    Function,
    Line,
}

/// A `Streak` is the latest reads that have found one value.
struct Streak {
    value: u64,
    since: Instant,
    reads: u32,
    /// It says how many of them confirm the value.
    needed: u32,
}

/// A `Read` is one reading of the list.
#[derive(Clone, Copy)]
struct Read {
    time: Instant,
    /// It is false unless the thread has run since the last read that counted. A recorder that is behind reads one state often.
    counts: bool,
}

impl Streak {
    fn new(value: u64, read: Read, needed: u32) -> Streak {
        Streak { value, since: read.time, reads: 1, needed }
    }

    /// `soonest` is how many reads a new value needs if the old one was steady.
    fn add(&mut self, value: u64, read: Read, soonest: u32) {
        if value == self.value {
            self.reads = self.reads.saturating_add(read.counts.into());
        } else {
            *self = Streak::new(value, read, if self.reads >= STEADY { soonest } else { LASTING });
        }
    }

    fn confirms(&self, sample: &Sample) -> bool {
        self.reads >= self.needed && self.since <= sample.taken
    }
}

/// `Streaks` follow the frames that are found in one place.
struct Streaks {
    code: Streak,
    instruction: Streak,
}

impl Streaks {
    fn new(frame: &ListedFrame, read: Read, needed: u32) -> Streaks {
        let [code, instruction] =
            [frame.code, frame.instruction].map(|value| Streak::new(value, read, needed));
        Streaks { code, instruction }
    }

    fn add(&mut self, frame: &ListedFrame, read: Read, soonest: u32) {
        self.code.add(frame.code, read, soonest);
        self.instruction.add(frame.instruction, read, soonest);
    }

    fn certainty(&self, sample: &Sample) -> Certainty {
        match (self.code.confirms(sample), self.instruction.confirms(sample)) {
            (true, true) => Certainty::Line,
            (true, false) => Certainty::Function,
            (false, _) => Certainty::Nothing,
        }
    }
}

/// `Evidence` is what the history says of one frame of a list.
#[derive(Clone, Copy)]
pub(super) struct Evidence {
    /// It holds whatever the frames further in were.
    pub alone: Certainty,
    /// It holds if the next frame further in was there at the sample's moment.
    pub as_caller: Certainty,
}

#[derive(Default)]
pub(super) struct History {
    /// It is the last list, from the outermost frame inwards, with the address of each.
    levels: Vec<(u64, Streaks)>,
    /// This has the callers of each frame that has been seen, by its address and its code.
    callers: HashMap<(u64, u64), Streaks>,
    last_counted: Option<Instant>,
}

impl History {
    /// Takes in a list that has been read for a sample, and returns the evidence for each of its frames.
    pub fn add(&mut self, sample: &Sample, frames: &[ListedFrame]) -> Vec<Evidence> {
        const MAX_CALLERS: usize = 1 << 14;
        // A read that fails says nothing against the earlier ones, and a blocked thread's list is as it was.
        if frames.is_empty() || sample.snapshot.is_blocked() {
            return vec![Evidence { alone: Certainty::Line, as_caller: Certainty::Line }; frames.len()];
        }
        let read = Read { time: Instant::now(), counts: self.last_counted <= Some(sample.taken) };
        if read.counts {
            self.last_counted = Some(read.time);
        }
        if self.callers.len() > MAX_CALLERS {
            self.callers.clear();
        }
        self.add_levels(frames, read);
        let as_callers = frames.windows(2).map(|pair| {
            let (callee, caller) = (&pair[0], &pair[1]);
            let entry = self.callers.entry((callee.address, callee.code));
            let entry = entry.and_modify(|streaks| streaks.add(caller, read, AFTER_STEADY));
            entry.or_insert_with(|| Streaks::new(caller, read, STEADY)).certainty(sample)
        });
        let alone = self.levels.iter().rev().map(|(_, streaks)| streaks.certainty(sample));
        let both = alone.zip([Certainty::Nothing].into_iter().chain(as_callers));
        both.map(|(alone, as_caller)| Evidence { alone, as_caller: as_caller.max(alone) }).collect()
    }

    fn add_levels(&mut self, frames: &[ListedFrame], read: Read) {
        let mut same = 0;
        for (frame, (address, streaks)) in frames.iter().rev().zip(&mut self.levels) {
            if (frame.address, frame.code) != (*address, streaks.code.value) {
                break;
            }
            streaks.add(frame, read, LASTING);
            same += 1;
        }
        self.levels.truncate(same);
        let new = frames.iter().rev().skip(same);
        self.levels.extend(new.map(|frame| (frame.address, Streaks::new(frame, read, LASTING))));
    }
}
