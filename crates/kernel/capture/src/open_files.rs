//! The limit on open files, which every event takes one of for each CPU and thread.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

static ORIGINAL: OnceLock<Rlimit> = OnceLock::new();

pub fn raise() {
    let limit = ORIGINAL.get_or_init(|| getrlimit(Resource::Nofile));
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, maximum: limit.maximum });
}

/// For a workload: some programs are slower or break with a high limit.
pub(crate) fn restore() {
    let _ = ORIGINAL.get().map(|&limit| setrlimit(Resource::Nofile, limit));
}
