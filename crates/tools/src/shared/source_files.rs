//! Finding the source files that debug information names, and what can be wrong with them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use ferf_samples::Resolver;
use ferf_symbols::read_source;

use crate::shared::failure::{Result, failure, usage};

/// These are each what is wrong with a file, and the fix.
pub const UNREADABLE: (&str, &str) =
    ("the source cannot be read", "give its new place with --prefix and --prefix-strip");
pub const CHANGED: (&str, &str) = (
    "the source was changed after the build, so its lines may not match",
    "give the sources of that build with --prefix, or build and record again",
);

pub struct SourceFile {
    pub path: PathBuf,
    pub lines: Vec<Arc<str>>,
    modified: Option<SystemTime>,
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// Checks the values of `--prefix` and `--prefix-strip`.
pub fn check_prefix(prefix: Option<&Path>, strip: Option<usize>) -> Result<()> {
    match prefix {
        None if strip.is_some() => Err(usage!("--prefix-strip requires --prefix")),
        Some(prefix) if !prefix.is_dir() => Err(failure!("--prefix {} is not a directory", prefix.display())
            .fix("name the one that holds the sources")),
        _ => Ok(()),
    }
}

impl SourceFile {
    /// Reads the file that was `compiled`. A `prefix` stands for the first `strip` directories of that name.
    pub fn read(
        compiled: &[u8],
        prefix: Option<&Path>,
        strip: usize,
        resolver: &Resolver,
    ) -> Option<SourceFile> {
        let compiled = Path::new(OsStr::from_bytes(compiled));
        let (path, text) = match prefix {
            Some(prefix) => {
                let parts: Vec<_> = compiled.strip_prefix("/").unwrap_or(compiled).iter().collect();
                let kept: PathBuf = parts[strip.min(parts.len().checked_sub(1)?)..].iter().collect();
                read_source(&prefix.join(kept), None, [].into_iter())
            }
            None => read_source(compiled, None, resolver.search().symfs.as_deref().into_iter()),
        }?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(Arc::from).collect();
        Some(SourceFile { modified: modified(&path), path, lines })
    }

    pub fn is_newer_than(&self, built: Option<SystemTime>) -> bool {
        built.is_some() && self.modified > built
    }
}
