//! Lines and inlined functions for Maglev's code, which has no source positions.
//!
//! Wherever the code makes a call or checks an assumption, it has an exit to the deoptimizer, and each exit has a *translation*:
//! the interpreter's frames that would take over from there. Inlined code is in one piece, so an instruction between two such
//! places is in all the calls that both are in.

use ferf_abi::RuntimeFrame;
use iced_x86::{Decoder, DecoderOptions};

use super::positions::unsigned;

/// These opcodes of translations are V8 12.4's. Larger ones than the last are a short form of it.
const LAST_INTERPRETED_FRAME: u8 = 1;
const BEGIN: [u8; 2] = [12, 13];
const MATCH_PREVIOUS: u8 = 39;

/// Every exit is one call of this many bytes.
pub(super) const EXIT_SIZE: u32 = 4;

/// A `Translated` is one frame of a translation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Translated {
    pub bytecode_offset: i32,
    /// It is the index of its function among the code's literals.
    pub literal: usize,
}

/// Returns what each instruction of the translation at `start` is a frame of, if anything. `operand_counts` goes by opcode.
fn instructions(
    all: &[u8],
    start: usize,
    operand_counts: &[u8],
    is_basis: bool,
) -> Option<Vec<Option<Translated>>> {
    const MAX_INSTRUCTIONS: usize = 1 << 14;
    let (mut rest, mut decoded, mut basis) = (all.get(start..)?, Vec::new(), Vec::new());
    for _ in 0..MAX_INSTRUCTIONS {
        let Some(&opcode) = rest.split_off_first() else { break };
        if BEGIN.contains(&opcode) != decoded.is_empty() || decoded.len() > MAX_INSTRUCTIONS {
            break;
        }
        let mut operands = [0; 2];
        for index in 0..operand_counts.get(usize::from(opcode)).map_or(0, |&count| usize::from(count)) {
            let value = unsigned(&mut rest)?;
            if let Some(operand) = operands.get_mut(index) {
                *operand = usize::try_from(value).ok()?;
            }
        }
        match opcode {
            // A translation can repeat instructions of an earlier one, which are at the same places there.
            MATCH_PREVIOUS.. => {
                let count = opcode.checked_sub(MATCH_PREVIOUS + 1).map_or(operands[0], usize::from);
                decoded.extend_from_slice(basis.get(decoded.len()..)?.get(..count)?);
            }
            ..=LAST_INTERPRETED_FRAME => {
                // The lowest bit is the sign.
                let magnitude = i32::try_from(operands[0] >> 1).ok()?;
                let bytecode_offset = if operands[0] & 1 == 0 { magnitude } else { -magnitude };
                decoded.push(Some(Translated { bytecode_offset, literal: operands[1] >> 1 }));
            }
            _ => {
                if decoded.is_empty() && operands[0] != 0 && !is_basis {
                    basis = instructions(all, start.checked_sub(operands[0])?, operand_counts, true)?;
                }
                decoded.push(None);
            }
        }
    }
    Some(decoded)
}

/// Returns the frames of the translation at `start`, from the outermost inwards.
pub(super) fn translation(all: &[u8], start: usize, operand_counts: &[u8]) -> Option<Vec<Translated>> {
    (operand_counts.len() == usize::from(MATCH_PREVIOUS) + 1).then_some(())?;
    Some(instructions(all, start, operand_counts, false)?.into_iter().flatten().collect())
}

/// The safepoint table follows the instructions, and starts with this many bytes.
pub(super) const SAFEPOINTS_HEADER: usize = 16;

/// `Safepoints` says how the entries of a safepoint table are packed.
pub(super) struct Safepoints {
    count: u64,
    offset_size: usize,
    exit_size: usize,
    entry_size: usize,
}

impl Safepoints {
    pub fn new(header: [u8; SAFEPOINTS_HEADER]) -> Safepoints {
        let word = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]);
        let size = |shift: u32| (word(1) >> shift & 7) as usize;
        let (offset_size, exit_size) = (size(4), if word(1) & 1 == 0 { 0 } else { size(7) });
        let trampoline_size = if word(1) & 1 == 0 { 0 } else { offset_size };
        let entry_size = offset_size + exit_size + trampoline_size + 1 + size(1);
        Safepoints { count: word(0).into(), offset_size, exit_size, entry_size }
    }

    pub fn size(&self) -> u64 {
        self.count * self.entry_size as u64
    }

    /// Returns the offset of the last byte of each call that has an exit, and that exit's number.
    fn calls(&self, entries: &[u8]) -> impl Iterator<Item = (u32, usize)> {
        let number = |bytes: &[u8]| bytes.iter().rfold(0u32, |value, &byte| value << 8 | u32::from(byte));
        entries.chunks_exact(self.entry_size).filter_map(move |entry| {
            let (offset, rest) = entry.split_at(self.offset_size);
            Some((number(offset).checked_sub(1)?, number(&rest[..self.exit_size]).checked_sub(1)? as usize))
        })
    }
}

/// `Exits` holds what the translations of one piece of code say.
pub(super) struct Exits {
    start: u32,
    /// Each exit has its frames from the outermost inwards.
    frames: Vec<Vec<(Translated, RuntimeFrame)>>,
    /// It has the offsets of the calls and the checks in order, each with its exit.
    places: Vec<(u32, usize)>,
}

impl Exits {
    /// `code` is what comes before the exits.
    pub fn new(
        code: &[u8],
        safepoints: &Safepoints,
        entries: &[u8],
        frames: Vec<Vec<(Translated, RuntimeFrame)>>,
    ) -> Exits {
        let jumps = Decoder::new(64, code, DecoderOptions::NONE)
            .into_iter()
            .filter(|jump| jump.is_jcc_near() || jump.is_jcc_short());
        let checks = jumps.filter_map(|jump| {
            let distance = u32::try_from(jump.near_branch_target().checked_sub(code.len() as u64)?).ok()?;
            (distance % EXIT_SIZE == 0).then_some((jump.ip() as u32, (distance / EXIT_SIZE) as usize))
        });
        let mut places =
            Vec::from_iter(checks.chain(safepoints.calls(entries)).filter(|&(_, exit)| exit < frames.len()));
        places.sort_unstable();
        Exits { start: code.len() as u32, frames, places }
    }

    /// Adds what is certain of the frames at an offset, which may be nothing.
    pub fn frames(&self, offset: u32, exact: bool, out: &mut Vec<RuntimeFrame>) -> Option<()> {
        let (before, after) = match (offset + u32::from(!exact)).checked_sub(self.start) {
            Some(distance) => ((distance / EXIT_SIZE) as usize, (distance / EXIT_SIZE) as usize),
            None => {
                let next = self.places.partition_point(|&(place, _)| place < offset);
                let &(place, after) = self.places.get(next)?;
                (if place == offset { after } else { self.places[next.checked_sub(1)?].1 }, after)
            }
        };
        let first = out.len();
        for ((before, frame), (after, later)) in self.frames.get(before)?.iter().zip(&self.frames[after]) {
            if before.literal != after.literal {
                break;
            }
            out.push(RuntimeFrame { line: if frame == later { frame.line } else { 0 }, ..*frame });
            if before != after {
                break;
            }
        }
        out[first..].reverse();
        (out.len() > first).then_some(())
    }

    pub fn size(&self) -> usize {
        16 * self.places.len() + self.frames.iter().map(|frames| 24 * (1 + frames.len())).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_translation_takes_the_frames_that_it_repeats_from_an_earlier_one() {
        let mut counts = [1; 40];
        (counts[1], counts[12]) = (3, 3);
        // The first has two frames, each with one value. The second repeats two instructions, and has another inner frame.
        let all = [12, 0, 4, 4, 1, 18, 0, 0, 20, 7, 1, 3, 2, 0, 20, 7, 12, 16, 4, 4, 42, 1, 68, 2, 0, 41];
        let frame = |bytecode_offset, literal| Translated { bytecode_offset, literal };
        assert_eq!(translation(&all, 0, &counts).unwrap(), [frame(9, 0), frame(-1, 1)]);
        assert_eq!(translation(&all, 16, &counts).unwrap(), [frame(9, 0), frame(34, 1)]);
    }

    #[test]
    fn between_two_places_only_what_both_have_is_shown() {
        let frame = |function, line| {
            (
                Translated { bytecode_offset: line as i32, literal: function as usize },
                RuntimeFrame { function, line },
            )
        };
        let frames =
            vec![vec![frame(0, 5), frame(1, 20)], vec![frame(0, 5), frame(1, 21)], vec![frame(0, 6)]];
        let exits = Exits { start: 100, frames, places: vec![(10, 0), (20, 1), (30, 2)] };
        let at = |offset| {
            let mut out = Vec::new();
            exits.frames(offset, true, &mut out);
            Vec::from_iter(out.iter().map(|frame| (frame.function, frame.line)))
        };
        assert_eq!(
            [5, 10, 15, 25].map(at),
            [vec![], vec![(1, 20), (0, 5)], vec![(1, 0), (0, 5)], vec![(0, 0)]]
        );
    }
}
