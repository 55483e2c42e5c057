//! The record that says until when a recording went on, which its samples cannot say if all tasks were asleep.

use ferf_abi::{Encoder, OwnRecord, Record};

/// The file has the events up to `time`, but for those that it says were lost or not recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordingEnd {
    pub time: u64,
}

impl RecordingEnd {
    pub fn parse(record: &Record) -> Option<RecordingEnd> {
        let mut c = OwnRecord::RecordingEnd.content(record)?;
        Some(RecordingEnd { time: c.u64().ok()? })
    }

    /// `id` must be that of one of the events.
    pub fn encode(self, id: u64, e: &mut Encoder) {
        OwnRecord::RecordingEnd.encode(id, e, |e| _ = e.words([self.time]));
    }
}
