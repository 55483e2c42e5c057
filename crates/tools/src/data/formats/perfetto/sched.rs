//! Switches and wakeups as the ftrace events that Perfetto makes its slices and thread states from.
//!
//! Perfetto takes a task to run until its CPU's next switch. So a switch is held back until that one shows whether
//! any are missing in between, and if so, the CPU is shown as idle.

use ferf_abi::SampleId;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_profile::grown;
use ferf_profile::traced::{Follower, TaskId, Tasks, Traced, Unfit};
use ferf_recording::Metadata;
use ferf_samples::{Follow, Item, Resolver, SampleHeader, ThreadSample};

use super::packets::Packets;
use super::schema::{Data, FtraceEvent, FtraceEventBundle, SchedSwitch, SchedWaking, Scheduling, text};
use crate::sched::analysis::{Event, Scheduler, State, Turn, Watch};

#[derive(Clone, Copy)]
enum Seen {
    /// `whole` means that nothing is missing since `previous` got the CPU.
    Switch {
        previous: TaskId,
        state: State,
        whole: bool,
        next: TaskId,
    },
    Wakeup(TaskId),
}

#[derive(Default)]
struct Latest(Option<Seen>);

impl Watch for Latest {
    fn event(&mut self, event: &Event, _: &[Option<Turn>], _: &mut Traced, _: &mut Vec<u8>) {
        self.0 = match event {
            Event::Switch(switch) => Some(Seen::Switch {
                previous: switch.previous,
                state: switch.state,
                whole: switch.ended.is_some(),
                next: switch.next.task,
            }),
            &Event::Wakeup { task, .. } => Some(Seen::Wakeup(task)),
            _ => None,
        };
    }
}

/// A `Side` is a task with its priority. `None` stands for whatever is not shown.
type Side = Option<(TaskId, i32)>;

#[derive(Clone, Copy)]
struct Switch {
    who: SampleId,
    previous: Side,
    state: u64,
    next: Side,
}

pub(super) struct Sched<'a> {
    packets: Packets<'a>,
    follower: Follower<Scheduler<Latest>>,
    /// The index is a CPU.
    held: Vec<Option<Switch>>,
}

fn put(packets: &Packets, out: &mut Vec<u8>, who: &SampleId, event: Scheduling) {
    let event = FtraceEvent { timestamp: packets.time(who.time), pid: who.tid.max(0), event: Some(event) };
    packets.put(out, None, Data::FtraceEvents(FtraceEventBundle { cpu: who.cpu as u32, event }));
}

impl Switch {
    fn write(self, packets: &Packets, tasks: &Tasks, out: &mut Vec<u8>) {
        let Switch { who, previous, state: prev_state, next } = self;
        if previous.is_none() && next.is_none() {
            return;
        }
        let [(prev_comm, prev_pid, prev_prio), (next_comm, next_pid, next_prio)] =
            [previous, next].map(|side| {
                side.map_or(("swapper".into(), 0, 120), |(task, priority)| {
                    (text(&tasks[task].name), tasks[task].tid, priority)
                })
            });
        let switch =
            SchedSwitch { prev_comm, prev_pid, prev_prio, prev_state, next_comm, next_pid, next_prio };
        put(packets, out, &SampleId { tid: prev_pid, ..who }, Scheduling::Switch(switch));
    }
}

impl<'a> Sched<'a> {
    /// Fails with a warning.
    pub fn new(packets: Packets<'a>, metadata: &Metadata) -> Result<Sched<'a>, Diagnostic> {
        let warning = |unfit| match unfit {
            Unfit::NoField { event, field } => diagnostic!("`{event}` has no field `{field}`"),
            Unfit::NoTimeOrCpu { event } => {
                diagnostic!("the samples of `{event}` lack their time or their CPU")
                    .fix("record with -T and --sample-cpu")
            }
        };
        let follower = Follower::new(Scheduler::new(Latest::default(), metadata), metadata)
            .map_err(|unfit| warning(unfit).context("there are no scheduler slices"))?;
        Ok(Sched { packets, follower, held: Vec::new() })
    }

    /// Returns whether the sample was a switch or a wakeup.
    pub fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample, out: &mut Vec<u8>) -> bool {
        if !self.follower.wants(sample.event) {
            return false;
        }
        self.follower.sample(resolver, &SampleHeader::at(resolver, sample), out);
        let Some(seen) = self.follower.analysis.watcher.0.take() else { return false };
        let (packets, tasks, who) = (&self.packets, &self.follower.tasks, sample.fields.who);
        let number = |name| {
            let value = resolver
                .payload(sample)
                .and_then(|(format, bytes)| format.integers(format.field_named(name)?, bytes));
            value.map_or(0, |[value]| value)
        };
        match seen {
            Seen::Wakeup(task) if packets.covers(&who) => {
                let (comm, pid) = (text(&tasks[task].name), tasks[task].tid);
                let [prio, target_cpu] = ["prio", "target_cpu"].map(|name| number(name) as i32);
                put(
                    packets,
                    out,
                    &who,
                    Scheduling::Waking(SchedWaking { comm, pid, prio, success: 1, target_cpu }),
                );
            }
            Seen::Wakeup(_) => {}
            Seen::Switch { previous, state, whole, next } => {
                let held = grown(&mut self.held, who.cpu as usize);
                let shown = held.map_or(packets.covers(&who), |before| whole && before.next.is_some());
                if let Some(before) = held {
                    Switch { next: before.next.filter(|_| shown), ..*before }.write(packets, tasks, out);
                }
                // These values have been the same in all kernels. Perfetto reads others by the kernel's release.
                let common =
                    [(b'R', 0), (b'S', 1), (b'D', 2)].into_iter().find(|&(letter, _)| letter == state.0);
                *held = Some(Switch {
                    who,
                    previous: shown.then(|| (previous, number("prev_prio") as i32)),
                    state: if shown {
                        common.map_or_else(|| number("prev_state"), |(_, value)| value)
                    } else {
                        0
                    },
                    next: packets.covers(&who).then(|| (next, number("next_prio") as i32)),
                });
            }
        }
        true
    }

    pub fn record(&mut self, item: &Item) {
        self.follower.record(&item.record);
    }

    /// Returns a warning, if there is cause for one.
    pub fn finish(self, out: &mut Vec<u8>) -> Option<Diagnostic> {
        let Follower { tasks, losses, .. } = &self.follower;
        self.held.iter().flatten().for_each(|switch| switch.write(&self.packets, tasks, out));
        (losses.unpaired > 0).then(|| {
            "a CPU is shown as idle where its switches were lost, and threads' states can be wrong there"
                .into()
        })
    }
}
