//! `PERF_RECORD_COMPRESSED` and `COMPRESSED2`: one zstd stream, cut into records at arbitrary places.

use std::io;

use ferf_abi::{Encoder, Kind, Record, Short};
use zstd::stream::raw::{self, InBuffer, Operation, OutBuffer};

/// `PERF_COMP_ZSTD`.
pub(crate) const ZSTD: u32 = 1;

/// How much goes into one record. Even data that does not compress then fits.
pub(crate) const PIECE: usize = 60 << 10;

/// The most that one record may unpack to. perf packs at most one ring's content, which is under 1 GiB.
const LIMIT: usize = 1 << 30;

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

    pub fn unpack(&mut self, payload: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let (mut input, start) = (InBuffer::around(payload), out.len());
        loop {
            out.reserve(4 * payload.len() + 1024);
            let filled = out.len();
            self.0.run(&mut input, &mut OutBuffer::around_pos(out, filled))?;
            if input.pos() == payload.len() && out.len() < out.capacity() {
                return Ok(());
            }
            if out.len() - start > LIMIT {
                return Err(io::Error::other("it unpacks to more than 1 GiB"));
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
            // The older of the two record types, because every perf since 5.2 reads it.
            e.record(Kind::COMPRESSED, 0, |e| _ = e.bytes(&self.packed));
        }
        Ok(())
    }
}
