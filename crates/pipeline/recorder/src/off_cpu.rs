//! Turning context switches into time off the CPU.
//!
//! A sample at each switch has the stack that the thread stops in, and switch records say whether it was preempted
//! and when it came back. The sample is held until then, and written with the wait for its period. A thread can
//! come back on another CPU, so records are paired in time order, up to a moment from before the rings were read.

use ferf_abi::attr::flag;
use ferf_abi::sideband::Sideband;
use ferf_abi::{Attr, Endian, Kind, Record, SampleId, SampleLayout};
use ferf_recording::feature::EventDescription;
use foldhash::{HashMap, HashSet};

enum SwitchEvent {
    /// It has the thread's process, and the sample.
    Left(i32, Vec<u8>),
    Preempted,
    Returned,
    Exited,
    Born,
    Exec,
}

struct Wait {
    pid: i32,
    since: u64,
    sample: Vec<u8>,
}

pub(crate) struct OffCpu {
    attr: Attr,
    /// It is the attr of the event that carries the other side-band records.
    tracker: Attr,
    layout: SampleLayout,
    ids: HashSet<u64>,
    /// It holds what is too recent to be paired: its time and its thread.
    recent: Vec<(u64, i32, SwitchEvent)>,
    /// The key is a thread.
    waiting: HashMap<i32, Wait>,
    /// A thread leaves its CPU once more after its exit, and that is no wait.
    exited: HashSet<i32>,
    /// Waits of fewer nanoseconds than this are summed up.
    shortest: u64,
    /// It holds those sums, by their samples without a time or a period.
    short: HashMap<Vec<u8>, u64>,
    /// It holds the samples that were held, the waits that were written, and those dropped because records were lost.
    pub taken: u64,
    pub written: u64,
    pub dropped: u64,
}

impl OffCpu {
    /// Returns `None` if the event was opened without the kernel, where all switches happen.
    pub fn new(events: &[EventDescription], index: usize, shortest: u64) -> Option<OffCpu> {
        let EventDescription { attr, ids, .. } = &events[index];
        let tracker =
            events.iter().map(|event| &event.attr).find(|attr| attr.has(flag::COMM)).unwrap_or(attr);
        let (recent, waiting, exited) = Default::default();
        let (layout, ids) = (SampleLayout::new(attr), ids.iter().copied().collect());
        let off_cpu = OffCpu {
            attr: attr.clone(),
            tracker: tracker.clone(),
            layout,
            ids,
            recent,
            waiting,
            exited,
            shortest,
            short: HashMap::default(),
            taken: 0,
            written: 0,
            dropped: 0,
        };
        (!attr.has(flag::EXCLUDE_KERNEL)).then_some(off_cpu)
    }

    /// Returns the time on the events' clock.
    pub fn now(&self) -> u64 {
        crate::describe::now(self.attr.clockid).unwrap_or(0)
    }

    /// Returns whether the record is this event's, and so stays out of the file.
    fn note(&mut self, record: &Record) -> bool {
        let own = self.layout.id(record).is_some_and(|id| self.ids.contains(&id));
        let who = || SampleId::parse(record, &self.attr).unwrap_or(SampleId::ZERO);
        let (time, tid, what) = match Sideband::parse(record) {
            _ if own && record.kind == Kind::SAMPLE => {
                let who = self.layout.parse(record).map_or(SampleId::ZERO, |sample| sample.who);
                self.taken += 1;
                (who.time, who.tid, SwitchEvent::Left(who.pid, record.bytes().to_vec()))
            }
            Ok(Sideband::Switch { out: true, preempted: false, .. }) => return own,
            Ok(Sideband::Switch { out, .. }) if own => {
                (who().time, who().tid, if out { SwitchEvent::Preempted } else { SwitchEvent::Returned })
            }
            Ok(Sideband::Exit(task)) => (task.time, task.tid, SwitchEvent::Exited),
            Ok(Sideband::Fork { task, .. }) => (task.time, task.tid, SwitchEvent::Born),
            Ok(Sideband::Comm { tid, exec: true, .. }) => {
                (SampleId::parse(record, &self.tracker).map_or(0, |who| who.time), tid, SwitchEvent::Exec)
            }
            _ => return false,
        };
        // Thread 0 is each CPU's idle loop.
        self.recent.extend((tid > 0).then_some((time, tid, what)));
        own
    }

    fn write(&mut self, since: u64, until: u64, mut sample: Vec<u8>, out: &mut Vec<u8>) {
        // Copies of stacks all differ, so their sums cannot be kept for long.
        const MAX_SUMS: usize = 1 << 12;
        let length = until.saturating_sub(since);
        if length >= self.shortest {
            return self.append(&sample, until, length, out);
        }
        self.layout.restamp(&mut sample, 0, 0);
        *self.short.entry(sample).or_default() += length;
        if self.short.len() >= MAX_SUMS {
            self.write_sums(until, out);
        }
    }

    fn write_sums(&mut self, time: u64, out: &mut Vec<u8>) {
        std::mem::take(&mut self.short)
            .into_iter()
            .for_each(|(sample, length)| self.append(&sample, time, length, out));
    }

    /// A wait has the time of its end. With that of its start, it would be older than what readers have been told is complete.
    fn append(&mut self, sample: &[u8], end: u64, length: u64, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(sample);
        self.layout.restamp(&mut out[start..], end, length);
        self.written += 1;
    }

    /// Takes this event's records out of one ring's.
    pub fn take_from(&mut self, records: &mut Vec<u8>) {
        let all = std::mem::take(records);
        Record::all(&all, Endian::Native)
            .filter(|record| !self.note(record))
            .for_each(|record| records.extend(record.bytes()));
    }

    /// Appends the waits that ended before `horizon` to `records`. After a loss, a return could be paired with an earlier
    /// departure than its own, so then all open waits are dropped.
    pub fn pair(&mut self, records: &mut Vec<u8>, horizon: u64, lost: bool) {
        self.recent.sort_by_key(|&(time, ..)| time);
        let later = self.recent.split_off(self.recent.partition_point(|&(time, ..)| time < horizon || lost));
        for (time, tid, what) in std::mem::replace(&mut self.recent, later) {
            let wait = self.waiting.remove(&tid);
            match (what, wait) {
                (SwitchEvent::Left(pid, sample), _) if !self.exited.contains(&tid) => {
                    _ = self.waiting.insert(tid, Wait { pid, since: time, sample })
                }
                (SwitchEvent::Returned, Some(_)) if lost => self.dropped += 1,
                (SwitchEvent::Returned, Some(Wait { since, sample, .. })) => {
                    self.write(since, time, sample, records)
                }
                (SwitchEvent::Exited, _) => _ = self.exited.insert(tid),
                (SwitchEvent::Born, _) => _ = self.exited.remove(&tid),
                // Another thread has taken over the id of the first, which has exited. That one's last departure can
                // have come under the id that it got in exchange.
                (SwitchEvent::Exec, _) if self.exited.remove(&tid) => {
                    self.waiting.retain(|_, wait| wait.pid != tid)
                }
                _ => {}
            }
        }
        if lost {
            self.dropped += self.waiting.drain().count() as u64;
        }
    }

    /// Writes the waits that are still going on, as far as they have come. With `continuing`, the rest is written later.
    pub fn cut(&mut self, out: &mut Vec<u8>, now: u64, continuing: bool) {
        for (tid, wait) in std::mem::take(&mut self.waiting) {
            self.write(wait.since, now, wait.sample.clone(), out);
            self.waiting.extend(continuing.then_some((tid, Wait { since: now, ..wait })));
        }
        self.write_sums(now, out);
    }
}
