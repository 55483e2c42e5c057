//! Hardware traces: the records that hold and describe one, and what decoding adds to samples.

use crate::{Attr, Cursor, Encoder, Endian, Kind, Record, Short, until_nul};

/// Bits of `PERF_RECORD_AUX` that say that trace is missing.
pub const TRUNCATED: u64 = 1;
pub const PARTIAL: u64 = 4;

/// The size of one of the Branch Trace Store's records: from, to and flags.
pub const BTS_RECORD: usize = 24;

/// From the time stamp counter to the samples' clock, as `struct perf_event_mmap_page` gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeConversion {
    pub shift: u64,
    pub factor: u64,
    pub zero: u64,
}

impl TimeConversion {
    #[inline]
    pub fn time(&self, ticks: u64) -> u64 {
        self.zero.wrapping_add(((u128::from(ticks) * u128::from(self.factor)) >> (self.shift & 63)) as u64)
    }

    /// How many ticks a span of time has.
    pub fn ticks(&self, ns: u64) -> u64 {
        let ticks = (u128::from(ns) << (self.shift & 63)).checked_div(self.factor.into());
        ticks.map_or(ns, |ticks| ticks.try_into().unwrap_or(u64::MAX))
    }

    /// As `PERF_RECORD_TIME_CONV`.
    pub fn encode(&self, e: &mut Encoder) {
        e.record(Kind::TIME_CONV, 0, |e| _ = e.words([self.shift, self.factor, self.zero]));
    }
}

/// `PERF_RECORD_AUXTRACE_INFO`, for Intel's two tracers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Info {
    /// The tracing event's type.
    pub pmu: u32,
    pub clock: Option<TimeConversion>,
    pub snapshots: bool,
    /// `None` for the Branch Trace Store.
    pub pt: Option<Pt>,
}

/// What decoding Processor Trace takes. The bits are those of the event's config.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pt {
    pub tsc_bit: u64,
    pub no_compression_bit: u64,
    /// What tells of context switches: 0 nothing, 1 a tracepoint, 2 the tasks' records and 3 those of whole CPUs.
    pub switches: u64,
    pub per_cpu: bool,
    pub mtc_bit: u64,
    pub mtc_period_bits: u64,
    /// The time stamp counter's rate over the crystal's.
    pub tsc_to_ctc: [u64; 2],
    pub cyc_bit: u64,
    /// The core's clock over the bus's, without turbo.
    pub base_ratio: u64,
    pub filter: Vec<u8>,
}

const INTEL_PT: u32 = 1;
const INTEL_BTS: u32 = 2;

impl Info {
    /// `None` for another tracer's. Words that an older writer lacked are zero.
    pub fn parse(record: &Record) -> Result<Option<Info>, Short> {
        let mut c = record.body();
        let (kind @ (INTEL_PT | INTEL_BTS), _) = (c.u32()?, c.u32()?) else { return Ok(None) };
        let [pmu, shift, factor, zero, timed] = [c.u64()?, c.u64()?, c.u64()?, c.u64()?, c.u64()?];
        let clock = (timed != 0).then_some(TimeConversion { shift, factor, zero });
        let words = [(); 12].map(|()| c.u64().unwrap_or(0));
        let pt = (kind == INTEL_PT).then(|| Pt {
            tsc_bit: words[0],
            no_compression_bit: words[1],
            switches: words[2],
            per_cpu: words[4] != 0,
            mtc_bit: words[5],
            mtc_period_bits: words[6],
            tsc_to_ctc: [words[7], words[8]],
            cyc_bit: words[9],
            base_ratio: words[10],
            filter: until_nul(c.bytes(words[11]).unwrap_or_default()).to_vec(),
        });
        Ok(Some(Info { pmu: pmu as u32, clock, snapshots: words[if pt.is_some() { 3 } else { 0 }] != 0, pt }))
    }

    pub fn encode(&self, e: &mut Encoder) {
        let TimeConversion { shift, factor, zero } = self.clock.unwrap_or_default();
        e.record(Kind::AUXTRACE_INFO, 0, |e| {
            e.u32(if self.pt.is_some() { INTEL_PT } else { INTEL_BTS }).u32(0);
            e.words([self.pmu.into(), shift, factor, zero, self.clock.is_some().into()]);
            let Some(pt) = &self.pt else {
                e.u64(self.snapshots.into());
                return;
            };
            e.words([
                pt.tsc_bit,
                pt.no_compression_bit,
                pt.switches,
                self.snapshots.into(),
                pt.per_cpu.into(),
            ]);
            e.words([pt.mtc_bit, pt.mtc_period_bits]).words(pt.tsc_to_ctc);
            e.words([pt.cyc_bit, pt.base_ratio, pt.filter.len() as u64]);
            if !pt.filter.is_empty() {
                e.padded(&pt.filter, 8);
            }
        });
    }
}

/// `PERF_RECORD_AUXTRACE`. Its trace follows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Chunk {
    /// In a file, with the zeros that make it a multiple of eight.
    pub size: u64,
    /// How much its ring had been given before.
    pub offset: u64,
    /// The time stamp counter when it was read.
    pub reference: u64,
    /// The number of its ring.
    pub queue: u32,
    pub tid: i32,
    /// -1 for a ring that follows a thread.
    pub cpu: i32,
}

impl Chunk {
    pub const RECORD_SIZE: u64 = 48;

    pub fn parse(record: &Record) -> Result<Chunk, Short> {
        let mut c = record.body();
        let (size, offset, reference) = (c.u64()?, c.u64()?, c.u64()?);
        Ok(Chunk { size, offset, reference, queue: c.u32()?, tid: c.i32()?, cpu: c.i32()? })
    }

    pub fn encode(&self, e: &mut Encoder) {
        e.record(Kind::AUXTRACE, 0, |e| {
            e.words([self.size, self.offset, self.reference])
                .u32(self.queue)
                .i32(self.tid)
                .i32(self.cpu)
                .u32(0);
        });
    }
}

/// `PERF_RECORD_AUXTRACE_ERROR`: a place where a decoder lost its way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mishap<'a> {
    pub code: u32,
    pub cpu: i32,
    pub pid: i32,
    pub tid: i32,
    pub ip: u64,
    pub time: u64,
    pub message: &'a [u8],
}

impl<'a> Mishap<'a> {
    pub fn parse(record: &Record<'a>) -> Result<Mishap<'a>, Short> {
        let mut c = record.body();
        let (_, code, cpu, pid, tid, form) = (c.u32()?, c.u32()?, c.i32()?, c.i32()?, c.i32()?, c.u32()?);
        let (ip, time) = (c.u64()?, c.u64_if(form > 0)?.unwrap_or(0));
        Ok(Mishap { code, cpu, pid, tid, ip, time, message: until_nul(c.rest()) })
    }

    pub fn encode(&self, e: &mut Encoder) {
        e.record(Kind::AUXTRACE_ERROR, 0, |e| {
            e.u32(1).u32(self.code).i32(self.cpu).i32(self.pid).i32(self.tid).u32(1);
            e.u64(self.ip).u64(self.time).padded(self.message, 8);
        });
    }
}

/// What kind of branch a sample is, in the order of perf's letters `bcrosyiABExgh`.
pub mod taken {
    pub const BRANCH: u16 = 1;
    pub const CALL: u16 = 1 << 1;
    pub const RETURN: u16 = 1 << 2;
    pub const CONDITIONAL: u16 = 1 << 3;
    pub const SYSTEM: u16 = 1 << 4;
    pub const ASYNC: u16 = 1 << 5;
    pub const INTERRUPT: u16 = 1 << 6;
    pub const ABORT: u16 = 1 << 7;
    pub const BEGIN: u16 = 1 << 8;
    pub const END: u16 = 1 << 9;
    pub const IN_TRANSACTION: u16 = 1 << 10;
    pub const VM_ENTRY: u16 = 1 << 11;
}

/// The payload of the samples that ferf makes of branches and instructions. It is never stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Motion {
    /// Bits of [`taken`].
    pub flags: u16,
    /// How many calls have not returned, with the one that this sample makes or ends.
    pub depth: u16,
}

impl Motion {
    #[inline]
    pub fn parse(payload: &[u8], endian: Endian) -> Motion {
        let word = Cursor::new(payload, endian).u32().unwrap_or(0);
        Motion { flags: word as u16, depth: (word >> 16) as u16 }
    }
}

impl From<Motion> for u32 {
    #[inline]
    fn from(motion: Motion) -> u32 {
        u32::from(motion.flags) | u32::from(motion.depth) << 16
    }
}

/// The type of the events that only a decoder makes.
pub const SYNTHETIC: u32 = 1 << 31;

/// Their configs. A payload is a `u32` and a `u64`, as in perf's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Synthetic {
    /// Whether the address is exact, and the operand.
    PtWrite,
    Mwait,
    PowerEntry,
    /// Whether the address is exact.
    Stop,
    PowerExit,
    /// The ratio with the base ratio in the third byte, and kilohertz.
    Frequency,
    /// The offset in the trace.
    Sync,
}

impl Synthetic {
    pub const ALL: [(Synthetic, &str); 7] = [
        (Synthetic::PtWrite, "ptwrite"),
        (Synthetic::Mwait, "mwait"),
        (Synthetic::PowerEntry, "pwre"),
        (Synthetic::Stop, "exstop"),
        (Synthetic::PowerExit, "pwrx"),
        (Synthetic::Frequency, "cbr"),
        (Synthetic::Sync, "psb"),
    ];

    pub fn of(attr: &Attr) -> Option<Synthetic> {
        let known = Synthetic::ALL.get(usize::try_from(attr.config).ok()?).filter(|_| attr.pmu == SYNTHETIC);
        known.map(|(kind, _)| *kind)
    }
}
