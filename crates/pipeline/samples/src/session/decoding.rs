//! The samples of a hardware trace, as further runs of the session.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ferf_abi::Encoder;
use ferf_abi::attr::field;
use ferf_abi::auxtrace::{Format, Info, SpeCpu};
use ferf_itrace::{Context, Counts, Decoder, Options, Origin, TIMELESS, World};
use ferf_process::{Moment, Thread};
use ferf_recording::feature::id;
use ferf_recording::{Buffer, Error, Metadata};

use super::Session;
use crate::Resolver;
use crate::run::Run;
use crate::traces::{Arrival, Tasks, Traces};

/// `RUNS_AT_ONCE` is how many runs are decoded before workers take them.
const RUNS_AT_ONCE: usize = 16;

struct TraceContext<'a> {
    resolver: Resolver<'a>,
    tasks: &'a Tasks,
}

impl TraceContext<'_> {
    fn thread(&self, pid: i32, tid: i32, time: u64) -> Thread {
        self.resolver.processes.thread(pid, tid, Moment { time, position: u64::MAX - 1 })
    }
}

impl World for TraceContext<'_> {
    fn context(&self, origin: Origin, time: u64) -> Context {
        let tasks = self.tasks;
        let by_cpu = origin.cpu >= 0 && (origin.tid == -1 || (tasks.switched && time != TIMELESS));
        let arrivals = tasks.arrivals.get(&origin.cpu).filter(|_| by_cpu).map_or(&[][..], Vec::as_slice);
        let (past, coming) = arrivals.split_at(arrivals.partition_point(|arrival| arrival.time <= time));
        let (pid, tid) = match past.last() {
            Some(&Arrival { pid, tid, .. }) => (pid, tid),
            None => (tasks.processes.get(&origin.tid).copied().unwrap_or(origin.tid), origin.tid),
        };
        let births = tasks.births.get(&tid).map_or(&[][..], Vec::as_slice);
        let born = births[..births.partition_point(|&birth| birth <= time)].last().copied().unwrap_or(0);
        let thread = self.thread(pid, tid, time);
        let until = thread.valid.end.time.min(coming.first().map_or(u64::MAX, |arrival| arrival.time));
        Context { pid, tid, born, spaces: [thread.maps.key(), thread.kernel.key()], times: time..until }
    }

    fn process_of(&self, tid: i32) -> Option<i32> {
        self.tasks.processes.get(&tid).copied()
    }

    fn read(&self, context: &Context, address: u64, code: &mut [u8]) -> Result<usize, Option<u32>> {
        self.resolver.read_code(&self.thread(context.pid, context.tid, context.times.start), address, code)
    }
}

/// Adds to a tracer's description what the recording says elsewhere.
fn completed(info: &Info, metadata: &Metadata, has_snapshots: bool) -> Info {
    let mut info = Info { snapshots: info.snapshots || has_snapshots, ..info.clone() };
    if let Format::Spe(cpus) = &mut info.format {
        info.clock = metadata.trace_clock;
        // An older perf stores only the first CPU's model, in the header.
        let midr =
            metadata.text(id::CPUID).and_then(|text| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok());
        if let (true, Some(midr)) = (cpus.is_empty(), midr) {
            cpus.push(SpeCpu { midr, ..SpeCpu::default() });
        }
    }
    info
}

pub(super) struct Decoding {
    decoder: Decoder,
    tasks: Tasks,
    buffer: Arc<Buffer>,
    /// No sample that is still to come is older.
    pub horizon: u64,
    position: u64,
}

impl Session {
    /// Returns what decoding has met so far. `None` unless there is a trace that is decoded.
    pub fn decoded(&self) -> Option<&Counts> {
        self.decoding.as_ref().map(|decoding| decoding.decoder.counts())
    }

    /// Finishes the first pass, because a trace is stored long before or after the records that explain it.
    pub(super) fn start_decoding(&mut self, options: Options) -> Result<(), Error> {
        while !self.ended {
            self.advance()?;
        }
        let (metadata, traces) = (&mut self.recording.metadata, self.index.traces.take());
        let (Some(info), Some(Traces { queues, losses, has_snapshots, buffer: Some(buffer), mut tasks })) =
            (&metadata.trace, traces.map(|traces| *traces))
        else {
            return Ok(());
        };
        // New samples are told apart by an id at their start, and recorders give one to all others too.
        let traced = metadata.events.iter().find(|event| event.attr.pmu == info.pmu);
        let Some(traced) = traced.filter(|_| metadata.events[0].attr.samples(field::IDENTIFIER)) else {
            return Ok(());
        };
        tasks.arrivals.values_mut().for_each(|arrivals| arrivals.sort_by_key(|arrival| arrival.time));
        tasks.births.values_mut().for_each(|births| births.sort_unstable());
        let last_id = metadata.events.iter().flat_map(|event| &event.ids).copied().max().unwrap_or(0);
        let first_id = last_id.min(u64::MAX / 2) + 1_000_000_000;
        let queues = queues.into_values().collect();
        let info = completed(info, metadata, has_snapshots);
        let Some(decoder) = Decoder::new(&info, &traced.attr, options, queues, losses, first_id) else {
            return Ok(());
        };
        metadata.add_decoded(decoder.events());
        let arrivals = tasks.arrivals.values().flatten().map(|arrival| arrival.time);
        // Slices of time are those of the recorded samples, if there are any.
        let traced_span = arrivals.min().map(|first| first..=self.index.latest.max(first));
        self.index.tally.span = self.index.tally.span.take().or(traced_span);
        self.decoding = Some(Box::new(Decoding { decoder, tasks, buffer, horizon: 0, position: 1 << 62 }));
        (self.ended, self.copied) = (false, true);
        Ok(())
    }

    /// Returns the next decoded records in time order, with their times, or `None` when there are no more.
    pub fn next_decoded(&mut self) -> Option<(Vec<u8>, ferf_itrace::Span)> {
        let mut decoding = self.decoding.take()?;
        let mut e = Encoder::new(self.recording.metadata.endian);
        e.out.reserve(Run::LARGEST + (4 << 10));
        let world = TraceContext { resolver: self.resolver(), tasks: &decoding.tasks };
        let span = decoding.decoder.decode(&world, Run::LARGEST, &mut e);
        self.decoding = Some(decoding);
        span.map(|span| (e.out, span))
    }

    /// Takes the place of the first pass's steps once that has ended.
    pub(super) fn decode_more(&mut self) {
        let left =
            |session: &Session| session.decoding.as_ref().map_or(0, |decoding| decoding.decoder.left());
        let before = left(self);
        for _ in 0..RUNS_AT_ONCE {
            let (Some((records, span)), Some(decoding)) = (self.next_decoded(), &mut self.decoding) else {
                self.ended = true;
                break;
            };
            let (first, range) =
                (Moment { time: *span.start(), position: decoding.position }, 0..records.len());
            (decoding.horizon, decoding.position) = (*span.end(), first.position + range.end as u64);
            if !range.is_empty() {
                let buffer = Arc::new(decoding.buffer.derive(records));
                self.index.runs.push(Run { buffer, range, first, latest: *span.end(), floor: first.time });
            }
        }
        self.progress.done.fetch_add(before - left(self), Ordering::Relaxed);
        if let Some(decoding) = &self.decoding {
            decoding.buffer.release(0..decoding.buffer.len());
            for (event, &samples) in
                self.recording.metadata.decoded.clone().zip(&decoding.decoder.counts().samples)
            {
                self.index.tally.event_mut(event).samples = samples;
            }
        }
    }
}
