//! Recordings of the loads and stores of the program `sharing`, on a machine with two nodes of two CPUs.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use ferf_abi::attr::{field, flag, pmu};
use ferf_abi::sideband::{FileIdentity, Mmap, SidebandWriter, protection};
use ferf_abi::{Attr, CpuMode, Encoder, Endian, Kind, SampleId};
use ferf_recording::feature::{EventDescription, NumaNode, id};
use ferf_recording::{Description, Feature, Sink, Writer};

use crate::Scratch;

/// Returns `perf_mem_data_src` of a load that hit, from its `mem_lvl`, `mem_lvl_num` and `mem_snoop`.
pub const fn load(level: u64, number: u64, snoop: u64) -> u64 {
    2 | (level | 2) << 5 | snoop << 19 | number << 33
}

pub const REMOTE: u64 = 1 << 37;
pub const PEER: u64 = 2 << 38;
const LOCKED: u64 = 2 << 24;
pub const HITM: u64 = 0x10;
const L1_HIT: u64 = load(0x08, 1, 2);
const STORE: u64 = 4;

/// A `Vendor` says how a vendor's driver writes the accesses that differ between them.
pub struct Vendor {
    pub architecture: &'static str,
    /// These are loads of a line that another core has written: on the same node, and on the other.
    pub contended: [u64; 2],
    /// These are stores that own their line, and that do not.
    pub stores: [u64; 2],
}

pub const INTEL: Vendor = Vendor {
    architecture: "x86_64",
    contended: [load(0x40, 3, HITM), load(0x400, 3, HITM) | REMOTE | 2 << 43],
    stores: [STORE | 0xa << 5, STORE | 0xc << 5],
};
pub const AMD: Vendor = Vendor {
    architecture: "x86_64",
    contended: [load(0x40, 0, HITM), load(0x800, 0, HITM)],
    stores: [STORE | 0xa << 5, STORE | 0x22 << 5],
};
pub const ARM: Vendor = Vendor {
    architecture: "aarch64",
    contended: [load(0x20, 2, 0) | PEER, load(0x400, 11, 0) | REMOTE | 2 << 43 | PEER],
    stores: [STORE | 1 << 5; 2],
};

pub const HEAP: u64 = 0x1000_0000;

/// Threads 10 to 13 are of process 10, and 20 is a process of its own. A thread runs on the CPU of its last digit.
pub struct Accesses {
    writer: Writer,
    attr: Attr,
    records: Encoder,
    symbols: HashMap<String, u64>,
    time: u64,
}

impl Accesses {
    /// `sharing` must have been compiled with `-no-pie`.
    pub fn new(scratch: &Scratch, path: &Path, vendor: &Vendor, call_chains: bool) -> Accesses {
        let sample_type = (field::IP | field::TID | field::TIME | field::ADDR | field::CPU | field::PERIOD)
            | (field::WEIGHT_STRUCT | field::DATA_SRC | field::PHYS_ADDR | field::DATA_PAGE_SIZE)
            | if call_chains { field::CALLCHAIN } else { 0 };
        let flags = flag::SAMPLE_ID_ALL | flag::MMAP2 | flag::EXCLUDE_KERNEL;
        let attr = Attr { sample_type, flags, sample_period: 100, ..Attr::new(pmu::RAW, 0x1cd) };
        let node = |number, cpus: &str| NumaNode { number, total_kb: 1, free_kb: 1, cpus: cpus.to_owned() };
        let description = Description {
            events: vec![EventDescription { name: "accesses".to_owned(), attr: attr.clone(), ids: vec![1] }],
            features: vec![
                Feature::Text(id::ARCH, vendor.architecture.into()),
                Feature::Cpus { available: 4, online: 4 },
                Feature::NumaNodes(vec![node(0, "0-1"), node(1, "2-3")]),
                Feature::MemoryNodes { block_size: 1 << 27, nodes: vec![(0, vec![0, 1]), (1, vec![2, 70])] },
            ],
            ..Description::default()
        };
        let symbol = |line: &str| {
            Some((
                line.rsplit(' ').next()?.to_owned(),
                u64::from_str_radix(line.split(' ').next()?, 16).ok()?,
            ))
        };
        let mut accesses = Accesses {
            writer: Writer::start(Sink::File(File::create(path).unwrap()), description).unwrap(),
            records: Encoder::new(Endian::Native),
            symbols: scratch.out("nm sharing").lines().filter_map(symbol).collect(),
            time: 1,
            attr,
        };
        let program = scratch.path("sharing").display().to_string();
        for (pid, tid) in [(10, 10), (10, 11), (10, 12), (10, 13), (20, 20)] {
            accesses.sideband(pid).comm(pid, tid, b"sharing", false);
        }
        let section = scratch.out("objdump -h sharing | awk '$2 == \".data\" { print $4, $6 }'");
        let [data, offset] = [0, 1].map(|word| {
            u64::from_str_radix(section.split_whitespace().nth(word).unwrap(), 16).unwrap() & !0xfff
        });
        for pid in [10, 20] {
            accesses.map_part(pid, (0x40_0000..data, 0), &program, 3, false);
            accesses.map_part(pid, (data..data + 0x1000, offset), &program, 3, false);
            accesses.map(pid, HEAP, "//anon", 0, false);
        }
        accesses
    }

    fn sideband(&mut self, pid: i32) -> SidebandWriter<'_> {
        let who = SampleId { pid, tid: pid, time: self.time, ..SampleId::ZERO };
        SidebandWriter { encoder: &mut self.records, attr: &self.attr, who }
    }

    /// Maps 128 MiB.
    pub fn map(&mut self, pid: i32, start: u64, path: &str, inode: u64, shared: bool) {
        self.map_part(pid, (start..start + (1 << 27), 0), path, inode, shared);
    }

    fn map_part(
        &mut self,
        pid: i32,
        (range, pgoff): (Range<u64>, u64),
        path: &str,
        inode: u64,
        shared: bool,
    ) {
        let (start, len) = (range.start, range.end - range.start);
        let made_up = FileIdentity::Inode { major: 0, minor: u32::from(inode > 0), inode, generation: 0 };
        let identity =
            if std::path::Path::new(path).is_file() { crate::fabricate::identity_of(path) } else { made_up };
        let prot =
            protection::READ | if start < HEAP && pgoff == 0 { protection::EXEC } else { protection::WRITE };
        let flags = if shared { protection::MAP_SHARED } else { protection::MAP_PRIVATE };
        let (mode, tid, path) = (CpuMode::User, pid, path.as_bytes());
        self.sideband(pid).mmap(&Mmap { mode, pid, tid, start, len, pgoff, identity, prot, flags, path });
    }

    pub fn address(&self, symbol: &str) -> u64 {
        self.symbols[symbol]
    }

    /// `function` was called from `work`, and that from `main` in thread 10. Physical addresses equal virtual ones.
    /// Above their 32 bits, `cycles` have 16 for each of the two other latencies.
    pub fn access(&mut self, tid: i32, function: &str, address: u64, source: u64, cycles: u64) {
        let stack = [function, "work", "main"].map(|name| self.address(name) + 4);
        let (stack, chains) = (&stack[..if tid == 10 { 3 } else { 2 }], self.attr.samples(field::CALLCHAIN));
        self.time += 1;
        self.records.record(Kind::SAMPLE, CpuMode::User as u16, |e| {
            e.u64(stack[0])
                .i32(tid - tid % 10)
                .i32(tid)
                .u64(self.time)
                .u64(address)
                .i32(tid % 10)
                .u32(0)
                .u64(100);
            if chains {
                e.u64(1 + stack.len() as u64).u64(CpuMode::USER_MARKER).words(stack.iter().copied());
            }
            e.u64(cycles).u64(source).u64(address).u64(4096);
        });
        if self.records.out.len() > 1 << 18 {
            self.writer.write(&std::mem::take(&mut self.records.out)).unwrap();
            self.writer.end_round().unwrap();
        }
    }

    /// Each round has 28 samples. `counters` gets 5 local and 3 remote contended loads, 2 other loads and 3 stores.
    /// `turn` gets 1 and 2 contended loads, which are locked, and 2 stores. The other 10 are all over the heap.
    pub fn rounds(
        &mut self,
        Vendor { contended: [local, remote], stores: [hit, miss], .. }: &Vendor,
        rounds: u64,
    ) {
        const TAKE: &str = "take_the_turn_with_a_locked_instruction";
        let (counters, turn) = (self.address("counters"), self.address("turn"));
        let script = [
            (5, 10, "reader", counters, *local, 100),
            (3, 12, "reader", counters, *remote, 300),
            (2, 13, "reader", counters, L1_HIT, 32),
            (2, 11, "writer", counters + 8, *hit, 0),
            (1, 11, "writer", counters + 8, *miss, 0),
            (1, 11, TAKE, turn, local | LOCKED, 150),
            (2, 13, TAKE, turn, remote | LOCKED, 400),
            (2, 13, TAKE, turn, *hit, 0),
        ];
        let quiet = [L1_HIT, load(0x10, 12, 2), load(0x20, 2, 2), load(0x80, 13, 4), *hit];
        for round in 0..rounds {
            for (times, tid, function, address, source, cycles) in script {
                (0..times).for_each(|time| self.access(tid, function, address, source, cycles + 6 * time));
            }
            for (number, &source) in (10 * round..).zip(quiet.iter().cycle().take(10)) {
                let offset = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40 << 3;
                self.access(10 + (number % 4) as i32, "work", HEAP + offset, source, 40);
            }
        }
    }

    pub fn finish(mut self) {
        self.writer.write(&self.records.out).unwrap();
        self.writer.finish(Vec::new()).unwrap();
    }
}
