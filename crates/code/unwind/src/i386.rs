//! 32-bit x86: its registers, and the code that has no tables.

use crate::rule::{Row, Rule};
use crate::{Arch, x86_64};

const EIP: u8 = 8;
const ENDBR: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfb];

pub(crate) static ARCH: Arch = Arch {
    // ax bx cx dx si di bp sp ip.
    sampled: &[Some(0), Some(3), Some(1), Some(2), Some(6), Some(7), Some(5), Some(4), Some(EIP)],
    pc: EIP,
    sp: 4,
    fp: 5,
    link: EIP,
    word_size: 4,
    compat: None,
    address_mask: u32::MAX as u64,
    vendor: gimli::Vendor::Default,
    frame_gives_sp: true,
    at_entry: || pushed(0),
    by_code,
    by_function: None,
    // Directly, or through the GOT. A call through a pointer is not known never to return.
    ends_with_call: |code| matches!(code, [.., 0xe8, _, _, _, _] | [.., 0xff, 0x15 | 0x93, _, _, _, _]),
    may_end_with_call: x86_64::may_end_with_call,
    call_distance: x86_64::call_distance,
    // `xor %ebp, %ebp`.
    clears_frame_pointer: |code| after_endbr(code).starts_with(&[0x31, 0xed]),
    known_start,
    in_plt,
};

fn after_endbr(code: &[u8]) -> &[u8] {
    code.strip_prefix(&ENDBR).unwrap_or(code)
}

fn known_start(code: &[u8]) -> Option<Rule> {
    match after_endbr(code) {
        // musl's `clone` exits with its function's result: `mov %eax, %ebx; xor %eax, %eax; inc %eax; int $0x80`.
        [0x89, 0xc3, 0x31, 0xc0, 0x40, 0xcd, 0x80, ..] => Some(Rule::Outermost),
        // glibc's `makecontext` drops the function's arguments, to find the next context: `lea (%esp,%ebx,4), %esp`.
        [0x8d, 0x24, 0x9c, ..] => Some(Rule::FiberStart),
        _ => None,
    }
}

/// Returns a frame with this many words on top of the return address.
fn pushed(words: i64) -> Row {
    Row::plain(&ARCH, 4 + 4 * words, &[(EIP, -4)])
}

/// Returns the kernel's signal frame, whose `sigcontext` is at `offset` above the stack pointer.
fn signal(offset: i64) -> Row {
    // Four segments come first, then the general registers from the last to the first, and two words about the trap.
    let general = (0..EIP).rev().zip((offset + 16..).step_by(4));
    let saved = Vec::from_iter(general.chain([(EIP, offset + 56)]));
    Row { signal: true, ..Row::plain(&ARCH, 0, &saved) }
}

fn by_code(code: &[u8], exact: bool) -> Option<Row> {
    match code {
        // `pop %eax; mov $119, %eax; int $0x80` is `sigreturn`, which has the signal's number before the registers.
        [0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80, ..] => Some(signal(4)),
        [0xb8, 119, 0, 0, 0, 0xcd, 0x80, ..] => Some(signal(0)),
        // `rt_sigreturn` has the handler's three arguments, a `siginfo_t` and the start of a `ucontext_t` there.
        [0xb8, 173, 0, 0, 0, 0xcd, 0x80, ..] => Some(signal(12 + 128 + 20)),
        [0xc3, ..] => Some(pushed(0)),
        _ if !exact => None,
        // `mov (%esp), REGISTER; ret` is how position-independent code learns where it is.
        [0x8b, operands, 0x24, 0xc3, ..] if operands & 0xc7 == 0x04 => Some(pushed(0)),
        // A function's start, and the two instructions that make its frame.
        [0xf3, 0x0f, 0x1e, 0xfb, ..] | [0x55, 0x89, 0xe5, ..] | [0x55, 0x8b, 0xec, ..] => Some(pushed(0)),
        [0x89, 0xe5, ..] | [0x8b, 0xec, ..] => Some(pushed(1)),
        _ => None,
    }
}

/// lld and mold write no tables for stubs. Each is a few instructions without a branch, so counting pushes does.
fn in_plt(section: &[u8], offset: usize) -> Option<Row> {
    let start = offset & !15;
    // The first entry is jumped to from a stub that has pushed its number, except in mold's, where it is in ecx.
    let (mut at, mut words) = (start, i64::from(start == 0 && matches!(section, [0xff, 0x35 | 0xb3, ..])));
    while at < offset {
        let (len, pushes) = match section.get(at..)? {
            code if code.starts_with(&ENDBR) => (4, 0),
            [0xff, 0x35 | 0xb3, ..] => (6, 1),
            [0x68, ..] => (5, 1),
            [0xff, 0x31, ..] => (2, 1),
            [0x51, ..] => (1, 1),
            [0xff, 0x25 | 0xa3, ..] | [0x8d, 0x8b, ..] => (6, 0),
            [0xb9, ..] => (5, 0),
            [0x66, 0x90, ..] => (2, 0),
            _ => return None,
        };
        (at, words) = (at + len, words + pushes);
    }
    Some(pushed(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lazy_stub_has_pushed_once_and_the_first_entry_twice() {
        let first = [0xff, 0xb3, 4, 0, 0, 0, 0xff, 0xa3, 8, 0, 0, 0, 0x90, 0x90, 0x90, 0x90];
        let stub = [0xff, 0xa3, 0, 0, 0, 0, 0x68, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0];
        let section = [first, stub].concat();
        let rules = [0, 6, 16, 22, 27].map(|offset| in_plt(&section, offset));
        assert_eq!(rules, [1, 2, 0, 0, 1].map(|words| Some(pushed(words))));
    }
}
