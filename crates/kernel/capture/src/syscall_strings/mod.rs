//! Copying what syscalls' arguments point at, while the call is being made.
//!
//! Reading a process's memory afterwards would find it changed or gone, and the kernel's event probes write only
//! to ftrace's buffers. So small BPF programs on the syscall tracepoints send [`ferf_abi::syscall_strings::Piece`]s to the
//! rings that the samples go to. Descriptors are all that holds them, so they leave nothing behind, even after
//! `kill -9`.

mod programs;

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use ferf_abi::attr::{pmu, software};
use ferf_abi::syscall_strings::{self, Piece, PointerCopy};
use ferf_abi::{Attr, Endian};
use ferf_events::{Event, Overrides, Rate};
use ferf_machine::Machine;
use ferf_tracepoints::Format;

use crate::Capture;
use crate::bpf::{self, MapKind, ProgramKind};

/// Each possible process has a byte that marks it. A row of them is one value of a map.
const PIDS_IN_A_ROW: u32 = 4096;
const MAX_PIDS: u32 = 1 << 22;

/// A `Recipe` says what to copy for one syscall.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipe {
    pub pointer_copies: Vec<PointerCopy>,
    /// After a success its addresses are those of another program.
    pub replaces_program: bool,
    /// The copies follow pointers in the program's memory, and those have 32 bits.
    pub has_narrow_pointers: bool,
}

/// They are indexed by the syscall's number.
pub type Recipes = BTreeMap<u32, Recipe>;

pub struct Plan {
    pub native: Recipes,
    pub narrow: Option<NarrowPlan>,
}

/// A `NarrowPlan` is for the 32-bit programs of a 64-bit kernel, whose syscalls have other numbers.
pub struct NarrowPlan {
    pub recipes: Recipes,
    /// The 32 bits at this offset in the kernel's task have one of `mask` during such a call.
    pub offset: i32,
    pub mask: i32,
}

struct Maps {
    marks: OwnedFd,
    /// For each CPU, this has room to put a piece together.
    room: OwnedFd,
    /// For each thread, this has the arguments that its exit will need.
    saved: OwnedFd,
    outlets: OwnedFd,
}

pub struct StringCopier {
    maps: Maps,
    /// Each comes with the id of its tracepoint.
    programs: Vec<(u64, OwnedFd)>,
    attached: Vec<OwnedFd>,
}

/// Returns a tracepoint's id, and the offsets of some of its fields.
fn tracepoint<const N: usize>(
    machine: &Machine,
    path: &str,
    fields: [&str; N],
) -> io::Result<(u64, [i16; N])> {
    let text = machine
        .tracefs()
        .map_err(|cause| io::Error::other(cause.what))?
        .read(&format!("events/{path}/format"))?;
    let format =
        Format::parse(&String::from_utf8_lossy(&text), ferf_tracepoints::Machine::of(Endian::Native, ""));
    let found = format.filter(|format| fields.iter().all(|name| format.field_named(name).is_some()));
    let format = found.ok_or_else(|| io::Error::other(format!("the tracepoint {path} has other fields")))?;
    Ok((format.id, fields.map(|name| format.field_named(name).map_or(0, |field| field.offset() as i16))))
}

impl StringCopier {
    /// With `only_marked`, it copies for the processes that [`Self::attach`] marks and for their children. Without,
    /// it copies for all but those.
    pub fn load(plan: &Plan, only_marked: bool, machine: &Machine) -> io::Result<StringCopier> {
        if usize::BITS < 64 {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let cpus = machine.online_cpus().and_then(|cpus| cpus.last().copied()).unwrap_or(0) + 1;
        let maps = Maps {
            marks: bpf::create(MapKind::Array, PIDS_IN_A_ROW, MAX_PIDS / PIDS_IN_A_ROW)?,
            room: bpf::create(MapKind::ArrayForEachCpu, Piece::BYTES as u32 + PointerCopy::MAX, 1)?,
            saved: bpf::create(MapKind::RecentlyUsed, programs::SAVED_SIZE, 4096 + 256 * cpus)?,
            outlets: bpf::create(MapKind::Events, 4, cpus)?,
        };
        let (enter, at_entry) = tracepoint(machine, "raw_syscalls/sys_enter", ["id", "args"])?;
        let (exit, at_exit) = tracepoint(machine, "raw_syscalls/sys_exit", ["id", "ret"])?;
        let mut programs = Vec::new();
        if only_marked {
            let (fork, [child]) = tracepoint(machine, "sched/sched_process_fork", ["child_pid"])?;
            programs.push((fork, bpf::load(ProgramKind::Tracepoint, &programs::fork(&maps, child))?));
        }
        programs.push((exit, bpf::load(ProgramKind::Tracepoint, &programs::exit(plan, &maps, at_exit))?));
        programs.push((
            enter,
            bpf::load(ProgramKind::Tracepoint, &programs::entry(plan, &maps, at_entry, only_marked.into()))?,
        ));
        Ok(StringCopier { maps, programs, attached: Vec::new() })
    }

    /// Returns the event to open with the others. A program can write only to one that is on a whole CPU.
    pub fn event() -> Event {
        Event {
            name: syscall_strings::EVENT.to_owned(),
            attr: Attr::new(pmu::SOFTWARE, software::BPF_OUTPUT),
            overrides: Overrides {
                rate: Some(Rate::Period(1)),
                call_graph: Some(None),
                inherit: Some(false),
                ..Overrides::default()
            },
            cpu_wide: true,
            ..Event::default()
        }
    }

    /// `marked` are processes, by the ids that they have outside any namespace.
    pub fn attach(&mut self, capture: &Capture, marked: &[i32]) -> io::Result<()> {
        let mut rows = BTreeMap::new();
        for pid in marked.iter().map(|&pid| pid as u32).filter(|&pid| pid < MAX_PIDS) {
            rows.entry(pid / PIDS_IN_A_ROW).or_insert([0u8; PIDS_IN_A_ROW as usize])
                [(pid % PIDS_IN_A_ROW) as usize] = 1;
        }
        for (row, marks) in rows {
            // SAFETY: a row has the size of this map's values.
            unsafe { bpf::update(&self.maps.marks, row, &marks) }?;
        }
        let own = |event: usize| capture.set.events[event].name == syscall_strings::EVENT;
        for (cpu, fd) in capture.descriptors(own) {
            // SAFETY: this map's values are descriptors.
            unsafe { bpf::update(&self.maps.outlets, cpu, &fd.as_raw_fd().to_ne_bytes()) }?;
        }
        capture.set_enabled(true, own)?;
        for (id, program) in &self.programs {
            self.attached.push(crate::attach_program(*id, program)?);
        }
        Ok(())
    }
}
