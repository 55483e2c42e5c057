//! One file or pipe of a recording, and how far it has been read.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec};

use crate::Buffer;
use crate::header::PIPE_HEADER_SIZE;
use crate::walker::Walker;

pub(crate) enum Source {
    Whole {
        buffer: Arc<Buffer>,
        range: Range<usize>,
    },
    /// `rest` is the start of a record whose end has not arrived. It lies at `offset`.
    Pipe {
        file: File,
        path: Arc<Path>,
        rest: Vec<u8>,
        offset: u64,
    },
}

impl Source {
    pub fn pipe(file: File, path: Arc<Path>) -> Source {
        Source::Pipe { file, path, rest: Vec::new(), offset: PIPE_HEADER_SIZE as u64 }
    }
}

/// A `Part` is one file of a recording.
pub(crate) struct Part {
    pub source: Source,
    /// The header vouches for the length, so a last record that does not fit is damage and not a cut.
    pub whole: bool,
    pub walker: Walker,
    /// While files are scanned side by side, this is the latest time in what has been scanned of this one.
    pub reached: Option<u64>,
}

impl Part {
    pub fn new(source: Source, whole: bool) -> Part {
        Part { source, whole, walker: Walker::default(), reached: None }
    }
}

/// Reads until there are `max` bytes or the writer pauses. Returns whether the pipe has ended.
pub(crate) fn fill(pipe: &mut File, bytes: &mut Vec<u8>, max: usize) -> io::Result<bool> {
    const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
    let mut piece = vec![0; 1 << 16];
    while bytes.len() < max {
        match pipe.read(&mut piece) {
            Ok(0) => return Ok(true),
            Ok(len) => bytes.extend_from_slice(&piece[..len]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        }
        if rustix::event::poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&PAUSE)) == Ok(0) {
            break;
        }
    }
    Ok(false)
}
