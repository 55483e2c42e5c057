//! `PERF_RECORD_SAMPLE`.

mod hits;
mod reading;
mod relocate;

pub use hits::Hit;
pub use reading::{Counter, Reading};

use crate::attr::{branch, field, flag};
use crate::branch::Branches;
use crate::record::{Header, misc};
use crate::{Attr, CpuMode, Cursor, Encoder, Kind, Record, SampleId, Short, Words};

/// These are the fields of fixed size that start a sample, in their order.
const HEAD: [u64; 9] = [
    field::IDENTIFIER,
    field::IP,
    field::TID,
    field::TIME,
    field::ADDR,
    field::ID,
    field::STREAM_ID,
    field::CPU,
    field::PERIOD,
];

/// A `SampleLayout` says where one event's records keep their fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampleLayout {
    sample_type: u64,
    read_format: u64,
    branch_sample_type: u64,
    user_regs: u32,
    intr_regs: u32,
    /// It is the period of samples that do not state one.
    period: u64,
    /// These are offsets from the start of a sample.
    ip_offset: Option<usize>,
    time_offset: Option<usize>,
    task_offset: Option<usize>,
    cpu_offset: Option<usize>,
    period_offset: Option<usize>,
    /// It says where the fields of fixed size end.
    head_size: usize,
    id_offset: Option<usize>,
    /// It is the distance of the id from the end of any other record.
    id_from_end: Option<usize>,
    has_details: bool,
    /// It is true if the payload says whose sample it is: see [`Self::of_off_cpu_payloads`].
    off_cpu_payloads: bool,
}

/// The samples that perf adds for short waits at the end of an `--off-cpu` recording have made-up times from here on.
pub const MADE_UP_TIMES: u64 = u64::MAX << 32;

struct OffCpuPayload<'a> {
    pid: i32,
    tid: i32,
    period: u64,
    callchain: Words<'a>,
    cgroup: u64,
}

impl SampleLayout {
    pub fn new(attr: &Attr) -> SampleLayout {
        let offset = |wanted: u64| {
            let before =
                HEAD.iter().take_while(|&&field| field != wanted).filter(|&&field| attr.samples(field));
            attr.samples(wanted).then(|| Header::SIZE + 8 * before.count())
        };
        let after_id = (attr.sample_type & (field::STREAM_ID | field::CPU)).count_ones() as usize;
        let id_from_end = match attr.samples(field::IDENTIFIER) {
            true => Some(8),
            false => attr.samples(field::ID).then_some(8 + 8 * after_id),
        };
        let early = HEAD.iter().fold(field::READ | field::CALLCHAIN, |all, field| all | field);
        SampleLayout {
            sample_type: attr.sample_type,
            read_format: attr.read_format,
            branch_sample_type: attr.branch_sample_type,
            user_regs: attr.sample_regs_user.count_ones(),
            intr_regs: attr.sample_regs_intr.count_ones(),
            period: attr.sample_period,
            ip_offset: offset(field::IP),
            time_offset: offset(field::TIME),
            task_offset: offset(field::TID),
            cpu_offset: offset(field::CPU),
            period_offset: offset(field::PERIOD),
            head_size: Header::SIZE + 8 * HEAD.iter().filter(|&&field| attr.samples(field)).count(),
            id_offset: offset(field::IDENTIFIER).or(offset(field::ID)),
            id_from_end: id_from_end.filter(|_| attr.has(flag::SAMPLE_ID_ALL)),
            has_details: attr.samples(!early),
            off_cpu_payloads: false,
        }
    }

    /// Returns the layout of perf's `--off-cpu` event. A BPF program writes its samples while another thread runs, so
    /// the blocked thread, the length of its wait, its call chain and its cgroup are in the payload.
    pub fn of_off_cpu_payloads(attr: &Attr) -> SampleLayout {
        SampleLayout { off_cpu_payloads: attr.samples(field::RAW), ..SampleLayout::new(attr) }
    }

    /// `rest` is at the fields after the call chain.
    #[cold]
    fn off_cpu_payload<'a>(&self, mut rest: Cursor<'a>) -> Result<OffCpuPayload<'a>, Short> {
        let size = rest.u32()?;
        let mut c = Cursor::new(rest.bytes(size.into())?, rest.endian());
        let (pid, tid, period, count) = (c.i32()?, c.i32()?, c.u64()?, c.u64()?);
        Ok(OffCpuPayload { pid, tid, period, callchain: c.words(count)?, cgroup: c.u64()? })
    }

    #[inline]
    fn has(&self, fields: u64) -> bool {
        self.sample_type & fields != 0
    }

    /// Returns the event id of a kernel record, read without decoding the rest.
    #[inline]
    pub fn id(&self, record: &Record) -> Option<u64> {
        let offset = match record.kind {
            Kind::SAMPLE => self.id_offset?,
            _ => record.size().checked_sub(self.id_from_end?)?,
        };
        word_at(record, offset)
    }

    /// Returns the sampled address, read without decoding the rest.
    #[inline]
    pub fn ip(&self, record: &Record) -> Option<u64> {
        word_at(record, self.ip_offset?)
    }

    /// Returns the time of a sample, read without decoding the rest.
    #[inline]
    pub fn time(&self, record: &Record) -> Option<u64> {
        word_at(record, self.time_offset?)
    }

    /// Returns the CPU of a sample, read without decoding the rest.
    #[inline]
    pub fn cpu(&self, record: &Record) -> Option<u32> {
        Some(record.endian.u32(*record.bytes().get(self.cpu_offset?..)?.first_chunk()?))
    }

    /// Returns the process and the thread of a sample, read without decoding the rest.
    #[inline(always)]
    pub fn task(&self, record: &Record) -> Option<(i32, i32)> {
        if self.off_cpu_payloads {
            return self.parsed_task(*record);
        }
        let mut c = Cursor::new(record.bytes().get(self.task_offset?..)?, record.endian);
        c.i32().ok().zip(c.i32().ok())
    }

    #[cold]
    fn parsed_task(&self, record: Record) -> Option<(i32, i32)> {
        self.parse(&record).ok().map(|sample| (sample.who.pid, sample.who.tid))
    }

    /// Works as [`Self::raw`] does, for a record that has not been parsed.
    #[inline(always)]
    pub fn payload<'a>(&self, record: &Record<'a>) -> Option<&'a [u8]> {
        let mut c = Cursor::new(record.bytes().get(self.head_size..)?, record.endian);
        if self.has(field::READ) {
            return Some(self.raw(&self.parse(record).ok()?));
        }
        if let Some(count) = c.u64_if(self.has(field::CALLCHAIN)).ok()? {
            c.words(count).ok()?;
        }
        let size = c.u32().ok().filter(|_| self.has(field::RAW))?;
        c.bytes(size.into()).ok()
    }

    /// Changes the time and the period of a sample in this machine's byte order, if it has them.
    pub fn restamp(&self, sample: &mut [u8], time: u64, period: u64) {
        for (offset, value) in [(self.time_offset, time), (self.period_offset, period)] {
            if let Some(bytes) = offset.and_then(|offset| sample.get_mut(offset..offset + 8)) {
                bytes.copy_from_slice(&value.to_ne_bytes());
            }
        }
    }

    /// Gives a kernel record in this machine's byte order another event id, wherever it has one.
    pub fn set_id(&self, kind: Kind, record: &mut [u8], id: u64) {
        let size = |fields: u64| 8 * (self.sample_type & fields).count_ones() as usize;
        let (identifier, plain) = match kind {
            Kind::SAMPLE => {
                let before = field::IDENTIFIER | field::IP | field::TID | field::TIME | field::ADDR;
                (Some(Header::SIZE), Some(Header::SIZE + size(before)))
            }
            _ if self.id_from_end.is_none() => (None, None),
            _ => {
                let rest = field::ID | field::STREAM_ID | field::CPU | field::IDENTIFIER;
                (record.len().checked_sub(8), record.len().checked_sub(size(rest)))
            }
        };
        let in_body = match kind {
            Kind::LOST => Some(Header::SIZE),
            Kind::THROTTLE | Kind::UNTHROTTLE => Some(Header::SIZE + 8),
            _ => None,
        };
        let offsets = [
            identifier.filter(|_| self.has(field::IDENTIFIER)),
            plain.filter(|_| self.has(field::ID)),
            in_body,
        ];
        for offset in offsets.into_iter().flatten() {
            if let Some(bytes) = record.get_mut(offset..offset + 8) {
                bytes.copy_from_slice(&id.to_ne_bytes());
            }
        }
    }

    #[inline(always)]
    pub fn parse<'a>(&self, record: &Record<'a>) -> Result<Sample<'a>, Short> {
        let mut c = record.body();
        let mut who = SampleId::ABSENT;
        who.id = c.u64_if(self.has(field::IDENTIFIER))?.unwrap_or(0);
        let ip = c.u64_if(self.has(field::IP))?.unwrap_or(0);
        if self.has(field::TID) {
            (who.pid, who.tid) = (c.i32()?, c.i32()?);
        }
        who.time = c.u64_if(self.has(field::TIME))?.unwrap_or(0);
        let addr = c.u64_if(self.has(field::ADDR))?.unwrap_or(0);
        who.id = c.u64_if(self.has(field::ID))?.unwrap_or(who.id);
        who.stream_id = c.u64_if(self.has(field::STREAM_ID))?.unwrap_or(0);
        if self.has(field::CPU) {
            who.cpu = (c.i32()?, c.u32()?).0;
        }
        let period = c.u64_if(self.has(field::PERIOD))?.unwrap_or(self.period);
        let mut read = None;
        if self.has(field::READ) {
            // Nothing in this function is lent to a call, so that the sample is built where the caller wants it.
            let mut lent = c;
            (read, c) = (Some(Reading::parse(&mut lent, self.read_format)?), lent);
        }
        let callchain = match c.u64_if(self.has(field::CALLCHAIN))? {
            Some(count) => c.words(count)?,
            None => Words::default(),
        };
        let mut sample = Sample { who, misc: record.misc, ip, addr, period, read, callchain, rest: c };
        if self.has_details {
            self.details_at(c)?;
            if self.off_cpu_payloads {
                let OffCpuPayload { pid, tid, period, callchain, .. } = self.off_cpu_payload(c)?;
                let ip = callchain.iter().find(|&entry| entry < CpuMode::FIRST_MARKER).unwrap_or(0);
                (sample.who.pid, sample.who.tid, sample.period) = (pid, tid, period);
                (sample.callchain, sample.ip, sample.misc) = (callchain, ip, CpuMode::User as u16);
            }
        }
        Ok(sample)
    }

    /// Returns a tracepoint's payload, read without decoding the other late fields. The result is empty if there is
    /// none.
    #[inline]
    pub fn raw<'a>(&self, sample: &Sample<'a>) -> &'a [u8] {
        let mut c = sample.rest;
        let size = if self.has(field::RAW) { c.u32() } else { Err(Short) };
        size.and_then(|size| c.bytes(size.into())).unwrap_or_default()
    }

    /// Writes `record`, which `sample` is from, with these frames for the user's part of its call chain, and without the
    /// registers and the stack that they were found in.
    pub fn write_unwound(
        &self,
        record: &Record,
        sample: &Sample,
        details: &Details,
        frames: &[u64],
        out: &mut Encoder,
    ) {
        let (head, rest) = (sample.before_chain(record), sample.rest.rest());
        let (before, after) = details.user_fields;
        let marker = (!frames.is_empty()).then_some(CpuMode::USER_MARKER);
        let (kernel, _) = sample.callchain.split_before(|entry| entry == CpuMode::USER_MARKER);
        let count = kernel.len() + marker.iter().len() + frames.len();
        out.record(Kind::SAMPLE, record.misc, |e| {
            e.bytes(head).u64(count as u64).words(kernel.iter()).words(marker).word_slice(frames);
            e.bytes(&rest[..rest.len() - before]).bytes(&rest[rest.len() - after..]);
        });
    }

    /// Writes a sample with `payload` in place of the one that it has, if any. It writes nothing and returns `None` if
    /// the sample is damaged or would get too large.
    pub fn write_with_payload(&self, record: &Record, payload: &[u8], out: &mut Encoder) -> Option<()> {
        let (body, mut after) = (record.body().rest(), self.parse(record).ok()?.rest);
        let before = &body[..body.len() - after.rest().len()];
        if self.has(field::RAW) {
            let size = after.u32().ok()?;
            after.bytes(size.into()).ok()?;
        }
        (before.len() + 4 + payload.len() + after.rest().len() <= Encoder::LARGEST_BODY).then(|| {
            out.record(Kind::SAMPLE, record.misc, |e| {
                e.bytes(before).u32(payload.len() as u32).bytes(payload).bytes(after.rest());
            });
        })
    }

    /// Writes a sample that has only `who` and these frames of user space. Its other fields are zero or empty. The event
    /// must not read counters or branches.
    pub fn write_made_up(&self, who: &SampleId, frames: &[u64], out: &mut Encoder) {
        let known =
            [field::READ, field::CALLCHAIN, field::RAW].iter().chain(&HEAD).fold(0, |all, field| all | field);
        out.record(Kind::SAMPLE, CpuMode::User as u16, |e| {
            for field in HEAD.into_iter().filter(|&field| self.has(field)) {
                match field {
                    field::IDENTIFIER | field::ID => e.u64(who.id),
                    field::IP => e.u64(frames.first().copied().unwrap_or(0)),
                    field::TID => e.i32(who.pid).i32(who.tid),
                    field::TIME => e.u64(who.time),
                    field::CPU => e.i32(who.cpu).u32(0),
                    _ => e.u64(0),
                };
            }
            if self.has(field::CALLCHAIN) {
                e.u64(1 + frames.len() as u64).u64(CpuMode::USER_MARKER).word_slice(frames);
            }
            if self.has(field::RAW) {
                e.u32(4).u32(0);
            }
            // Each later field is one word, or starts with a word that says how much follows.
            e.words((0..(self.sample_type & !known).count_ones()).map(|_| 0));
        });
    }

    /// Returns the fields after the call chain, which most commands never look at.
    #[inline]
    pub fn details<'a>(&self, sample: &Sample<'a>) -> Result<Details<'a>, Short> {
        self.details_at(sample.rest)
    }

    fn details_at<'a>(&self, rest: Cursor<'a>) -> Result<Details<'a>, Short> {
        let mut c = rest;
        let mut d = Details::default();
        if self.has(field::RAW) {
            let size = c.u32()?;
            d.raw = c.bytes(size.into())?;
        }
        if let Some(count) = c.u64_if(self.has(field::BRANCH_STACK))? {
            d.branches.hw_index = c.u64_if(self.branch_sample_type & branch::HW_INDEX != 0)?;
            d.branches.words = c.words(count.checked_mul(3).ok_or(Short)?)?;
            d.branches.endian = c.endian();
            if self.branch_sample_type & branch::COUNTERS != 0 {
                c.words(count)?;
            }
        }
        d.user_fields.0 = c.rest().len();
        d.user_regs = Registers::parse(&mut c, self.has(field::REGS_USER), self.user_regs)?;
        if let Some(size @ 1..) = c.u64_if(self.has(field::STACK_USER))? {
            let copied = c.bytes(size)?;
            (d.user_stack, d.user_stack_room) = (Cursor::new(copied, c.endian()).bytes(c.u64()?)?, size);
        }
        d.user_fields.1 = c.rest().len();
        d.weight = c.u64_if(self.has(field::WEIGHT | field::WEIGHT_STRUCT))?.unwrap_or(0);
        if self.has(field::WEIGHT_STRUCT) {
            d.latencies = [(d.weight >> 32) as u16, (d.weight >> 48) as u16];
            d.weight &= 0xffff_ffff;
        }
        d.data_src = c.u64_if(self.has(field::DATA_SRC))?;
        d.transaction = c.u64_if(self.has(field::TRANSACTION))?;
        d.intr_regs = Registers::parse(&mut c, self.has(field::REGS_INTR), self.intr_regs)?;
        d.phys_addr = c.u64_if(self.has(field::PHYS_ADDR))?;
        d.cgroup = c.u64_if(self.has(field::CGROUP))?;
        if self.off_cpu_payloads && d.cgroup.is_some() {
            d.cgroup = Some(self.off_cpu_payload(rest)?.cgroup);
        }
        d.data_page_size = c.u64_if(self.has(field::DATA_PAGE_SIZE))?;
        d.code_page_size = c.u64_if(self.has(field::CODE_PAGE_SIZE))?;
        if let Some(size) = c.u64_if(self.has(field::AUX))? {
            d.aux = c.bytes(size)?;
        }
        Ok(d)
    }
}

#[inline]
fn word_at(record: &Record, offset: usize) -> Option<u64> {
    Some(record.endian.u64(*record.bytes().get(offset..)?.first_chunk()?))
}

/// This is a sample, up to its call chain. [`SampleLayout::details`] has the rest.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    pub who: SampleId,
    pub misc: u16,
    pub ip: u64,
    pub addr: u64,
    pub period: u64,
    pub read: Option<Reading<'a>>,
    /// It holds addresses from the innermost frame outwards, between markers: see [`crate::CpuMode::from_marker`].
    pub callchain: Words<'a>,
    rest: Cursor<'a>,
}

impl Sample<'_> {
    /// Returns the fields of its `record` before the call chain, which it must have.
    fn before_chain<'r>(&self, record: &Record<'r>) -> &'r [u8] {
        let body = record.body().rest();
        &body[..body.len() - self.rest.rest().len() - 8 * (self.callchain.len() + 1)]
    }

    /// Returns the cookie of the [`DeferredChain`] that will have its user frames, if the kernel has deferred those.
    #[inline]
    pub fn deferred_cookie(&self) -> Option<u64> {
        let marker = self.callchain.len().checked_sub(2)?;
        self.callchain
            .get(marker + 1)
            .filter(|_| self.callchain.get(marker) == Some(CpuMode::DEFERRED_MARKER))
    }

    /// Writes its `record` with these user frames in place of its cookie, as far as they fit into a record.
    pub fn write_joined(&self, record: &Record, frames: &[u64], out: &mut Encoder) {
        let frames = frames.strip_prefix(&[CpuMode::USER_MARKER]).unwrap_or(frames);
        let room = (Encoder::LARGEST_BODY + 8).saturating_sub(record.body().rest().len()) / 8;
        let frames = &frames[..frames.len().min(room)];
        let marker = (!frames.is_empty()).then_some(CpuMode::USER_MARKER);
        let kernel = self.callchain.iter().take(self.callchain.len() - 2);
        out.record(Kind::SAMPLE, record.misc, |e| {
            e.bytes(self.before_chain(record))
                .u64((kernel.len() + marker.iter().len() + frames.len()) as u64);
            e.words(kernel.chain(marker).chain(frames.iter().copied())).bytes(self.rest.rest());
        });
    }

    /// Returns where user space was when the sample's interrupt came, if its call chain says. `ip` can be earlier.
    pub fn interrupted_user_ip(&self) -> Option<u64> {
        self.callchain.iter().skip_while(|&entry| entry != CpuMode::USER_MARKER).nth(1)
    }

    /// Returns whether the kernel has put the address that the PMU reported in place of the user's program counter.
    pub fn has_precise_user_ip(&self) -> bool {
        self.misc & misc::EXACT_IP != 0 && CpuMode::from_misc(self.misc) == CpuMode::User
    }
}

/// This is `PERF_RECORD_CALLCHAIN_DEFERRED`: the user frames of its thread's samples that end in `cookie`.
pub struct DeferredChain<'a> {
    pub cookie: u64,
    pub frames: Words<'a>,
}

impl<'a> DeferredChain<'a> {
    pub fn parse(record: &Record<'a>) -> Result<DeferredChain<'a>, Short> {
        let mut c = record.body();
        let (cookie, count) = (c.u64()?, c.u64()?);
        Ok(DeferredChain { cookie, frames: c.words(count)? })
    }
}

/// `Details` holds the late fields of a sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct Details<'a> {
    pub raw: &'a [u8],
    pub branches: Branches<'a>,
    pub user_regs: Option<Registers<'a>>,
    pub user_stack: &'a [u8],
    /// It says how much the kernel would have copied, had the stack gone on.
    pub user_stack_room: u64,
    pub weight: u64,
    /// It holds the second and third parts of a `WEIGHT_STRUCT`.
    pub latencies: [u16; 2],
    pub data_src: Option<u64>,
    pub transaction: Option<u64>,
    pub intr_regs: Option<Registers<'a>>,
    pub phys_addr: Option<u64>,
    pub cgroup: Option<u64>,
    pub data_page_size: Option<u64>,
    pub code_page_size: Option<u64>,
    pub aux: &'a [u8],
    /// It counts the bytes that are left before the user's registers, and after the user's stack.
    user_fields: (usize, usize),
}

/// `Registers` holds one value for each bit of the attr's register mask.
#[derive(Clone, Copy, Debug)]
pub struct Registers<'a> {
    /// It is 1 for a 32-bit task, 2 for a 64-bit one.
    pub abi: u64,
    pub values: Words<'a>,
}

impl<'a> Registers<'a> {
    fn parse(c: &mut Cursor<'a>, present: bool, count: u32) -> Result<Option<Registers<'a>>, Short> {
        /// This is `PERF_SAMPLE_REGS_ABI_SIMD`, the highest bit that ferf knows.
        const SIMD: u64 = 4;
        let Some(abi @ 1..) = c.u64_if(present)? else { return Ok(None) };
        if abi >= 2 * SIMD {
            return Err(Short);
        }
        let values = c.words(count.into())?;
        if abi & SIMD != 0 {
            // Vectors and then predicates follow, each with their number and their size in words.
            let (vectors, predicates) =
                (c.u64()?.saturating_mul(c.u64()?), c.u64()?.saturating_mul(c.u64()?));
            c.words(vectors.saturating_add(predicates))?;
        }
        Ok(Some(Registers { abi: abi & !SIMD, values }))
    }
}
