//! The frames that the last few samples had. Most of a stack is the same from one sample to the next, and then costs no reads.

use ferf_abi::RuntimeFrame;
use foldhash::HashMap;

/// A frame counts as unchanged if a sample had it at most so many nanoseconds before. For its code and its closure to be others
/// at the same addresses, a full collection and a compilation would have to fit in between.
const RECENT_NS: u64 = 2_500_000;

/// A `FrameKey` holds the words that decide a frame's functions and lines.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum FrameKey {
    Interpreted { closure: u64, bytecode: u64, offset: Option<i32> },
    Generated { closure: u64, return_address: u64 },
}

/// `RecentFrames` has the time at which each frame was last seen, and its functions.
#[derive(Default)]
pub(super) struct RecentFrames(HashMap<FrameKey, (u64, Box<[RuntimeFrame]>)>);

impl RecentFrames {
    pub fn recall(&mut self, key: FrameKey, time: u64, out: &mut Vec<RuntimeFrame>) -> bool {
        let recent = self.0.get_mut(&key).filter(|(seen, _)| seen.abs_diff(time) <= RECENT_NS);
        let Some((seen, frames)) = recent else { return false };
        *seen = time;
        out.extend_from_slice(frames);
        true
    }

    /// Without times, nothing shows that a frame is recent.
    pub fn remember(&mut self, key: FrameKey, time: u64, frames: &[RuntimeFrame]) {
        if time != 0 {
            self.0.insert(key, (time, frames.into()));
        }
    }

    pub fn forget_old(&mut self, time: u64) {
        if self.0.len() > 1 << 14 {
            self.0.retain(|_, (seen, _)| seen.abs_diff(time) <= RECENT_NS);
        }
    }
}
