//! Which waits count.

use std::fmt;

use ferf_diagnostic::{Diagnostic, diagnostic};

use crate::shared::values;

/// Each process has a lock of this name, which has tracepoints of its own.
pub const MMAP_LOCK: &str = "mmap_lock";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lock {
    Address(u64),
    Name(String),
}

impl fmt::Display for Lock {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Lock::Address(address) => write!(out, "{address:#x}"),
            Lock::Name(name) => out.write_str(name),
        }
    }
}

/// An empty list lets everything through.
#[derive(Clone, Default)]
pub struct Filter {
    /// These are values of the kernel's `LCB_F_*`.
    pub types: Vec<u64>,
    pub locks: Vec<Lock>,
    /// One of these must be a part of the name of a function on the stack.
    pub functions: Vec<String>,
    /// These are paths that start with a slash.
    pub cgroups: Vec<String>,
}

impl Filter {
    pub fn has_names(&self) -> bool {
        self.locks.iter().any(|lock| matches!(lock, Lock::Name(_)))
    }

    pub fn has_mmap_lock(&self) -> bool {
        self.locks.iter().any(|lock| matches!(lock, Lock::Name(name) if name == MMAP_LOCK))
    }
}

/// Parses a list in which spaces separate too, as they do in perf's.
pub fn words(text: &str) -> Result<Vec<String>, Diagnostic> {
    values::names(&text.replace(' ', ","))
}

pub fn locks(text: &str) -> Result<Vec<Lock>, Diagnostic> {
    let lock = |word: String| match u64::from_str_radix(word.strip_prefix("0x").unwrap_or(&word), 16) {
        Ok(address) => Ok(Lock::Address(address)),
        Err(_) if word.starts_with('&') => Err(diagnostic!(
            "'{word}' is a slab cache, and the tracepoints do not say which one a lock is in"
        )
        .fix("give the addresses that -l shows, or name a caller with -S")),
        Err(_) => Ok(Lock::Name(word)),
    };
    words(text)?.into_iter().map(lock).collect()
}
