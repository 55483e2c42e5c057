//! Recordings of tracepoints whose layouts and content a test chooses, for `sched`, `kmem` and `lock`.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use ferf_abi::attr::{field, flag, pmu};
use ferf_abi::sideband::{FileIdentity, Mmap, SidebandWriter, Task, protection};
use ferf_abi::{Attr, CpuMode, Encoder, Endian, Kind, SampleId};
use ferf_recording::feature::{EventDescription, TracingData, id};
use ferf_recording::{Description, Feature, Sink, Writer};
use ferf_testkit::Scratch;

/// A `Layout` is a name with its system, the fields' declarations, and the print format.
pub type Layout<'a> = (&'a str, &'a str, &'a str);

/// `KERNEL` is where the kernel's code starts.
pub const KERNEL: u64 = 0xffff_ffff_8100_0000;

/// Times are in microseconds.
pub struct Trace {
    /// Every sample from now on has this stack, innermost first. Without one at the start, the events have no call
    /// chains.
    pub stack: Vec<u64>,
    /// It is the `common_flags` of every sample from now on.
    pub flags: u8,
    /// It holds any features beyond the kernel's release and the number of CPUs.
    pub features: Vec<Feature>,
    pub pipe_form: bool,
    /// It is the cgroup of every sample from now on, after [`Trace::name_cgroups`].
    pub cgroup: u64,
    /// If it is set, every sample from now on is of a thread of this process.
    pub pid: Option<i32>,
    events: Vec<(EventDescription, Vec<Field>)>,
    formats: Vec<(String, String)>,
    /// As in a real recording, each CPU's records are stored together.
    rings: Vec<Encoder>,
}

struct Field {
    declaration: String,
    offset: usize,
    size: usize,
}

fn fields(declarations: &str) -> Vec<Field> {
    let common = "unsigned short common_type; unsigned char common_flags; unsigned char common_preempt_count; int common_pid";
    let mut end = 0usize;
    let field = |declaration: &str| {
        let sizes = [
            ("__data_loc", 4),
            ("[16]", 16),
            ("args[6]", 48),
            ("*", 8),
            ("long", 8),
            ("64", 8),
            ("size_t", 8),
            ("short", 2),
            ("char", 1),
        ];
        let size = sizes.iter().find(|(word, _)| declaration.contains(word)).map_or(4, |&(_, size)| size);
        let offset = end.next_multiple_of(if size == 16 { 1 } else { size.min(8) });
        end = offset + size;
        Field { declaration: declaration.trim().to_owned(), offset, size }
    };
    common.split(';').chain(declarations.split(';')).map(field).collect()
}

impl Trace {
    pub fn new(release: &str, cpus: u32, layouts: &[Layout], stack: &[u64]) -> Trace {
        let chains = if stack.is_empty() { 0 } else { field::CALLCHAIN };
        let sample_type = field::IP
            | field::TID
            | field::TIME
            | field::ID
            | field::CPU
            | field::PERIOD
            | field::RAW
            | chains;
        let (mut events, mut formats) = (Vec::new(), Vec::new());
        for (number, &(name, declarations, print)) in (1..).zip(layouts) {
            let (fields, (system, short)) = (fields(declarations), name.split_once(':').unwrap());
            let mut text = format!("name: {short}\nID: {number}\nformat:\n");
            for (index, Field { declaration, offset, size }) in fields.iter().enumerate() {
                let signed =
                    u8::from(["int ", "pid_t ", "long "].iter().any(|start| declaration.starts_with(start)));
                text +=
                    &format!("\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n");
                text += if index == 3 { "\n" } else { "" };
            }
            formats.push((system.to_owned(), format!("{text}\nprint fmt: {print}\n")));
            let attr = Attr {
                sample_type,
                flags: flag::SAMPLE_ID_ALL,
                sample_period: 1,
                ..Attr::new(pmu::TRACEPOINT, number)
            };
            events.push((EventDescription { name: name.to_owned(), attr, ids: vec![number] }, fields));
        }
        let features = vec![
            Feature::Text(id::OSRELEASE, release.into()),
            Feature::Cpus { available: cpus, online: cpus },
        ];
        let rings = (0..cpus).map(|_| Encoder::new(Endian::default())).collect();
        let mut trace = Trace {
            stack: stack.into(),
            flags: 0,
            features,
            pipe_form: false,
            cgroup: 0,
            pid: None,
            events,
            formats,
            rings,
        };
        let identity = FileIdentity::PathOnly;
        let (mode, path) = (CpuMode::Kernel, b"[kernel.kallsyms]_text");
        let kernel = Mmap {
            mode,
            pid: -1,
            tid: 0,
            start: KERNEL,
            len: 1 << 20,
            pgoff: KERNEL,
            identity,
            prot: protection::EXEC,
            flags: 0,
            path,
        };
        trace.sideband(0, 0).mmap(&kernel);
        trace
    }

    fn sideband(&mut self, time: u64, cpu: usize) -> SidebandWriter<'_> {
        let who = SampleId { time: 1000 * time, cpu: cpu as i32, id: 1, ..SampleId::ZERO };
        SidebandWriter { encoder: &mut self.rings[cpu], attr: &self.events[0].0.attr, who }
    }

    /// Adds a process that was running before the recording.
    pub fn process(&mut self, pid: i32, name: &str) {
        self.sideband(0, 0).fork(Task { pid, tid: pid, ppid: 1, ptid: 1, time: 0 }, true);
        self.sideband(0, 0).comm(pid, pid, name.as_bytes(), false);
    }

    /// Gives a process another name, as `exec` does.
    pub fn rename(&mut self, time: u64, pid: i32, name: &str) {
        self.sideband(time, 0).comm(pid, pid, name.as_bytes(), true);
    }

    /// Adds a thread to a process that was running before the recording.
    pub fn thread(&mut self, pid: i32, tid: i32, name: &str) {
        self.sideband(0, 0).fork(Task { pid, tid, ppid: pid, ptid: pid, time: 0 }, true);
        self.sideband(0, 0).comm(pid, tid, name.as_bytes(), false);
    }

    /// Adds a mapping of code or data that was there before the recording.
    pub fn map(&mut self, pid: i32, addresses: Range<u64>, path: &str, pgoff: u64, flags: u32) {
        self.events[0].0.attr.flags |= flag::MMAP_DATA;
        let inode = std::fs::metadata(path).map_or(3, |status| status.ino());
        self.sideband(0, 0).mmap(&Mmap {
            mode: CpuMode::User,
            pid,
            tid: pid,
            start: addresses.start,
            len: addresses.end - addresses.start,
            pgoff,
            identity: FileIdentity::Inode { major: 1, minor: 2, inode, generation: 0 },
            prot: if path == "//anon" { protection::READ } else { protection::READ | protection::EXEC },
            flags,
            path: path.as_bytes(),
        });
    }

    /// Gives the samples cgroups, whose ids are the places of these paths, from 1. It must come before any sample.
    pub fn name_cgroups(&mut self, paths: &[&str]) {
        self.events.iter_mut().for_each(|(event, _)| event.attr.sample_type |= field::CGROUP);
        for (id, path) in (1..).zip(paths) {
            let mut path = path.as_bytes().to_vec();
            path.resize((path.len() + 1).next_multiple_of(8), 0);
            self.rings[0].record(Kind::CGROUP, 0, |e| _ = e.u64(id).bytes(&path).words([0, 0, 1, 0]));
        }
    }

    /// Adds a record of `--switch-events`. That of a whole CPU names the `other` task.
    pub fn switch_record(&mut self, time: u64, cpu: usize, pid: i32, misc: u16, other: Option<i32>) {
        self.events[0].0.attr.flags |= flag::CONTEXT_SWITCH;
        self.rings[cpu].record(other.map_or(Kind::SWITCH, |_| Kind::SWITCH_CPU_WIDE), misc, |e| {
            if let Some(other) = other {
                e.i32(other).i32(other);
            }
            e.i32(pid).i32(pid).words([1000 * time, 1, cpu as u64]);
        });
    }

    /// Writes the kernel's word that the ring of `cpu` has room again.
    pub fn lost(&mut self, time: u64, cpu: usize, count: u64) {
        self.rings[cpu].record(Kind::LOST, 0, |e| {
            _ = e.u64(1).u64(count).u64(0).u64(1000 * time).u64(1).u64(cpu as u64)
        });
    }

    /// `values` has a word for each field. With fewer, the payload is cut short.
    pub fn hit(&mut self, time: u64, cpu: usize, pid: i32, event: &str, values: &str) {
        let (description, fields) =
            self.events.iter().find(|(known, _)| known.name.ends_with(&format!(":{event}"))).unwrap();
        let values = format!("{} {} 0 {pid} {values}", description.ids[0], self.flags);
        let (mut payload, mut strings) = (Vec::new(), Vec::new());
        let end = fields.last().map_or(0, |last| last.offset + last.size);
        for (Field { declaration, offset, size }, word) in fields.iter().zip(values.split(' ')) {
            payload.resize(*offset, 0);
            if declaration.starts_with("__data_loc") {
                payload.extend((((word.len() + 1) << 16 | (end + strings.len())) as u32).to_le_bytes());
                strings.extend(word.bytes().chain([0]));
            } else if *size == 16 {
                payload.extend(word.bytes());
            } else {
                let number =
                    word.strip_prefix("0x").map_or_else(|| word.parse(), |hex| i128::from_str_radix(hex, 16));
                payload.extend(number.unwrap().to_le_bytes());
            }
            payload.resize(offset + size, 0);
        }
        payload.extend(strings);
        payload.resize((payload.len() + 4).next_multiple_of(8) - 4, 0);
        self.rings[cpu].record(Kind::SAMPLE, CpuMode::Kernel as u16, |e| {
            e.u64(KERNEL)
                .i32(self.pid.unwrap_or(pid))
                .i32(pid)
                .u64(1000 * time)
                .u64(description.ids[0])
                .u64(cpu as u64)
                .u64(1);
            if description.attr.samples(field::CALLCHAIN) {
                e.u64(1 + self.stack.len() as u64).u64(-128i64 as u64).words(self.stack.iter().copied());
            }
            e.u32(payload.len() as u32).bytes(&payload);
            if description.attr.samples(field::CGROUP) {
                e.u64(self.cgroup);
            }
        });
    }

    /// Returns a directory with the recording as `perf.data`.
    pub fn finish(mut self) -> Scratch {
        let (scratch, formats) = (crate::scratch(), self.formats);
        self.features.push(Feature::Tracing(TracingData { formats, ..crate::payloads::tracing_data() }));
        let events = self.events.into_iter().map(|(event, _)| event).collect();
        let description = Description { events, features: self.features, ..Description::default() };
        let sink = if self.pipe_form { Sink::Stream } else { Sink::File };
        let mut writer =
            Writer::start(sink(File::create(scratch.path("perf.data")).unwrap()), description).unwrap();
        self.rings.iter().for_each(|ring| writer.write(&ring.out).unwrap());
        writer.end_round().unwrap();
        writer.finish(Vec::new()).unwrap();
        scratch
    }
}

/// Checks that no line ends in a signal or a panic, or hangs, whichever of a sample of bytes is damaged.
pub fn survive_damage(scratch: &Scratch, lines: &[&str]) {
    let whole = std::fs::read(scratch.path("perf.data")).unwrap();
    for (number, at) in (0..whole.len()).step_by(whole.len() / 60).enumerate() {
        let mut bytes = whole.clone();
        bytes[at..].iter_mut().take(1 + number % 8).for_each(|byte| *byte = [0xff, 0, 0x7f][number % 3]);
        std::fs::write(scratch.path("damaged"), bytes).unwrap();
        for line in lines {
            let ran = scratch.run(&format!("timeout 60 ferf {line} -i damaged"));
            assert!(matches!(ran.status.code(), Some(0 | 255)), "`{line}`, damaged at {at}: {}", ran.err);
        }
    }
}
