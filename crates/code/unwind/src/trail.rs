//! The outer frames of an earlier stack, which the next one mostly shares.
//!
//! Nearly every frame's caller follows from its program counter, its stack pointer, perhaps its frame pointer, and two words
//! of the stack. A trail notes where those words were. If a walk comes to a frame with the same registers, and the words
//! further out are the same too, then applying the rules would give the same frames. So checking the words takes their place.

use crate::rule::{Base, Rule, Saved};
use crate::snapshot::Registers;
use crate::{Arch, Snapshot, Unwound};

/// A `Word` is what the stack held at an address.
#[derive(Clone, Copy)]
struct Word {
    address: u64,
    value: u64,
}

#[derive(Clone, Copy)]
struct Step {
    frame: Unwound,
    sp: u64,
    /// It is the frame pointer, if this frame or a caller of it depends on that.
    fp: Option<u64>,
    /// These are the words that lead to the caller. The outermost frame has neither.
    link: Option<Word>,
    saved_fp: Option<Word>,
    uses_fp: bool,
    /// It is true if the frame goes by its frame pointer alone. What that points at then matters in any case.
    has_no_table: bool,
}

/// A `Trail` holds frames of one address space. They may be any thread's, though only its own can match.
#[derive(Default)]
pub struct Trail {
    /// These go from the outermost frame inwards.
    steps: Vec<Step>,
    /// The current walk can still join so many of them.
    joinable: usize,
    /// The current walk has passed these since its last frame that no step can describe, from the innermost outwards.
    passed: Vec<Step>,
}

impl Trail {
    #[inline]
    pub(crate) fn start_walk(&mut self) {
        self.joinable = self.steps.len();
        self.passed.clear();
    }

    /// Returns the rest of the stack from the caller that `registers` are of, if that is an earlier stack's. This ends the
    /// walk.
    #[inline]
    pub(crate) fn join(
        &mut self,
        snapshot: &Snapshot,
        registers: &Registers,
    ) -> Option<impl Iterator<Item = Unwound>> {
        let arch = snapshot.arch;
        let sp = registers.get(arch.sp)?;
        while self.joinable > 0 && self.steps[self.joinable - 1].sp < sp {
            self.joinable -= 1;
        }
        let (outer, first) = (&self.steps[..self.joinable], self.steps[..self.joinable].last()?);
        let fp_fits = first.fp.is_none() || first.fp == registers.get(arch.fp);
        if (first.sp, Some(first.frame.address)) != (sp, registers.get(arch.pc)) || !fp_fits {
            return None;
        }
        let holds = |word: Word| snapshot.read(word.address) == Ok(word.value);
        if let Some(changed) =
            outer.iter().rposition(|step| !(step.link.is_none_or(holds) && step.saved_fp.is_none_or(holds)))
        {
            self.joinable = changed;
            return None;
        }
        let kept = self.joinable;
        self.keep(kept);
        Some(self.steps[..kept].iter().rev().map(|step| step.frame))
    }

    /// Notes a frame that was reached by a return address, before its `rule` is applied to `registers`.
    #[inline]
    pub(crate) fn pass(&mut self, snapshot: &Snapshot, registers: &Registers, frame: Unwound, rule: &Rule) {
        match Step::new(snapshot, registers, frame, rule) {
            Some(step) => self.passed.push(step),
            None => self.interrupt(),
        }
    }

    /// Notes a frame that no step describes, so that those inside it lead nowhere.
    #[inline]
    pub(crate) fn interrupt(&mut self) {
        self.passed.clear();
    }

    /// Ends a walk whose last frame is its thread's first.
    #[inline]
    pub(crate) fn finish(&mut self) {
        self.keep(0);
    }

    /// Makes the trail that of the current walk, whose outermost frames are the first `kept` steps.
    fn keep(&mut self, kept: usize) {
        self.steps.truncate(kept);
        let mut caller_needs_fp = self.steps.last().is_some_and(|caller| caller.fp.is_some());
        for step in self.passed.drain(..).rev() {
            let needs_fp = step.uses_fp || (caller_needs_fp && step.saved_fp.is_none());
            let saved_fp = step.saved_fp.filter(|_| caller_needs_fp || step.has_no_table);
            self.steps.push(Step { fp: step.fp.filter(|_| needs_fp), saved_fp, ..step });
            caller_needs_fp = needs_fp;
        }
    }
}

impl Step {
    /// Returns `None` if more than a step can hold decides who the caller is.
    #[inline]
    fn new(snapshot: &Snapshot, registers: &Registers, frame: Unwound, rule: &Rule) -> Option<Step> {
        let &Arch { sp: sp_number, fp: fp_number, .. } = snapshot.arch;
        // A frame pointer that is not known now could not be told from one that is not needed.
        let (sp, fp) = (registers.get(sp_number)?, registers.get(fp_number)?);
        let step =
            Step { frame, sp, fp: Some(fp), link: None, saved_fp: None, uses_fp: false, has_no_table: false };
        let word = |address: u64| snapshot.read(address).ok().map(|value| Word { address, value });
        let row = match rule {
            Rule::Outermost | Rule::FiberStart => return Some(step),
            Rule::FramePointer => {
                let (link, saved_fp) = (Some(word(fp.wrapping_add(snapshot.word_size()))?), Some(word(fp)?));
                return Some(Step { link, saved_fp, uses_fp: true, has_no_table: true, ..step });
            }
            Rule::Row(row) if !row.signal => row,
            _ => return None,
        };
        let (base, uses_fp) = match row.base {
            Base::Register(register, offset) if register == sp_number => {
                (sp.wrapping_add_signed(offset), false)
            }
            Base::Register(register, offset) if register == fp_number => {
                (fp.wrapping_add_signed(offset), true)
            }
            _ => return None,
        };
        let mut step = Step { uses_fp, ..step };
        for (register, saved) in &row.saved {
            match *saved {
                Saved::At(offset) if *register == row.link => {
                    step.link = Some(word(base.wrapping_add_signed(offset))?)
                }
                Saved::At(offset) if *register == fp_number => {
                    step.saved_fp = Some(word(base.wrapping_add_signed(offset))?)
                }
                Saved::Is(0) if *register == sp_number => {}
                _ if [row.link, fp_number, sp_number].contains(register) => return None,
                _ => {}
            }
        }
        Some(step)
            .filter(|step| step.link.is_some() && base > sp && ![fp_number, sp_number].contains(&row.link))
    }
}

/// `Trails` holds a trail for each of the threads that a worker has met lately.
pub struct Trails(Box<[(u64, Trail)]>);

impl Default for Trails {
    fn default() -> Trails {
        Trails((0..64).map(|_| Default::default()).collect())
    }
}

impl Trails {
    /// `space` stands for the thread's mappings: the same address in the same `space` has the same rule.
    #[inline]
    pub fn of(&mut self, tid: i32, space: u64) -> &mut Trail {
        let (known, trail) = &mut self.0[tid as usize % self.0.len()];
        if std::mem::replace(known, space) != space {
            trail.steps.clear();
        }
        trail
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::rule::Row;
    use crate::x86_64::ARCH;
    use crate::{Lookup, RuleId, Unwinder};

    const START: u64 = 0x7000;
    const WORDS: usize = 48;

    /// Each function's rule is at its address, and at the address before it.
    fn rules() -> Vec<Rule> {
        let framed = Row {
            base: Base::Register(ARCH.fp, 16),
            ..Row::plain(&ARCH, 0, &[(ARCH.link, -8), (ARCH.fp, -16)])
        };
        let by_rbx = Row { base: Base::Register(3, 8), ..Row::plain(&ARCH, 0, &[(ARCH.link, -8)]) };
        let plain =
            |size, saved: &[(u8, i64)]| Row::plain(&ARCH, size, &[&[(ARCH.link, -8)], saved].concat());
        let rows = [
            plain(8, &[]),
            plain(24, &[]),
            plain(16, &[(ARCH.fp, -16)]),
            plain(16, &[(3, -16)]),
            framed,
            by_rbx,
        ];
        [Rule::NotCode, Rule::Outermost, Rule::FramePointer].into_iter().chain(rows.map(Rule::Row)).collect()
    }

    /// A word is a return address into one of the functions, or a pointer a little further up the stack.
    fn word(index: usize, choice: u64) -> u64 {
        match choice {
            _ if index >= WORDS - 6 => 2 + 1,
            2..9 => 2 * choice + 1,
            _ => START + 8 * (index as u64 + 1 + choice % 3),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_trail_changes_no_stack(changes in prop::collection::vec((0..WORDS, 2..12u64, 0..8u64, 0..4u64), 2000)) {
            let (mut unwinder, mut trail) = (Unwinder::default(), Trail::default());
            unwinder.rules = rules();
            let mut words = Vec::from_iter((0..WORDS).map(|index| word(index, 3)));
            let mut lookups = [0, 0];
            for (index, choice, skipped, above) in changes {
                let before = std::mem::replace(&mut words[index], word(index, choice));
                let stack = Vec::from_iter(words[skipped as usize..].iter().flat_map(|word| word.to_le_bytes()));
                let sp = START + 8 * skipped;
                let snapshot = Snapshot::of_registers(&ARCH, &[(ARCH.pc, 6), (ARCH.sp, sp), (ARCH.fp, sp + 8 * above), (3, sp + 16)], &stack);
                let [with, without] = [(&mut trail, 0), (&mut Trail::default(), 1)].map(|(trail, way)| {
                    let mut frames = Vec::new();
                    let rule_at = |unwinder: &mut Unwinder, address: u64, _: Lookup| {
                        lookups[way] += 1;
                        RuleId(Some(address / 2).filter(|&rule| rule < unwinder.rules.len() as u64).unwrap_or(0) as u32)
                    };
                    let outcome = unwinder.unwind(&snapshot, trail, rule_at, |frame| {
                        frames.push(frame);
                        true
                    });
                    (frames, outcome)
                });
                prop_assert_eq!(&with, &without);
                // A change that cuts the stack is taken back, so that many stacks are whole.
                words[index] = if with.1.is_ok() { words[index] } else { before };
            }
            prop_assert!(10 * lookups[0] < 9 * lookups[1], "too few walks have joined the trail: {lookups:?}");
        }
    }
}
