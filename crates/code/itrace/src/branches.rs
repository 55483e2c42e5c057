//! Decoding a trace of branches: following its pieces in parallel, and merging their steps by time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::{Mutex, PoisonError};

use ferf_abi::attr::field;
use ferf_abi::auxtrace::{AuxtraceError, Info};
use ferf_abi::{Attr, Encoder};
use rayon::prelude::*;

use crate::blocks::Blocks;
use crate::events::Events;
use crate::pieces::{Piece, Queue};
use crate::pt::{Flow, Setup};
use crate::step::{Fault, Step, Workspace};
use crate::synthesis::{Counts, Synthesis, Track};
use crate::{Options, Origin, Span, TIMELESS, World, bts};

/// A piece pauses after this many steps, so that memory does not follow its size.
const MAX_STEPS: usize = 1 << 16;

enum Source {
    Pt(Box<Flow>),
    Bts(Piece),
}

/// A `Job` is a piece that has been handed out.
struct Job {
    /// It is `None` once it has ended.
    source: Option<Source>,
    steps: Vec<Step>,
    /// It says how many of them have been used.
    taken: usize,
}

impl Job {
    fn is_dry(&self) -> bool {
        self.taken == self.steps.len()
    }

    fn run(&mut self, origin: Origin, world: &dyn World, blocks: &mut Blocks) {
        self.steps.clear();
        self.taken = 0;
        let workspace = &mut Workspace { world, blocks, steps: &mut self.steps };
        self.source.take_if(|source| match source {
            Source::Pt(flow) => flow.follow(workspace, MAX_STEPS),
            Source::Bts(piece) => {
                bts::follow(piece, origin, workspace);
                true
            }
        });
    }
}

struct Lane {
    queue: Queue,
    jobs: VecDeque<Job>,
    track: Track,
}

pub(crate) struct BranchDecoder {
    /// It is `None` for the Branch Trace Store.
    setup: Option<Setup>,
    lanes: Vec<Lane>,
    /// It holds the time of each lane's next step. The lane after the last stands for `losses`.
    heap: BinaryHeap<Reverse<(u64, usize)>>,
    /// The latest comes first.
    losses: Vec<AuxtraceError<'static>>,
    synthesis: Synthesis,
    caches: Mutex<Vec<Blocks>>,
    /// It holds lists whose memory can be used again.
    spare: Vec<Vec<Step>>,
    started: bool,
}

impl BranchDecoder {
    pub fn new(
        info: &Info,
        traced: &Attr,
        mut options: Options,
        queues: Vec<Queue>,
        mut losses: Vec<AuxtraceError<'static>>,
        first_id: u64,
    ) -> BranchDecoder {
        /// It is the bit of the term `event` in the config of `intel_pt`.
        const EVENT_TRACE: u64 = 1 << 31;
        let stamped = info.pt().is_some_and(|pt| traced.config & pt.tsc_bit != 0);
        let clock = info.clock.filter(|_| stamped && traced.samples(field::TIME) && !options.timeless);
        let setup = info.pt().map(|pt| Setup::new(pt, traced, clock, options.instructions.is_some()));
        let unfit = options.letters_for_spe();
        let skips_interrupts = options.interrupts && setup.is_some() && traced.config & EVENT_TRACE != 0;
        if setup.is_none() {
            // It has nothing but branches, so they are its profile.
            let branches = if options == Options::profile() { u16::MAX } else { options.branches };
            let Options { errors, hides_losses, skip, stored, .. } = options;
            options = Options { branches, errors, hides_losses, skip, stored, ..Options::default() };
        }
        let per_cpu = info.pt().is_some_and(|pt| pt.per_cpu);
        let fields = if clock.is_some() { field::TIME } else { 0 } | if per_cpu { field::CPU } else { 0 };
        let events = Events::new(&options, traced, fields);
        let base_ratio = setup.map_or(0, |setup| setup.base_ratio);
        let mut synthesis =
            Synthesis::new(options, events, first_id, info.clock.unwrap_or_default(), base_ratio);
        (synthesis.counts.unfit_letters, synthesis.counts.skips_interrupts) = (unfit, skips_interrupts);
        let lane = |mut queue: Queue| {
            queue.join(info.snapshots, &info.format);
            Lane { track: synthesis.track(queue.origin), queue, jobs: VecDeque::new() }
        };
        let lanes = queues.into_iter().map(lane).collect();
        losses.iter_mut().for_each(|loss| loss.time = clock.map_or(TIMELESS, |_| loss.time.min(TIMELESS)));
        losses.sort_by_key(|loss| Reverse(loss.time));
        let (heap, caches, spare) = Default::default();
        BranchDecoder { setup, lanes, heap, losses, synthesis, caches, spare, started: false }
    }

    pub fn events(&self) -> impl Iterator<Item = (&'static str, &Attr)> {
        self.synthesis.events.all.iter().map(|(name, attr)| (*name, attr))
    }

    pub fn counts(&self) -> &Counts {
        &self.synthesis.counts
    }

    pub fn left(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.queue.left() as u64).sum()
    }

    pub fn decode(&mut self, world: &dyn World, size: usize, e: &mut Encoder) -> Option<Span> {
        if !std::mem::replace(&mut self.started, true) {
            (0..=self.lanes.len()).for_each(|lane| self.enter(world, lane));
        }
        let first = self.synthesis.time.max(self.heap.peek()?.0.0);
        // A caller that asks for few samples of a long trace still hears of progress.
        let mut budget = 256 * MAX_STEPS;
        while e.out.len() < size
            && budget > 0
            && let Some(Reverse((_, number))) = self.heap.pop()
        {
            let until = self.heap.peek().map_or(u64::MAX, |next| next.0.0);
            if let Some(Lane { jobs, track, .. }) = self.lanes.get_mut(number) {
                let job = &mut jobs[0];
                for step in job.steps[job.taken..].iter().take_while(|step| step.time <= until) {
                    self.synthesis.take(world, track, step, e);
                    job.taken += 1;
                    budget = budget.saturating_sub(1);
                    if e.out.len() >= size {
                        break;
                    }
                }
            } else if let Some(loss) = self.losses.pop() {
                self.synthesis.time = self.synthesis.time.max(loss.time);
                self.synthesis.fault(Fault::Lost, loss, e);
            }
            self.enter(world, number);
        }
        Some(first..=self.synthesis.time)
    }

    /// Puts a lane on the heap, unless it has ended.
    fn enter(&mut self, world: &dyn World, number: usize) {
        let time = loop {
            let Some(lane) = self.lanes.get_mut(number) else {
                break self.losses.last().map(|loss| loss.time);
            };
            match lane.jobs.front() {
                Some(job) if !job.is_dry() => break Some(job.steps[job.taken].time),
                Some(Job { source: None, .. }) => {
                    self.spare.extend(lane.jobs.pop_front().map(|job| job.steps))
                }
                _ => {
                    if !self.refill(world, number) {
                        break None;
                    }
                }
            }
        };
        self.heap.extend(time.map(|time| Reverse((time, number))));
    }

    /// Follows a lane's next pieces. Returns whether it has any.
    fn refill(&mut self, world: &dyn World, number: usize) -> bool {
        // All lanes together hold a few pieces for each worker.
        let width = (4 * rayon::current_num_threads()).div_ceil(self.heap.len() + 1).max(2);
        let Lane { queue, jobs, .. } = &mut self.lanes[number];
        let origin = queue.origin;
        while jobs.len() < width {
            let source = match self.setup {
                Some(setup) => {
                    queue.next_pt().map(|piece| Source::Pt(Box::new(Flow::new(piece, setup, origin))))
                }
                None => queue.next_bts().map(Source::Bts),
            };
            let Some(source) = source else { break };
            let mut steps = self.spare.pop().unwrap_or_default();
            steps.clear();
            jobs.push_back(Job { source: Some(source), steps, taken: 0 });
        }
        let caches = || self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        jobs.par_iter_mut().with_max_len(1).filter(|job| job.is_dry()).for_each(|job| {
            let cached = caches().pop();
            let mut blocks = cached.unwrap_or_else(Blocks::new);
            job.run(origin, world, &mut blocks);
            caches().push(blocks);
        });
        !jobs.is_empty()
    }
}
