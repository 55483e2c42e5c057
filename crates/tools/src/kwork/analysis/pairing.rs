//! Pairing each entry of a handler with the raise before it and the exit after it.

use ferf_profile::grown;
use ferf_profile::traced::{Analysis, ByTask, Traced, Tracepoint};
use foldhash::HashMap;

use super::works::{Work, WorkId, Works};
use super::{Filter, Kind, MAX_NESTING, Stage, TRACEPOINTS};
use crate::kwork::classes::Class;

/// A `Run` is one call of a handler.
#[derive(Clone, Copy)]
pub struct Run {
    pub work: WorkId,
    /// An interrupt has no such time, and other work has none if it was raised before the recording or a loss.
    pub raised: Option<u64>,
    pub start: u64,
}

/// A `Watch` gets the runs that pass the filter.
pub trait Watch: Send {
    /// Returns whether the watcher needs the events of this stage.
    fn wants(&self, stage: Stage) -> bool;

    /// Takes a run at its exit, which is `sample`. One that wants no exits gets it at its entry.
    fn run(&mut self, run: &Run, work: &Work, sample: &Traced, out: &mut Vec<u8>);
}

/// `Skipped` counts the events that passed the filter, and found no partner.
#[derive(Default)]
pub struct Skipped {
    pub raises: u64,
    pub entries: u64,
    pub exits: u64,
}

/// An `Open` is a run whose exit has not come yet.
struct Open {
    class: Class,
    number: u64,
    run: Run,
}

struct Activation {
    time: u64,
    is_picked: bool,
}

pub struct Pairing<W> {
    pub watcher: W,
    pub works: Works,
    pub skipped: Skipped,
    filter: Filter,
    /// It holds the time since which each softirq has been pending. The index is its work.
    pending: Vec<Option<u64>>,
    /// It says for each CPU whether a softirq has been seen to enter there.
    has_entries: Vec<bool>,
    /// The key is a work item's address. It has no CPU, because one CPU can queue an item for another.
    activated: HashMap<u64, Activation>,
    /// Interrupts and softirqs end on the CPU that they began on.
    open_on_cpus: Vec<Vec<Open>>,
    /// A work item ends in the task that it began in, which can have moved to another CPU.
    open_in_tasks: ByTask<Vec<Open>>,
    /// It holds the times of the first and the last entry or exit that passed the filter.
    span: Option<(u64, u64)>,
}

impl<W: Watch> Analysis for Pairing<W> {
    type Kind = Kind;
    const TRACEPOINTS: &'static [Tracepoint<Kind>] = TRACEPOINTS;

    fn wants(&self, Kind { class, stage }: Kind) -> bool {
        class != Class::Sched && self.filter.classes.contains(&class) && self.watcher.wants(stage)
    }

    #[inline]
    fn sample(&mut self, Kind { class, stage }: Kind, sample: &mut Traced, out: &mut Vec<u8>) {
        match stage {
            _ if !self.filter.window.contains(&sample.time) => {}
            Stage::Raise if class == Class::Softirq => self.raise(sample),
            Stage::Raise => self.activate(sample),
            Stage::Entry => self.enter(class, sample, out),
            Stage::Exit => self.exit(class, sample, out),
        }
    }
}

/// Returns whether no event of this work can have been lost since `time`. Interrupts and softirqs stay on their CPU.
#[inline]
fn is_whole_since(time: u64, class: Class, sample: &Traced) -> bool {
    match class {
        Class::Workqueue => sample.losses.none_since(time),
        _ => sample.losses.none_on_cpu_since(sample.cpu, time),
    }
}

impl<W: Watch> Pairing<W> {
    pub fn new(filter: Filter, watcher: W) -> Pairing<W> {
        Pairing {
            watcher,
            works: Works::default(),
            skipped: Skipped::default(),
            filter,
            pending: Vec::new(),
            has_entries: Vec::new(),
            activated: HashMap::default(),
            open_on_cpus: Vec::new(),
            open_in_tasks: ByTask::default(),
            span: None,
        }
    }

    /// Returns whether the result depends on this tracepoint.
    pub fn needs(&self, name: &str) -> bool {
        TRACEPOINTS.iter().any(|tracepoint| tracepoint.name == name && self.wants(tracepoint.kind))
    }

    pub fn span(&self) -> u64 {
        self.span.map_or(0, |(first, last)| last.saturating_sub(first))
    }

    /// Counts what was still waiting or running at the end as skipped.
    pub fn finish(&mut self) {
        let pending = self.pending.drain(..).enumerate();
        let softirqs = pending.filter(|&(id, since)| since.is_some() && self.works[WorkId(id)].is_picked);
        let items = self.activated.drain().filter(|(_, activation)| activation.is_picked);
        self.skipped.raises += (softirqs.count() + items.count()) as u64;
        let open =
            self.open_on_cpus.drain(..).chain(self.open_in_tasks.drain().map(|(_, open)| open)).flatten();
        self.skipped.entries += open.filter(|open| self.works[open.run.work].is_picked).count() as u64;
    }

    /// Returns the open runs where this event happened, and the place of its own among them.
    #[inline]
    fn open(&mut self, class: Class, number: u64, sample: &mut Traced) -> (&mut Vec<Open>, Option<usize>) {
        let open = match class {
            Class::Workqueue => self.open_in_tasks.at(sample.current()),
            _ => grown(&mut self.open_on_cpus, sample.cpu),
        };
        let place = open.iter().position(|open| open.number == number && open.class == class);
        (open, place)
    }

    /// Returns whether an event that does not name its work passes the filter.
    fn picks_unnamed(&self, sample: &Traced) -> bool {
        self.filter.name.is_none() && self.filter.has_cpu(sample.cpu)
    }

    #[inline]
    fn note_time(&mut self, time: u64) {
        self.span.get_or_insert((time, time)).1 = time;
    }

    #[inline]
    fn raise(&mut self, sample: &Traced) {
        let id = self.works.find(Class::Softirq, sample, &self.filter);
        let pending = grown(&mut self.pending, id.0);
        self.skipped.raises += u64::from(pending.is_some() && self.works[id].is_picked);
        // Raising a pending softirq changes nothing, so it has waited since the first time. That holds only if its entry
        // would have been seen, and a recorder turns its events on one after another.
        let has_entries = self.has_entries.get(sample.cpu) == Some(&true);
        let first = pending.filter(|&since| has_entries && is_whole_since(since, Class::Softirq, sample));
        *pending = Some(first.unwrap_or(sample.time));
    }

    /// A pending item cannot be queued again, so an earlier activation that is still here was cancelled.
    fn activate(&mut self, sample: &Traced) {
        let activation = Activation { time: sample.time, is_picked: self.picks_unnamed(sample) };
        let cancelled = self.activated.insert(sample.number(0), activation);
        self.skipped.raises += u64::from(cancelled.is_some_and(|cancelled| cancelled.is_picked));
    }

    #[inline]
    fn enter(&mut self, class: Class, sample: &mut Traced, out: &mut Vec<u8>) {
        let (work, number) = (self.works.find(class, sample, &self.filter), sample.number(0));
        let seen = match class {
            Class::Softirq => {
                *grown(&mut self.has_entries, sample.cpu) = true;
                self.pending.get_mut(work.0).and_then(Option::take)
            }
            Class::Workqueue => self.activated.remove(&number).map(|activation| activation.time),
            Class::Irq | Class::Sched => None,
        };
        let raised = seen.filter(|&time| is_whole_since(time, class, sample));
        let (run, is_picked) = (Run { work, raised, start: sample.time }, self.works[work].is_picked);
        if is_picked {
            self.note_time(sample.time);
            if seen != raised {
                sample.losses.unpaired += 1;
                self.skipped.raises += 1;
            }
        }
        if self.watcher.wants(Stage::Exit) {
            let (open, place) = self.open(class, number, sample);
            let unfinished =
                place.or((open.len() == MAX_NESTING).then_some(0)).map(|place| open.remove(place));
            open.push(Open { class, number, run });
            self.skipped.entries +=
                u64::from(unfinished.is_some_and(|open| self.works[open.run.work].is_picked));
        } else if is_picked {
            self.skipped.entries += u64::from(raised.is_none());
            self.watcher.run(&run, &self.works[work], sample, out);
        }
    }

    #[inline]
    fn exit(&mut self, class: Class, sample: &mut Traced, out: &mut Vec<u8>) {
        let (open, place) = self.open(class, sample.number(0), sample);
        let Some(Open { run, .. }) = place.map(|place| open.swap_remove(place)) else {
            return self.exit_without_entry(class, sample);
        };
        if !self.works[run.work].is_picked {
            return;
        }
        self.note_time(sample.time);
        if is_whole_since(run.start, class, sample) {
            self.watcher.run(&run, &self.works[run.work], sample, out);
        } else {
            sample.losses.unpaired += 1;
            self.skipped.entries += 1;
            self.skipped.exits += 1;
        }
    }

    #[cold]
    fn exit_without_entry(&mut self, class: Class, sample: &Traced) {
        let is_picked = if class == Class::Softirq {
            let work = self.works.find(class, sample, &self.filter);
            self.works[work].is_picked
        } else {
            self.picks_unnamed(sample)
        };
        if is_picked {
            self.note_time(sample.time);
            self.skipped.exits += 1;
        }
    }
}
