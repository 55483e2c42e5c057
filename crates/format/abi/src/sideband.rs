//! The kernel's records other than samples: what was mapped, named, forked and lost.

use crate::record::misc;
use crate::{Attr, BuildId, CpuMode, Cursor, Encoder, Kind, Record, SampleId, Short, Words, until_nul};

/// This is `PROT_*` and `MAP_*`, as an [`Mmap`] holds them.
pub mod protection {
    pub const READ: u32 = 1;
    pub const WRITE: u32 = 2;
    pub const EXEC: u32 = 4;
    pub const MAP_SHARED: u32 = 1;
    pub const MAP_PRIVATE: u32 = 2;
}

/// A `FileIdentity` says how a mapping names its file besides the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileIdentity {
    /// `PERF_RECORD_MMAP` has only the path.
    PathOnly,
    Inode {
        major: u32,
        minor: u32,
        inode: u64,
        generation: u64,
    },
    BuildId(Option<BuildId>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mmap<'a> {
    pub mode: CpuMode,
    pub pid: i32,
    pub tid: i32,
    pub start: u64,
    pub len: u64,
    pub pgoff: u64,
    pub identity: FileIdentity,
    pub prot: u32,
    pub flags: u32,
    pub path: &'a [u8],
}

/// A `Task` describes a fork or an exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub pid: i32,
    pub ppid: i32,
    pub tid: i32,
    pub ptid: i32,
    pub time: u64,
}

/// A `Sideband` is a decoded kernel record.
#[derive(Clone, Copy, Debug)]
pub enum Sideband<'a> {
    Mmap(Mmap<'a>),
    Comm {
        pid: i32,
        tid: i32,
        name: &'a [u8],
        exec: bool,
    },
    /// With `synthesized`, a tool found the task running, so it need not share its parent's maps.
    Fork {
        task: Task,
        synthesized: bool,
    },
    Exit(Task),
    /// It counts records that found their ring full.
    Lost {
        id: u64,
        count: u64,
    },
    /// It counts samples that a BPF filter has dropped on purpose.
    FilteredSamples {
        count: u64,
    },
    LostSamples {
        count: u64,
    },
    Throttle {
        throttled: bool,
        time: u64,
        id: u64,
        stream_id: u64,
    },
    /// It holds a task's counters at its exit. The event's `read_format` describes `values`.
    Read {
        pid: i32,
        tid: i32,
        values: Cursor<'a>,
    },
    /// `other` is the next or previous pid and tid, in a CPU-wide recording.
    Switch {
        out: bool,
        preempted: bool,
        other: Option<(i32, i32)>,
    },
    /// `links` holds a device and an inode for each namespace.
    Namespaces {
        pid: i32,
        tid: i32,
        links: Words<'a>,
    },
    Ksymbol {
        start: u64,
        len: u32,
        kind: u16,
        flags: u16,
        name: &'a [u8],
    },
    BpfEvent {
        kind: u16,
        flags: u16,
        id: u32,
    },
    Cgroup {
        id: u64,
        path: &'a [u8],
    },
    TextPoke {
        address: u64,
        old: &'a [u8],
        new: &'a [u8],
    },
    Aux {
        offset: u64,
        size: u64,
        flags: u64,
    },
    ItraceStart {
        pid: i32,
        tid: i32,
    },
    Other,
}

impl<'a> Sideband<'a> {
    pub fn parse(record: &Record<'a>) -> Result<Sideband<'a>, Short> {
        let c = &mut record.body();
        let marked = |bit: u16| record.misc & bit != 0;
        Ok(match record.kind {
            Kind::MMAP | Kind::MMAP2 => Sideband::Mmap(Mmap::parse(record)?),
            Kind::COMM => Sideband::Comm {
                pid: c.i32()?,
                tid: c.i32()?,
                name: until_nul(c.rest()),
                exec: marked(misc::COMM_EXEC),
            },
            Kind::FORK => Sideband::Fork { task: Task::parse(c)?, synthesized: marked(misc::FORK_EXEC) },
            Kind::EXIT => Sideband::Exit(Task::parse(c)?),
            Kind::LOST => Sideband::Lost { id: c.u64()?, count: c.u64()? },
            Kind::LOST_SAMPLES if marked(misc::LOST_SAMPLES_BPF) => {
                Sideband::FilteredSamples { count: c.u64()? }
            }
            Kind::LOST_SAMPLES => Sideband::LostSamples { count: c.u64()? },
            Kind::THROTTLE | Kind::UNTHROTTLE => Sideband::Throttle {
                throttled: record.kind == Kind::THROTTLE,
                time: c.u64()?,
                id: c.u64()?,
                stream_id: c.u64()?,
            },
            Kind::READ => Sideband::Read { pid: c.i32()?, tid: c.i32()?, values: *c },
            Kind::SWITCH | Kind::SWITCH_CPU_WIDE => Sideband::Switch {
                out: marked(misc::SWITCH_OUT),
                preempted: marked(misc::SWITCH_OUT_PREEMPT),
                other: if record.kind == Kind::SWITCH { None } else { Some((c.i32()?, c.i32()?)) },
            },
            Kind::NAMESPACES => {
                let (pid, tid, count) = (c.i32()?, c.i32()?, c.u64()?);
                Sideband::Namespaces { pid, tid, links: c.words(count.checked_mul(2).ok_or(Short)?)? }
            }
            Kind::KSYMBOL => Sideband::Ksymbol {
                start: c.u64()?,
                len: c.u32()?,
                kind: c.u16()?,
                flags: c.u16()?,
                name: until_nul(c.rest()),
            },
            Kind::BPF_EVENT => Sideband::BpfEvent { kind: c.u16()?, flags: c.u16()?, id: c.u32()? },
            Kind::CGROUP => Sideband::Cgroup { id: c.u64()?, path: until_nul(c.rest()) },
            Kind::TEXT_POKE => {
                let (address, old, new) = (c.u64()?, c.u16()?, c.u16()?);
                Sideband::TextPoke { address, old: c.bytes(old.into())?, new: c.bytes(new.into())? }
            }
            Kind::AUX => Sideband::Aux { offset: c.u64()?, size: c.u64()?, flags: c.u64()? },
            Kind::ITRACE_START => Sideband::ItraceStart { pid: c.i32()?, tid: c.i32()? },
            _ => Sideband::Other,
        })
    }
}

impl Task {
    fn parse(c: &mut Cursor) -> Result<Task, Short> {
        Ok(Task { pid: c.i32()?, ppid: c.i32()?, tid: c.i32()?, ptid: c.i32()?, time: c.u64()? })
    }
}

impl<'a> Mmap<'a> {
    fn parse(record: &Record<'a>) -> Result<Mmap<'a>, Short> {
        let c = &mut record.body();
        let (pid, tid, start, len, pgoff) = (c.i32()?, c.i32()?, c.u64()?, c.u64()?, c.u64()?);
        let (identity, prot, flags) = if record.kind == Kind::MMAP {
            let data = record.misc & misc::MMAP_DATA != 0;
            (FileIdentity::PathOnly, if data { protection::READ } else { protection::EXEC }, 0)
        } else if record.misc & misc::MMAP_BUILD_ID != 0 {
            let (size, id) = (c.bytes(4)?[0], c.bytes(BuildId::MAX as u64)?);
            (FileIdentity::BuildId(BuildId::new(id.get(..size.into()).ok_or(Short)?)), c.u32()?, c.u32()?)
        } else {
            let (major, minor, inode, generation) = (c.u32()?, c.u32()?, c.u64()?, c.u64()?);
            (FileIdentity::Inode { major, minor, inode, generation }, c.u32()?, c.u32()?)
        };
        let path = until_nul(c.rest());
        Ok(Mmap { mode: record.mode(), pid, tid, start, len, pgoff, identity, prot, flags, path })
    }

    pub fn is_executable(&self) -> bool {
        self.prot & protection::EXEC != 0
    }

    /// Returns whether its path names memory, and no file.
    pub fn is_fileless(&self) -> bool {
        // The last is where .NET keeps generated code.
        const FILELESS: [&[u8]; 7] = [
            b"//anon",
            b"/dev/zero",
            b"/anon_hugepage",
            b"[stack",
            b"[heap]",
            b"/SYSV",
            b"/memfd:doublemapper",
        ];
        FILELESS.iter().any(|prefix| self.path.starts_with(prefix))
    }

    pub fn build_id(&self) -> Option<BuildId> {
        if let FileIdentity::BuildId(id) = self.identity { id } else { None }
    }
}

/// A `SidebandWriter` writes kernel records as the event with this attr would have.
pub struct SidebandWriter<'a> {
    pub encoder: &'a mut Encoder,
    pub attr: &'a Attr,
    pub who: SampleId,
}

impl SidebandWriter<'_> {
    fn record(&mut self, kind: Kind, misc: u16, body: impl FnOnce(&mut Encoder) -> &mut Encoder) {
        self.encoder.record(kind, misc, |e| self.who.encode(self.attr, body(e)));
    }

    pub fn mmap(&mut self, map: &Mmap) {
        let data = if map.is_executable() { 0 } else { misc::MMAP_DATA };
        let (kind, has_id) = match map.identity {
            FileIdentity::PathOnly => (Kind::MMAP, 0),
            FileIdentity::Inode { .. } => (Kind::MMAP2, 0),
            FileIdentity::BuildId(_) => (Kind::MMAP2, misc::MMAP_BUILD_ID),
        };
        self.record(kind, map.mode as u16 | data | has_id, |e| {
            e.i32(map.pid).i32(map.tid).words([map.start, map.len, map.pgoff]);
            match map.identity {
                FileIdentity::PathOnly => return e.padded(map.path, 8),
                FileIdentity::Inode { major, minor, inode, generation } => {
                    e.u32(major).u32(minor).u64(inode).u64(generation)
                }
                FileIdentity::BuildId(None) => e.bytes(&[0; 4 + BuildId::MAX]),
                FileIdentity::BuildId(Some(id)) => {
                    e.bytes(&[id.as_bytes().len() as u8, 0, 0, 0]).bytes(id.padded())
                }
            };
            e.u32(map.prot).u32(map.flags).padded(map.path, 8)
        });
    }

    pub fn comm(&mut self, pid: i32, tid: i32, name: &[u8], exec: bool) {
        self.record(Kind::COMM, if exec { misc::COMM_EXEC } else { 0 }, |e| {
            e.i32(pid).i32(tid).padded(name, 8)
        });
    }

    pub fn fork(&mut self, task: Task, synthesized: bool) {
        let Task { pid, ppid, tid, ptid, time } = task;
        let misc = if synthesized { misc::FORK_EXEC } else { 0 };
        self.record(Kind::FORK, misc, |e| e.i32(pid).i32(ppid).i32(tid).i32(ptid).u64(time));
    }

    /// Names code that the kernel has generated.
    pub fn ksymbol(&mut self, range: &std::ops::Range<u64>, name: &[u8]) {
        const BPF: u16 = 1;
        const OUT_OF_LINE: u16 = 2;
        let kind = if name.starts_with(b"bpf_") { BPF } else { OUT_OF_LINE };
        let len = (range.end - range.start) as u32;
        self.record(Kind::KSYMBOL, 0, |e| e.u64(range.start).u32(len).u16(kind).u16(0).padded(name, 8));
    }

    pub fn cgroup(&mut self, id: u64, path: &[u8]) {
        self.record(Kind::CGROUP, 0, |e| e.u64(id).padded(path, 8));
    }

    /// `links` has a device and an inode for each kind of namespace.
    pub fn namespaces(&mut self, pid: i32, tid: i32, links: &[[u64; 2]]) {
        self.record(Kind::NAMESPACES, 0, |e| {
            e.i32(pid).i32(tid).u64(links.len() as u64).words(links.concat())
        });
    }

    pub fn filtered_samples(&mut self, count: u64) {
        self.record(Kind::LOST_SAMPLES, misc::LOST_SAMPLES_BPF, |e| e.u64(count));
    }

    pub fn lost(&mut self, count: u64) {
        let id = self.who.id;
        self.record(Kind::LOST, 0, |e| e.u64(id).u64(count));
    }

    pub fn lost_samples(&mut self, count: u64) {
        self.record(Kind::LOST_SAMPLES, 0, |e| e.u64(count));
    }
}
