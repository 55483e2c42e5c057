//! Going through the files and pipes of a recording, one step at a time.

use std::sync::Arc;

use ferf_abi::attr::flag;

use crate::feature::id;
use crate::part::{Part, Source, fill};
use crate::{Buffer, Entry, Error, Flaw, Metadata, Recording, Visit};

/// A `Scanned` is the outcome of one step of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scanned {
    /// The step has read this many bytes of a mapped file. Keeping its buffer costs nothing.
    Mapped(u64),
    /// The step has read this many bytes that had to be copied or unpacked. Their buffers take memory until they are
    /// dropped.
    Copied(u64),
    End,
}

impl Recording {
    /// Shows the next records to `visit`, in stored order. A compressed record is followed by its content.
    pub fn scan(
        &mut self,
        visit: &mut impl FnMut(&Metadata, Entry) -> Result<(), Error>,
    ) -> Result<Scanned, Error> {
        self.scan_with(visit)
    }

    /// Does the same for a visitor that can take many samples at once.
    pub fn scan_with(&mut self, visitor: &mut impl Visit) -> Result<Scanned, Error> {
        let Some(Part { source, whole, walker, reached }) = self.parts.front_mut() else {
            return Ok(Scanned::End);
        };
        walker.copied = 0;
        // `end` says where the part ended, and whether that was inside a record.
        let (read, end) = match source {
            Source::Whole { buffer, range } => {
                let stop = walker.walk(&mut self.metadata, buffer, range.clone(), self.step, visitor)?;
                // A fault maps its neighbours too, even those of the step before.
                buffer.release(range.start.saturating_sub(self.step)..stop);
                let read = stop - std::mem::replace(&mut range.start, stop);
                let torn = stop < range.end || walker.skip > 0;
                if read == 0 && torn && *whole {
                    return Err(buffer.damaged(stop, "a record runs past the end of the data"));
                }
                (read, (read == 0).then_some((stop as u64, torn)))
            }
            Source::Pipe { file, path, rest, offset } => {
                let ended = fill(file, rest, self.step.max(std::mem::take(&mut walker.awaited)))
                    .map_err(|cause| Error::Read { path: path.to_path_buf(), cause })?;
                walker.patient = !ended;
                let buffer = Arc::new(Buffer::owned(std::mem::take(rest), path.clone(), *offset, false));
                let stop = walker.walk(&mut self.metadata, &buffer, 0..buffer.len(), self.step, visitor)?;
                rest.extend_from_slice(&buffer[stop..]);
                *offset += stop as u64;
                walker.copied += buffer.len();
                (stop, (ended && stop == 0).then_some((*offset, !rest.is_empty() || walker.skip > 0)))
            }
        };
        let scanned =
            if walker.copied > 0 { Scanned::Copied(read as u64) } else { Scanned::Mapped(read as u64) };
        let latest = visitor.take_latest_time();
        *reached = reached.map(|before| before.max(latest));
        if let Some((offset, torn)) = end {
            let flaw = match () {
                _ if walker.unfinished => Some(Flaw::Unfinished),
                _ if torn => Some(Flaw::Cut(offset)),
                _ => walker.is_open.then_some(Flaw::CompressedCut),
            };
            if self.flaws.is_empty() {
                self.flaws.extend(flaw);
            }
            self.parts.pop_front();
            if std::mem::take(&mut self.may_interleave) {
                self.interleave();
            }
        } else if let Some(part) = self.parts.pop_front_if(|part| part.reached.is_some()) {
            // The file that is furthest behind goes next.
            self.parts.insert(self.parts.partition_point(|other| other.reached <= part.reached), part);
        }
        Ok(scanned)
    }

    /// Call it after a directory's main file. Each other file is one CPU's, and so in time order, unless rings overwrite.
    fn interleave(&mut self) {
        let overwrites = self.metadata.events.iter().any(|event| event.attr.has(flag::WRITE_BACKWARD));
        if self.metadata.features.contains_key(&id::COMPRESSED) && !overwrites {
            self.parts.iter_mut().for_each(|part| part.reached = Some(0));
            self.step = (self.step / self.parts.len().max(1)).max(64 << 10);
        }
    }

    /// While files are scanned side by side, this returns the time that all of them have reached, and their number. A step
    /// of each is then as much as one step is otherwise.
    pub fn reached(&self) -> Option<(u64, usize)> {
        Some((self.parts.front()?.reached?, self.parts.len()))
    }

    /// Returns whether what is left is one sequence of rounds. A directory's files each span the whole recording.
    pub fn is_sequential(&self) -> bool {
        self.parts.len() <= 1 && !self.metadata.features.contains_key(&id::DIR_FORMAT)
    }
}
