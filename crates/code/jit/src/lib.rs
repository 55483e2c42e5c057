//! Code that a runtime generated, named by its `/tmp/perf-PID.map` or its `jit-PID.dump`.
//!
//! A map has no times, so it is one table, unless someone has watched it grow. A [`Dump`] is a history of
//! [`Placement`]s, whose code the caller splits into [`Layer`]s.
//! Each layer is an object, and the caller decides what shows where and when.

#![forbid(unsafe_code)]

mod code;
mod dump;
mod growing;
mod header;
mod layer;
mod locate;
mod log;
mod map;
mod map_line;
mod ranges;
mod reuse;
mod runtime;

pub use code::{Code, Line, Unwinding};
pub use dump::{Dump, Placement, Unusable};
pub use growing::GrowingMap;
pub use header::Header;
pub use layer::Layer;
pub use locate::{Locator, Policy, is_trusted, own_pid, predates, process_start};
pub use log::LogWriter;
pub use ranges::Ranges;
pub use reuse::{AMBIGUOUS, Growth, log_of_map, look};
pub use runtime::Runtime;

/// Returns where a process writes its map, and the path that its generated code is shown under.
pub fn map_path(pid: i32) -> String {
    format!("/tmp/perf-{pid}.map")
}

/// Returns whether `path` is what [`map_path`] gives for some process.
pub fn is_map(path: &[u8]) -> bool {
    let pid = path.strip_prefix(b"/tmp/perf-").and_then(|name| name.strip_suffix(b".map"));
    pid.is_some_and(|pid| !pid.is_empty() && pid.iter().all(u8::is_ascii_digit))
}

/// Returns whether a mapping of `path` announces a dump: `jit-PID.dump`, or `jit-PID-ANYTHING.dump`.
pub fn is_dump(path: &[u8]) -> bool {
    let stem = file_name(path).strip_suffix(b".dump").and_then(|stem| stem.strip_prefix(b"jit-"));
    let pid = stem.and_then(|stem| stem.split(|&byte| byte == b'-').next());
    pid.is_some_and(|pid| !pid.is_empty() && pid.iter().all(u8::is_ascii_digit))
}

fn file_name(path: &[u8]) -> &[u8] {
    ferf_elf::files::file_name(path.strip_suffix(b" (deleted)").unwrap_or(path))
}

/// Returns whether `path` is one of the ELF files that `inject --jit` makes of a dump.
pub fn is_injected(path: &[u8]) -> bool {
    path.ends_with(b".so") && file_name(path).starts_with(b"jitted-")
}
