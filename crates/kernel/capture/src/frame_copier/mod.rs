//! Copying an interpreter's list of frames at the very moment of a sample.
//!
//! A BPF program on the sampling events follows each process's [`FrameList`], and sends the frames through a ring of its own.
//! A tracepoint has one program for the whole machine, which passes over the other processes.
//! Tasks that inherit the events later get the program too. It needs Linux 5.15 with BTF, and the right to load programs.

mod program;

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use ferf_abi::attr::{flag, pmu};
use ferf_abi::frame_list::{FrameList, ListedFrame, ListedFrames};
use ferf_abi::{Cursor, Encoder, Endian, Short};
use ferf_machine::Machine;
use program::{Generator, Stage};

use crate::Capture;
use crate::bpf::{self, BpfRing, MapKind, ProgramKind};

/// `FramesAtSample` are a thread's frames, with what tells the sample that they are of.
pub struct FramesAtSample {
    /// It is on the monotonic clock.
    pub time: u64,
    pub tid: i32,
    /// These are the registers of user space.
    pub pc: u64,
    pub sp: u64,
    pub listed: ListedFrames,
}

struct Maps {
    /// For each process, this has its [`FrameList`].
    lists: OwnedFd,
    /// For each CPU, this has room to put a record together.
    room: OwnedFd,
    ring: BpfRing,
}

pub struct FrameCopier {
    maps: Maps,
    /// These descriptors keep the programs attached.
    _held: Vec<OwnedFd>,
    tracepoint_program: Option<OwnedFd>,
    interrupting_events: Vec<usize>,
}

impl FramesAtSample {
    fn parse(record: &[u8]) -> Result<FramesAtSample, Short> {
        let mut c = Cursor::new(record, Endian::Native);
        let (time, tid, _pid, pc, sp, current) = (c.u64()?, c.i32()?, c.i32()?, c.u64()?, c.u64()?, c.u64()?);
        let mut frames = Vec::with_capacity(c.rest().len() / program::FRAME_SIZE as usize);
        while !c.rest().is_empty() {
            let (address, code, instruction, kind) = (c.u64()?, c.u64()?, c.u64()?, c.bytes(8)?[0]);
            frames.push(ListedFrame { address, code, instruction, kind, identity: [c.u64()?, c.u64()?] });
        }
        Ok(FramesAtSample { time, tid, pc, sp, listed: ListedFrames { current, frames } })
    }
}

impl FrameCopier {
    /// Attaches to the `chosen` events. It fails if none of them takes a program, as probes do not.
    pub fn attach(
        capture: &Capture,
        chosen: impl Fn(usize) -> bool,
        machine: &Machine,
    ) -> io::Result<FrameCopier> {
        const MAX_PROCESSES: u32 = 1 << 12;
        let maps = Maps {
            lists: bpf::create(MapKind::RecentlyUsed, program::LIST_SIZE, MAX_PROCESSES)?,
            room: bpf::create(MapKind::ArrayForEachCpu, program::ROOM_SIZE, 1)?,
            ring: BpfRing::new((capture.cpus().len() << 20).next_power_of_two().clamp(4 << 20, 64 << 20))?,
        };
        let namespace =
            (!machine.has_kernels_pids()).then(|| std::fs::metadata("/proc/self/ns/pid")).transpose()?;
        let mut held = Vec::new();
        let mut load = |kind: ProgramKind| {
            let stages = bpf::create(MapKind::Programs, 4, 2)?;
            let generator = Generator { maps: &maps, stages: &stages, namespace: namespace.as_ref() };
            for (stage, code) in
                [(Stage::FindThread, generator.find_thread()), (Stage::CopyFrames, generator.copy_frames())]
            {
                let program = bpf::load(kind, &code)?;
                // SAFETY: this map's values are descriptors.
                unsafe { bpf::update(&stages, stage as u32, &program.as_raw_fd().to_ne_bytes()) }?;
            }
            let program = bpf::load(kind, &generator.start());
            held.push(stages);
            program
        };
        let events = &capture.set.events;
        let (tracepoints, others): (Vec<usize>, Vec<usize>) = (0..events.len())
            .filter(|&event| chosen(event))
            .partition(|&event| events[event].attr.pmu == pmu::TRACEPOINT);
        let mut outcome = Err(io::ErrorKind::Unsupported.into());
        if !others.is_empty() {
            outcome = capture.set_program(&load(ProgramKind::Sample)?, |event| others.contains(&event));
        }
        // Of the software events, only the two clocks interrupt the code that they sample.
        let interrupts_kernel = |&event: &usize| {
            let attr = &events[event].attr;
            outcome.is_ok()
                && !attr.has(flag::EXCLUDE_KERNEL)
                && (attr.pmu != pmu::SOFTWARE || attr.config <= 1)
        };
        let interrupting_events = others.into_iter().filter(interrupts_kernel).collect();
        let tracepoint_program =
            (!tracepoints.is_empty()).then(|| load(ProgramKind::Tracepoint)).transpose()?;
        if let Some(program) = &tracepoint_program {
            for id in BTreeSet::from_iter(tracepoints.iter().map(|&event| events[event].attr.config)) {
                if let Ok(attached) = crate::attach_program(id, program) {
                    held.push(attached);
                    outcome = Ok(());
                }
            }
        }
        outcome.map(|()| FrameCopier { maps, _held: held, tracepoint_program, interrupting_events })
    }

    /// Returns the events with the program whose samples can fall within other BPF code. The kernel drops those, and does not
    /// count them.
    pub fn interrupting_events(&self) -> &[usize] {
        &self.interrupting_events
    }

    /// Returns how many hits of the tracepoints, by any process, the kernel has dropped for that reason. Linux 6.7 and later count them.
    pub fn missed_hits(&self) -> u64 {
        let read = |program: &OwnedFd| {
            let status =
                std::fs::read_to_string(format!("/proc/self/fdinfo/{}", program.as_raw_fd())).ok()?;
            status.lines().find_map(|line| line.strip_prefix("recursion_misses:"))?.trim().parse().ok()
        };
        self.tracepoint_program.as_ref().and_then(read).unwrap_or(0)
    }

    /// Copies a process's frames from now on.
    pub fn add(&self, pid: i32, list: &FrameList) -> io::Result<()> {
        let mut value = Encoder::default();
        value.words(program::list_words(list).ok_or(io::ErrorKind::InvalidInput)?);
        // SAFETY: the map's values have the size of these words.
        unsafe { bpf::update(&self.maps.lists, pid as u32, &value.out) }
    }

    /// Appends what has been copied since the last call. A sample that is in its ring has its frames here, unless those found
    /// no room.
    pub fn take(&mut self, out: &mut Vec<FramesAtSample>) {
        self.maps.ring.take_each(|record| out.extend(FramesAtSample::parse(record)));
    }
}
