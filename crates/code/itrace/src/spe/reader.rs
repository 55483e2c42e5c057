//! The records of one ring, across the pieces that it was stored in and past any damage.

use super::packet::Unreadable;
use super::record::{MAX_RECORD, Record};
use crate::pieces::{Piece, Queue};

/// This is the header of the packet with the instruction's address, which cores write first.
const RECORD_START: u8 = 0xb0;
/// This leaves room for a record and the one after it.
const LOOKAHEAD: usize = 2 * MAX_RECORD + 32;
const PIECE: usize = 32 << 10;

pub(super) struct Reader {
    pub queue: Queue,
    /// It holds trace without a gap in it, of which `at` bytes have been used.
    window: Vec<u8>,
    at: usize,
    /// It is what follows the window, if there is a gap between them.
    after_gap: Option<Piece>,
    /// It is true if `at` is known to be where a record starts.
    is_in_step: bool,
    /// It says how often bytes have had to be passed over.
    pub damages: u64,
}

/// Returns whether a whole record starts here, and then another or nothing. A payload's bytes can look like one record,
/// but hardly like two.
fn starts_record(bytes: &[u8]) -> bool {
    Record::parse(bytes).is_ok_and(|(_, size)| {
        let padding = bytes[size..].iter().take(MAX_RECORD).take_while(|&&byte| byte == 0).count();
        padding == MAX_RECORD || Record::parse(&bytes[size + padding..]).err() != Some(Unreadable::Unknown)
    })
}

impl Reader {
    pub fn new(queue: Queue) -> Reader {
        Reader { queue, window: Vec::new(), at: 0, after_gap: None, is_in_step: false, damages: 0 }
    }

    /// Returns whether any bytes are left.
    fn fill(&mut self) -> bool {
        while self.window.len() - self.at < LOOKAHEAD {
            let is_used_up = self.at == self.window.len();
            if self.after_gap.is_some() && !is_used_up {
                break;
            }
            let Some(piece) = self.after_gap.take().or_else(|| self.queue.next_bytes(PIECE)) else { break };
            if piece.after_gap && !is_used_up {
                self.after_gap = Some(piece);
                break;
            }
            // A snapshot of a ring that has gone round starts anywhere in a record.
            self.is_in_step &= !piece.after_gap;
            self.window.drain(..std::mem::take(&mut self.at));
            self.window.extend_from_slice(&piece.bytes);
        }
        self.at < self.window.len()
    }
}

impl Iterator for Reader {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        while self.fill() {
            let rest = &self.window[self.at..];
            let passed = match rest[0] {
                0 => rest.iter().take_while(|&&byte| byte == 0).count(),
                _ if self.is_in_step || starts_record(rest) => match Record::parse(rest) {
                    Ok((record, size)) => {
                        (self.at, self.is_in_step) = (self.at + size, true);
                        return Some(record);
                    }
                    // The last record is cut if the ring filled, and the kernel reports that itself.
                    Err(Unreadable::Cut) => rest.len(),
                    Err(Unreadable::Unknown) => {
                        (self.damages, self.is_in_step) = (self.damages + 1, false);
                        0
                    }
                },
                _ => memchr::memchr(RECORD_START, &rest[1..]).map_or(rest.len(), |distance| distance + 1),
            };
            self.at += passed;
        }
        None
    }
}
