//! ferf's own records. Each is a kind of `EVENT_UPDATE` that perf passes over.

use crate::{Cursor, Encoder, Kind, Record};

/// The numbers start at the letters of "ferf", far from any that perf will use.
#[derive(Clone, Copy)]
pub enum OwnRecord {
    Cgroup = 0x6665_7266,
    Snapshot = 0x6665_7267,
    Unrecorded = 0x6665_7268,
    RuntimeFunction = 0x6665_7269,
    RecordingEnd = 0x6665_726a,
    Clusters = 0x6665_7276,
}

impl OwnRecord {
    /// Returns what follows the kind and the event's id, if the record is of this kind.
    pub fn content<'a>(self, record: &Record<'a>) -> Option<Cursor<'a>> {
        let mut c = (record.kind == Kind::EVENT_UPDATE).then(|| record.body())?;
        let (kind, _id) = (c.u64().ok()?, c.u64().ok()?);
        (kind == self as u64).then_some(c)
    }

    /// perf refuses the record unless `id` is that of one of the events.
    pub fn encode(self, id: u64, e: &mut Encoder, content: impl FnOnce(&mut Encoder)) {
        e.record(Kind::EVENT_UPDATE, 0, |e| content(e.words([self as u64, id])));
    }
}
