//! Recordings whose content a test chooses.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ferf_abi::attr::{field, flag, pmu};
use ferf_abi::sideband::{FileIdentity, Mmap, SidebandWriter, Task, protection};
use ferf_abi::{Attr, CpuMode, Encoder, Endian, Kind, SampleId};
use ferf_recording::feature::{EventDescription, id};
use ferf_recording::{Description, Feature, RuntimeFunction, Sink, Writer};

/// Returns what the kernel would say of the file at `path`, or of one that is gone.
pub(crate) fn identity_of(path: &str) -> FileIdentity {
    let inode = std::fs::metadata(path).map_or(3, |status| status.ino());
    FileIdentity::Inode { major: 1, minor: 2, inode, generation: 0 }
}

/// A `Fabricator` writes a recording of two events, `first` and `second`. Times are in microseconds.
pub struct Fabricator {
    writer: Writer,
    pub(crate) attr: Attr,
    pub records: Encoder,
    /// A process runs on the CPU that its id leaves when divided by this.
    pub cpus: i32,
}

impl Fabricator {
    pub fn new(path: &Path, endian: Endian, pipe_form: bool, compression: Option<u32>) -> Fabricator {
        Fabricator::with(path, (endian, pipe_form, compression), "elsewhere", None, 2)
    }

    /// `booted` is the wall clock's second at which the samples' clock was at 0, if the recording is to say that.
    pub fn on_host(path: &Path, host: &str, booted: Option<u64>) -> Fabricator {
        Fabricator::with(path, (Endian::Native, false, None), host, booted, 2)
    }

    /// The events after `second` are called `other`.
    pub fn with_events(path: &Path, events: u64) -> Fabricator {
        Fabricator::with(path, (Endian::Native, false, None), "elsewhere", None, events)
    }

    fn with(
        path: &Path,
        (endian, pipe_form, compression): (Endian, bool, Option<u32>),
        host: &str,
        booted: Option<u64>,
        events: u64,
    ) -> Fabricator {
        let sample_type =
            field::IP | field::TID | field::TIME | field::ID | field::CPU | field::PERIOD | field::CALLCHAIN;
        let flags = flag::SAMPLE_ID_ALL | flag::FREQ | flag::MMAP2 | flag::EXCLUDE_GUEST;
        let attr = Attr { sample_type, flags, sample_period: 99, ..Attr::new(pmu::SOFTWARE, 0) };
        let event =
            |name: &str, id| EventDescription { name: name.to_owned(), attr: attr.clone(), ids: vec![id] };
        let mut features = vec![
            Feature::Text(id::HOSTNAME, host.into()),
            Feature::Text(id::OSRELEASE, "0.0".into()),
            Feature::Cpus { available: 2, online: 2 },
        ];
        let reference = |second: u64| Feature::ClockReference {
            clockid: 1,
            wall_ns: second * 1_000_000_000 + 7,
            clock_ns: 7,
        };
        features.extend(booted.map(reference));
        let description = Description {
            endian,
            events: (1..=events)
                .zip(["first", "second"].into_iter().chain(std::iter::repeat("other")))
                .map(|(id, name)| event(name, id))
                .collect(),
            features,
            compression,
        };
        Fabricator::described(path, description, pipe_form)
    }

    /// The first event's attr lays out the side-band records.
    pub(crate) fn described(path: &Path, description: Description, pipe_form: bool) -> Fabricator {
        let (attr, endian) = (description.events[0].attr.clone(), description.endian);
        let sink = if pipe_form { Sink::Stream } else { Sink::File };
        let writer = Writer::start(sink(File::create(path).unwrap()), description).unwrap();
        Fabricator { writer, attr, records: Encoder::new(endian), cpus: 2 }
    }

    fn sideband(&mut self, time: u64, pid: i32) -> SidebandWriter<'_> {
        let who = SampleId { pid, tid: pid, time: 1000 * time, id: 1, ..SampleId::ZERO };
        SidebandWriter { encoder: &mut self.records, attr: &self.attr, who }
    }

    pub fn comm(&mut self, time: u64, pid: i32, name: &str) {
        self.sideband(time, pid).comm(pid, pid, name.as_bytes(), true);
    }

    pub fn fork(&mut self, time: u64, parent: i32, pid: i32) {
        self.sideband(time, parent)
            .fork(Task { pid, tid: pid, ppid: parent, ptid: parent, time: 1000 * time }, false);
    }

    pub fn lost(&mut self, time: u64, pid: i32, count: u64) {
        self.sideband(time, pid).lost(count);
    }

    /// Maps 64 KiB of `path`.
    pub fn mmap(&mut self, time: u64, pid: i32, start: u64, path: &str) {
        self.mmap_sized(time, pid, start, 1 << 16, path);
    }

    pub fn mmap_sized(&mut self, time: u64, pid: i32, start: u64, len: u64, path: &str) {
        let (mode, prot, flags) =
            (CpuMode::User, protection::READ | protection::EXEC, protection::MAP_PRIVATE);
        let (identity, path) = (identity_of(path), path.as_bytes());
        self.sideband(time, pid).mmap(&Mmap {
            mode,
            pid,
            tid: pid,
            start,
            len,
            pgoff: 0,
            identity,
            prot,
            flags,
            path,
        });
    }

    /// `event` counts from 0, and `stack` starts with the sampled address.
    pub fn sample(&mut self, time: u64, pid: i32, event: u64, period: u64, stack: &[u64]) {
        const USER: u64 = -512i64 as u64;
        self.records.record(Kind::SAMPLE, CpuMode::User as u16, |e| {
            e.u64(stack[0])
                .i32(pid)
                .i32(pid)
                .u64(1000 * time)
                .u64(1 + event)
                .i32(pid % self.cpus)
                .u32(0)
                .u64(period);
            e.u64(1 + stack.len() as u64).u64(USER).words(stack.iter().copied());
        });
    }

    /// Defines a function of `[python]`, whose interpreter is `/gone/interpreter`. Numbers count from 0.
    pub fn runtime_function(&mut self, number: u32, name: &str, file: &str) {
        let (name, file) = (name.as_bytes(), file.as_bytes());
        RuntimeFunction { number, runtime: b"[python]", interpreter: b"/gone/interpreter", name, file }
            .encode(1, &mut self.records);
    }

    pub fn end_round(&mut self) {
        self.writer.write_compressed(&std::mem::take(&mut self.records.out)).unwrap();
        self.writer.end_round().unwrap();
    }

    pub fn finish(self) {
        self.finish_with(Vec::new());
    }

    pub(crate) fn finish_with(mut self, late: Vec<Feature>) {
        self.end_round();
        self.writer.finish(late).unwrap();
    }
}
