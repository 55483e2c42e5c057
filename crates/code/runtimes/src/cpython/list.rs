//! A thread's list of frames: reading it from the process, and cutting it into segments.

use std::ops::Range;

use ferf_abi::frame_list::{FrameList, ListedFrame, ListedFrames};

use crate::memory::Pages;

/// No more interpreters and threads are looked at.
const MAX_THREADS: usize = 4096;

impl Pages<'_> {
    /// Returns what a thread has at [`FrameList::current`], and its innermost frame.
    fn innermost(&mut self, list: &FrameList, thread: u64) -> Option<(u64, u64)> {
        let current = self.word(thread, list.current)?;
        Some((current, list.through.map_or(Some(current), |offset| self.word(current, offset))?))
    }

    /// Returns the state of the thread with this stack pointer, by the rule that [`FrameList`] gives.
    pub(super) fn find_thread(&mut self, list: &FrameList, sp: u64) -> Option<u64> {
        let (mut interpreter, mut thread, mut nearest) =
            (self.word(list.first_interpreter, 0)?, 0, (u64::MAX, None));
        for _ in 0..MAX_THREADS {
            if thread != 0 {
                let distance = self.word(thread, list.pthread)?.wrapping_sub(sp).min(FrameList::FARTHEST);
                if distance <= nearest.0 && self.innermost(list, thread).is_some_and(|(_, frame)| frame != 0)
                {
                    nearest = (distance, Some(thread));
                }
                thread = self.word(thread, list.next_thread)?;
            } else if interpreter != 0 {
                thread = self.word(interpreter, list.first_thread)?;
                interpreter = self.word(interpreter, list.next_interpreter)?;
            } else {
                break;
            }
        }
        nearest.1
    }

    /// The frames get no identity, because it would be no older than the code that it is compared with.
    pub(super) fn frames(&mut self, list: &FrameList, thread: u64) -> Option<ListedFrames> {
        let ((current, mut address), mut frames) = (self.innermost(list, thread)?, Vec::new());
        while address != 0 && frames.len() < FrameList::MAX_FRAMES {
            frames.push(ListedFrame {
                address,
                code: self.word(address, list.code)? & FrameList::CODE_MASK,
                instruction: self.word(address, list.instruction)?,
                kind: self.field(address, list.kind)?[0],
                identity: [0; 2],
            });
            address = self.word(address, list.previous)?;
        }
        Some(ListedFrames { current, frames })
    }
}

/// A `Segment` is the frames that one activation runs.
pub(super) struct Segment {
    /// These are places in the list.
    pub frames: Range<usize>,
    /// Since 3.11, this is the address of a variable of the activation.
    pub anchor: Option<u64>,
}

/// Since 3.12, each activation starts with a frame that lies on its stack and runs no function.
pub(super) fn is_entry(minor: u8, frame: &ListedFrame) -> bool {
    const FIRST_OWNER_IN_C: u8 = 3;
    minor >= 12 && frame.kind >= FIRST_OWNER_IN_C
}

/// Cuts a list into segments, from the innermost outwards. `read` returns a word of the thread's stack.
pub(super) fn segments(
    minor: u8,
    listed: &ListedFrames,
    mut read: impl FnMut(u64) -> Option<u64>,
) -> Vec<Segment> {
    /// In 3.11 each activation has a `_PyCFrame`, which points here at its caller's.
    const PREVIOUS_CFRAME: u64 = 16;
    let (mut segments, mut start, mut cframe) = (Vec::new(), 0, listed.current);
    for (index, frame) in listed.frames.iter().enumerate() {
        let (end, anchor) = match minor {
            ..=10 => (index + 1, None),
            11 if frame.kind != 0 => {
                let outer = read(cframe.wrapping_add(PREVIOUS_CFRAME)).unwrap_or(0);
                (index + 1, Some(std::mem::replace(&mut cframe, outer)))
            }
            _ if is_entry(minor, frame) => (index, Some(frame.address)),
            _ => continue,
        };
        segments.extend((start < end).then_some(Segment { frames: start..end, anchor }));
        start = index + 1;
    }
    // The list was too long to be read to its end.
    if start < listed.frames.len() {
        segments.push(Segment {
            frames: start..listed.frames.len(),
            anchor: Some(if minor == 11 { cframe } else { 0 }),
        });
    }
    segments
}
