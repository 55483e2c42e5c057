//! From steps in time order to records.

use std::collections::{BTreeMap, BTreeSet};

use ferf_abi::attr::field;
use ferf_abi::auxtrace::{AuxtraceError, BranchPayload, Synthetic, TimeConversion, taken};
use ferf_abi::{CpuMode, Encoder, Kind};
use foldhash::HashMap;

use crate::calls::Calls;
use crate::events::{BRANCHES, Events, INSTRUCTIONS, SYNTHETICS, TRANSACTIONS};
use crate::pace::Pace;
use crate::step::{Fault, Step, What};
use crate::{Context, Options, Origin, TIMELESS, World, is_kernel};

/// `Counts` holds what has been made so far.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    /// It is indexed by event.
    pub samples: Vec<u64>,
    /// This includes the faults that no record tells of.
    pub faults: BTreeMap<Fault, u64>,
    /// It holds the objects whose code was needed and is missing.
    pub missing: BTreeSet<u32>,
    /// It holds what `--itrace` has asked for that this kind of trace does not have.
    pub unfit_letters: Vec<&'static str>,
    /// It is true if `--itrace=I` has asked for the events of an Event Trace, and the trace has those.
    pub skips_interrupts: bool,
}

/// A `Track` holds what is remembered of one ring's trace.
pub(crate) struct Track {
    origin: Origin,
    context: Context,
    /// It is the thread's place in [`Synthesis::threads`].
    thread: usize,
    pace: Option<Pace>,
    ratio: u64,
    begun: bool,
}

pub(crate) struct Synthesis {
    pub options: Options,
    pub events: Events,
    first_id: u64,
    pub counts: Counts,
    /// This is the time of the last step.
    pub time: u64,
    clock: TimeConversion,
    base_ratio: u64,
    threads: Vec<Calls>,
    /// It is indexed by thread and, for the idle one, CPU.
    places: HashMap<(i32, i32), usize>,
    chain: Vec<u64>,
}

/// `Fields` holds the fields that differ from sample to sample.
#[derive(Clone, Copy)]
struct Fields {
    ip: u64,
    to: u64,
    period: u64,
    /// It holds a [`BranchPayload`], or the payload of a [`Synthetic`].
    payload: (u32, Option<u64>),
}

impl Synthesis {
    pub fn new(
        options: Options,
        events: Events,
        first_id: u64,
        clock: TimeConversion,
        base_ratio: u64,
    ) -> Synthesis {
        let counts = Counts { samples: vec![0; events.all.len()], ..Counts::default() };
        let (threads, places, chain) = Default::default();
        Synthesis { options, events, first_id, counts, time: 0, clock, base_ratio, threads, places, chain }
    }

    pub fn track(&self, origin: Origin) -> Track {
        let pace = self.options.instructions.map(|period| Pace::new(period, self.clock));
        Track { origin, context: Context::default(), thread: 0, pace, ratio: 0, begun: false }
    }

    #[cold]
    fn switch(&mut self, world: &dyn World, track: &mut Track) {
        track.context = world.context(track.origin, self.time);
        let Context { tid, born, .. } = track.context;
        let key = (tid, if tid > 0 { -1 } else { track.origin.cpu });
        track.thread = *self.places.entry(key).or_insert(self.threads.len());
        self.threads.resize_with(self.places.len(), Calls::default);
        let calls = &mut self.threads[track.thread];
        if std::mem::replace(&mut calls.born, born) != born {
            calls.clear();
        }
    }

    #[inline(always)]
    pub fn take(&mut self, world: &dyn World, track: &mut Track, step: &Step, e: &mut Encoder) {
        self.time = self.time.max(step.time);
        if !track.context.times.contains(&self.time) {
            self.switch(world, track);
        }
        let mut done = 0;
        while done < step.count
            && let Some(pace) = &mut track.pace
            && let Some((passed, period)) = pace.pass(step.ticks.wrapping_add(done.into()), step.count - done)
        {
            done += passed;
            self.instruction(track, step, done, period, e);
        }
        match step.what {
            What::Straight => {}
            What::Branch => self.branch(track, step, e),
            _ => self.take_rare(track, step, e),
        }
    }

    fn motion(&self, track: &Track, flags: u16) -> (u32, Option<u64>) {
        let depth = self.threads[track.thread].depth() + usize::from(flags & taken::RETURN != 0);
        (BranchPayload { flags, depth: depth as u16 }.into(), None)
    }

    /// `number` counts the step's instructions from 1.
    fn instruction(&mut self, track: &Track, step: &Step, number: u8, period: u64, e: &mut Encoder) {
        let offset: u64 = (0..number - 1).map(|index| step.sizes >> (4 * index) & 15).sum();
        let (to, flags) = if number == step.count {
            (step.to, step.flags)
        } else {
            (0, step.flags & taken::IN_TRANSACTION)
        };
        let fields =
            Fields { ip: step.start.wrapping_add(offset), to, period, payload: self.motion(track, flags) };
        self.sample(track, INSTRUCTIONS, fields, e);
    }

    #[inline(always)]
    fn branch(&mut self, track: &mut Track, step: &Step, e: &mut Encoder) {
        self.threads[track.thread].follow(step, self.options.last_branches);
        if step.flags & (taken::BEGIN | taken::END) != 0 {
            track.pace.iter_mut().for_each(Pace::interrupt);
        }
        if self.options.branches == u16::MAX || self.options.branches & step.flags != 0 {
            let fields =
                Fields { ip: step.from(), to: step.to, period: 1, payload: self.motion(track, step.flags) };
            self.sample(track, BRANCHES, fields, e);
        }
    }

    #[inline(never)]
    fn take_rare(&mut self, track: &mut Track, step: &Step, e: &mut Encoder) {
        let with = |payload| Fields { ip: step.start, to: 0, period: 1, payload };
        match step.what {
            What::Transaction => self.sample(track, TRANSACTIONS, with(self.motion(track, step.flags)), e),
            What::Synthetic(kind @ Synthetic::Frequency) => {
                // It is restated with every PSB, and shown when it changes.
                if self.options.skip == 0 && std::mem::replace(&mut track.ratio, step.to) != step.to {
                    let bus = self.clock.ticks(1_000_000).checked_div(self.base_ratio).unwrap_or(0);
                    let ratios = step.to as u32 | u32::from(self.base_ratio as u8) << 16;
                    let frequency = bus.saturating_mul(step.to).min(u32::MAX.into());
                    self.sample(track, SYNTHETICS + kind as usize, with((ratios, Some(frequency))), e);
                }
            }
            What::Synthetic(kind) => {
                let payload = (step.flags.into(), Some(step.to).filter(|_| kind != Synthetic::Stop));
                self.sample(track, SYNTHETICS + kind as usize, with(payload), e);
            }
            What::Fault(fault) => {
                track.pace.iter_mut().for_each(Pace::interrupt);
                // An object that is missing is told of once.
                if step.to == 0 || self.counts.missing.insert((step.to - 1) as u32) {
                    let (Context { pid, tid, .. }, cpu) = (track.context.clone(), track.origin.cpu);
                    self.fault(
                        fault,
                        AuxtraceError { cpu, pid, tid, ip: step.start, ..AuxtraceError::default() },
                        e,
                    );
                }
            }
            What::Gap => {
                track.pace.iter_mut().for_each(Pace::interrupt);
                // A ring's first trace may carry on from another's.
                if std::mem::replace(&mut track.begun, true) {
                    self.threads[track.thread].clear();
                }
            }
            What::Straight | What::Branch => {}
        }
    }

    pub fn fault(&mut self, fault: Fault, place: AuxtraceError, e: &mut Encoder) {
        *self.counts.faults.entry(fault).or_default() += 1;
        let hidden = match fault {
            Fault::Overflow => self.options.hides_overflows,
            Fault::Lost => self.options.hides_losses,
            _ => false,
        };
        if self.options.errors && !hidden {
            let time = if self.time == TIMELESS { 0 } else { self.time };
            AuxtraceError { code: fault as u32, time, message: fault.message().as_bytes(), ..place }
                .encode(e);
        }
    }

    #[inline(always)]
    fn sample(&mut self, track: &Track, kind: usize, fields: Fields, e: &mut Encoder) {
        let Some(event) = self.events.places[kind] else { return };
        if self.options.skip > 0 {
            self.options.skip -= 1;
            return;
        }
        self.counts.samples[event] += 1;
        let (attr, calls) = (&self.events.all[event].1, &self.threads[track.thread]);
        let kernel = is_kernel(if fields.ip == 0 { fields.to } else { fields.ip });
        e.record(Kind::SAMPLE, if kernel { CpuMode::Kernel } else { CpuMode::User } as u16, |e| {
            e.u64(self.first_id + event as u64).u64(fields.ip).i32(track.context.pid).i32(track.context.tid);
            if attr.samples(field::TIME) {
                e.u64(self.time);
            }
            if attr.samples(field::ADDR) {
                e.u64(fields.to);
            }
            if attr.samples(field::CPU) {
                e.i32(track.origin.cpu).u32(0);
            }
            e.u64(fields.period);
            if attr.samples(field::CALLCHAIN) {
                calls.write_chain(e, fields.ip, self.options.call_chain, &mut self.chain);
            }
            if attr.samples(field::RAW) {
                let (first, second) = fields.payload;
                e.u32(if second.is_some() { 12 } else { 4 }).u32(first).words(second);
            }
            if attr.samples(field::BRANCH_STACK) {
                calls.write_branches(e);
            }
        });
    }
}
