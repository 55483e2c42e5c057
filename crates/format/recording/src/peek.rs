//! Telling a recording of counts from one of samples, before any record is taken.

use ferf_abi::record::Header;
use ferf_abi::{Cursor, Endian, Kind};

use crate::feature::id;
use crate::part::{Source, fill};
use crate::{Error, Recording};

/// The first records of a pipe are read ahead for at most this many bytes.
const MAX_BYTES: usize = 16 << 20;

/// Returns whether the records from `at` on are counts. Returns `None` if they end before one says. `at` moves past
/// those that do not.
fn are_counts(bytes: &[u8], at: &mut usize, endian: Endian) -> Option<bool> {
    loop {
        let header = Header::parse(&bytes[*at..], endian)?;
        let Some(body) = bytes.get(*at..*at + usize::from(header.size))?.get(Header::SIZE..) else {
            return Some(false);
        };
        match header.kind {
            Kind::STAT_CONFIG => return Some(true),
            Kind::FEATURE if Cursor::new(body, endian).u64() == Ok(id::STAT.into()) => return Some(true),
            Kind::ATTR | Kind::FEATURE | Kind::EVENT_UPDATE | Kind::THREAD_MAP | Kind::CPU_MAP => {}
            _ => return Some(false),
        }
        *at += usize::from(header.size);
    }
}

impl Recording {
    /// Returns whether `stat record` wrote it. Only a file's header says so, and a pipe has to be read ahead.
    pub fn holds_counts(&mut self) -> Result<bool, Error> {
        if self.metadata.features.contains_key(&id::STAT) {
            return Ok(true);
        }
        let (endian, mut at) = (self.metadata.endian, 0);
        match self.parts.front_mut().map(|part| &mut part.source) {
            None => Ok(false),
            Some(Source::Whole { buffer, range }) => {
                Ok(are_counts(&buffer[range.clone()], &mut at, endian) == Some(true))
            }
            Some(Source::Pipe { file, path, rest, .. }) => loop {
                let ended = fill(file, rest, rest.len() + 1)
                    .map_err(|cause| Error::Read { path: path.to_path_buf(), cause })?;
                match are_counts(rest, &mut at, endian) {
                    None if !ended && at < MAX_BYTES => {}
                    answer => return Ok(answer == Some(true)),
                }
            },
        }
    }
}
