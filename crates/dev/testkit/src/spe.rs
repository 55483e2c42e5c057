//! Records of Arm's SPE, built by the architecture's manual, and recordings that hold them.

use std::fs::File;
use std::path::Path;

use ferf_abi::attr::{field, flag, pmu, software};
use ferf_abi::auxtrace::{Chunk, Format, Info, SpeCpu, TimeConversion};
use ferf_abi::sideband::{FileIdentity, Mmap, SidebandWriter, protection};
use ferf_abi::{Attr, CpuMode, Encoder, Kind, SampleId};
use ferf_recording::feature::{EventDescription, NumaNode, id};
use ferf_recording::{Description, Feature, Sink, Writer};

pub const NEOVERSE_V1: u64 = 0x411f_d401;
/// `PID` is the process in a built recording. Its second thread has the next number.
pub const PID: i32 = 10;

/// The process has anonymous memory here.
pub const HEAP: u64 = 0x1000_0000;

/// Each pair is a class and a subclass.
pub const LOAD: (u8, u8) = (1, 0);
pub const STORE: (u8, u8) = (1, 1);

#[derive(Clone, Copy, Debug, Default)]
pub struct Operation {
    pub ip: u64,
    pub kind: (u8, u8),
    pub events: u32,
    pub latency: u16,
    /// It is the address of its data, or of a branch's target.
    pub address: u64,
    pub source: Option<u8>,
    pub tid: Option<i32>,
    /// A tick is half a nanosecond.
    pub ticks: Option<u64>,
}

impl Operation {
    /// Cores pad each record to a fixed size, before the packet that ends it.
    pub const SIZE: usize = 64;

    /// A physical address is the virtual one with this bit set.
    pub const PHYSICAL: u64 = 1 << 40;

    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut packet = |header: u8, payload: u64| {
            bytes.push(header);
            bytes.extend(&payload.to_le_bytes()[..1 << (header >> 4 & 3)]);
        };
        // The top byte says that it is not secure, and that the kernel runs at EL2.
        let code =
            |address: u64| address << 8 >> 8 | if address >> 63 == 0 { 0x80 << 56 } else { 0xc0 << 56 };
        packet(0xb0, code(self.ip));
        if let Some(tid) = self.tid {
            packet(0x65, tid as u64);
        }
        packet(0x48 | self.kind.0, self.kind.1.into());
        packet(0x62, self.events.into());
        packet(0x99, 3);
        packet(0x98, self.latency.into());
        match self.kind.0 {
            1 => {
                // The pointer has a tag.
                packet(0xb2, self.address << 8 >> 8 | 0x0b << 56);
                packet(0xb3, self.address << 24 >> 24 | Self::PHYSICAL | 1 << 63);
            }
            2 => packet(0xb1, code(self.address)),
            _ => {}
        }
        if let Some(source) = self.source {
            packet(0x43, source.into());
        }
        let end = self.ticks.map_or(vec![1], |ticks| [&[0x71], &ticks.to_le_bytes()[..]].concat());
        bytes.resize(Self::SIZE - end.len(), 0);
        [bytes, end].concat()
    }
}

pub fn trace(operations: &[Operation]) -> Vec<u8> {
    operations.iter().flat_map(Operation::bytes).collect()
}

/// A `Recording` is a recording by CPU, as `perf record -a -e arm_spe_0/pa_enable/` makes it.
#[derive(Clone, Default)]
pub struct Recording {
    pub midr: u64,
    /// It is true if it is as perf 6.1 writes it, which describes no CPU but in the header.
    pub is_old: bool,
    /// It holds the events that the CPUs can filter by.
    pub events: u64,
    /// It is a program that is not position-independent, which is mapped whole.
    pub program: String,
    /// It holds the CPU, the time in nanoseconds, and the thread that comes to it.
    pub switches: Vec<(i32, u64, i32)>,
    /// Each CPU has its own trace.
    pub traces: [Vec<u8>; 2],
    /// It is the size of the pieces that a trace is stored in.
    pub piece: usize,
}

impl Recording {
    pub fn write(&self, path: &Path) {
        const SPE: u32 = 11;
        let sample_type = field::IP | field::TID | field::TIME | field::CPU | field::IDENTIFIER;
        let attr = |pmu, config| Attr {
            sample_type,
            flags: flag::SAMPLE_ID_ALL,
            sample_period: 1024,
            ..Attr::new(pmu, config)
        };
        let traced = Attr { sample_type: sample_type | field::DATA_SRC | field::PHYS_ADDR, ..attr(SPE, 3) };
        let mut dummy = attr(pmu::SOFTWARE, software::DUMMY);
        dummy.set(flag::CONTEXT_SWITCH, true);
        let events = vec![
            EventDescription { name: "arm_spe_0/pa_enable/".to_owned(), attr: traced, ids: vec![1] },
            EventDescription { name: "dummy:u".to_owned(), attr: dummy.clone(), ids: vec![2] },
        ];
        let node = NumaNode { number: 0, total_kb: 1 << 20, free_kb: 1 << 19, cpus: "0-1".into() };
        let features = vec![
            Feature::Text(id::ARCH, "aarch64".into()),
            Feature::Text(id::CPUID, format!("{:#018x}", self.midr)),
            Feature::Cpus { available: 2, online: 2 },
            Feature::NumaNodes(vec![node]),
            Feature::MemoryNodes { block_size: Operation::PHYSICAL, nodes: vec![(0, vec![0, 1])] },
        ];
        let description = Description { events, features, ..Description::default() };
        let mut writer = Writer::start(Sink::File(File::create(path).unwrap()), description).unwrap();

        let mut e = Encoder::default();
        TimeConversion { shift: 1, factor: 1, ..Default::default() }.encode(&mut e);
        let cpu =
            |cpu| SpeCpu { cpu, midr: self.midr, pmu: SPE.into(), min_interval: 1024, events: self.events };
        Info {
            pmu: SPE,
            clock: None,
            snapshots: false,
            format: Format::Spe(if self.is_old { Vec::new() } else { vec![cpu(0), cpu(1)] }),
        }
        .encode(&mut e);
        let who = SampleId { pid: PID, tid: PID, time: 1000, id: 2, ..SampleId::ZERO };
        let mut out = SidebandWriter { encoder: &mut e, attr: &dummy, who };
        out.comm(PID, PID, b"first", true);
        out.comm(PID, PID + 1, b"second", false);
        let (mode, identity, prot, path) =
            (CpuMode::User, FileIdentity::PathOnly, protection::EXEC, self.program.as_bytes());
        let code = Mmap {
            mode,
            pid: PID,
            tid: PID,
            start: 0x40_0000,
            len: 1 << 20,
            pgoff: 0,
            identity,
            prot,
            flags: 0,
            path,
        };
        out.mmap(&code);
        out.mmap(&Mmap { start: HEAP, path: b"//anon", prot: 3, ..code });
        for &(cpu, time, tid) in &self.switches {
            const OUT: u16 = 1 << 13;
            let idle = SampleId { cpu, time, pid: 0, tid: 0, ..who };
            e.record(Kind::SWITCH_CPU_WIDE, OUT, |e| idle.encode(&dummy, e.i32(PID).i32(tid)));
        }
        writer.write(&e.out).unwrap();
        for (trace, cpu) in self.traces.iter().zip(0..) {
            for (bytes, offset) in trace.chunks(self.piece).zip((0..).step_by(self.piece)) {
                let chunk =
                    Chunk { size: bytes.len() as u64, offset, reference: 0, queue: cpu as u32, tid: -1, cpu };
                writer.write_trace(&chunk, bytes).unwrap();
            }
        }
        writer.finish(Vec::new()).unwrap();
    }
}
