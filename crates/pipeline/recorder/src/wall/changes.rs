//! What happens to threads, as the kernel's records tell it.

use std::sync::Arc;

use ferf_abi::record::Header;
use ferf_abi::sideband::Sideband;
use ferf_abi::span::Waker;
use ferf_abi::{Attr, Kind, Record, SampleId, SampleLayout};
use ferf_events::WallRole;
use ferf_machine::Activity;
use ferf_tracepoints::context::{HARD_INTERRUPT, SOFT_INTERRUPT};
use ferf_tracepoints::{FieldReader, Format};
use foldhash::HashMap;

/// A `Stack` is a sample as the recording's event has them, but for its payload.
pub(super) struct Stack {
    pub sample: Vec<u8>,
    /// This is set if the stack lacks the kernel's frames, which would say it.
    pub syscall: &'static str,
}

pub(super) enum Change {
    Born,
    Exec,
    Exited,
    SwitchedIn,
    SwitchedOut {
        preempted: bool,
    },
    Woken(Waker),
    /// The clock has sampled it, with this period.
    Sampled(Arc<Stack>, u64),
    /// It has this stack as it is about to leave its CPU.
    Leaving(Arc<Stack>),
    /// `/proc` says this of a thread whose records have yet to tell.
    Found(Activity),
    /// This has just been read of the wait that began at the time. It is `None` if the thread no longer exists.
    Read(u64, Option<Arc<Stack>>),
    /// These are about all threads. From a loss until it is over, the records cannot be trusted.
    Loss,
    LossOver,
    /// Time counts from here on, or does not.
    Recording(bool),
}

pub(super) struct TimedChange {
    pub time: u64,
    pub pid: i32,
    pub tid: i32,
    pub cpu: u32,
    pub change: Change,
}

impl TimedChange {
    pub fn of_all(time: u64, change: Change) -> TimedChange {
        TimedChange { time, pid: 0, tid: 0, cpu: 0, change }
    }
}

/// `WakeupFields` are those of `sched:sched_waking`.
pub(super) struct WakeupFields {
    woken: FieldReader,
    context: FieldReader,
}

impl WakeupFields {
    pub fn of(format: &Format) -> Option<WakeupFields> {
        Some(WakeupFields { woken: format.reader("pid")?, context: format.reader("common_flags")? })
    }

    /// Returns the woken thread, and its waker. An interrupt's sample has the ids of whichever thread was on its CPU.
    fn read(&self, payload: &[u8], who: &SampleId) -> Option<(i32, Waker)> {
        let waker = match self.context.number(payload)? {
            context if context & HARD_INTERRUPT != 0 => Waker::Interrupt,
            context if context & SOFT_INTERRUPT != 0 => Waker::SoftInterrupt,
            _ => Waker::Thread { pid: who.pid, tid: who.tid },
        };
        Some((self.woken.number(payload)? as i32, waker))
    }
}

pub(super) struct Decoder {
    /// It is the attr of the event that carries the side-band records.
    pub tracker: Attr,
    /// It says for the id of each event with a role what that is, and how its samples are laid out.
    pub events: HashMap<u64, (WallRole, SampleLayout)>,
    /// All events have their ids where this one has.
    pub any_layout: SampleLayout,
    /// It says where the recording's samples have their period.
    pub period_offset: usize,
    pub wakeups: Option<WakeupFields>,
    /// It is true if the recording is to have the records of switches too.
    pub keeps_switches: bool,
    /// It counts the samples with a stack that have been taken out of the rings' records.
    pub taken: u64,
}

/// Makes room for a period in a sample that has none. One that gets too large for a record is no sample any more.
fn with_period(sample: &[u8], offset: usize) -> Vec<u8> {
    let mut sample = [&sample[..offset], &[0; 8], &sample[offset..]].concat();
    let size = u16::try_from(sample.len()).unwrap_or(0);
    sample[Header::SIZE - 2..Header::SIZE].copy_from_slice(&size.to_ne_bytes());
    sample
}

impl Decoder {
    /// Adds what a record says to `changes`, and returns whether it is to stay in the recording.
    pub fn decode(&mut self, record: &Record, cpu: u32, changes: &mut Vec<TimedChange>) -> bool {
        // Thread 0 is each CPU's idle loop.
        let mut add = |time, pid, tid, change| {
            changes.extend((tid > 0).then_some(TimedChange { time, pid, tid, cpu, change }))
        };
        if record.kind == Kind::SAMPLE {
            let Some((role, layout)) = self.any_layout.id(record).and_then(|id| self.events.get(&id)) else {
                return true;
            };
            let Ok(sample) = layout.parse(record) else { return false };
            let (who, bytes) = (sample.who, record.bytes());
            let stack = |sample| Arc::new(Stack { sample, syscall: "" });
            let change = match role {
                WallRole::Clock | WallRole::SlowClock => {
                    Change::Sampled(stack(bytes.to_vec()), sample.period)
                }
                WallRole::EverySwitch => Change::Leaving(stack(bytes.to_vec())),
                WallRole::SomeSwitches => Change::Leaving(stack(with_period(bytes, self.period_offset))),
                WallRole::Wakeups { .. } => {
                    let fields = self.wakeups.as_ref();
                    if let Some((woken, waker)) =
                        fields.and_then(|fields| fields.read(layout.raw(&sample), &who))
                    {
                        add(who.time, 0, woken, Change::Woken(waker));
                    }
                    return false;
                }
            };
            self.taken += 1;
            add(who.time, who.pid, who.tid, change);
            return false;
        }
        let who = || SampleId::parse(record, &self.tracker).unwrap_or(SampleId::ZERO);
        match Sideband::parse(record) {
            Ok(Sideband::Switch { out, preempted, .. }) => {
                let (who, change) =
                    (who(), if out { Change::SwitchedOut { preempted } } else { Change::SwitchedIn });
                add(who.time, who.pid, who.tid, change);
                return self.keeps_switches;
            }
            Ok(Sideband::Exit(task)) => add(task.time, task.pid, task.tid, Change::Exited),
            Ok(Sideband::Fork { task, .. }) => add(task.time, task.pid, task.tid, Change::Born),
            Ok(Sideband::Comm { pid, tid, exec: true, .. }) => add(who().time, pid, tid, Change::Exec),
            _ => {}
        }
        true
    }
}
