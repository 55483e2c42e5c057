//! A recording of a small build, in which it is known at each sample who ran, where and in which cgroup.

use std::fs::File;
use std::path::Path;

use ferf_abi::attr::{field, flag, pmu};
use ferf_abi::record::misc;
use ferf_abi::sideband::{FileIdentity, Mmap, SidebandWriter, Task, protection};
use ferf_abi::{Attr, CpuMode, Encoder, Kind, SampleId};
use ferf_recording::feature::{CpuTopology, EventDescription, id};
use ferf_recording::{Description, Feature, Sink, Writer};

const KERNEL: u64 = 0xffff_f000_0000_0000;

struct Build {
    out: Encoder,
    attr: Attr,
    time: u64,
}

impl Build {
    /// Each process has a CPU, which is a socket of its own, and a cgroup.
    fn place(pid: i32) -> i32 {
        i32::from(pid == 12)
    }

    fn record(&mut self, pid: i32) -> SidebandWriter<'_> {
        self.time += 1000;
        let who =
            SampleId { pid, tid: pid, time: self.time, cpu: Build::place(pid), id: 1, ..SampleId::ZERO };
        SidebandWriter { encoder: &mut self.out, attr: &self.attr, who }
    }

    fn switch(&mut self, pid: i32, misc: u16) {
        let SidebandWriter { encoder, attr, who } = self.record(pid);
        encoder.record(Kind::SWITCH, misc, |e| who.encode(attr, e));
    }

    fn start(&mut self, pid: i32, name: &str) {
        self.record(10).fork(Task { pid, ppid: 10, tid: pid, ptid: 10, time: 0 }, false);
        self.record(pid).comm(pid, pid, name.as_bytes(), false);
        self.record(pid).namespaces(pid, pid, &[[4, 0xf000_0000 + pid as u64]; 7]);
    }

    fn samples(&mut self, event: u64, pid: i32, mode: CpuMode, count: usize) {
        for _ in 0..count {
            let SidebandWriter { encoder, who, .. } = self.record(pid);
            let ip = if mode == CpuMode::Kernel { KERNEL } else { 0x1000 };
            encoder.record(Kind::SAMPLE, mode as u16, |e| {
                e.u64(ip)
                    .i32(pid)
                    .i32(pid)
                    .words([who.time, event])
                    .i32(who.cpu)
                    .i32(0)
                    .words([1000, 1 + who.cpu as u64]);
            });
        }
    }
}

/// `make` takes 3 samples alone, 2 of them in the kernel. Then `cc1` and `cc22` take 10 and 6 side by side, between a sample of
/// the event `begin` and one of `end`. Last, `make` takes 1.
pub fn write(path: &Path) {
    let attr = Attr {
        sample_type: field::IP
            | field::TID
            | field::TIME
            | field::ID
            | field::CPU
            | field::PERIOD
            | field::CGROUP,
        flags: flag::SAMPLE_ID_ALL | flag::CONTEXT_SWITCH | flag::NAMESPACES | flag::CGROUP,
        sample_period: 1000,
        ..Attr::new(pmu::SOFTWARE, 0)
    };
    let event =
        |(name, id): (&str, u64)| EventDescription { name: name.into(), attr: attr.clone(), ids: vec![id] };
    let cpus = vec!["0".to_owned(), "1".to_owned()];
    let topology = CpuTopology {
        sockets: cpus.clone(),
        threads: cpus,
        places: vec![(0, 0), (0, 1)],
        ..Default::default()
    };
    let features = vec![
        Feature::Text(id::ARCH, "x86_64".into()),
        Feature::Cpus { available: 2, online: 2 },
        Feature::CpuTopology(topology),
    ];
    let events = [("work", 1), ("begin", 2), ("end", 3)].map(event).to_vec();
    let mut writer = Writer::start(
        Sink::File(File::create(path).unwrap()),
        Description { events, features, ..Default::default() },
    )
    .unwrap();
    let mut build = Build { out: Encoder::default(), attr, time: 1_000_000 };
    let (start, identity, path) = (KERNEL, FileIdentity::PathOnly, b"[kernel.kallsyms]");
    let (mode, prot) = (CpuMode::Kernel, protection::EXEC);
    build.record(10).mmap(&Mmap {
        mode,
        pid: -1,
        tid: 0,
        start,
        len: 0x1000,
        pgoff: 0,
        identity,
        prot,
        flags: 0,
        path,
    });
    build.record(10).cgroup(1, b"/");
    build.record(10).cgroup(2, b"/jobs/b");
    build.record(10).comm(10, 10, b"make", true);
    build.record(10).namespaces(10, 10, &[[4, 0xf000_000a]; 7]);
    build.samples(1, 10, CpuMode::Kernel, 2);
    build.samples(1, 10, CpuMode::User, 1);
    build.start(11, "cc1");
    build.start(12, "cc22");
    build.samples(2, 10, CpuMode::User, 1);
    build.switch(10, misc::SWITCH_OUT);
    [11, 12].into_iter().for_each(|pid| build.switch(pid, 0));
    build.samples(1, 11, CpuMode::User, 10);
    build.samples(1, 12, CpuMode::User, 6);
    [11, 12].into_iter().for_each(|pid| build.switch(pid, misc::SWITCH_OUT));
    build.switch(10, 0);
    build.samples(3, 10, CpuMode::User, 1);
    build.samples(1, 10, CpuMode::User, 1);
    writer.write(&build.out.out).unwrap();
    writer.finish(Vec::new()).unwrap();
}
