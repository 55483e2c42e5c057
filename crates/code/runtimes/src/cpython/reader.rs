//! Putting a thread's Python frames in their places among its native ones.
//!
//! A list that was copied with the sample is right as it is. One that is read afterwards may have changed, so each segment
//! has to be confirmed: its activation, in the copied stack, must point at one of its frames and into that frame's code.
//! That frame's callers are confirmed by the thread's [`History`].

use std::sync::Arc;

use ferf_abi::RuntimeFrame;
use ferf_abi::frame_list::{FrameList, ListedFrame, ListedFrames};
use foldhash::HashMap;

use super::Python;
use super::activation::Activation;
use super::code::Codes;
use super::history::{Certainty, Evidence, History};
use super::list::{is_entry, segments};
use super::pairing::Pairing;
use crate::memory::Pages;
use crate::{NativeFrame, Reader, Sample, UNCONFIRMED, UNKNOWN};

/// So many threads are remembered. A server may start one for each request.
const MAX_REMEMBERED: usize = 4096;

#[derive(Default)]
struct Thread {
    /// It is the address of its `PyThreadState`.
    state: Option<u64>,
    history: History,
}

pub(super) struct PythonReader {
    python: Arc<Python>,
    bias: u64,
    list: FrameList,
    codes: Codes,
    threads: HashMap<i32, Thread>,
}

/// A `LaterList` is a list that was read after its sample, while its frames are being placed from the innermost outwards.
struct LaterList<'a> {
    sample: &'a Sample<'a>,
    named: Vec<Option<RuntimeFrame>>,
    evidence: Vec<Evidence>,
    out: &'a mut Vec<(usize, RuntimeFrame)>,
    /// It is true if the frame before the next is known to have been there at the sample's moment.
    follows_callee: bool,
    is_confirmed: bool,
}

impl LaterList<'_> {
    fn add_callers(&mut self, host: usize, places: impl Iterator<Item = usize>) {
        for place in places {
            let Evidence { alone, as_caller } = self.evidence[place];
            let certainty = if self.follows_callee { as_caller } else { alone };
            self.follows_callee = certainty > Certainty::Nothing;
            match (certainty, self.named[place]) {
                (_, None) => {}
                (Certainty::Nothing, _) => self.add_unconfirmed(host),
                (Certainty::Function, Some(frame)) => {
                    self.out.push((host, RuntimeFrame { line: 0, ..frame }))
                }
                (Certainty::Line, Some(frame)) => self.out.push((host, frame)),
            }
        }
    }

    /// One marker stands for several frames in a row.
    fn add_unconfirmed(&mut self, host: usize) {
        self.is_confirmed = false;
        let marker = self.sample.marker(UNCONFIRMED);
        if self.out.last().is_none_or(|&(_, last)| last != marker) {
            self.out.push((host, marker));
        }
    }
}

/// Ends the frames of a list that was too long to be read to its end.
fn mark_if_too_deep(sample: &Sample, frames: &[ListedFrame], out: &mut Vec<(usize, RuntimeFrame)>) {
    if let Some(&(host, _)) = out.last().filter(|_| frames.len() == FrameList::MAX_FRAMES) {
        out.push((host, sample.marker("[too deep]")));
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
            None => self.codes.freed_module(sample, frame.identity).or_else(|| Some(sample.marker(UNKNOWN))),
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
        let evidence = thread.history.add(sample, &frames);
        let mut list = LaterList { sample, named, evidence, out, follows_callee: false, is_confirmed: true };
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
            let host = activation.host;
            let own = running.as_ref().and_then(|running| running.code.frame_at(running.offset));
            list.out.extend(own.map(|frame| (host, frame)));
            list.follows_callee = own_place.is_some();
            let is_in_one_call = |place: usize| list.evidence[place].alone == Certainty::Line;
            let callers = match (own_place, running) {
                (Some(place), _) => place + 1..places.end,
                (None, Some(_)) if self.python.layout.has_frame_objects() => 0..0,
                // An activation that has been in one call for long needs no other proof.
                (None, None) if number > 0 && places.clone().next().is_some_and(is_in_one_call) => places,
                (None, running) => {
                    list.add_unconfirmed(host);
                    // The function that is shown already must not look like its own caller.
                    let is_shown = |&place: &usize| {
                        running.as_ref().is_some_and(|running| running.code.address == frames[place].code)
                    };
                    places.clone().find(is_shown).map_or(places.start, |place| place + 1)..places.end
                }
            };
            list.add_callers(host, callers);
        }
        list.add_callers(beyond, pairing.iter().flat_map(|pairing| pairing.frames_beyond(activations.len())));
        let is_confirmed = list.is_confirmed;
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
