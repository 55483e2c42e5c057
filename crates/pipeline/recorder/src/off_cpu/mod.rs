//! Turning context switches into time off the CPU.
//!
//! A sample at each switch has the stack that the thread stops in, and switch records say whether it was preempted
//! and when it came back. The sample is held until then, and written with the wait for its period. A thread can
//! come back on another CPU, so records are paired in time order, up to a moment from before the rings were read.

mod sums;

use ferf_abi::attr::flag;
use ferf_abi::record::{Header, misc};
use ferf_abi::sample::MADE_UP_TIMES;
use ferf_abi::sideband::Sideband;
use ferf_abi::{Attr, Endian, Kind, Record, SampleId, SampleLayout};
use ferf_recording::feature::EventDescription;
use foldhash::{HashMap, HashSet};
use sums::{Scope, Sums};

enum SwitchEvent {
    /// It has the thread's process, and the sample.
    Left(i32, Vec<u8>),
    Preempted,
    Returned,
    Exited,
    Born,
    Exec,
    /// The samples of these tasks get other names from now on.
    Renamed(Scope),
}

#[derive(Clone)]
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
    sums: Sums,
    id_of_sums: u64,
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
            sums: Sums::default(),
            id_of_sums: events[index].ids.first().copied().unwrap_or(0),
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
        let tracked = || SampleId::parse(record, &self.tracker).map_or(0, |who| who.time);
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
            Ok(Sideband::Comm { tid, exec: true, .. }) => (tracked(), tid, SwitchEvent::Exec),
            // Without a threshold there are no sums to write early.
            _ if self.shortest == 0 => return false,
            Ok(Sideband::Comm { tid, .. }) => (tracked(), tid, SwitchEvent::Renamed(Scope::Thread(tid))),
            Ok(Sideband::Mmap(map)) if map.is_executable() => {
                (tracked(), map.tid, SwitchEvent::Renamed(Scope::Process(map.pid)))
            }
            _ => return false,
        };
        // Thread 0 is each CPU's idle loop.
        self.recent.extend((tid > 0).then_some((time, tid, what)));
        own
    }

    fn write(&mut self, tid: i32, Wait { pid, since, mut sample }: Wait, until: u64, out: &mut Vec<u8>) {
        let length = until.saturating_sub(since);
        if length >= self.shortest {
            return self.append(&sample, until, length, out);
        }
        self.layout.restamp(&mut sample, 0, 0);
        // Each CPU's samples have an id of their own, and a thread's waits belong together on whichever they began.
        self.layout.set_id(Kind::SAMPLE, &mut sample, self.id_of_sums);
        if !self.sums.add(pid, tid, &sample, length) {
            self.append(&sample, until, length, out);
        }
    }

    /// Writes the sums, for the end of a file. Like perf's, they have a made-up time, so that none is taken for one wait.
    pub fn write_sums(&mut self, out: &mut Vec<u8>) {
        for (sample, length) in self.sums.take(Scope::All) {
            self.append(&sample, MADE_UP_TIMES, length, out);
        }
    }

    /// Writes the sums that a change of program, code or thread at `time` would give wrong names.
    fn write_sums_early(&mut self, scope: Scope, time: u64, out: &mut Vec<u8>) {
        for (mut sample, length) in self.sums.take(scope) {
            Header::mark(&mut sample, misc::EARLY_SUM);
            self.append(&sample, time.saturating_sub(1), length, out);
        }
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
            match what {
                SwitchEvent::Renamed(scope) => {
                    self.write_sums_early(scope, time, records);
                    continue;
                }
                SwitchEvent::Exec => self.write_sums_early(Scope::Process(tid), time, records),
                SwitchEvent::Born => self.write_sums_early(Scope::Thread(tid), time, records),
                _ => {}
            }
            let wait = self.waiting.remove(&tid);
            match (what, wait) {
                (SwitchEvent::Left(pid, sample), _) if !self.exited.contains(&tid) => {
                    _ = self.waiting.insert(tid, Wait { pid, since: time, sample })
                }
                (SwitchEvent::Returned, Some(_)) if lost => self.dropped += 1,
                (SwitchEvent::Returned, Some(wait)) => self.write(tid, wait, time, records),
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
            self.write(tid, wait.clone(), now, out);
            self.waiting.extend(continuing.then_some((tid, Wait { since: now, ..wait })));
        }
    }
}
