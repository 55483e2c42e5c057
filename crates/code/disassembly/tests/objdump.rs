//! The C library's code, beside objdump.

use std::collections::HashMap;

use ferf_disassembly::{Reference, Syntax, disassemble};
use ferf_testkit::annotation::objdump;
use ferf_testkit::{Scratch, needs};

/// All but one instruction in a thousand must have objdump's text, and a branch its target.
#[track_caller]
fn agrees(tools: &str, machine: u16, syntax: Syntax, flags: &str) {
    let scratch = Scratch::new("/bin/false");
    let listing = scratch.out(&format!(
        "{tools}objcopy -O binary -j .text $({tools}gcc -print-file-name=libc.so.6) code; truncate -s 300000 code
         {tools}objdump -D -z -b binary --no-show-raw-insn {flags} code | sed 's/ *# 0x.*//'"
    ));
    let theirs: HashMap<u64, String> = objdump(&listing).into_iter().collect();
    let ours = disassemble(machine, syntax, &std::fs::read(scratch.path("code")).unwrap(), 0).unwrap();
    let texts = ours.iter().map(|instruction| {
        let target = match instruction.reference {
            Some(Reference::Operand(address)) => format!("{address:#x}"),
            _ => String::new(),
        };
        let text = format!("{}{target}", instruction.text).split_whitespace().collect::<Vec<_>>().join(" ");
        (text, theirs.get(&instruction.address))
    });
    let different: Vec<_> = texts.filter(|(ours, theirs)| Some(ours) != *theirs).collect();
    assert!(ours.len() > 50_000 && 1000 * different.len() < ours.len(), "{different:#?}");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn x86_is_spelled_as_objdump_spells_it_in_both_syntaxes() {
    agrees("", 62, Syntax::Att, "-m i386:x86-64");
    agrees("", 62, Syntax::Intel, "-m i386:x86-64 -M intel");
}

#[test]
fn arm64_is_spelled_as_objdump_spells_it() {
    needs!(Arm64Tools);
    agrees("aarch64-linux-gnu-", 183, Syntax::Att, "-m aarch64");
}

#[test]
fn any_bytes_are_covered_without_a_gap() {
    let mut state = 1u64;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    };
    let bytes: Vec<u8> = (0..1 << 17).map(|_| next()).collect();
    for (machine, syntax) in [(3, Syntax::Att), (62, Syntax::Att), (62, Syntax::Intel), (183, Syntax::Att)] {
        let all = disassemble(machine, syntax, &bytes, u64::MAX - 99).unwrap();
        assert_eq!(all.iter().map(|instruction| usize::from(instruction.size)).sum::<usize>(), bytes.len());
    }
}
