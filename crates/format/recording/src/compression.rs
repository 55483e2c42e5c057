//! `PERF_RECORD_COMPRESSED` and `COMPRESSED2`: one zstd stream, cut into records at arbitrary places.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use ferf_abi::{Encoder, Kind, Record, Short};
use rustix::process::{Resource, getrlimit};
use zstd::stream::raw::{self, InBuffer, Operation, OutBuffer};

use crate::{Buffer, Error};

/// This is `PERF_COMP_ZSTD`.
pub(crate) const ZSTD: u32 = 1;

/// This much goes into one record. Even data that does not compress then fits.
pub(crate) const PIECE: usize = 60 << 10;

/// This is the most that one record may unpack to. perf packs at most one ring's content, which is under 1 GiB.
const LARGEST: u64 = 1 << 30;

/// This is the most that may be unpacked and not yet used up. No ratio could tell a bomb: copies of stacks shrink 3,000
/// times.
static MAX_HELD: LazyLock<u64> = LazyLock::new(|| {
    let machine = rustix::system::sysinfo();
    let memory = machine.totalram as u64 * u64::from(machine.mem_unit);
    (memory / 4 * 3).min(getrlimit(Resource::As).current.unwrap_or(u64::MAX) / 2)
});

/// Returns how many bytes the next record may unpack to.
pub(crate) fn room() -> usize {
    MAX_HELD.saturating_sub(Buffer::held() as u64).min(LARGEST) as usize
}

/// Returns the error for a record that [`room`] was too little for.
pub(crate) fn overflow(path: &Path, room: usize) -> Error {
    let what = match room as u64 {
        LARGEST => "one record unpacks to more than 1 GiB".to_owned(),
        _ => format!("more than {} MiB of it would be unpacked at once", *MAX_HELD >> 20),
    };
    Error::TooLarge { path: path.into(), what, fix: "record without -z, or read it with more memory" }
}

pub(crate) fn payload<'a>(record: &Record<'a>) -> Result<&'a [u8], Short> {
    let mut c = record.body();
    match c.u64_if(record.kind == Kind::COMPRESSED2)? {
        Some(size) => c.bytes(size),
        None => Ok(c.rest()),
    }
}

pub(crate) struct Decompressor(raw::Decoder<'static>);

impl Decompressor {
    pub fn new() -> io::Result<Decompressor> {
        raw::Decoder::new().map(Decompressor)
    }

    /// Returns whether the content fitted into `room` bytes.
    pub fn unpack(&mut self, payload: &[u8], out: &mut Vec<u8>, room: usize) -> io::Result<bool> {
        let (mut input, start) = (InBuffer::around(payload), out.len());
        loop {
            let filled = out.len();
            out.reserve_exact(filled.max(4 * payload.len() + 1024).min(start + room + 1 - filled));
            self.0.run(&mut input, &mut OutBuffer::around_pos(out, filled))?;
            if input.pos() == payload.len() && out.len() < out.capacity() {
                return Ok(true);
            }
            if out.len() - start > room {
                return Ok(false);
            }
        }
    }
}

pub(crate) struct Compressor {
    stream: raw::Encoder<'static>,
    packed: Vec<u8>,
}

impl Compressor {
    pub fn new(level: u32) -> io::Result<Compressor> {
        Ok(Compressor { stream: raw::Encoder::new(level as i32)?, packed: Vec::with_capacity(2 * PIECE) })
    }

    /// Appends records that unpack to `records` without any that come later.
    pub fn pack(&mut self, records: &[u8], e: &mut Encoder) -> io::Result<()> {
        for piece in records.chunks(PIECE) {
            self.packed.clear();
            let (mut input, mut output) = (InBuffer::around(piece), OutBuffer::around(&mut self.packed));
            while input.pos() < piece.len() {
                self.stream.run(&mut input, &mut output)?;
            }
            while self.stream.flush(&mut output)? > 0 {}
            // The padding keeps the records after it aligned.
            let (size, padding) = (self.packed.len(), self.packed.len().wrapping_neg() % 8);
            e.record(Kind::COMPRESSED2, 0, |e| {
                _ = e.u64(size as u64).bytes(&self.packed).bytes(&[0; 8][..padding])
            });
        }
        Ok(())
    }
}
