//! One worker's share of a profile.

use ferf_abi::CpuMode;
use ferf_process::Thread;
use ferf_samples::{Fold, Hit, Scene, Step, Walker};
use rayon::prelude::*;

use crate::frames::Frames;
use crate::interner::{Interner, ListInterner};
use crate::payloads::Payloads;
use crate::profile::{Command, Context, Stack};
use crate::{FrameId, Key, Profile, Query, Weight};

/// Counts stacks of functions. Those are far fewer than stacks of addresses, which differ with every
/// instruction and every process.
pub struct Collector<'q> {
    query: &'q Query,
    wants: Wants,
    walker: Walker,
    frames: Frames,
    contexts: Interner<Context>,
    last_context: Option<(Context, u32)>,
    payloads: Payloads,
    stacks: ListInterner,
    weights: Vec<Weight>,
    /// By frame, the samples without a chain that are not in `stacks` yet, and their context. A function is
    /// mostly met in one context, so this saves hashing for nearly every sample.
    lone: Vec<(u32, Weight)>,
    totals: Vec<Weight>,
    scratch: Vec<u32>,
    /// The number of the stack that was last added to.
    pub(crate) latest: Option<u32>,
}

/// What the query says, worked out once.
struct Wants {
    command: bool,
    thread: bool,
    process: bool,
    cpu: bool,
    time: bool,
    payload: bool,
    stacks: bool,
}

impl<'q> Collector<'q> {
    pub fn new(query: &'q Query) -> Collector<'q> {
        Collector {
            query,
            wants: Wants {
                command: query.has(Key::Command),
                thread: query.has(Key::Pid) || query.has(Key::Tid),
                process: query.has(Key::Tgid),
                cpu: query.has(Key::Cpu),
                time: query.has(Key::Time),
                payload: query.keys().any(Key::is_of_payload),
                stacks: query.needs_stacks(),
            },
            walker: Walker::new(query.walk),
            frames: Frames::new(query),
            contexts: Interner::default(),
            last_context: None,
            payloads: Payloads::default(),
            stacks: ListInterner::default(),
            weights: Vec::new(),
            lone: Vec::new(),
            totals: Vec::new(),
            scratch: Vec::new(),
            latest: None,
        }
    }

    /// Makes one frame of all that has no symbol in an object.
    pub(crate) fn without_addresses(mut self) -> Collector<'q> {
        self.frames.joins_unnamed = true;
        self
    }

    #[inline]
    fn context(&mut self, scene: &Scene, hit: &Hit) -> u32 {
        let (who, wants) = (&hit.sample.who, &self.wants);
        let mut context = Context { event: hit.event as u32, ..Context::default() };
        if wants.command {
            let name = hit.thread.name;
            context.command = Command { name, tid: if name.is_some() { 0 } else { who.tid } };
        }
        if wants.thread {
            context.tid = who.tid;
        }
        if wants.process {
            context.pid = who.pid;
        }
        if wants.cpu {
            context.cpu = who.cpu;
        }
        if wants.time {
            context.time = who.time - who.time % self.query.quantum_ns;
        }
        if wants.payload {
            context.payload = self.payloads.intern(self.query, scene, hit);
        }
        match self.last_context {
            Some((last, number)) if last == context => number,
            _ => self.last_context.insert((context, self.contexts.intern(context))).1,
        }
    }

    #[inline]
    fn add_stack(&mut self, weight: Weight) {
        let number = self.stacks.intern(&self.scratch);
        add_at(&mut self.weights, number, weight);
        self.latest = Some(number as u32);
    }

    #[inline]
    fn add_lone(&mut self, context: u32, leaf: FrameId, weight: Weight) {
        if self.lone.len() <= leaf as usize {
            self.lone.resize(self.frames.all.values.len(), (context, Weight::default()));
        }
        if self.lone[leaf as usize].0 != context {
            self.settle(leaf);
            self.lone[leaf as usize].0 = context;
        }
        self.lone[leaf as usize].1 += weight;
    }

    fn settle(&mut self, leaf: FrameId) {
        let (context, weight) = std::mem::take(&mut self.lone[leaf as usize]);
        if weight.samples > 0 {
            add_at(&mut self.weights, self.stacks.intern(&[context, leaf]), weight);
        }
    }

    /// Merges the workers' shares.
    pub fn finish(collectors: Vec<Collector>) -> Option<Profile> {
        Collector::merge(collectors, |_, _| {})
    }

    /// The last worker's stacks keep their numbers. `moved` hears the new ones of each other worker's, in order.
    pub(crate) fn merge(
        mut collectors: Vec<Collector>,
        mut moved: impl FnMut(usize, u32),
    ) -> Option<Profile> {
        collectors.par_iter_mut().for_each(|collector| {
            (0..collector.lone.len() as u32).for_each(|leaf| collector.settle(leaf));
            collector.lone = Vec::new();
        });
        let mut all = collectors.pop()?;
        for (worker, other) in collectors.into_iter().enumerate() {
            let frames: Vec<FrameId> =
                other.frames.all.values.iter().map(|&frame| all.frames.all.intern(frame)).collect();
            let payloads: Vec<u32> = other
                .payloads
                .cells
                .values
                .into_iter()
                .map(|cells| all.payloads.cells.intern(cells))
                .collect();
            let renumbered = |context: &Context| {
                let payload = payloads.get(context.payload as usize).copied().unwrap_or(0);
                all.contexts.intern(Context { payload, ..*context })
            };
            let contexts: Vec<u32> = other.contexts.values.iter().map(renumbered).collect();
            drop((other.frames, other.walker));
            for (number, &weight) in other.weights.iter().enumerate() {
                let stack = Stack::of(other.stacks.lists.get(number));
                all.scratch.clear();
                all.scratch.extend([contexts[stack.context as usize], frames[stack.leaf as usize]]);
                all.scratch.extend(stack.chain.iter().map(|&frame| frames[frame as usize]));
                all.add_stack(weight);
                all.latest.inspect(|&number| moved(worker, number));
            }
            other.totals.iter().enumerate().for_each(|(event, &total)| add_at(&mut all.totals, event, total));
        }
        let Collector { frames, contexts, payloads, stacks, weights, totals, .. } = all;
        Some(Profile {
            frames: frames.all.values,
            contexts: contexts.values,
            payloads: payloads.cells.values,
            stacks: stacks.lists,
            weights,
            totals,
        })
    }
}

#[inline]
fn add_at(weights: &mut Vec<Weight>, index: usize, weight: Weight) {
    if weights.len() <= index {
        weights.resize(index + 1, Weight::default());
    }
    weights[index] += weight;
}

impl Fold for Collector<'_> {
    #[inline]
    fn expect(&self, thread: &Thread, mode: CpuMode, address: u64) {
        self.frames.prefetch(thread, Step::at(mode, address));
    }

    #[inline]
    fn sample(&mut self, scene: &Scene, hit: &Hit) {
        let (sample, query) = (&hit.sample, self.query);
        if !query.filter.covers(&sample.who) {
            return;
        }
        let leaf =
            self.frames.sampled(scene, hit.thread, Step::at(CpuMode::from_misc(sample.misc), sample.ip));
        if query.only_resolved && !self.frames.is_resolved(leaf) {
            return;
        }
        let weight = Weight { period: sample.period, samples: 1 };
        add_at(&mut self.totals, hit.event, weight);
        if !query.filter.allows_thread(scene, hit) {
            return;
        }
        let context = self.context(scene, hit);
        if !self.wants.stacks {
            return self.add_lone(context, leaf, weight);
        }
        self.scratch.clear();
        self.scratch.extend([context, leaf]);
        let steps = self.walker.walk(scene, hit);
        steps.iter().for_each(|&step| self.frames.prefetch(hit.thread, step));
        for &step in steps {
            self.frames.push(scene, hit.thread, step, &mut self.scratch);
        }
        if query.only_resolved {
            let chain = self.scratch.split_off(2);
            self.scratch.extend(chain.into_iter().filter(|&frame| self.frames.is_resolved(frame)));
        }
        self.add_stack(weight);
    }
}
