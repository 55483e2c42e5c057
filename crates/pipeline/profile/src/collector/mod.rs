//! One worker's share of a profile.

mod absorb;
mod addresses;
mod backlog;
mod callees;
mod details;
mod hardware;
mod merge;
mod stacks;

use ferf_abi::CpuMode;
use ferf_abi::sample::Hit;
use ferf_process::Thread;
use ferf_samples::{BranchStats, Consumer, Frame, Resolver, ThreadSample, Walker};
use foldhash::HashMap;

use self::addresses::{Addresses, Sum};
use self::backlog::Backlog;
use self::callees::Callees;
use self::details::Details;
use self::stacks::Stacks;
use crate::columns::{Part, latency};
use crate::dense::{add_at, grown};
use crate::frames::{Frames, Unnamed};
use crate::interner::Interner;
use crate::payloads::Payloads;
use crate::profile::{Command, Context};
use crate::squares::Squares;
use crate::{FrameId, Measure, Mode, Profile, Query, Weight};

/// A `Collector` counts stacks of functions. Those are far fewer than stacks of addresses, which differ with every
/// instruction and every process.
pub struct Collector<'q> {
    query: &'q Query,
    wants: Wants,
    walker: Walker,
    frames: Frames,
    backlog: Backlog,
    addresses: Addresses,
    contexts: Interner<Context>,
    last_context: Option<(Context, u32)>,
    payloads: Payloads,
    details: Details,
    stacks: Stacks,
    totals: Vec<Weight>,
    latency_totals: Vec<Weight>,
    callees: Option<Callees<'q>>,
    /// Each thread has its latest call chain here, if the query borrows those.
    latest_chains: HashMap<i32, Vec<FrameId>>,
    branch_stats: Vec<Vec<BranchStats>>,
    scratch: Vec<u32>,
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
    latency: bool,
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
                latency: query.measures().any(Measure::is_latency),
                details: query.mode != Mode::Samples || query.collected_keys().next().is_some(),
                user_process: query.keys().any(|key| key.descriptor().is_per_mapping),
            },
            walker: Walker::new(query.walk),
            frames: Frames::new(query),
            backlog: Backlog::default(),
            addresses: Addresses::default(),
            contexts: Interner::default(),
            last_context: None,
            payloads: Payloads::default(),
            details: Details::new(query),
            branch_stats: Vec::new(),
            stacks: Stacks::default(),
            totals: Vec::new(),
            latency_totals: Vec::new(),
            callees: query.ignored_callees.as_ref().map(Callees::new),
            latest_chains: HashMap::default(),
            scratch: Vec::new(),
        }
    }

    /// Makes a collector that also keeps what a comparison needs to tell a change from noise.
    pub fn for_comparison(query: &'q Query) -> Collector<'q> {
        let mut collector = Collector::new(query);
        collector.stacks.squares = Some(Squares::default());
        collector
    }

    pub fn with_unnamed(mut self, unnamed: Unnamed) -> Collector<'q> {
        self.frames.unnamed = unnamed;
        // Whoever does without addresses has no use for those of stripped functions either, even beside lines.
        self.frames.groups_unnamed |= matches!(unnamed, Unnamed::ByObject) && self.query.groups_unnamed;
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

    /// Adds a sample, and gives the number of its stack, unless the query leaves it out.
    #[inline]
    pub fn stack_of(&mut self, resolver: &Resolver, sample: &ThreadSample) -> Option<u32> {
        self.sample(resolver, sample);
        self.flush(resolver);
        self.stacks.take_latest()
    }

    /// Hears of an address that [`Self::stack_of`] is likely to meet soon.
    #[inline]
    pub fn prefetch_address(&self, thread: &Thread, mode: CpuMode, address: u64) {
        self.frames.prefetch(thread, Frame::at(mode, address));
    }

    /// Ends the counting. A stack can be in the result twice, unless all samples have come by [`Self::absorb`].
    pub(crate) fn into_profile(mut self) -> Profile {
        assert!(
            self.backlog.is_empty() && self.addresses.is_empty(),
            "a consumer that holds a collector must pass `flush` on"
        );
        self.stacks.close();
        let Collector {
            frames,
            contexts,
            payloads,
            details,
            stacks,
            totals,
            latency_totals,
            branch_stats,
            ..
        } = self;
        Profile {
            frames: frames.all.values,
            contexts: contexts.values,
            payloads: payloads.cells.values,
            details: details.lists.lists,
            branch_stats,
            stacks: stacks.all.lists,
            weights: stacks.weights,
            totals,
            latency_totals,
            squares: stacks.squares,
        }
    }

    /// Counts a sample with its own call chain, or with that of the thread's latest sample which had one.
    #[inline(never)]
    fn add_with_latest_chain(
        &mut self,
        resolver: &Resolver,
        sample: &ThreadSample,
        context: u32,
        weight: Weight,
    ) {
        let chain = self.latest_chains.entry(sample.fields.who.tid).or_default();
        if resolver.metadata.events[sample.event].has_call_chains() {
            chain.clear();
            for &frame in self.walker.walk(resolver, sample) {
                self.frames.push(resolver, sample.thread, frame, chain);
            }
        }
        self.scratch.clear();
        self.scratch.extend([context, self.frames.sampled(resolver, sample.thread, sample.step())]);
        self.scratch.extend_from_slice(chain);
        self.stacks.add(&self.scratch, weight);
    }

    fn count_backlog(&mut self, resolver: &Resolver) {
        let Collector { query, wants, frames, backlog, stacks, scratch, callees, .. } = self;
        backlog.resolve(frames, resolver);
        if !wants.stacks && stacks.squares.is_none() {
            backlog.leaves().for_each(|leaf| stacks.prefetch_lone(leaf));
            return backlog.drain(frames, |context, weight, leaf, _| stacks.add_lone(context, leaf, weight));
        }
        backlog.drain(frames, |context, weight, leaf, chain| {
            let cut = callees.as_mut().and_then(|callees| callees.outermost_match(resolver, frames, chain));
            let (leaf, chain) = cut.map_or((leaf, chain), |depth| (chain[depth], &chain[..=depth]));
            scratch.clear();
            scratch.extend([context, leaf]);
            match query.only_resolved {
                true => scratch.extend(chain.iter().rev().filter(|&&frame| frames.is_resolved(frame))),
                false => scratch.extend(chain.iter().rev()),
            }
            stacks.add_later(scratch, weight);
        });
    }

    fn count_addresses(&mut self, resolver: &Resolver) {
        let (functions, sums) = self.addresses.take(&self.frames, resolver);
        let leaves = Vec::from_iter((0..functions.len()).map(|index| {
            self.frames.all.prefetch(&functions[index..]);
            self.frames.all.intern(functions[index])
        }));
        for (index, Sum { context, weight }) in sums.into_iter().enumerate() {
            self.stacks.prefetch_lone(leaves[(index + 16).min(leaves.len() - 1)]);
            self.stacks.add_lone(context, leaves[index], weight);
        }
    }
}

fn add_branch_stats(all: &mut Vec<Vec<BranchStats>>, stack: usize, depth: usize, branch_stats: BranchStats) {
    add_at(grown(all, stack), depth, branch_stats);
}

impl Consumer for Collector<'_> {
    fn needs_history(&self) -> bool {
        self.query.walk.stitch || self.query.borrows_chains
    }

    #[inline]
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let query = self.query;
        if !query.filter.covers_sample(resolver, sample) {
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
        if self.wants.latency {
            let running = resolver.parallelism(&sample.fields.who);
            let total =
                Weight { period: latency(weight.period, running.into()), samples: (running > 1).into() };
            add_at(&mut self.latency_totals, sample.event, total);
        }
        if let Some(squares) = &mut self.stacks.squares {
            add_at(&mut squares.events, sample.event, Squares::of(weight.period));
        }
        if !query.filter.allows_thread(resolver, sample) {
            return;
        }
        let context = self.context(resolver, sample, details);
        if query.walk.history {
            return self.add_history(resolver, sample, context, weight);
        } else if query.borrows_chains {
            return self.add_with_latest_chain(resolver, sample, context, weight);
        }
        let walker = self.wants.stacks.then_some(&mut self.walker);
        self.backlog.add(&self.frames, (resolver, sample), walker, context, weight);
        if self.backlog.is_full() {
            self.count_backlog(resolver);
        }
    }

    fn wants_only_hits(&self) -> bool {
        self.query.needs_only_hits() && self.stacks.squares.is_none()
    }

    #[inline]
    fn hits(&mut self, resolver: &Resolver, first: &ThreadSample, hits: &[Hit]) {
        if hits.is_empty() {
            return;
        }
        let weight = hits.iter().map(|hit| Weight { period: hit.period, samples: 1 }).sum();
        add_at(&mut self.totals, first.event, weight);
        if self.query.filter.allows_thread(resolver, first) {
            let context = self.context(resolver, first, 0);
            self.addresses.add(context, first.thread, hits);
        }
        if self.addresses.is_full() {
            self.count_addresses(resolver);
        }
    }

    #[inline]
    fn flush(&mut self, resolver: &Resolver) {
        self.count_backlog(resolver);
        if !self.addresses.is_empty() {
            self.count_addresses(resolver);
        }
    }
}
