//! What the first bytes of a file say about it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ferf_abi::record::Header;

use crate::header::{PIPE_HEADER_SIZE, UNFINISHED_MARK, byte_order};

/// A FIFO is left unread.
fn start_of<const N: usize>(path: &Path) -> Option<[u8; N]> {
    let mut start = [0; N];
    (path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok())
        .then_some(start)
}

/// Returns whether it is a regular file that starts as a recording does.
pub fn is_recording(path: &Path) -> bool {
    start_of::<8>(path).is_some_and(|magic| byte_order(&magic).is_some())
}

/// Returns whether it is a recording that ferf is still writing, or was writing when it was killed.
pub fn is_unfinished(path: &Path) -> bool {
    start_of::<{ PIPE_HEADER_SIZE + Header::SIZE + UNFINISHED_MARK.len() }>(path)
        .is_some_and(|start| byte_order(&start).is_some() && start.ends_with(UNFINISHED_MARK))
}
