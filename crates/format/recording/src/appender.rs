//! Adding records to the end of one file or pipe, compressed or as they are.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use ferf_abi::Endian;

use crate::compression::Compressor;

/// A `Sink` says where a recording goes.
pub enum Sink {
    /// It is a regular file, which ends up in the file form.
    File(File),
    /// It is anything that cannot seek, which stays in the pipe form.
    Stream(File),
}

/// An `Appender` writes one file of a recording.
pub struct Appender {
    pub(crate) sink: Sink,
    endian: Endian,
    level: Option<u32>,
    /// Only the first can be in the middle of a zstd frame.
    compressors: Vec<Compressor>,
    pub(crate) size: u64,
    /// These count the bytes that have been compressed, and the bytes that became of them.
    pub(crate) unpacked_size: u64,
    pub(crate) packed_size: u64,
}

/// A `Packing` is the compression of one share of the records, which any thread can do.
pub struct Packing<'a> {
    compressor: &'a mut Compressor,
    records: &'a [&'a [u8]],
    ends_frame: bool,
}

fn size_of_all(records: &[&[u8]]) -> usize {
    records.iter().map(|records| records.len()).sum()
}

impl Packing<'_> {
    pub fn size(&self) -> u64 {
        size_of_all(self.records) as u64
    }

    pub fn run(self) -> io::Result<()> {
        self.compressor.pack(self.records, self.ends_frame)
    }
}

impl Appender {
    pub(crate) fn new(sink: Sink, endian: Endian, level: Option<u32>) -> Appender {
        Appender { sink, endian, level, compressors: Vec::new(), size: 0, unpacked_size: 0, packed_size: 0 }
    }

    pub(crate) fn file(&self) -> &File {
        let (Sink::File(file) | Sink::Stream(file)) = &self.sink;
        file
    }

    /// Appends whole records. If that fails, a file is cut back to the records that it held before.
    pub(crate) fn write(&mut self, records: &[u8]) -> io::Result<()> {
        self.sink.write_at(records, self.size)?;
        self.size += records.len() as u64;
        Ok(())
    }

    /// Appends the kernel's records, which are compressed if the recording is.
    pub fn write_compressed(&mut self, records: &[&[u8]]) -> io::Result<()> {
        self.write_shared(records, 1, |packings| packings.into_iter().try_for_each(Packing::run))
    }

    /// Does the same, but cuts the compression into at most `shares`, all of which `run` must run.
    ///
    /// Each share is a zstd frame, and readers take frames that follow each other for one stream. The last frame stays open
    /// for the next call's first share, so a lone compressor keeps its history.
    pub fn write_shared(
        &mut self,
        records: &[&[u8]],
        shares: usize,
        run: impl FnOnce(Vec<Packing>) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(level) = self.level else {
            return records.iter().try_for_each(|records| self.write(records));
        };
        let shares = share_out(records, shares);
        let Some(last) = shares.len().checked_sub(1) else { return Ok(()) };
        while self.compressors.len() <= last {
            self.compressors.push(Compressor::new(level, self.endian)?);
        }
        let packings = shares.iter().zip(&mut self.compressors).enumerate();
        run(Vec::from_iter(packings.map(|(number, (records, compressor))| Packing {
            compressor,
            records,
            ends_frame: number < last,
        })))?;
        for (records, compressor) in shares.iter().zip(&self.compressors) {
            let packed = compressor.records();
            self.sink.write_at(packed, self.size)?;
            self.size += packed.len() as u64;
            self.packed_size += packed.len() as u64;
            self.unpacked_size += size_of_all(records) as u64;
        }
        self.compressors.swap(0, last);
        Ok(())
    }
}

impl Sink {
    fn write_at(&mut self, bytes: &[u8], end: u64) -> io::Result<()> {
        match self {
            Sink::Stream(stream) => stream.write_all(bytes),
            Sink::File(file) => file.write_all_at(bytes, end).inspect_err(|_| _ = file.set_len(end)),
        }
    }
}

/// Returns at most `count` shares of about one size, none of which is empty.
fn share_out<'a>(records: &[&'a [u8]], count: usize) -> Vec<Vec<&'a [u8]>> {
    /// A smaller frame would compress badly, and save little time.
    const SMALLEST: usize = 256 << 10;
    let total = size_of_all(records);
    let largest = total.div_ceil(count.min(total / SMALLEST).max(1));
    let (mut shares, mut size) = (Vec::<Vec<&[u8]>>::new(), 0);
    for &records in records.iter().filter(|records| !records.is_empty()) {
        match shares.last_mut() {
            Some(share) if size < largest => share.push(records),
            _ => shares.push(vec![records]),
        }
        size = records.len() + if size < largest { size } else { 0 };
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_large_rounds_are_shared_out() {
        let sizes = |kilobytes: &[usize], count| {
            let rings = Vec::from_iter(kilobytes.iter().map(|size| vec![0; size << 10]));
            let shares = share_out(&Vec::from_iter(rings.iter().map(Vec::as_slice)), count);
            Vec::from_iter(shares.iter().map(|share| size_of_all(share) >> 10))
        };
        assert_eq!(sizes(&[0, 0], 4), []);
        assert_eq!(sizes(&[100, 0, 100, 100], 4), [300]);
        assert_eq!(sizes(&[300, 300, 300, 300], 1), [1200]);
        assert_eq!(sizes(&[300, 300, 300, 300], 2), [600, 600]);
        assert_eq!(sizes(&[900, 0, 100, 200, 50], 4), [900, 350]);
    }
}
