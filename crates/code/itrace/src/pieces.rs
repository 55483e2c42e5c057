//! One ring's trace, and cutting it into pieces that can be followed on their own.

use std::collections::VecDeque;
use std::ops::{Deref, Range};
use std::sync::Arc;

use ferf_abi::auxtrace::{BTS_RECORD, Chunk, Format};
use memchr::memmem;

use crate::Origin;

/// This is the packet that a decoder of Processor Trace can start at.
pub(crate) const PSB: [u8; 16] = *b"\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";

/// `Bytes` is what holds a trace.
pub type Bytes = Arc<dyn Deref<Target = [u8]> + Send + Sync>;

/// A piece has at least this many bytes, so that handing it out is free.
const SMALLEST: usize = 4 << 10;
/// This leaves room for a PSB and the packets that belong to it.
const HEADER: usize = 256;

struct Part {
    chunk: Chunk,
    holder: Bytes,
    range: Range<usize>,
    after_gap: bool,
}

impl Part {
    fn bytes(&self) -> &[u8] {
        &self.holder[self.range.clone()]
    }

    fn advance(&mut self, len: usize) {
        self.range.start += len;
        self.chunk.offset = self.chunk.offset.wrapping_add(len as u64);
    }
}

pub struct Queue {
    pub(crate) origin: Origin,
    parts: VecDeque<Part>,
    /// It is what has been read beyond the last piece.
    ahead: Piece,
}

#[derive(Default)]
pub(crate) struct Piece {
    pub bytes: Vec<u8>,
    /// The bytes from here on are the next piece's. They say where this one's last instructions end.
    pub own: usize,
    /// This is its offset in the ring's whole trace.
    pub offset: u64,
    pub reference: u64,
    pub after_gap: bool,
}

/// Returns, for a snapshot that continues the one before, that one's padding and how much of this one it had already.
fn overlap(earlier: &[u8], later: &[u8], format: &Format) -> Option<(usize, usize)> {
    let (is_pt, is_padded) = (matches!(format, Format::Pt(_)), *format != Format::Bts);
    let padding =
        earlier.iter().rev().take(if is_padded { 7 } else { 0 }).take_while(|&&byte| byte == 0).count();
    let earlier = &earlier[..earlier.len() - padding];
    // The time follows a PSB, so what starts with one is met only once. Other records repeat, so many must match.
    let start =
        if is_pt { memmem::rfind(earlier, &PSB)? } else { earlier.len().saturating_sub(64 * BTS_RECORD) };
    let mut ends = memmem::find_iter(later, &earlier[start..]).map(|at| at + earlier.len() - start).take(64);
    ends.find(|&end| earlier.ends_with(&later[end.saturating_sub(earlier.len())..end]))
        .map(|end| (padding, end))
}

impl Queue {
    pub fn new(chunk: &Chunk) -> Queue {
        Queue {
            origin: Origin { cpu: chunk.cpu, tid: chunk.tid },
            parts: VecDeque::new(),
            ahead: Piece::default(),
        }
    }

    pub fn push(&mut self, chunk: Chunk, holder: Bytes, range: Range<usize>) {
        self.parts.push_back(Part { chunk, holder, range, after_gap: true });
    }

    /// Returns the bytes that no piece has yet.
    pub(crate) fn left(&self) -> usize {
        self.parts.iter().map(|part| part.range.len()).sum()
    }

    /// Finds out which parts continue the one before, and takes from them what is not new trace.
    pub(crate) fn join(&mut self, snapshots: bool, format: &Format) {
        // From the last to the first, so that each is compared while its start is whole.
        for index in (1..self.parts.len()).rev() {
            let (earlier, later) = (&self.parts[index - 1], &self.parts[index]);
            let written = later.chunk.offset.wrapping_sub(earlier.chunk.offset);
            let joint = match (earlier.range.len() as u64).checked_sub(written) {
                _ if snapshots => overlap(earlier.bytes(), later.bytes(), format),
                // Recorders pass over what the Branch Trace Store leaves unused at the ring's end.
                _ if *format == Format::Bts => Some((0, 0)),
                padding => padding.filter(|&padding| padding < 8).map(|padding| (padding as usize, 0)),
            };
            if let Some((padding, repeated)) = joint {
                self.parts[index].after_gap = false;
                self.parts[index].advance(repeated);
                self.parts[index - 1].range.end -= padding;
            }
        }
    }

    /// Moves more bytes to `ahead`. Returns whether there were any before the next gap.
    fn read(&mut self, max: usize) -> bool {
        while let Some(part) = self.parts.front_mut() {
            if self.ahead.bytes.is_empty() {
                let after_gap = std::mem::take(&mut part.after_gap) || self.ahead.after_gap;
                let Chunk { offset, reference, .. } = part.chunk;
                self.ahead = Piece { offset, reference, after_gap, ..Piece::default() };
            }
            if part.after_gap {
                break;
            }
            let len = part.range.len().min(max);
            if len > 0 {
                self.ahead.bytes.extend_from_slice(&part.bytes()[..len]);
                part.advance(len);
                return true;
            }
            self.parts.pop_front();
        }
        false
    }

    /// Returns up to `max` bytes, wherever that ends.
    pub(crate) fn next_bytes(&mut self, max: usize) -> Option<Piece> {
        self.read(max).then(|| std::mem::take(&mut self.ahead))
    }

    pub(crate) fn next_bts(&mut self) -> Option<Piece> {
        self.next_bytes(SMALLEST * BTS_RECORD)
    }

    pub(crate) fn next_pt(&mut self) -> Option<Piece> {
        let mut searched = SMALLEST;
        let cut = loop {
            let unsearched = self.ahead.bytes.get(searched..).unwrap_or_default();
            match memmem::find(unsearched, &PSB) {
                Some(at) => break Some(searched + at),
                None => searched = searched.max(self.ahead.bytes.len().saturating_sub(PSB.len())),
            }
            if !self.read(SMALLEST) {
                break None;
            }
        };
        let Some(own) = cut else {
            let piece = std::mem::take(&mut self.ahead);
            return (!piece.bytes.is_empty()).then_some(Piece { own: piece.bytes.len(), ..piece });
        };
        while self.ahead.bytes.len() < own + HEADER && self.read(HEADER) {}
        let (bytes, offset) = (self.ahead.bytes[own..].to_vec(), self.ahead.offset.wrapping_add(own as u64));
        let next = Piece { bytes, offset, after_gap: false, ..self.ahead };
        let mut piece = std::mem::replace(&mut self.ahead, next);
        piece.bytes.truncate(own + HEADER);
        Some(Piece { own, ..piece })
    }
}
