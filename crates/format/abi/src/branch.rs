//! `struct perf_branch_entry`, and the words for `perf_branch_sample_type`.

use ferf_diagnostic::{Diagnostic, diagnostic};

use crate::attr::branch;
use crate::{Endian, Words};

/// `Branches` holds the last branches that the CPU took, newest first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Branches<'a> {
    /// It says which of the CPU's registers held the newest.
    pub hw_index: Option<u64>,
    pub(crate) words: Words<'a>,
    pub(crate) endian: Endian,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Branch {
    pub from: u64,
    pub to: u64,
    pub mispredicted: bool,
    pub predicted: bool,
    pub in_transaction: bool,
    pub aborted: bool,
    /// These are the cycles since the branch before, or 0 if the CPU does not count them.
    pub cycles: u16,
    /// It is an index into [`Branch::KINDS`].
    pub kind: u8,
    /// It is an index into [`Branch::SPECULATIONS`].
    pub speculation: u8,
    /// Only a decoder of Arm's SPE records such branches.
    pub not_taken: bool,
}

impl Branch {
    /// This is `PERF_BR_*`, and from 16 on `PERF_BR_NEW_*`.
    #[rustfmt::skip]
    pub const KINDS: [&str; 24] = [
        "", "COND", "UNCOND", "IND", "CALL", "IND_CALL", "RET", "SYSCALL", "SYSRET", "COND_CALL", "COND_RET",
        "ERET", "IRQ", "SERROR", "NO_TX", "",
        "FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1", "ARCH_2", "ARCH_3", "ARCH_4", "ARCH_5",
    ];
    pub const CONDITIONAL: u8 = 1;
    /// This is `PERF_BR_SPEC_*`. The first is for a CPU that does not say.
    pub const SPECULATIONS: [&str; 4] = ["", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH"];

    pub fn speculation_name(&self) -> &'static str {
        Branch::SPECULATIONS.get(usize::from(self.speculation)).unwrap_or(&"")
    }

    pub fn kind_name(&self) -> &'static str {
        Branch::KINDS.get(usize::from(self.kind)).unwrap_or(&"")
    }
}

impl Branches<'_> {
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Branch> {
        const EXTENDED: u64 = 15;
        (0..self.words.len() / 3).map(|index| {
            let [from, to, flags] = [0, 1, 2].map(|part| self.words.get(3 * index + part).unwrap_or(0));
            let bits = |start: u32, width: u32| {
                let shift = if self.endian.is_big() { 64 - start - width } else { start };
                (flags >> shift) & ((1 << width) - 1)
            };
            Branch {
                from,
                to,
                mispredicted: bits(0, 1) != 0,
                predicted: bits(1, 1) != 0,
                in_transaction: bits(2, 1) != 0,
                aborted: bits(3, 1) != 0,
                cycles: bits(4, 16) as u16,
                kind: if bits(20, 4) == EXTENDED { 16 + bits(26, 4) } else { bits(20, 4) } as u8,
                speculation: bits(24, 2) as u8,
                not_taken: bits(33, 1) != 0,
            }
        })
    }
}

#[rustfmt::skip]
const FILTERS: &[(&str, u64)] = &[
    ("u", branch::USER), ("k", branch::KERNEL), ("hv", branch::HV), ("any", branch::ANY),
    ("any_call", branch::ANY_CALL), ("any_ret", branch::ANY_RETURN), ("ind_call", branch::IND_CALL),
    ("abort_tx", branch::ABORT_TX), ("in_tx", branch::IN_TX), ("no_tx", branch::NO_TX), ("cond", branch::COND),
    ("ind_jmp", branch::IND_JUMP), ("call", branch::CALL), ("no_flags", branch::NO_FLAGS),
    ("no_cycles", branch::NO_CYCLES), ("save_type", branch::TYPE_SAVE), ("stack", branch::CALL_STACK),
    ("hw_index", branch::HW_INDEX), ("priv", branch::PRIV_SAVE), ("counter", branch::COUNTERS),
];

/// Returns the `branch_sample_type` for a list such as `any_call,u`. One that names only privilege levels means any
/// branch.
pub fn filter(list: &str) -> Result<u64, Diagnostic> {
    let mut mask = 0;
    for word in list.split(',').map(str::trim).filter(|word| !word.is_empty()) {
        let known = FILTERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
        let names = || FILTERS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        mask |= known.ok_or_else(|| diagnostic!("'{word}' is not a branch filter: use {}", names()))?.1;
    }
    Ok(if mask & !(branch::USER | branch::KERNEL | branch::HV) == 0 { mask | branch::ANY } else { mask })
}
