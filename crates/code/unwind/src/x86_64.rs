//! x86-64: its registers, and the code that has no tables.

use crate::Arch;
use crate::rule::{Row, Rule};

const RIP: u8 = 16;
const ENDBR: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

pub(crate) static ARCH: Arch = Arch {
    // ax bx cx dx si di bp sp ip, the flags and six segments, then r8 to r15.
    #[rustfmt::skip]
    sampled: &[
        Some(0), Some(3), Some(2), Some(1), Some(4), Some(5), Some(6), Some(7), Some(RIP),
        None, None, None, None, None, None, None,
        Some(8), Some(9), Some(10), Some(11), Some(12), Some(13), Some(14), Some(15),
    ],
    pc: RIP,
    sp: 7,
    fp: 6,
    link: RIP,
    word_size: 8,
    compat: Some(&crate::i386::ARCH),
    address_mask: u64::MAX,
    vendor: gimli::Vendor::Default,
    frame_gives_sp: true,
    at_entry: || pushed(0),
    by_code,
    by_function: None,
    // Directly, or through the GOT. A call through a pointer is not known never to return.
    ends_with_call: |code| matches!(code, [.., 0xe8, _, _, _, _] | [.., 0xff, 0x15, _, _, _, _]),
    may_end_with_call,
    call_distance,
    // `xor %ebp, %ebp` or `xor %rbp, %rbp`.
    clears_frame_pointer: |code| matches!(after_endbr(code), [0x31, 0xed, ..] | [0x48, 0x31, 0xed, ..]),
    known_start,
    in_plt,
};

fn after_endbr(code: &[u8]) -> &[u8] {
    code.strip_prefix(&ENDBR).unwrap_or(code)
}

pub(crate) fn call_distance(code: &[u8]) -> Option<i64> {
    match *code {
        [.., 0xe8, a, b, c, d] => Some(i32::from_le_bytes([a, b, c, d]).into()),
        _ => None,
    }
}

pub(crate) fn may_end_with_call(code: &[u8]) -> bool {
    // An indirect call is `ff /2`, and its operand takes up to five more bytes.
    let mut indirect = code.windows(2).rev().take(6);
    matches!(code, [.., 0xe8, _, _, _, _]) || indirect.any(|pair| pair[0] == 0xff && pair[1] & 0x38 == 0x10)
}

fn known_start(code: &[u8]) -> Option<Rule> {
    match after_endbr(code) {
        // musl's `clone` exits with its function's result: `mov %eax, %edi; xor %eax, %eax; mov $60, %al; syscall`.
        [0x89, 0xc7, 0x31, 0xc0, 0xb0, 60, 0x0f, 0x05, ..] => Some(Rule::Outermost),
        // glibc's `makecontext` goes on to the next context: `mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi`.
        [0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff, ..] => Some(Rule::FiberStart),
        // Boost.Context's `make_fcontext` exits: `xor %rdi, %rdi; call _exit; hlt`.
        [0x48, 0x31, 0xff, 0xe8, _, _, _, _, 0xf4, ..] => Some(Rule::FiberStart),
        _ => None,
    }
}

/// Returns a frame with this many words on top of the return address.
fn pushed(words: i64) -> Row {
    Row::plain(&ARCH, 8 + 8 * words, &[(RIP, -8)])
}

fn by_code(code: &[u8], exact: bool) -> Option<Row> {
    match code {
        // `mov $15, %rax; syscall` is `rt_sigreturn`, with a `ucontext_t` at the stack pointer.
        [0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05, ..] => {
            Some(Row::signal(&ARCH, 40, (8..16).chain([5, 4, 6, 3, 1, 0, 2, 7, RIP])))
        }
        // `add $N, %rsp; ret`, which is all that Python's trampolines do after their call.
        [0x48, 0x83, 0xc4, size @ 0..0x80, 0xc3, ..] => Some(pushed(i64::from(size / 8))),
        [0xc3, ..] => Some(pushed(0)),
        _ if !exact => None,
        // The call in such a trampoline, and the `sub $8, %rsp` before it.
        [0xff, 0xd0..=0xd7, 0x48, 0x83, 0xc4, size @ 0..0x80, 0xc3, ..] => Some(pushed(i64::from(size / 8))),
        [0x48, 0x83, 0xec, 8, 0xff, 0xd0..=0xd7, 0x48, 0x83, 0xc4, 8, 0xc3, ..] => Some(pushed(0)),
        // A function's start, and the two instructions that make its frame.
        [0xf3, 0x0f, 0x1e, 0xfa, ..] | [0x55, 0x48, 0x89, 0xe5, ..] | [0x55, 0x48, 0x8b, 0xec, ..] => {
            Some(pushed(0))
        }
        [0x48, 0x89, 0xe5, ..] | [0x48, 0x8b, 0xec, ..] => Some(pushed(1)),
        _ => None,
    }
}

/// lld and mold write no tables for stubs. Each is a few instructions without a branch, so counting pushes does.
fn in_plt(section: &[u8], offset: usize) -> Option<Row> {
    let start = offset & !15;
    // The first entry is jumped to from a stub that has pushed its number, except in mold's, where it is in r11.
    let (mut at, mut words) = (start, i64::from(start == 0 && section.starts_with(&[0xff, 0x35])));
    while at < offset {
        let (len, pushes) = match section.get(at..)? {
            code if code.starts_with(&ENDBR) => (4, 0),
            [0xff, 0x35, ..] => (6, 1),
            [0x68, ..] => (5, 1),
            [0x41, 0x53, ..] => (2, 1),
            [0xff, 0x25, ..] | [0x41, 0xbb, ..] => (6, 0),
            [0xf2, 0xff, 0x25, ..] => (7, 0),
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
        let first = [0xff, 0x35, 0, 0, 0, 0, 0xff, 0x25, 0, 0, 0, 0, 0x0f, 0x1f, 0x40, 0];
        let stub = [0xff, 0x25, 0, 0, 0, 0, 0x68, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0];
        let section = [first, stub].concat();
        let rules = [0, 6, 16, 22, 27].map(|offset| in_plt(&section, offset));
        assert_eq!(rules, [1, 2, 0, 0, 1].map(|words| Some(pushed(words))));
    }
}
