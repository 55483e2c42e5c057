//! One worker's share of a profile.

mod backlog;
mod details;
mod hardware;
mod merge;

use ferf_abi::CpuMode;
use ferf_process::Thread;
use ferf_samples::{BranchStats, Consumer, Frame, Resolver, ThreadSample, Walker};

use self::backlog::Backlog;
use self::details::Details;
use crate::columns::Part;
use crate::dense::{add_at, grown};
use crate::frames::{Frames, Unnamed};
use crate::interner::{Interner, ListInterner, Queue};
use crate::payloads::Payloads;
use crate::profile::{Command, Context, Stack};
use crate::squares::Squares;
use crate::{FrameId, Mode, Profile, Query, ResolvedFrame, Weight};

/// A `Collector` counts stacks of functions. Those are far fewer than stacks of addresses, which differ with every
/// instruction and every process.
pub struct Collector<'q> {
    query: &'q Query,
    wants: Wants,
    walker: Walker,
    frames: Frames,
    backlog: Backlog,
    contexts: Interner<Context>,
    last_context: Option<(Context, u32)>,
    payloads: Payloads,
    details: Details,
    stacks: ListInterner,
    weights: Vec<Weight>,
    /// For each frame, it holds the samples without a chain that are not in `stacks` yet, and their context. A function
    /// is mostly met in one context, so this saves hashing for nearly every sample.
    lone: Vec<(u32, Weight)>,
    totals: Vec<Weight>,
    squares: Option<Squares>,
    branch_stats: Vec<Vec<BranchStats>>,
    scratch: Vec<u32>,
    /// These samples are not in `stacks` yet.
    queue: Queue<Weight>,
    /// It is the number of the stack that was last added to.
    latest: Option<u32>,
}

/// `Wants` holds what the query says, worked out once.
struct Wants {
    command: bool,
    thread: bool,
    process: bool,
    cpu: bool,
    time: bool,
    payload: bool,
    stacks: bool,
    /// It is true if anything is needed of a sample's late fields.
    details: bool,
    /// It is true if the process is needed for samples of user space, whose addresses mean nothing without it.
    user_process: bool,
}

impl<'q> Collector<'q> {
    pub fn new(query: &'q Query) -> Collector<'q> {
        Collector {
            query,
            wants: Wants {
                command: query.shows(Part::Command),
                thread: query.shows(Part::Thread),
                process: query.shows(Part::Process),
                cpu: query.shows(Part::Cpu),
                time: query.shows(Part::Time),
                payload: query.payload_keys().next().is_some(),
                stacks: query.needs_stacks(),
                details: query.mode != Mode::Samples || query.sample_keys().next().is_some(),
                user_process: query.keys().any(|key| key.descriptor().is_per_mapping),
            },
            walker: Walker::new(query.walk),
            frames: Frames::new(query),
            backlog: Backlog::default(),
            contexts: Interner::default(),
            last_context: None,
            payloads: Payloads::default(),
            details: Details::new(query),
            branch_stats: Vec::new(),
            stacks: ListInterner::default(),
            weights: Vec::new(),
            lone: Vec::new(),
            totals: Vec::new(),
            squares: None,
            scratch: Vec::new(),
            queue: Queue::default(),
            latest: None,
        }
    }

    /// Makes a collector that also keeps what a comparison needs to tell a change from noise.
    pub fn for_comparison(query: &'q Query) -> Collector<'q> {
        Collector { squares: Some(Squares::default()), ..Collector::new(query) }
    }

    pub fn with_unnamed(mut self, unnamed: Unnamed) -> Collector<'q> {
        self.frames.unnamed = unnamed;
        self
    }

    #[inline]
    fn context(&mut self, resolver: &Resolver, sample: &ThreadSample, details: u32) -> u32 {
        let (who, wants) = (&sample.fields.who, &self.wants);
        let mut context = Context { event: sample.event as u32, details, ..Context::default() };
        if wants.command {
            let name = sample.thread.name;
            context.command = Command { name, tid: if name.is_some() { 0 } else { who.tid } };
        }
        if wants.thread {
            context.tid = who.tid;
        }
        if wants.process || (wants.user_process && CpuMode::from_misc(sample.fields.misc) == CpuMode::User) {
            context.pid = who.pid;
        }
        if wants.cpu {
            context.cpu = who.cpu;
        }
        if wants.time {
            context.time = who.time - who.time % self.query.quantum_ns;
        }
        if wants.payload {
            context.payload = self.payloads.intern(self.query, resolver, sample);
        }
        match self.last_context {
            Some((last, number)) if last == context => number,
            _ => self.last_context.insert((context, self.contexts.intern(context))).1,
        }
    }

    #[inline]
    fn add_stack(&mut self, weight: Weight) -> usize {
        let stack = self.stacks.intern(&self.scratch);
        add_to_stack(&mut self.weights, &mut self.latest, stack, weight);
        stack
    }


    fn add_queued(&mut self) {
        self.stacks.drain(&mut self.queue, |stack, weight| {
            add_to_stack(&mut self.weights, &mut self.latest, stack, weight);
        });
    }

    /// Adds a sample, and gives the number of its stack, unless the query leaves it out.
    #[inline]
    pub fn stack_of(&mut self, resolver: &Resolver, sample: &ThreadSample) -> Option<u32> {
        self.sample(resolver, sample);
        self.flush(resolver);
        self.add_queued();
        self.latest.take()
    }

    /// Hears of an address that [`Self::stack_of`] is likely to meet soon.
    #[inline]
    pub fn prefetch_address(&self, thread: &Thread, mode: CpuMode, address: u64) {
        self.frames.prefetch(thread, Frame::at(mode, address));
    }





    /// A stack can be in the result twice, unless all samples have come by [`Self::absorb`].
    pub(crate) fn into_profile(mut self) -> Profile {
        assert!(self.backlog.is_empty(), "a consumer that holds a collector must pass `flush` on");
        self.add_queued();
        for (leaf, &(context, weight)) in (0..).zip(&self.lone).filter(|(_, (_, weight))| weight.samples > 0) {
            self.stacks.lists.push([context, leaf].into_iter());
            self.weights.push(weight);
        }
        let Collector {
            frames,
            contexts,
            payloads,
            details,
            stacks,
            weights,
            totals,
            squares,
            branch_stats,
            ..
        } = self;
        Profile {
            frames: frames.all.values,
            contexts: contexts.values,
            payloads: payloads.cells.values,
            details: details.lists.lists,
            branch_stats,
            stacks: stacks.lists,
            weights,
            totals,
            squares,
        }
    }

    /// Returns the number here of one of `other`'s contexts. `moved` gives that of one of its frames.
    fn adopt(
        &mut self,
        other: &Profile,
        context: Context,
        mut moved: impl FnMut(&mut Interner<ResolvedFrame>, FrameId) -> FrameId,
    ) -> u32 {
        let cells = other.payloads.get(context.payload as usize);
        let payload = cells.map_or(0, |cells| self.payloads.cells.intern_bytes(cells));
        let list = (!other.details.is_empty()).then(|| other.details.get(context.details as usize));
        let details = list.map_or(0, |list| self.details.adopt(list, |frame| moved(&mut self.frames.all, frame)));
        self.contexts.intern(Context { payload, details, ..context })
    }

    /// Starts from an earlier profile of the same query.
    pub fn resume(&mut self, earlier: &Profile) {
        self.absorb(earlier, |_, weight| Some(weight), drop);
    }

    /// Resumes from `earlier`, with each weight cut to seven eighths. A stack is dropped when it is down to a sixteenth
    /// of a sample, which takes one that was met once 21 steps.
    pub fn resume_decayed(&mut self, earlier: &Profile) {
        self.absorb(earlier, |event, weight| weight.decayed(earlier.totals[event]), drop);
    }

    /// `weigh` is given each stack's event and weight, and `placed` the new number of each that it keeps. Only what
    /// those refer to is copied.
    pub(crate) fn absorb(
        &mut self,
        other: &Profile,
        weigh: impl Fn(usize, Weight) -> Option<Weight>,
        mut placed: impl FnMut(u32),
    ) {
        let (mut frames, mut contexts) = (vec![None; other.frames.len()], vec![None; other.contexts.len()]);
        let (mut filtered, mut queue) = (other.totals.clone(), Queue::default());
        let mut place = |own: &mut Collector, queue: &mut Queue<(usize, Weight)>| {
            own.stacks.drain(queue, |stack, (number, weight)| {
                add_at(&mut own.weights, stack, weight);
                placed(stack as u32);
                for (depth, &branch_stats) in other.branch_stats.get(number).into_iter().flatten().enumerate()
                {
                    add_branch_stats(&mut own.branch_stats, stack, depth, branch_stats);
                }
                if let (Some(own), Some(other)) = (&mut own.squares, &other.squares) {
                    add_at(&mut own.stacks, stack, other.stacks[number]);
                }
            });
        };
        for (number, &before) in other.weights.iter().enumerate() {
            let stack = Stack::of(other.stacks.get(number));
            let context = other.contexts[stack.context as usize];
            let event = context.event as usize;
            filtered[event] -= before;
            let Some(weight) = weigh(event, before) else { continue };
            self.scratch.clear();
            let mut moved = |all: &mut Interner<ResolvedFrame>, frame: FrameId| {
                *frames[frame as usize].get_or_insert_with(|| {
                    // Frames are numbered as they are first met.
                    all.prefetch(&other.frames[frame as usize..]);
                    all.intern(other.frames[frame as usize])
                })
            };
            let adopted = *contexts[stack.context as usize].get_or_insert_with(|| self.adopt(other, context, &mut moved));
            self.scratch.push(adopted);
            self.scratch.extend([&stack.leaf].into_iter().chain(stack.chain).map(|&frame| moved(&mut self.frames.all, frame)));
            add_at(&mut self.totals, event, weight);
            self.stacks.enqueue(&mut queue, &self.scratch, (number, weight));
            if queue.is_full() {
                place(self, &mut queue);
            }
        }
        place(self, &mut queue);
        if let (Some(own), Some(other)) = (&mut self.squares, &other.squares) {
            other.events.iter().enumerate().for_each(|(event, &sum)| add_at(&mut own.events, event, sum));
        }
        for (event, &weight) in filtered.iter().enumerate() {
            add_at(&mut self.totals, event, weigh(event, weight).unwrap_or_default());
        }
    }
}

#[inline]
fn add_to_stack(weights: &mut Vec<Weight>, latest: &mut Option<u32>, stack: usize, weight: Weight) {
    add_at(weights, stack, weight);
    *latest = Some(stack as u32);
}

fn add_branch_stats(all: &mut Vec<Vec<BranchStats>>, stack: usize, depth: usize, branch_stats: BranchStats) {
    add_at(grown(all, stack), depth, branch_stats);
}

impl Consumer for Collector<'_> {

    fn needs_history(&self) -> bool {
        self.query.walk.stitch
    }

    #[inline]
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let (fields, query) = (&sample.fields, self.query);
        if !query.filter.covers(&fields.who) {
            return;
        }
        if query.mode == Mode::Branches {
            return self.add_branches(resolver, sample);
        }
        if query.only_resolved {
            let leaf = self.frames.sampled(resolver, sample.thread, sample.step());
            if !self.frames.is_resolved(leaf) {
                return;
            }
        }
        let (weight, details) =
            if self.wants.details { self.weigh(resolver, sample) } else { (sample.weight(), 0) };
        add_at(&mut self.totals, sample.event, weight);
        if let Some(squares) = &mut self.squares {
            add_at(&mut squares.events, sample.event, Squares::of(weight.period));
        }
        if !query.filter.allows_thread(resolver, sample) {
            return;
        }
        let context = self.context(resolver, sample, details);
        if query.walk.history {
            return self.add_history(resolver, sample, context, weight);
        }
        let chain = if self.wants.stacks { self.walker.walk(resolver, sample) } else { &[] };
        self.backlog.add(&self.frames, sample.thread, (context, weight), sample.step(), chain);
        if self.backlog.is_full() {
            self.flush(resolver);
        }
    }

    fn flush(&mut self, resolver: &Resolver) {
        let Collector { query, wants, frames, backlog, stacks, weights, lone, squares, scratch, queue, latest, .. } = self;
        backlog.resolve(frames, resolver);
        let counts_lone = !wants.stacks && squares.is_none();
        let mut count = |stack: &[u32], weight: Weight| {
            if let Some(squares) = squares {
                let stack = stacks.intern(stack);
                add_at(&mut squares.stacks, stack, Squares::of(weight.period));
                return add_to_stack(weights, latest, stack, weight);
            }
            stacks.enqueue(queue, stack, weight);
            if queue.is_full() {
                stacks.drain(queue, |stack, weight| add_to_stack(weights, latest, stack, weight));
            }
        };
        if counts_lone {
            lone.resize(frames.all.values.len(), Default::default());
            backlog.leaves().for_each(|leaf| ferf_abi::prefetch(&lone[leaf as usize]));
            return backlog.drain(frames, |context, weight, leaf, _| {
                let (known, sum) = &mut lone[leaf as usize];
                if *known != context && sum.samples > 0 {
                    count(&[*known, leaf], std::mem::take(sum));
                }
                *known = context;
                *sum += weight;
            });
        }
        backlog.drain(frames, |context, weight, leaf, chain| {
            scratch.clear();
            scratch.extend([context, leaf]);
            match query.only_resolved {
                true => scratch.extend(chain.iter().rev().filter(|&&frame| frames.is_resolved(frame))),
                false => scratch.extend(chain.iter().rev()),
            }
            count(scratch, weight);
        });
    }
}
