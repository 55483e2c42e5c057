//! The names that follow the last feature of a finished recording.
//!
//! perf never looks there. A feature of ferf's own would not do, because `perf inject` takes each feature's number for an
//! index into its own table.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// This is the file's last bytes. Before them is the size of the names, with its low byte first.
const MARK: &[u8; 8] = b"ferfname";

/// Adds names to a file in the file form. If that fails, the file is as it was.
pub fn append_names(file: &File, names: &[u8]) -> io::Result<()> {
    let (end, size) = (file.metadata()?.len(), names.len() as u64);
    file.write_all_at(&[names, &size.to_le_bytes(), MARK].concat(), end)
        .inspect_err(|_| _ = file.set_len(end))
}

/// Returns the names at the end of `tail`, which is all that follows the records. They are empty if their size is
/// damaged.
pub(crate) fn names_in(tail: &[u8]) -> Option<&[u8]> {
    let (before, size) = tail.strip_suffix(MARK)?.split_last_chunk()?;
    let start =
        usize::try_from(u64::from_le_bytes(*size)).ok().and_then(|size| before.len().checked_sub(size));
    Some(start.map_or(&[], |start| &before[start..]))
}
