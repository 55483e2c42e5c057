//! The hardware traces that a processor would have made of a [`Stepped`] run.
//!
//! The packets are those of Intel's manual, volume 3, "Intel Processor Trace".

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use ferf_abi::attr::{field, flag, pmu, software};
use ferf_abi::auxtrace::{Chunk, Format, Info, Pt, TimeConversion};
use ferf_abi::sideband::{FileIdentity, Mmap, SidebandWriter, Task, protection};
use ferf_abi::{Attr, CpuMode, Encoder, Kind, SampleId};
use ferf_recording::feature::{EventDescription, id};
use ferf_recording::{Description, Feature, Sink, Writer};

use crate::stepped::{Op, Stepped};

const TASK: i32 = 4242;
/// `START` is the time stamp counter when a trace starts. It ticks twice in a nanosecond.
const START: u64 = 2_000_000_000;
const TICKS_A_STEP: u64 = 3;
/// It is the number of ticks of the counter, for each tick of the crystal.
const RATIO: u64 = 100;
const MTC_PERIOD: u64 = 3;
/// `PIECE` says how much trace is handed over at once, here and by `programs/aux_ring.c`. The kernel stops the
/// processor for that, so no packet lies across the end of a piece, and perf relies on it.
const PIECE: usize = 24 * 64;

/// `Tracing` says how the processor is set up, and what happens to it.
#[derive(Clone, Debug)]
pub struct Tracing {
    pub compresses_returns: bool,
    pub timed: bool,
    /// It is true if the event asks for power events. The run has none.
    pub power_events: bool,
    /// It counts the bytes from one PSB to the next.
    pub sync_every: usize,
    /// It counts the steps from one interrupt to the next.
    pub interrupt_every: usize,
    /// An overflow loses these steps. The one before them must be a branch that needs a packet.
    pub lost: Range<usize>,
    /// Only these addresses are traced.
    pub only: Range<u64>,
}

impl Default for Tracing {
    fn default() -> Tracing {
        let (lost, only) = (0..0, 0..u64::MAX);
        Tracing {
            compresses_returns: true,
            timed: true,
            power_events: false,
            sync_every: 700,
            interrupt_every: 997,
            lost,
            only,
        }
    }
}

#[derive(Default)]
struct Packets {
    out: Vec<u8>,
    /// It holds outcomes that wait for a packet, behind a set bit.
    taken: u64,
    last_ip: u64,
    /// It counts the calls whose returns can be compressed.
    depth: usize,
    synced_at: usize,
}

const TIP: u8 = 0x0d;
const ENABLE: u8 = 0x11;
const DISABLE: u8 = 0x01;
const FUP: u8 = 0x1d;

impl Packets {
    fn bit(&mut self, taken: bool) {
        self.taken = self.taken.max(1) << 1 | u64::from(taken);
        // Some are long packets, which processors may use at will.
        if self.taken >> if self.out.len().is_multiple_of(5) { 47 } else { 6 } != 0 {
            self.put(&[]);
        }
    }

    fn put(&mut self, packet: &[u8]) {
        match std::mem::take(&mut self.taken) {
            0 => {}
            short @ ..128 => self.out.push((short as u8) << 1),
            long => self.put(&[&[0x02, 0xa3], &long.to_le_bytes()[..6]].concat()),
        }
        if self.out.len() % PIECE + packet.len() > PIECE {
            self.out.resize(self.out.len().next_multiple_of(PIECE), 0);
        }
        self.out.extend(packet);
    }

    fn ip(&mut self, kind: u8, ip: u64) {
        let (form, len) = match ip ^ std::mem::replace(&mut self.last_ip, ip) {
            ..0x1_0000 => (1, 2),
            0x1_0000..0x1_0000_0000 => (2, 4),
            _ => (3, 6),
        };
        self.put(&[&[kind | form << 5], &ip.to_le_bytes()[..len]].concat());
    }

    fn sync(&mut self, ip: Option<u64>, time: Option<u64>) {
        self.put(&[0x02, 0x82].repeat(8));
        (self.last_ip, self.depth, self.synced_at) = (0, 0, self.out.len());
        if let Some(time) = time {
            self.put(&(time << 8 | 0x19).to_le_bytes());
            let [low, high, ..] = (time / RATIO).to_le_bytes();
            self.put(&[0x02, 0x73, low, high, 0, (time % RATIO) as u8, 0]);
        }
        self.put(&[0x02, 0x03, 24, 0, 0x99, 0x01]);
        if let Some(ip) = ip {
            self.ip(FUP, ip);
        }
        self.put(&[0x02, 0x23]);
    }
}

impl Stepped {
    /// Returns the time of a step in nanoseconds.
    fn time(step: usize) -> u64 {
        (START + TICKS_A_STEP * step as u64) / 2
    }

    /// Returns the packets for some steps in user space. Steps after the last start the run again.
    pub fn pt(&self, steps: Range<usize>, how: &Tracing) -> Vec<u8> {
        let (mut packets, mut enabled) = (Packets::default(), false);
        let ticks = |step: usize| START + TICKS_A_STEP * step as u64;
        packets.sync(None, how.timed.then(|| ticks(steps.start)));
        for step in steps.clone().filter(|step| !how.lost.contains(step)) {
            let ((ip, op), target) =
                (self.steps[step % self.steps.len()], self.target(step % self.steps.len()));
            let mtc = |step| (ticks(step) / RATIO) >> MTC_PERIOD;
            if step == how.lost.end && step > 0 {
                packets.put(&[0x02, 0xf3]);
                (packets.last_ip, packets.depth) = (0, 0);
                packets.ip(FUP, ip);
            }
            if how.timed && step > steps.start && mtc(step) != mtc(step - 1) {
                packets.put(&[0x59, mtc(step) as u8]);
            }
            if !how.only.contains(&ip) {
                continue;
            }
            if !std::mem::replace(&mut enabled, true) {
                packets.ip(ENABLE, ip);
            } else if step.is_multiple_of(how.interrupt_every) {
                packets.ip(FUP, ip);
                packets.put(&[DISABLE]);
                packets.ip(ENABLE, ip);
            } else if packets.out.len() - packets.synced_at > how.sync_every {
                packets.sync(Some(ip), how.timed.then(|| ticks(step)));
            }
            packets.depth += usize::from(matches!(op, Op::Call | Op::IndirectCall));
            match (op, target) {
                (Op::Syscall, _) => {
                    packets.put(&[DISABLE]);
                    enabled = false;
                }
                (_, Some(to)) if !how.only.contains(&to) => {
                    packets.ip(DISABLE, to);
                    enabled = false;
                }
                (Op::Conditional(_), _) => packets.bit(target.is_some()),
                (Op::Return, _) if how.compresses_returns && packets.depth > 0 => {
                    packets.depth -= 1;
                    packets.bit(true);
                }
                (Op::Return | Op::IndirectCall | Op::IndirectJump, Some(to)) => packets.ip(TIP, to),
                _ => {}
            }
        }
        if enabled {
            packets.ip(FUP, self.steps[steps.end % self.steps.len()].0);
            packets.put(&[DISABLE]);
        }
        packets.out
    }

    /// Returns the Branch Trace Store's records. Of the kernel, they show only where it returns from.
    pub fn bts(&self) -> Vec<u8> {
        const KERNEL: u64 = 0xffff_ffff_8100_0000;
        let mut e = Encoder::default();
        for (step, pair) in self.steps.windows(2).enumerate() {
            match self.target(step) {
                Some(0) => _ = e.words([KERNEL, pair[1].0, 0]),
                Some(to) => _ = e.words([pair[0].0, to, (step as u64 & 1) << 4]),
                None => {}
            }
        }
        e.out
    }

    /// Returns the program's mappings as `programs/aux_ring.c` reads them.
    pub fn maps_text(&self) -> String {
        self.maps
            .iter()
            .map(|(start, end, offset, path)| format!("{start:x} {end:x} {offset:x} {path}\n"))
            .collect()
    }

    /// Writes a recording of Processor Trace as `how` says, or else of the Branch Trace Store. Each part is a CPU,
    /// the step at which the task came to it, and the trace from there.
    pub fn write_trace(&self, path: &Path, how: Option<&Tracing>, parts: &[(i32, usize, Vec<u8>)]) {
        let timed = how.is_some_and(|how| how.timed);
        let sample_type =
            field::IP | field::TID | field::IDENTIFIER | if timed { field::TIME | field::CPU } else { 0 };
        let flags = flag::SAMPLE_ID_ALL | flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV;
        let attr = |pmu, config| Attr { sample_type, flags, sample_period: 1, ..Attr::new(pmu, config) };
        let config = how.map_or(0, |how| {
            0x2001
                | u64::from(how.power_events) << 4
                | u64::from(!how.compresses_returns) << 11
                | if timed { 0x600 | MTC_PERIOD << 14 } else { 0 }
        });
        let mut dummy = attr(pmu::SOFTWARE, software::DUMMY);
        dummy.set(flag::CONTEXT_SWITCH, timed);
        let name = if how.is_some() { "intel_pt//u" } else { "intel_bts//u" };
        let events = vec![
            EventDescription { name: name.to_owned(), attr: attr(8, config), ids: vec![1] },
            EventDescription { name: "dummy:u".to_owned(), attr: dummy.clone(), ids: vec![2] },
        ];
        let features =
            vec![Feature::Text(id::ARCH, "x86_64".into()), Feature::Cpus { available: 2, online: 2 }];
        let description = Description { events, features, ..Description::default() };
        let mut writer = Writer::start(Sink::File(File::create(path).unwrap()), description).unwrap();
        let pt = how.map(|_| Pt {
            tsc_bit: 1 << 10,
            no_compression_bit: 1 << 11,
            switches: if timed { 2 } else { 0 },
            per_cpu: timed,
            mtc_bit: 1 << 9,
            mtc_period_bits: 0xf << 14,
            tsc_to_ctc: [RATIO, 1],
            cyc_bit: 2,
            base_ratio: 24,
            filter: Vec::new(),
        });
        let (mut e, clock) =
            (Encoder::default(), Some(TimeConversion { shift: 1, factor: 1, zero: 0, ..Default::default() }));
        Info { pmu: 8, clock, snapshots: false, format: pt.map_or(Format::Bts, Format::Pt) }.encode(&mut e);
        let who = SampleId { pid: TASK, tid: TASK, time: 1000, id: 2, ..SampleId::ZERO };
        let mut out = SidebandWriter { encoder: &mut e, attr: &dummy, who };
        out.fork(Task { pid: TASK, tid: TASK, ppid: 1, ptid: 1, time: 1000 }, false);
        out.comm(TASK, TASK, b"flow", true);
        for &(start, end, pgoff, ref path) in &self.maps {
            let (mode, identity, prot) = (CpuMode::User, FileIdentity::PathOnly, protection::EXEC);
            let (len, path) = (end - start, path.as_bytes());
            out.mmap(&Mmap { mode, pid: TASK, tid: TASK, start, len, pgoff, identity, prot, flags: 0, path });
        }
        for &(cpu, step, _) in parts.iter().filter(|_| timed) {
            let who = SampleId { cpu, time: Stepped::time(step) - 1, ..who };
            e.record(Kind::SWITCH, 0, |e| who.encode(&dummy, e));
        }
        writer.write(&e.out).unwrap();
        let mut offsets = [0; 2];
        for (cpu, _, trace) in parts {
            for bytes in trace.chunks(3 * PIECE) {
                let (queue, offset) = (*cpu as u32, offsets[*cpu as usize]);
                let cpu = if timed { *cpu } else { -1 };
                let chunk =
                    Chunk { size: bytes.len() as u64, offset, reference: 1 << 50, queue, tid: TASK, cpu };
                writer.write_trace(&chunk, bytes).unwrap();
                offsets[queue as usize] += chunk.size;
            }
        }
        writer.finish(Vec::new()).unwrap();
    }
}
