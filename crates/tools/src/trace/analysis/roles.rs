//! What each event of a recording is to a trace.

use ferf_abi::attr::{pmu, software};
use ferf_recording::{Event, Metadata};
use ferf_tracepoints::Field;

pub(super) enum Role {
    Entry { id: Field, args: Field },
    Exit { id: Field, ret: Field },
    Fault { major: bool },
    Runtime(Field),
    Other,
}

impl Role {
    /// Goes by a tracepoint's own name and fields. Before Linux 2.6.36 and in some vendors' kernels, the system of
    /// the two for all syscalls is `syscalls`, and not `raw_syscalls`.
    pub fn of(event: &Event) -> Role {
        let of_tracepoint = || {
            let format = event.format.as_ref().filter(|_| event.has_payloads())?;
            let field = |name| format.field_named(name).cloned();
            Some(match format.name.as_str() {
                "sys_enter" => Role::Entry { id: field("id")?, args: field("args")? },
                "sys_exit" => Role::Exit { id: field("id")?, ret: field("ret")? },
                "sched_stat_runtime" => Role::Runtime(field("runtime")?),
                _ => return None,
            })
        };
        match (event.attr.pmu, event.attr.config) {
            (pmu::SOFTWARE, software::MINOR_FAULTS) => Role::Fault { major: false },
            (pmu::SOFTWARE, software::MAJOR_FAULTS) => Role::Fault { major: true },
            _ => of_tracepoint().unwrap_or(Role::Other),
        }
    }
}

pub fn has_syscalls(metadata: &Metadata) -> bool {
    metadata.events.iter().any(|event| matches!(Role::of(event), Role::Entry { .. } | Role::Exit { .. }))
}
