//! The limit on open files, which every event takes one of for each CPU and thread.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The kernel has one limit for the whole process. This is what it was before any thread raised it.
static ORIGINAL: OnceLock<Rlimit> = OnceLock::new();

/// Raises the soft limit to the hard one.
pub fn raise() {
    let limit = ORIGINAL.get_or_init(|| getrlimit(Resource::Nofile));
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, maximum: limit.maximum });
}

/// Gives a workload the original limit, because some programs are slower or break with a high one.
///
/// It is safe between fork and exec: `get` is one atomic load, and [`raise`] changes the limit only after it has
/// stored the original.
pub(crate) fn restore() {
    if let Some(&limit) = ORIGINAL.get() {
        let _ = setrlimit(Resource::Nofile, limit);
    }
}
