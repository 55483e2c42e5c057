//! Joining samples to the user call chains that the kernel has deferred.
//!
//! With `--call-graph fp,defer`, a sample's chain ends in a cookie. The kernel walks the user stack when the thread
//! next returns to user space, and writes it with that cookie. That can be much later, and to another CPU's ring. The
//! first pass holds such samples back, and gives the second pass whole ones in their place.

use std::ops::Range;
use std::sync::Arc;

use ferf_abi::sample::DeferredChain;
use ferf_abi::sideband::Sideband;
use ferf_abi::{Encoder, Record, SampleId, Short};
use ferf_recording::{Buffer, Entry, Metadata};
use foldhash::HashMap;

/// A sample keeps later records from being shown while up to this many bytes of them are read. A thread can sleep for
/// any time, so after that its sample is shown out of order, as all are in perf.
const MAX_LAG: u64 = 64 << 20;

struct Waiting {
    /// It is a place in [`Deferred::records`].
    record: Range<usize>,
    event: usize,
    tid: i32,
    cookie: u64,
    time: u64,
    /// It is what [`Deferred::bytes_seen`] was.
    position: u64,
}

struct Chain {
    time: u64,
    frames: Box<[u64]>,
}

/// A `StackEnd` is an exec or an exit, after which a thread's earlier stack is gone.
struct StackEnd {
    time: u64,
    is_exit: bool,
}

#[derive(Default)]
pub(crate) struct Deferred {
    waiting: Vec<Waiting>,
    records: Vec<u8>,
    /// The key is a thread and a cookie.
    chains: HashMap<(i32, u64), Chain>,
    /// The key is a thread.
    ends: HashMap<i32, Vec<StackEnd>>,
    /// Joined samples say in errors that they are from this buffer's file.
    source: Option<Arc<Buffer>>,
    bytes_seen: u64,
    /// It is the time that [`Self::join`] was last given.
    joined_until: u64,
}

/// `Joined` holds samples that wait no longer.
pub(crate) struct Joined {
    /// They are in time order.
    pub buffer: Arc<Buffer>,
    /// It says how many lack their user frames though their thread's stack was still there.
    pub incomplete: u64,
}

impl Deferred {
    /// Holds a sample back if its user frames come later, and returns whether it did.
    pub fn hold(&mut self, metadata: &Metadata, event: usize, entry: &Entry) -> bool {
        let Ok(sample) = metadata.events[event].layout.parse(&entry.record) else { return false };
        let Some(cookie) = sample.deferred_cookie() else { return false };
        let (start, SampleId { tid, time, .. }) = (self.records.len(), sample.who);
        self.records.extend_from_slice(entry.record.bytes());
        self.bytes_seen += entry.record.size() as u64;
        let (record, position) = (start..self.records.len(), self.bytes_seen);
        self.waiting.push(Waiting { record, event, tid, cookie, time, position });
        self.source.get_or_insert_with(|| Arc::new(entry.buffer.derive(Vec::new())));
        true
    }

    /// Takes in a `CALLCHAIN_DEFERRED` record.
    pub fn add_chain(&mut self, record: &Record, who: &SampleId) -> Result<(), Short> {
        let DeferredChain { cookie, frames } = DeferredChain::parse(record)?;
        self.bytes_seen += record.size() as u64;
        self.chains.insert((who.tid, cookie), Chain { time: who.time, frames: frames.iter().collect() });
        Ok(())
    }

    /// Notes an exec or an exit, and passes over any other record.
    pub fn note(&mut self, sideband: &Sideband, time: u64) {
        let (tid, is_exit) = match sideband {
            Sideband::Comm { tid, exec: true, .. } => (*tid, false),
            Sideband::Exit(task) => (task.tid, true),
            _ => return,
        };
        self.ends.entry(tid).or_default().push(StackEnd { time, is_exit });
    }

    /// Returns whether so much is held that it should be joined and used up before more is read.
    pub fn is_full(&self) -> bool {
        self.records.len() > 16 << 20
    }

    /// Returns the time of the earliest sample that later records should wait for.
    pub fn earliest(&self) -> Option<u64> {
        let recent = self.waiting.iter().filter(|sample| self.bytes_seen - sample.position < MAX_LAG);
        recent.map(|sample| sample.time).min()
    }

    /// Lets go of the samples whose fate is known. All records up to the time `until` must have been seen, and
    /// `u64::MAX` says that none will follow.
    pub fn join(&mut self, metadata: &Metadata, until: u64) -> Option<Joined> {
        if until == self.joined_until {
            return None;
        }
        let (mut out, mut incomplete) = (Encoder::new(metadata.endian), 0);
        let (mut waiting, records) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.records));
        waiting.sort_by_key(|sample| sample.time);
        // A thread gets a new cookie only after the chain for the one before has been written.
        let seen = waiting.iter().take_while(|sample| sample.time <= until);
        let newest: HashMap<i32, u64> = seen.map(|sample| (sample.tid, sample.cookie)).collect();
        for sample in waiting {
            let bytes = &records[sample.record.clone()];
            let chain = self.chains.get(&(sample.tid, sample.cookie)).filter(|chain| chain.time <= until);
            let walked = chain.map_or(until, |chain| chain.time);
            let mut ends = self.ends.get(&sample.tid).into_iter().flatten();
            // A thread is still sampled after its exit record, and its id is not reused that soon.
            let is_gone = ends.any(|end| {
                end.time <= walked
                    && (end.time > sample.time || (end.is_exit && chain.is_none() && sample.time <= until))
            });
            let is_lost = until == u64::MAX
                || (sample.time <= until && newest.get(&sample.tid) != Some(&sample.cookie));
            if chain.is_none() && !is_gone && !is_lost {
                let start = self.records.len();
                self.records.extend_from_slice(bytes);
                self.waiting.push(Waiting { record: start..self.records.len(), ..sample });
                continue;
            }
            incomplete += u64::from(chain.is_none() && !is_gone);
            let frames = chain.filter(|_| !is_gone).map_or(&[][..], |chain| &chain.frames);
            let layout = &metadata.events[sample.event].layout;
            if let Some(record) = Record::first(bytes, metadata.endian)
                && let Ok(sample) = layout.parse(&record)
            {
                sample.write_joined(&record, frames, &mut out);
            }
        }
        // A sample can come just after its chain, when the thread has not yet left the kernel.
        let expired = std::mem::replace(&mut self.joined_until, until);
        self.chains.retain(|_, chain| chain.time > expired);
        self.ends.retain(|_, ends| {
            ends.retain(|end| end.time > expired);
            !ends.is_empty()
        });
        let source = self.source.as_ref().filter(|_| !out.out.is_empty())?;
        Some(Joined { buffer: Arc::new(source.derive(out.out)), incomplete })
    }
}
