//! Arm's Statistical Profiling Extension, which writes a record for every so many operations.

mod packet;
mod reader;
mod record;
mod samples;
mod source;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ferf_abi::attr::field;
use ferf_abi::auxtrace::{Info, SPE_TIMESTAMPS, SpeCpu, TimeConversion};
use ferf_abi::{Attr, Encoder, SampleId};
pub use packet::{Packet, Unreadable, address, class};
use reader::Reader;
use record::Record;
use samples::Samples;
use source::Core;

use crate::{Context, Fault, Options, Queue, Span, TIMELESS, World};

/// A `Lane` follows one ring.
struct Lane {
    reader: Reader,
    core: Core,
    /// It is the record whose time is on the heap.
    next: Record,
    /// It says how many records have been passed over since the last that was kept.
    passed: u64,
    /// It says who was on the CPU at the last record, by the context switches.
    context: Context,
}

pub(crate) struct SpeDecoder {
    lanes: Vec<Lane>,
    /// It holds the time of each lane's next record.
    heap: BinaryHeap<Reverse<(u64, usize)>>,
    /// It is `None` if the samples are to have no times.
    clock: Option<TimeConversion>,
    pub samples: Samples,
}

impl SpeDecoder {
    /// `losses` is how often the kernel said that a ring was full.
    pub fn new(
        info: &Info,
        traced: &Attr,
        cpus: &[SpeCpu],
        options: Options,
        queues: Vec<Queue>,
        losses: usize,
        first_id: u64,
    ) -> SpeDecoder {
        let is_timed =
            traced.config & SPE_TIMESTAMPS != 0 && traced.samples(field::TIME) && !options.timeless;
        let clock = info.clock.filter(|clock| is_timed && clock.factor != 0);
        let fields = if clock.is_some() { field::TIME } else { 0 } | traced.sample_type & field::CPU;
        let lane = |mut queue: Queue| {
            // A ring that follows a thread can be from any CPU, so its sources mean something only if all are alike.
            let common = cpus.first().filter(|first| cpus.iter().all(|cpu| cpu.midr == first.midr));
            let own = cpus.iter().find(|cpu| cpu.cpu == queue.origin.cpu as u64).or(common);
            queue.join(info.snapshots, &info.format);
            let (next, context) = Default::default();
            Lane {
                reader: Reader::new(queue),
                core: own.map(Core::new).unwrap_or_default(),
                next,
                passed: 0,
                context,
            }
        };
        let (lanes, samples) =
            (queues.into_iter().map(lane).collect(), Samples::new(options, traced, fields, first_id));
        let mut decoder = SpeDecoder { lanes, heap: BinaryHeap::new(), clock, samples };
        decoder.note(Fault::Lost, losses as u64);
        (0..decoder.lanes.len()).for_each(|lane| decoder.advance(lane, 0));
        decoder
    }

    pub fn left(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.reader.queue.left() as u64).sum()
    }

    fn note(&mut self, fault: Fault, count: u64) {
        if count > 0 {
            *self.samples.counts.faults.entry(fault).or_default() += count;
        }
    }

    /// Puts a lane's next record on the heap, no earlier than `time`.
    fn advance(&mut self, number: usize, time: u64) {
        let lane = &mut self.lanes[number];
        if let Some(record) = lane.reader.next() {
            let stamped =
                self.clock.map_or(TIMELESS, |clock| record.ticks.map_or(0, |ticks| clock.time(ticks)));
            lane.next = record;
            self.heap.push(Reverse((stamped.clamp(time, TIMELESS), number)));
        }
        let damages = std::mem::take(&mut lane.reader.damages);
        self.note(Fault::BadPacket, damages);
    }

    pub fn decode(&mut self, world: &dyn World, size: usize, e: &mut Encoder) -> Option<Span> {
        // A caller that asks for few samples of a long trace still hears of progress.
        const MAX_RECORDS: usize = 1 << 20;
        let first = self.heap.peek()?.0.0;
        let mut last = first;
        for _ in 0..MAX_RECORDS {
            let Some(Reverse((time, number))) = self.heap.pop() else { break };
            let lane = &mut self.lanes[number];
            lane.passed += 1;
            if lane.passed >= self.samples.period {
                lane.passed = 0;
                let who = lane.who(world, time);
                self.samples.write(&lane.next, lane.core.data_source(&lane.next), &who, e);
            }
            last = time;
            self.advance(number, time);
            if e.out.len() >= size {
                break;
            }
        }
        Some(first..=last)
    }
}

impl Lane {
    fn who(&mut self, world: &dyn World, time: u64) -> SampleId {
        let origin = self.reader.queue.origin;
        if !self.context.times.contains(&time) {
            self.context = world.context(origin, time);
        }
        // The record's own word is exact. In a container it is a number from outside, which the recording does not know.
        let stated = self.next.tid.filter(|&tid| tid != self.context.tid);
        let stated = stated.and_then(|tid| Some((if tid == 0 { 0 } else { world.process_of(tid)? }, tid)));
        let (pid, tid) = stated.unwrap_or((self.context.pid, self.context.tid));
        SampleId { pid, tid, time, cpu: origin.cpu, ..SampleId::ZERO }
    }
}
