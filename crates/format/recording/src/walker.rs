//! Hopping from record to record in a buffer, and into compressed records.

use std::ops::Range;
use std::sync::Arc;

use ferf_abi::record::Header;
use ferf_abi::{Cursor, Kind, Record, Short};

use crate::feature::id;
use crate::header::UNFINISHED_MARK;
use crate::unpacking::{Unpacked, Unpacker, is_compressed};
use crate::{Buffer, Error, Metadata};

/// An `Entry` holds a record and where it lies.
pub struct Entry<'a> {
    pub record: Record<'a>,
    pub buffer: &'a Arc<Buffer>,
    pub index: usize,
}

pub trait Visit {
    fn record(&mut self, metadata: &Metadata, entry: Entry) -> Result<(), Error>;

    /// It may take whole samples from the start of `range`, where one is, and returns their size. Those are not shown
    /// to [`Self::record`].
    fn samples(&mut self, _metadata: &Metadata, _buffer: &Arc<Buffer>, _range: Range<usize>) -> usize {
        0
    }

    /// Returns the latest time of the records since the last call, for a visitor that knows it.
    fn take_latest_time(&mut self) -> u64 {
        0
    }
}

impl<F: FnMut(&Metadata, Entry) -> Result<(), Error>> Visit for F {
    #[inline]
    fn record(&mut self, metadata: &Metadata, entry: Entry) -> Result<(), Error> {
        self(metadata, entry)
    }
}

#[derive(Default)]
pub(crate) struct Walker {
    /// It counts trace data that follows a record outside its size, and has yet to be passed.
    pub skip: u64,
    /// It is what has been passed of it, if it is tracing data.
    tracing: Option<Vec<u8>>,
    unpacker: Unpacker,
    /// It is true if the last compressed record has ended inside a record.
    pub is_open: bool,
    pub copied: usize,
    pub unfinished: bool,
    /// More can arrive, so a hardware trace is held back until all of it is in one buffer.
    pub patient: bool,
    /// It is the size of such a trace, with its record.
    pub awaited: usize,
}

impl Walker {
    /// Visits about `step` bytes of whole records in `range`, and returns where it stopped.
    pub fn walk(
        &mut self,
        metadata: &mut Metadata,
        buffer: &Arc<Buffer>,
        range: Range<usize>,
        step: usize,
        visitor: &mut impl Visit,
    ) -> Result<usize, Error> {
        let bytes = &buffer[..range.end];
        let mut index = range.start;
        if metadata.numbered {
            metadata.check_known(buffer)?;
        }
        while index - range.start + self.copied < step {
            if self.skip > 0 {
                index += self.pass(metadata, &bytes[index..]);
            }
            if !metadata.numbered
                && Record::first(&bytes[index..], metadata.endian).is_some_and(follows_the_events)
            {
                metadata.set_arguments_aside();
                metadata.check_known(buffer)?;
            }
            // Most records are the kernel's, and copying one through the checks of the others stalls the CPU.
            if let Some(record) = Record::first(&bytes[index..], metadata.endian)
                && record.kind.is_kernel()
            {
                let rest = index..range.end.min(range.start + step).max(index);
                let taken =
                    if record.kind == Kind::SAMPLE { visitor.samples(metadata, buffer, rest) } else { 0 };
                if taken == 0 {
                    ferf_abi::prefetch_beyond(record.bytes());
                    visitor.record(metadata, Entry { record, buffer, index })?;
                }
                index += taken.max(record.size());
                continue;
            }
            let Some(record) = next_record(metadata, buffer, bytes, index)? else { break };
            if record.kind == Kind::AUXTRACE && self.patient {
                let whole = (record.body().u64().unwrap_or(0) as usize).saturating_add(record.size());
                if whole > bytes.len() - index {
                    self.awaited = whole;
                    break;
                }
            }
            visitor.record(metadata, Entry { record, buffer, index })?;
            self.note(&record).map_err(|short| buffer.short(index, record.kind, short))?;
            if is_compressed(&record) {
                // A pipe's buffer can be walked in parts, and what is left of it moves to the next.
                let end = if buffer.is_mapped() { range.end } else { index + record.size() };
                let unpacked = self.unpacker.next(buffer, index..end, &record, step)?;
                self.walk_unpacked(metadata, unpacked, visitor)?;
            }
            index += record.size();
        }
        Ok(index)
    }

    /// Passes the part of a record's trailing data that `bytes` start with, and returns its size.
    #[cold]
    fn pass(&mut self, metadata: &mut Metadata, bytes: &[u8]) -> usize {
        let passed = self.skip.min(bytes.len() as u64) as usize;
        self.skip -= passed as u64;
        if let Some(tracing) = &mut self.tracing {
            tracing.extend_from_slice(&bytes[..passed]);
        }
        if let Some(tracing) = self.tracing.take_if(|_| self.skip == 0) {
            // Damage to this feature is no error.
            let _ = metadata.add_feature(id::TRACING_DATA, Cursor::new(&tracing, metadata.endian));
        }
        passed
    }

    fn note(&mut self, record: &Record) -> Result<(), Short> {
        match record.kind {
            Kind::AUXTRACE => self.skip = record.body().u64()?,
            Kind::TRACING_DATA => {
                self.skip = record.body().u32()?.into();
                self.tracing = (self.skip > 0).then(Vec::new);
            }
            Kind::FINISHED_ROUND => self.unfinished |= record.body().rest() == UNFINISHED_MARK,
            _ => {}
        }
        Ok(())
    }

    /// Visits the content of a compressed record.
    fn walk_unpacked(
        &mut self,
        metadata: &mut Metadata,
        unpacked: Unpacked,
        visitor: &mut impl Visit,
    ) -> Result<(), Error> {
        let (buffer, mut index) = (&unpacked.buffer, 0);
        while let Some(record) = next_record(metadata, buffer, buffer, index)? {
            let taken = if record.kind == Kind::SAMPLE {
                visitor.samples(metadata, buffer, index..buffer.len())
            } else {
                0
            };
            if taken == 0 {
                visitor.record(metadata, Entry { record, buffer, index })?;
            }
            index += taken.max(record.size());
        }
        (self.is_open, self.copied) = (unpacked.is_open, self.copied + buffer.len());
        Ok(())
    }
}

/// Returns whether the pipe form has named all of its events before such a record.
fn follows_the_events(record: Record) -> bool {
    record.kind.is_kernel() || is_compressed(&record)
}

/// Returns the record at `index`, if all of it is there, once `metadata` has taken in what it says.
#[inline]
fn next_record<'a>(
    metadata: &mut Metadata,
    buffer: &Buffer,
    bytes: &'a [u8],
    index: usize,
) -> Result<Option<Record<'a>>, Error> {
    let Some(record) = Record::first(&bytes[index..], metadata.endian) else {
        return match Header::parse(&bytes[index..], metadata.endian) {
            Some(header) if usize::from(header.size) < Header::SIZE => {
                Err(buffer.damaged(index, format!("a record claims a size of {} bytes", header.size)))
            }
            _ => Ok(None),
        };
    };
    if !record.kind.is_kernel() {
        // Types are numbered from 1 upwards and are far from 256. Anything above is not a record's start.
        if record.kind.0 > 0xff {
            return Err(buffer.damaged(index, format!("{:#x} is not a record type", record.kind.0)));
        }
        metadata.absorb(&record).map_err(|short| buffer.short(index, record.kind, short))?;
        metadata.check_limits(buffer)?;
        if metadata.numbered {
            metadata.check_known(buffer)?;
        }
    }
    Ok(Some(record))
}
