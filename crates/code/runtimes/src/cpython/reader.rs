//! Putting a thread's Python frames in their places among its native ones.
//!
//! A list that was copied with the sample is right as it is. One that is read afterwards may have changed, so each segment
//! has to be confirmed: its activation, in the copied stack, must point at one of its frames and into that frame's code.

use std::sync::Arc;

use ferf_abi::RuntimeFrame;
use ferf_abi::frame_list::{FrameList, ListedFrame, ListedFrames};
use foldhash::HashMap;

use super::Python;
use super::activation::Activation;
use super::code::Codes;
use super::list::{Pages, Segment, is_entry, segments};
use crate::{NativeFrame, Reader, Sample, UNCONFIRMED};

/// So many threads are remembered. A server may start one for each request.
const MAX_REMEMBERED: usize = 4096;

#[derive(Default)]
struct Thread {
    /// It is the address of its `PyThreadState`.
    state: Option<u64>,
    /// It is its list as that was read last, from the outermost frame inwards. Each frame has how many reads before that one
    /// have found it and its callers the same.
    earlier: Vec<(ListedFrame, u32)>,
}

impl Thread {
    /// Takes in a new read, and returns the place of the innermost frame that has lasted. Such frames are taken to have been
    /// there between the reads too. A frame that only comes back often can pass for one, in at most 0.6% of the samples.
    fn first_lasting(&mut self, frames: &[ListedFrame]) -> usize {
        const READS: u32 = 64;
        let key = |frame: &ListedFrame| (frame.address, frame.code, frame.instruction);
        let same = frames
            .iter()
            .rev()
            .zip(&self.earlier)
            .take_while(|(now, (before, _))| key(now) == key(before))
            .count();
        self.earlier.truncate(same);
        self.earlier.iter_mut().for_each(|(_, reads)| *reads = reads.saturating_add(1));
        self.earlier.extend(frames.iter().rev().skip(same).map(|&frame| (frame, 0)));
        frames.len() - self.earlier.partition_point(|&(_, reads)| reads >= READS)
    }
}

pub(super) struct PythonReader {
    python: Arc<Python>,
    bias: u64,
    list: FrameList,
    codes: Codes,
    threads: HashMap<i32, Thread>,
}

/// A `Pairing` says which activation runs which segment.
struct Pairing {
    segments: Vec<Segment>,
    /// An activation's number is its segment's plus this. Both count from the innermost.
    shift: isize,
}

impl Pairing {
    /// A copy starts with the innermost activation's segment. A later list may have changed there, and then goes by its outer end. But a cut stack
    /// lacks the activations there, and a greenlet lacks the segments.
    fn find(
        sample: &Sample,
        activations: &[Activation],
        segments: Vec<Segment>,
        frames: &[ListedFrame],
        is_copy: bool,
    ) -> Option<Pairing> {
        let runs = |&(activation, segment): &(usize, usize)| {
            activations[activation].runs(sample, &segments[segment], frames)
        };
        let (last_activation, last_segment) =
            (activations.len().checked_sub(1)?, segments.len().checked_sub(1)?);
        // The innermost activation may have no segment yet.
        let from_inside = (0..activations.len().min(2)).map(|activation| (activation, 0)).find(runs);
        let fits_outside = |&(first, _): &(usize, usize)| {
            let pairs = (last_activation - first).min(last_segment);
            runs(&(first + pairs, pairs))
        };
        // Up to 3.10, a slot can be left with the caller's frame in it. It is less likely to have that frame's code too.
        let has_code = |pair @ &(activation, segment): &(usize, usize)| {
            runs(pair) && activations[activation].holds(sample, frames[segments[segment].frames.start].code)
        };
        let outer_pairs = || {
            let of_cut_stack = (0..=last_segment).rev().map(|segment| (last_activation, segment));
            of_cut_stack.chain((0..last_activation).map(|activation| (activation, last_segment)))
        };
        let from_outside = || {
            let with_code = segments[0].anchor.is_none().then(|| outer_pairs().find(has_code)).flatten();
            with_code.or_else(|| outer_pairs().find(runs))
        };
        let (activation, segment) = match is_copy {
            true => from_inside?,
            false => from_inside.filter(fits_outside).or_else(from_outside).or(from_inside)?,
        };
        Some(Pairing { segments, shift: activation as isize - segment as isize })
    }

    fn segment_of(&self, activation: usize) -> Option<&Segment> {
        self.segments.get(activation.checked_add_signed(-self.shift)?)
    }

    /// Returns the places of the frames whose activations are beyond the copied stack.
    fn frames_beyond(&self, activations: usize) -> impl Iterator<Item = usize> {
        let first = activations.saturating_add_signed(-self.shift);
        self.segments.iter().skip(first).flat_map(|segment| segment.frames.clone())
    }
}

fn marker(sample: &Sample, name: &str) -> RuntimeFrame {
    RuntimeFrame { function: sample.function(name, ""), line: 0 }
}

/// Ends the frames of a list that was too long to be read to its end.
fn mark_if_too_deep(sample: &Sample, frames: &[ListedFrame], out: &mut Vec<(usize, RuntimeFrame)>) {
    if let Some(&(host, _)) = out.last().filter(|_| frames.len() == FrameList::MAX_FRAMES) {
        out.push((host, marker(sample, "[too deep]")));
    }
}

impl PythonReader {
    pub fn new(python: Arc<Python>, bias: u64) -> PythonReader {
        PythonReader {
            list: python.layout.list_at(python.runtime_state.wrapping_add(bias)),
            codes: Codes::new(python.layout, python.code_type.wrapping_add(bias)),
            threads: HashMap::default(),
            python,
            bias,
        }
    }

    /// The outermost native frame is left out, because nothing says where its variables end.
    fn activations<'a>(&self, sample: &Sample, native: &'a [NativeFrame]) -> Vec<Activation<'a>> {
        let arch = sample.snapshot.arch();
        let activation = |(host, pair): (usize, &'a [NativeFrame])| {
            let (registers, caller) = (&pair[0].registers, &pair[1].registers);
            let linked =
                registers.get(arch.pc)?.wrapping_sub(self.bias).wrapping_sub((!pair[0].exact).into());
            self.python.evaluator.iter().find(|part| part.contains(&linked))?;
            Some(Activation {
                host,
                registers,
                callers_registers: caller,
                stack: registers.get(arch.sp)?..caller.get(arch.sp)?,
            })
        };
        native.windows(2).enumerate().filter_map(activation).collect()
    }

    /// Returns `None` for a frame that is not shown.
    fn name(&mut self, sample: &Sample, frame: &ListedFrame, has_identity: bool) -> Option<RuntimeFrame> {
        match self.codes.at(sample, frame.code, has_identity.then_some(frame.identity)) {
            Some(code) => code
                .frame_at(self.python.layout.instruction_offset(frame.instruction, code.instructions.start)),
            None => {
                self.codes.freed_module(sample, frame.identity).or_else(|| Some(marker(sample, "[unknown]")))
            }
        }
    }

    /// Places a list that is of the sample's moment. Returns `None` if it is not this thread's.
    fn place_copied(
        &mut self,
        sample: &Sample,
        (activations, beyond): (&[Activation], usize),
        out: &mut Vec<(usize, RuntimeFrame)>,
    ) -> Option<()> {
        let listed = sample.listed?;
        let segments =
            segments(self.python.layout.minor, listed, |address| sample.snapshot.read(address).ok());
        let pairing = Pairing::find(sample, activations, segments, &listed.frames, true)?;
        // An activation has no segment while it starts or ends.
        let hosted = activations.iter().enumerate().filter_map(|(number, activation)| {
            Some(pairing.segment_of(number)?.frames.clone().map(|place| (activation.host, place)))
        });
        let places =
            hosted.flatten().chain(pairing.frames_beyond(activations.len()).map(|place| (beyond, place)));
        out.extend(
            places.filter_map(|(host, place)| Some((host, self.name(sample, &listed.frames[place], true)?))),
        );
        mark_if_too_deep(sample, &listed.frames, out);
        Some(())
    }

    /// Reads the thread's list as it is now. A state that does not fit is of an earlier thread with the same id.
    fn read_list(
        &self,
        sample: &Sample,
        activations: &[Activation],
        thread: &mut Thread,
    ) -> Option<(ListedFrames, Pairing)> {
        let mut pages = Pages::new(sample.memory);
        let read = |pages: &mut Pages, state| {
            let listed = pages.frames(&self.list, state)?;
            let segments = segments(self.python.layout.minor, &listed, |address| pages.word(address, 0));
            Pairing::find(sample, activations, segments, &listed.frames, false)
                .map(|pairing| (listed, pairing))
        };
        thread.state.and_then(|state| read(&mut pages, state)).or_else(|| {
            thread.state = pages.find_thread(&self.list, activations[0].stack.start);
            read(&mut pages, thread.state?)
        })
    }

    /// Places what the copied stack confirms of a list that is read afterwards. Returns whether that is all.
    fn place_later(
        &mut self,
        sample: &Sample,
        (activations, beyond): (&[Activation], usize),
        out: &mut Vec<(usize, RuntimeFrame)>,
    ) -> bool {
        let mut thread = self.threads.remove(&sample.tid).unwrap_or_default();
        let (listed, pairing) = self.read_list(sample, activations, &mut thread).unzip();
        let frames = listed.map_or_else(Vec::new, |listed| listed.frames);
        // This also makes their code known, so that activations can be seen to point into it.
        let named = Vec::from_iter(frames.iter().map(|frame| self.name_if_python(sample, frame)));
        // A read that fails says nothing against the earlier ones.
        let first_lasting = if frames.is_empty() { 0 } else { thread.first_lasting(&frames) };
        let mut is_confirmed = true;
        for (number, activation) in activations.iter().enumerate() {
            let segment = pairing.as_ref().and_then(|pairing| pairing.segment_of(number));
            let places = segment
                .filter(|segment| activation.runs(sample, segment, &frames))
                .map_or(0..0, |segment| segment.frames.clone());
            let running = activation.running(sample, &mut self.codes);
            let own_place = running.as_ref().and_then(|running| {
                let is_own = |frame: &ListedFrame| {
                    frame.code == running.code.address && activation.holds(sample, frame.address)
                };
                places.clone().find(|&place| is_own(&frames[place]))
            });
            let running = running.filter(|running| running.is_in_register || own_place.is_some());
            let hosted = |frame| (activation.host, frame);
            out.extend(
                running.as_ref().and_then(|running| running.code.frame_at(running.offset)).map(hosted),
            );
            let callers = match own_place {
                Some(place) => place + 1..places.end,
                None if running.is_some() && self.python.layout.has_frame_objects() => 0..0,
                // An activation that has been in one call for long needs no other proof.
                None if !places.is_empty()
                    && places.start >= first_lasting
                    && running.is_none()
                    && number > 0 =>
                {
                    places
                }
                None => {
                    is_confirmed = false;
                    // One marker stands for the frames of several activations in a row.
                    let marker = marker(sample, UNCONFIRMED);
                    if out.last().is_none_or(|&(_, last)| last != marker) {
                        out.push(hosted(marker));
                    }
                    places.start.max(first_lasting)..places.end
                }
            };
            out.extend(callers.filter_map(|place| named[place]).map(hosted));
        }
        let outer = pairing.iter().flat_map(|pairing| pairing.frames_beyond(activations.len()));
        out.extend(outer.filter_map(|place| Some((beyond, named[place]?))));
        mark_if_too_deep(sample, &frames, out);
        if self.threads.len() >= MAX_REMEMBERED {
            self.threads.clear();
        }
        self.threads.insert(sample.tid, thread);
        is_confirmed
    }

    /// The frame that an activation starts with has no code.
    fn name_if_python(&mut self, sample: &Sample, frame: &ListedFrame) -> Option<RuntimeFrame> {
        (!is_entry(self.python.layout.minor, frame)).then(|| self.name(sample, frame, false))?
    }
}

impl Reader for PythonReader {
    fn interleave(
        &mut self,
        sample: &Sample,
        native: &[NativeFrame],
        out: &mut Vec<(usize, RuntimeFrame)>,
    ) -> bool {
        let activations = self.activations(sample, native);
        let stack = (&activations[..], native.len());
        // A thread that has no frames at the sample's moment is entering or leaving its first activation.
        let has_none = activations.is_empty()
            || sample.listed.is_some_and(|listed| listed.frames.is_empty() && activations.len() == 1);
        has_none || self.place_copied(sample, stack, out).is_some() || self.place_later(sample, stack, out)
    }
}
