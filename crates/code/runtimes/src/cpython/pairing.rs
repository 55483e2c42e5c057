//! Which activation runs which segment of a thread's list.

use ferf_abi::frame_list::ListedFrame;

use super::activation::Activation;
use super::list::Segment;
use crate::Sample;

/// A `Pairing` says which activation runs which segment.
pub(super) struct Pairing {
    segments: Vec<Segment>,
    /// An activation's number is its segment's plus this. Both count from the innermost.
    shift: isize,
}

impl Pairing {
    /// A copy starts with the innermost activation's segment. A later list may have changed there, and then goes by its outer end. But a cut stack
    /// lacks the activations there, and a greenlet lacks the segments.
    pub fn find(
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

    pub fn segment_of(&self, activation: usize) -> Option<&Segment> {
        self.segments.get(activation.checked_add_signed(-self.shift)?)
    }

    /// Returns the places of the frames whose activations are beyond the copied stack.
    pub fn frames_beyond(&self, activations: usize) -> impl Iterator<Item = usize> {
        let first = activations.saturating_add_signed(-self.shift);
        self.segments.iter().skip(first).flat_map(|segment| segment.frames.clone())
    }
}
