//! arm64: its registers, and the code that has no tables.

use crate::Arch;
use crate::rule::{Row, Rule, Saved};

const X30: u8 = 30;
const PC: u8 = 32;

pub(crate) static ARCH: Arch = Arch {
    // perf numbers them as DWARF does.
    sampled: &{
        let (mut all, mut number) = ([None; 33], 0);
        while number <= PC {
            all[number as usize] = Some(number);
            number += 1;
        }
        all
    },
    pc: PC,
    sp: 31,
    fp: 29,
    link: X30,
    word_size: 8,
    compat: None,
    address_mask: (1 << 48) - 1,
    vendor: gimli::Vendor::AArch64,
    // The frame record can lie anywhere in its frame.
    frame_gives_sp: false,
    at_entry: leaf,
    by_code,
    by_function: Some(by_function),
    ends_with_call: |code| call_distance(code).is_some(),
    // `bl`, or `blr` with or without pointer authentication.
    may_end_with_call: |code| {
        call_distance(code).is_some() || last_word(code).is_some_and(|last| last & 0xfeff_f000 == 0xd63f_0000)
    },
    call_distance,
    // `mov x29, #0`, perhaps after a landing pad.
    clears_frame_pointer: |code| (0..2).any(|index| word(code, index) == Some(0xd280_001d)),
    // musl's `clone` exits with its function's result: `mov x8, #93; svc #0`.
    known_start: |code| {
        (word(code, 0) == Some(0xd280_0ba8) && word(code, 1) == Some(0xd400_0001)).then_some(Rule::Outermost)
    },
    in_plt,
};

fn last_word(code: &[u8]) -> Option<u32> {
    code.last_chunk().copied().map(u32::from_le_bytes)
}

/// `bl` has 26 bits for a signed number of instructions from itself.
fn call_distance(code: &[u8]) -> Option<i64> {
    let call = last_word(code).filter(|last| last >> 26 == 0x25)?;
    Some(4 * i64::from((call << 6) as i32 >> 6) - 4)
}

fn leaf() -> Row {
    Row::plain(&ARCH, 0, &[])
}

fn word(code: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*code.get(4 * index..)?.first_chunk()?))
}

fn by_code(code: &[u8], exact: bool) -> Option<Row> {
    const RET: u32 = 0xd65f_03c0;
    const BTI_C: u32 = 0xd503_245f;
    const PACIASP: u32 = 0xd503_233f;
    // `stp x29, x30, [sp, #-N]!`
    let makes_frame = |instruction: u32| instruction & 0xffe0_7fff == 0xa9a0_7bfd;
    match word(code, 0)? {
        // `mov x8, #139; svc #0` is `rt_sigreturn`. The registers follow a `siginfo_t` and the start of a `ucontext_t`.
        0xd280_1168 if word(code, 1) == Some(0xd400_0001) => Some(Row::signal(&ARCH, 128 + 184, 0..=PC)),
        RET | BTI_C | PACIASP if exact => Some(leaf()),
        instruction if exact && makes_frame(instruction) => Some(leaf()),
        _ => None,
    }
}

/// A function that calls nothing and never stores the link register still has it. The vDSO's are like that, and have
/// no tables.
fn by_function(code: &[u8]) -> Option<Row> {
    // Masks and values: `bl`; `blr`; `stp` and `str` of x30.
    const NO_LEAF: [(u32, u32); 5] = [
        (0xfc00_0000, 0x9400_0000),
        (0xfeff_f000, 0xd63f_0000),
        (0xfe40_7c00, 0xa800_7800),
        (0xfe40_001f, 0xa800_001e),
        (0xfec0_001f, 0xf800_001e),
    ];
    // `stp` and `str` that lower sp first; `add` and `sub` to sp, of a number and of a register; `and` to sp.
    const MOVES_SP: [(u32, u32); 5] = [
        (0x3bc0_03e0, 0x2980_03e0),
        (0x3b20_0fe0, 0x3800_0fe0),
        (0xbf80_001f, 0x9100_001f),
        (0xbfe0_001f, 0x8b20_001f),
        (0xff80_001f, 0x9200_001f),
    ];
    let has = |kinds: &[(u32, u32)]| {
        let mut instructions = (0..code.len() / 4).filter_map(|index| word(code, index));
        instructions.any(|instruction| kinds.iter().any(|(mask, value)| instruction & mask == *value))
    };
    let saved = has(&MOVES_SP).then_some((ARCH.sp, Saved::Lost));
    (!has(&NO_LEAF)).then(|| Row { saved: saved.into_iter().collect(), ..leaf() })
}

fn in_plt(section: &[u8], offset: usize) -> Option<Row> {
    // `stp x16, x30, [sp, #-16]!`, in the first entry only.
    let pushed = offset < 32 && (0..offset / 4).any(|index| word(section, index) == Some(0xa9bf_7bf0));
    Some(Row::plain(&ARCH, if pushed { 16 } else { 0 }, &[]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The encodings are GNU as's.
    #[test]
    fn a_function_keeps_its_link_register_unless_it_calls_or_stores_that() {
        let rule = |instruction: u32| by_function(&instruction.to_le_bytes()).map(|row| row.saved.len());
        // add x4, sp, x4; ret; paciasp; stp x1, x2, [x0]; str x1, [sp, #8]; cmp sp, #16
        assert_eq!(
            [0x8b24_63e4, 0xd65f_03c0, 0xd503_233f, 0xa900_0801, 0xf900_07e1, 0xf100_43ff].map(rule),
            [Some(0); 6]
        );
        // sub sp, sp, #32; sub sp, sp, x12; stp x19, x20, [sp, #-16]!; stp d8, d9, [sp, #-16]!; str x19, [sp, #-16]!; and sp, x9, #-64
        assert_eq!(
            [0xd100_83ff, 0xcb2c_63ff, 0xa9bf_53f3, 0x6dbf_27e8, 0xf81f_0ff3, 0x927a_e53f].map(rule),
            [Some(1); 6]
        );
        // bl .; blr x2; stp x29, x30, [sp, #-32]!; stp x29, x30, [sp, #16]; stp x30, x19, [sp, #-16]!; str x30, [sp, #-16]!; str x30, [sp, #24]
        assert_eq!(
            [0x9400_0000, 0xd63f_0040, 0xa9be_7bfd, 0xa901_7bfd, 0xa9bf_4ffe, 0xf81f_0ffe, 0xf900_0ffe]
                .map(rule),
            [None; 7]
        );
    }
}
