//! The bytes that records are borrowed from.

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ferf_abi::{Kind, Record, Short};
use ferf_mapping::{Content, Mapped};

use crate::Error;

static HELD: AtomicUsize = AtomicUsize::new(0);

enum Storage {
    Mapped(Mapped),
    Owned(Vec<u8>),
}

/// A `Buffer` is a whole mapped file, or a piece of a pipe or of decompressed data.
pub struct Buffer {
    storage: Storage,
    path: Arc<Path>,
    /// It says where the bytes start in their file. For decompressed bytes, it says where the compressed record does.
    origin: u64,
    decompressed: bool,
}

impl Buffer {
    pub(crate) fn map(file: &File, path: Arc<Path>) -> io::Result<Buffer> {
        let map = Mapped::new(file, &path, Content::Recording)?;
        Ok(Buffer { storage: Storage::Mapped(map), path, origin: 0, decompressed: false })
    }

    pub(crate) fn owned(bytes: Vec<u8>, path: Arc<Path>, origin: u64, decompressed: bool) -> Buffer {
        HELD.fetch_add(bytes.len(), Ordering::Relaxed);
        Buffer { storage: Storage::Owned(bytes), path, origin, decompressed }
    }

    /// Returns the memory that the buffers of all recordings take.
    pub(crate) fn held() -> usize {
        HELD.load(Ordering::Relaxed)
    }

    /// Records that were made from this buffer's.
    pub fn derive(&self, records: Vec<u8>) -> Buffer {
        Buffer::owned(records, self.path.clone(), self.origin, true)
    }

    /// Returns where the trace lies that follows one of this buffer's `AUXTRACE` records, as far as it is there.
    pub fn trace_after(&self, record: &Record) -> Range<usize> {
        let start = record.bytes().as_ptr_range().end as usize - self.as_ptr() as usize;
        start..start + record.body().u64().unwrap_or(0).min((self.len() - start) as u64) as usize
    }

    pub fn is_unpacked(&self) -> bool {
        self.decompressed
    }

    pub(crate) fn is_mapped(&self) -> bool {
        matches!(self.storage, Storage::Mapped(_))
    }

    pub fn path(&self) -> &Arc<Path> {
        &self.path
    }

    /// Returns the file offset of the record at `index`.
    pub fn offset(&self, index: usize) -> u64 {
        self.origin + if self.decompressed { 0 } else { index as u64 }
    }

    pub fn damaged(&self, index: usize, what: impl ToString) -> Error {
        Error::Damaged { path: self.path.to_path_buf(), offset: self.offset(index), what: what.to_string() }
    }

    /// Returns the error for a record that is too short for its type.
    pub fn short(&self, index: usize, kind: Kind, short: Short) -> Error {
        self.damaged(index, format!("PERF_RECORD_{}: {short}", kind.name().unwrap_or("UNKNOWN")))
    }

    /// Gives back the pages behind a cursor, so that memory does not grow with the file. They stay readable.
    pub fn release(&self, range: Range<usize>) {
        if let Storage::Mapped(map) = &self.storage {
            map.release(range);
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Storage::Owned(bytes) = &self.storage {
            HELD.fetch_sub(bytes.len(), Ordering::Relaxed);
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.storage {
            Storage::Mapped(map) => map,
            Storage::Owned(bytes) => bytes,
        }
    }
}
