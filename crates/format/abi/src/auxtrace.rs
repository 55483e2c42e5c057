//! Hardware traces: the records that hold and describe one, and what decoding adds to samples.

use crate::{Attr, Cursor, Encoder, Endian, Kind, Record, Short, until_nul};

/// These are bits of `PERF_RECORD_AUX` that say that trace is missing.
pub const TRUNCATED: u64 = 1;
pub const PARTIAL: u64 = 4;
/// The ring is overwritten, so the trace is stored as snapshots.
pub const OVERWRITE: u64 = 2;
/// SPE has dropped samples, because the one before was still in flight.
pub const COLLISION: u64 = 8;

/// This is the bit `ts_enable` in the config of an SPE event.
pub const SPE_TIMESTAMPS: u64 = 1;

/// This is the size of one of the Branch Trace Store's records: from, to and flags.
pub const BTS_RECORD: usize = 24;

/// A `TimeConversion` converts the time stamp counter to the samples' clock, as `struct perf_event_mmap_page` says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeConversion {
    pub shift: u64,
    pub factor: u64,
    pub zero: u64,
    /// A counter that is narrower than 64 bits lacks these, and is taken to be at `base` or later.
    pub absent_bits: u64,
    pub base: u64,
}

impl TimeConversion {
    #[inline]
    pub fn time(&self, ticks: u64) -> u64 {
        let ticks = self.base.wrapping_add(ticks.wrapping_sub(self.base) & !self.absent_bits);
        self.zero.wrapping_add(((u128::from(ticks) * u128::from(self.factor)) >> (self.shift & 63)) as u64)
    }

    /// Returns how many ticks a span of time has.
    pub fn ticks(&self, ns: u64) -> u64 {
        let ticks = (u128::from(ns) << (self.shift & 63)).checked_div(self.factor.into());
        ticks.map_or(ns, |ticks| ticks.try_into().unwrap_or(u64::MAX))
    }

    /// Writes it as `PERF_RECORD_TIME_CONV`.
    pub fn encode(&self, e: &mut Encoder) {
        e.record(Kind::TIME_CONV, 0, |e| {
            e.words([self.shift, self.factor, self.zero]);
            if self.absent_bits != 0 {
                e.words([self.base, !self.absent_bits]).bytes(&[1, 1, 0, 0, 0, 0, 0, 0]);
            }
        });
    }

    /// The record has only its first three words if it is old, or if the counter has all its bits.
    pub fn parse(record: &Record) -> Result<TimeConversion, Short> {
        let mut c = record.body();
        let (shift, factor, zero) = (c.u64()?, c.u64()?, c.u64()?);
        let (base, absent_bits) = match (c.u64(), c.u64(), c.bytes(2)) {
            (Ok(base), Ok(mask), Ok(&[_, is_short])) if is_short != 0 => (base, !mask),
            _ => (0, 0),
        };
        Ok(TimeConversion { shift, factor, zero, absent_bits, base })
    }
}

/// This is `PERF_RECORD_AUXTRACE_INFO`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Info {
    /// It is the tracing event's type.
    pub pmu: u32,
    /// Only Intel's tracers have it in this record. The others' is in `PERF_RECORD_TIME_CONV`.
    pub clock: Option<TimeConversion>,
    /// It says whether the trace is snapshots, where the record says that.
    pub snapshots: bool,
    pub format: Format,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Format {
    Pt(Pt),
    Bts,
    /// The trace comes from Arm's Statistical Profiling Extension. The record's first version lists no CPUs.
    Spe(Vec<SpeCpu>),
    CoreSight(Vec<CpuBlock>),
    /// It stands for HiSilicon's trace of a PCIe link.
    Ptt,
}

/// A `CpuBlock` holds what Arm's tracers store of each CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CpuBlock {
    /// It says which kind of unit the CPU has, and so what the words are.
    pub magic: u64,
    pub cpu: u64,
    pub words: Vec<u64>,
}

impl CpuBlock {
    pub const ETM_V4: u64 = 0x4040_4040_4040_4040;
    pub const ETE: u64 = 0x5050_5050_5050_5050;
    const SPE: u64 = 0x1010_1010_1010_1010;

    /// Reads as many blocks as are whole.
    fn parse_all(mut c: Cursor) -> impl Iterator<Item = CpuBlock> {
        std::iter::from_fn(move || {
            let (magic, cpu, count) = (c.u64().ok()?, c.u64().ok()?, c.u64().ok()?);
            Some(CpuBlock { magic, cpu, words: c.words(count).ok()?.iter().collect() })
        })
    }

    fn encode(&self, e: &mut Encoder) {
        e.words([self.magic, self.cpu, self.words.len() as u64]).words(self.words.iter().copied());
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SpeCpu {
    pub cpu: u64,
    /// It is the model of the core, which decides what a data source's number means.
    pub midr: u64,
    /// It is the type of its PMU, or all ones if it has none.
    pub pmu: u64,
    pub min_interval: u64,
    /// It holds the events that it can filter by, and so has.
    pub events: u64,
}

/// A `Pt` holds what decoding Processor Trace takes. The bits are those of the event's config.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pt {
    pub tsc_bit: u64,
    pub no_compression_bit: u64,
    /// It says what tells of context switches: 0 nothing, 1 a tracepoint, 2 the tasks' records and 3 those of whole
    /// CPUs.
    pub switches: u64,
    pub per_cpu: bool,
    pub mtc_bit: u64,
    pub mtc_period_bits: u64,
    /// It is the time stamp counter's rate over the crystal's.
    pub tsc_to_ctc: [u64; 2],
    pub cyc_bit: u64,
    /// It is the core's clock over the bus's, without turbo.
    pub base_ratio: u64,
    pub filter: Vec<u8>,
}

const INTEL_PT: u32 = 1;
const INTEL_BTS: u32 = 2;
const CS_ETM: u32 = 3;
const ARM_SPE: u32 = 4;
const HISI_PTT: u32 = 6;
/// This is the version of both of Arm's layouts.
const ARM_VERSION: u64 = 2;

impl Info {
    /// This is the most CPUs that one record can describe, with the largest block for each.
    pub const MAX_CORESIGHT_CPUS: usize = (u16::MAX as usize - 40) / 96;
    pub const MAX_SPE_CPUS: usize = (u16::MAX as usize - 48) / 56;

    pub fn pt(&self) -> Option<&Pt> {
        if let Format::Pt(pt) = &self.format { Some(pt) } else { None }
    }

    /// Returns `None` for an unknown tracer's. Words that an older writer lacked are zero.
    pub fn parse(record: &Record) -> Result<Option<Info>, Short> {
        let mut c = record.body();
        let (kind, _) = (c.u32()?, c.u32()?);
        let (pmu, snapshots, format) = match kind {
            INTEL_PT | INTEL_BTS => return Info::parse_intel(kind, c).map(Some),
            ARM_SPE if c.rest().len() == 16 => (c.u64()?, false, Format::Spe(Vec::new())),
            ARM_SPE => {
                let [_version, header_words, pmu, _count] = [c.u64()?, c.u64()?, c.u64()?, c.u64()?];
                c.words(header_words.saturating_sub(4))?;
                let cpus = CpuBlock::parse_all(c).map(|CpuBlock { cpu, words, .. }| {
                    let [midr, pmu, min_interval, events] =
                        [0, 1, 2, 3].map(|at| *words.get(at).unwrap_or(&0));
                    SpeCpu { cpu, midr, pmu, min_interval, events }
                });
                (pmu, false, Format::Spe(cpus.collect()))
            }
            CS_ETM => {
                let [version, pmu_and_count, snapshots] = [c.u64()?, c.u64()?, c.u64()?];
                // The blocks of version 0 do not state their sizes.
                let cpus = CpuBlock::parse_all(c).take_while(|_| version > 0).collect();
                (pmu_and_count >> 32, snapshots != 0, Format::CoreSight(cpus))
            }
            HISI_PTT => (c.u64()?, false, Format::Ptt),
            _ => return Ok(None),
        };
        Ok(Some(Info { pmu: pmu as u32, clock: None, snapshots, format }))
    }

    fn parse_intel(kind: u32, mut c: Cursor) -> Result<Info, Short> {
        let [pmu, shift, factor, zero, timed] = [c.u64()?, c.u64()?, c.u64()?, c.u64()?, c.u64()?];
        let clock = (timed != 0).then_some(TimeConversion { shift, factor, zero, ..Default::default() });
        let words = [(); 12].map(|()| c.u64().unwrap_or(0));
        if kind == INTEL_BTS {
            return Ok(Info { pmu: pmu as u32, clock, snapshots: words[0] != 0, format: Format::Bts });
        }
        let pt = Pt {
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
        };
        Ok(Info { pmu: pmu as u32, clock, snapshots: words[3] != 0, format: Format::Pt(pt) })
    }

    pub fn encode(&self, e: &mut Encoder) {
        let TimeConversion { shift, factor, zero, .. } = self.clock.unwrap_or_default();
        let (pmu, snapshots) = (u64::from(self.pmu), u64::from(self.snapshots));
        let intel = [pmu, shift, factor, zero, self.clock.is_some().into()];
        e.record(Kind::AUXTRACE_INFO, 0, |e| match &self.format {
            Format::Pt(pt) => {
                e.u32(INTEL_PT).u32(0).words(intel);
                e.words([pt.tsc_bit, pt.no_compression_bit, pt.switches, snapshots, pt.per_cpu.into()]);
                e.words([pt.mtc_bit, pt.mtc_period_bits]).words(pt.tsc_to_ctc);
                e.words([pt.cyc_bit, pt.base_ratio, pt.filter.len() as u64]);
                if !pt.filter.is_empty() {
                    e.padded(&pt.filter, 8);
                }
            }
            Format::Bts => _ = e.u32(INTEL_BTS).u32(0).words(intel).u64(snapshots),
            Format::Spe(cpus) if cpus.is_empty() => _ = e.u32(ARM_SPE).u32(0).words([pmu, 0]),
            Format::Spe(cpus) => {
                e.u32(ARM_SPE).u32(0).words([ARM_VERSION, 4, pmu, cpus.len() as u64]);
                for &SpeCpu { cpu, midr, pmu, min_interval, events } in cpus {
                    CpuBlock { magic: CpuBlock::SPE, cpu, words: vec![midr, pmu, min_interval, events] }
                        .encode(e);
                }
            }
            Format::CoreSight(cpus) => {
                e.u32(CS_ETM).u32(0).words([ARM_VERSION, pmu << 32 | cpus.len() as u64, snapshots]);
                cpus.iter().for_each(|block| block.encode(e));
            }
            Format::Ptt => _ = e.u32(HISI_PTT).u32(0).u64(pmu),
        });
    }
}

/// This is `PERF_RECORD_AUXTRACE`. Its trace follows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Chunk {
    /// In a file, it includes the zeros that make it a multiple of eight.
    pub size: u64,
    /// It says how much its ring had been given before.
    pub offset: u64,
    /// It is the time stamp counter when it was read.
    pub reference: u64,
    /// It is the number of its ring.
    pub queue: u32,
    pub tid: i32,
    /// It is -1 for a ring that follows a thread.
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

/// This is `PERF_RECORD_AUXTRACE_ERROR`: a place where a decoder lost its way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AuxtraceError<'a> {
    pub code: u32,
    pub cpu: i32,
    pub pid: i32,
    pub tid: i32,
    pub ip: u64,
    pub time: u64,
    pub message: &'a [u8],
}

impl<'a> AuxtraceError<'a> {
    pub fn parse(record: &Record<'a>) -> Result<AuxtraceError<'a>, Short> {
        let mut c = record.body();
        let (_, code, cpu, pid, tid, form) = (c.u32()?, c.u32()?, c.i32()?, c.i32()?, c.i32()?, c.u32()?);
        let (ip, time) = (c.u64()?, c.u64_if(form > 0)?.unwrap_or(0));
        Ok(AuxtraceError { code, cpu, pid, tid, ip, time, message: until_nul(c.rest()) })
    }

    pub fn encode(&self, e: &mut Encoder) {
        e.record(Kind::AUXTRACE_ERROR, 0, |e| {
            e.u32(1).u32(self.code).i32(self.cpu).i32(self.pid).i32(self.tid).u32(1);
            e.u64(self.ip).u64(self.time).padded(self.message, 8);
        });
    }
}

/// These bits say what kind of branch a sample is, in the order of perf's letters `bcrosyiABExgmn`.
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
    pub const MISPREDICTED: u16 = 1 << 12;
    pub const NOT_TAKEN: u16 = 1 << 13;
}

/// A `BranchPayload` is the payload of the samples that ferf makes of branches and instructions. It is never stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchPayload {
    /// It holds bits of [`taken`].
    pub flags: u16,
    /// It says how many calls have not returned, with the one that this sample makes or ends.
    pub depth: u16,
}

impl BranchPayload {
    #[inline]
    pub fn parse(payload: &[u8], endian: Endian) -> BranchPayload {
        let word = Cursor::new(payload, endian).u32().unwrap_or(0);
        BranchPayload { flags: word as u16, depth: (word >> 16) as u16 }
    }
}

impl From<BranchPayload> for u32 {
    #[inline]
    fn from(motion: BranchPayload) -> u32 {
        u32::from(motion.flags) | u32::from(motion.depth) << 16
    }
}

/// This is the type of the events that only a decoder makes.
pub const SYNTHETIC: u32 = 1 << 31;

/// These are their configs. A payload is a `u32` and a `u64`, as in perf's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Synthetic {
    /// The payload says whether the address is exact, and the operand.
    PtWrite,
    Mwait,
    PowerEntry,
    /// The payload says whether the address is exact.
    Stop,
    PowerExit,
    /// It holds the ratio with the base ratio in the third byte, and kilohertz.
    Frequency,
    /// It holds the offset in the trace.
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
