//! `PERF_RECORD_COMPRESSED` and `COMPRESSED2`: one zstd stream, cut into records at arbitrary places.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use ferf_abi::{Encoder, Endian, Kind, Record, Short};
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
    payload: Vec<u8>,
    records: Encoder,
}

impl Compressor {
    pub fn new(level: u32, endian: Endian) -> io::Result<Compressor> {
        let (stream, payload) = (raw::Encoder::new(level as i32)?, Vec::with_capacity(2 * PIECE));
        Ok(Compressor { stream, payload, records: Encoder::new(endian) })
    }

    /// Returns what the last [`Self::pack`] has made.
    pub fn records(&self) -> &[u8] {
        &self.records.out
    }

    /// Makes records that unpack to `content` without any that come later.
    pub fn pack(&mut self, content: &[&[u8]], ends_frame: bool) -> io::Result<()> {
        self.records.out.clear();
        let mut room = PIECE;
        for mut rest in content.iter().copied() {
            while !rest.is_empty() {
                // A record is closed only when more follows, because perf rejects one that unpacks to nothing.
                if room == 0 {
                    self.close_record(false)?;
                    room = PIECE;
                }
                let (mut input, filled) =
                    (InBuffer::around(&rest[..room.min(rest.len())]), self.payload.len());
                self.stream.run(&mut input, &mut OutBuffer::around_pos(&mut self.payload, filled))?;
                (rest, room) = (&rest[input.pos()..], room - input.pos());
            }
        }
        self.close_record(ends_frame)
    }

    fn close_record(&mut self, ends_frame: bool) -> io::Result<()> {
        let Compressor { stream, payload, records } = self;
        let filled = payload.len();
        let output = &mut OutBuffer::around_pos(payload, filled);
        while (if ends_frame { stream.finish(output, true) } else { stream.flush(output) })? > 0 {}
        // The padding keeps the records after it aligned.
        let (size, padding) = (payload.len(), payload.len().wrapping_neg() % 8);
        records.record(Kind::COMPRESSED2, 0, |e| {
            _ = e.u64(size as u64).bytes(payload).bytes(&[0; 8][..padding])
        });
        payload.clear();
        Ok(())
    }
}
