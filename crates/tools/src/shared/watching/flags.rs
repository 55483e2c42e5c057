//! The flags that say what to watch.

use std::ffi::{CString, OsString};

use ferf_diagnostic::Diagnostic;

use super::processes::Processes;
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;
use crate::shared::values;

/// A filter belongs to the `-e` before it, so these are kept in the order that they were typed.
#[derive(Clone)]
pub enum EventFlag {
    Event(String),
    Filter(String),
    /// It stands for `--exclude-perf`.
    ExcludeOwn,
}

flags! {
    pub struct Flags {
        events: Vec<EventFlag> =
            value("-e, --event <event>", "what to sample (default: cycles, or else cpu-clock)", |text| {
                Ok(EventFlag::Event(text.to_owned()))
            }) + value(
                "--filter <filter>",
                "keep only the matching hits of the tracepoints of the -e before it;\n\
                 for intel_pt, trace only some code, as in `filter main @ ./app`",
                |text| Ok(EventFlag::Filter(text.to_owned())),
            ) + constant(
                "--exclude-perf",
                "leave ferf's own hits out of the tracepoints of the -e before it",
                EventFlag::ExcludeOwn,
            ),
        all_cpus: bool =
            switch("-a, --all-cpus", "watch everything on every CPU (the default without a command)"),
        cpu: Option<Spelled<Vec<u32>>> =
            value("-C, --cpu <cpu>", "watch these CPUs, such as 0,2-3", spelled(values::cpus)),
        pid: Option<Spelled<Processes>> =
            value("-p, --pid <pid[,pid...]>", "watch these running processes, by id or name", spelled(Processes::parse)),
        descendants: Option<bool> =
            switch("--descendants", "with -p: also watch the children that they have already, and theirs"),
        tid: Option<Spelled<Vec<i32>>> =
            value("-t, --tid <tid[,tid...]>", "watch these running threads", spelled(ids)),
        uid: Option<Spelled<u32>> = value("-u, --uid <user>", "watch this user's processes", spelled(user)),
        cgroup: Vec<String> =
            text("-G, --cgroup <name[,name...]>", "with -a or -C: one cgroup for all events, or one for each"),
        no_inherit: Option<bool> = switch("-i, --no-inherit", "do not follow new threads and children"),
        force: bool = switch("--force", "open events that are known to hang this machine"),
        all_user: bool = switch("--all-user", "watch only user space"),
        all_kernel: bool = switch("--all-kernel", "watch only the kernel"),
        /// Only `kvm` sets it.
        sides: Option<ferf_samples::Sides> = Table::default(),
        control: Option<Unparsed> = unparsed(
            "--control <fd:ctl[,ack] or fifo:ctl[,ack]>",
            "take the commands enable, disable, evlist, ping and stop",
            |value| value,
        ),
        command: Vec<OsString> = operands(),
    }
}

impl Flags {
    /// Returns the text of each `-e`.
    pub fn named_events(&self) -> impl Iterator<Item = &str> {
        self.events
            .iter()
            .filter_map(|flag| if let EventFlag::Event(text) = flag { Some(text.as_str()) } else { None })
    }

    pub fn has_events(&self) -> bool {
        self.named_events().next().is_some()
    }

    /// Puts a preset's events before those that were typed.
    pub fn add_first(&mut self, events: impl IntoIterator<Item = EventFlag>) {
        self.events.splice(..0, events);
    }

    pub fn cpus(&self) -> Option<Vec<u32>> {
        self.cpu.as_ref().map(|cpus| cpus.value.clone())
    }

    /// Returns the numbers among the processes of `-p`.
    pub fn pids(&self) -> Option<Vec<i32>> {
        self.pid.as_ref().map(|processes| processes.value.ids.clone())
    }

    /// Returns the names among them, to look for in a recording.
    pub fn process_names(&self) -> Vec<Vec<u8>> {
        self.pid.as_ref().map_or_else(Vec::new, |processes| processes.value.recorded_names())
    }

    pub fn tids(&self) -> Option<Vec<i32>> {
        self.tid.as_ref().map(|tids| tids.value.clone())
    }

    /// Opens the descriptors of `--control`.
    pub fn open_control(&self) -> Result<Option<ferf_capture::Control>> {
        self.control.as_ref().map(|text| text.parse(super::control::control)).transpose()
    }
}

pub fn ids(text: &str) -> Result<Vec<i32>, Diagnostic> {
    // `pidof` separates with spaces, and `pgrep` with newlines.
    let ids = values::integers::<i32>(&text.replace(char::is_whitespace, ","))?;
    if ids.iter().all(|&id| id > 0) { Ok(ids) } else { Err("an id is a positive number".into()) }
}

fn user(text: &str) -> Result<u32, Diagnostic> {
    let name = CString::new(text).map_err(|error| error.to_string())?;
    let (mut entry, mut strings, mut found) =
        (std::mem::MaybeUninit::uninit(), vec![0; 1 << 16], std::ptr::null_mut());
    // SAFETY: the name is a C string, and the buffers are this function's own. `found` is then null or points at `entry`.
    let named = unsafe {
        libc::getpwnam_r(name.as_ptr(), entry.as_mut_ptr(), strings.as_mut_ptr(), strings.len(), &mut found);
        found.as_ref().map(|entry| entry.pw_uid)
    };
    named.or(text.parse().ok()).ok_or("there is no such user".into())
}
