//! Paths that no shell has expanded, and ferf's own.

use std::path::{Path, PathBuf};

use crate::shared::failure::{Result, failure};

/// Replaces a leading `~` with the home directory. Returns `None` if it takes one and there is none.
pub fn with_home(path: &Path) -> Option<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Some(std::env::home_dir()?.join(rest)),
        Err(_) => Some(path.into()),
    }
}

pub fn own_binary() -> Result<PathBuf> {
    std::env::current_exe()
        .map_err(|cause| failure!("ferf cannot find its own binary").because(cause).fix("mount /proc"))
}
