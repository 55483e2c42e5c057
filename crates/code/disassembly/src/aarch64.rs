//! arm64, by yaxpeax. It writes all numbers in hexadecimal and lacks some aliases. That and its
//! few mistakes are mended here.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Operand};

use crate::{Flow, Instruction, Reference};

pub fn disassemble(bytes: &[u8], address: u64) -> Vec<Instruction> {
    let words = bytes.as_chunks().0.iter().zip(0..);
    words.map(|(word, index)| instruction(*word, address.wrapping_add(4 * index))).collect()
}

fn instruction(bytes: [u8; 4], address: u64) -> Instruction {
    let word = u32::from_le_bytes(bytes);
    let decoded = InstDecoder::default().decode(&mut U8Reader::new(&bytes)).ok();
    let own = hint(word).or_else(|| extended(word)).or_else(|| system(word));
    // It is better to show the bits than what yaxpeax makes of these.
    let is_right = |text: &String| !["invalid", "fmlal", "fmlsl"].iter().any(|wrong| text.starts_with(wrong));
    let spelled = own.or_else(|| Some(decoded?.to_string()).filter(is_right));
    let spelled = spelled.unwrap_or_else(|| format!(".inst {word:#010x}"));
    let (mnemonic, operands) = spelled.split_once(' ').unwrap_or((&spelled, ""));
    let distance = decoded.iter().flat_map(|decoded| decoded.operands).find_map(|operand| match operand {
        Operand::PCOffset(distance) => Some(distance),
        _ => None,
    });
    let from = if mnemonic == "adrp" { address & !0xfff } else { address };
    let reference = distance.map(|distance| Reference::Operand(from.wrapping_add_signed(distance)));
    let operands = respelled(mnemonic, operands.split('$').next().unwrap_or_default());
    let (mnemonic, operands) = match (mnemonic, operands.strip_suffix(", #0")) {
        ("b.hs", _) => ("b.cs", &*operands),
        ("b.lo", _) => ("b.cc", &*operands),
        ("sshll", Some(registers)) => ("sxtl", registers),
        ("sshll2", Some(registers)) => ("sxtl2", registers),
        ("ushll", Some(registers)) => ("uxtl", registers),
        ("ushll2", Some(registers)) => ("uxtl2", registers),
        // Only the form that fills a scalar has `mov` for an alias.
        ("mov", _) if word & 0xbfe0_fc00 == 0x0e00_0400 => ("dup", &*operands),
        _ => (mnemonic, &*operands),
    };
    let bare = operands.is_empty() && reference.is_none();
    let text = if bare { mnemonic.to_owned() } else { format!("{mnemonic:7} {operands}") };
    Instruction { address, size: 4, text, flow: flow(mnemonic), reference }
}

fn flow(mnemonic: &str) -> Flow {
    match mnemonic {
        "bl" | "blr" | "blraa" | "blraaz" | "blrab" | "blrabz" => Flow::Call,
        "ret" | "retaa" | "retab" => Flow::Return,
        "b" | "br" | "braa" | "braaz" | "brab" | "brabz" | "cbz" | "cbnz" | "tbz" | "tbnz" => Flow::Jump,
        _ if mnemonic.starts_with("b.") || mnemonic.starts_with("bc.") => Flow::Jump,
        _ => Flow::Next,
    }
}

/// Returns the hints that guard branches and return addresses.
fn hint(word: u32) -> Option<String> {
    let hint = (word & 0xffff_f01f == 0xd503_201f).then_some(word >> 5 & 0x7f)?;
    let text = match hint {
        5 => "sevl",
        7 => "xpaclri",
        8 => "pacia1716",
        10 => "pacib1716",
        12 => "autia1716",
        14 => "autib1716",
        24 => "paciaz",
        25 => "paciasp",
        26 => "pacibz",
        27 => "pacibsp",
        28 => "autiaz",
        29 => "autiasp",
        30 => "autibz",
        31 => "autibsp",
        32 => "bti",
        34 => "bti c",
        36 => "bti j",
        38 => "bti jc",
        0..=4 | 16..=18 | 20 => return None,
        other => return Some(format!("hint #{other:#x}")),
    };
    Some(text.to_owned())
}

/// Sums and differences with an extended register. yaxpeax takes some extensions for shifts.
fn extended(word: u32) -> Option<String> {
    let field = |low: u32, bits: u32| word >> low & ((1 << bits) - 1);
    let (wide, sets_flags, option, amount) =
        (field(31, 1) == 1, field(29, 1) == 1, field(13, 3), field(10, 3));
    if word & 0x1fe0_0000 != 0x0b20_0000 || amount > 4 {
        return None;
    }
    let register = |number, wide: bool, last: [&str; 2]| match number {
        31 => last[usize::from(wide)].to_owned(),
        _ => format!("{}{number}", if wide { 'x' } else { 'w' }),
    };
    let (stack, zero, to, from) = (["wsp", "sp"], ["wzr", "xzr"], field(0, 5), field(5, 5));
    let start = match (field(29, 2), to) {
        (1, 31) => "cmn".to_owned(),
        (3, 31) => "cmp".to_owned(),
        (operation, _) => {
            let mnemonic = ["add", "adds", "sub", "subs"][operation as usize];
            format!("{mnemonic} {},", register(to, wide, if sets_flags { zero } else { stack }))
        }
    };
    let is_shift = (from == 31 || (to == 31 && !sets_flags)) && option == 2 + u32::from(wide);
    let name = if is_shift {
        "lsl"
    } else {
        ["uxtb", "uxth", "uxtw", "uxtx", "sxtb", "sxth", "sxtw", "sxtx"][option as usize]
    };
    let extension = match amount {
        0 if is_shift => String::new(),
        0 => format!(", {name}"),
        _ => format!(", {name} #{amount}"),
    };
    let (first, second) =
        (register(from, wide, stack), register(field(16, 5), wide && option & 3 == 3, zero));
    Some(format!("{start} {first}, {second}{extension}"))
}

/// Moves to and from system registers. yaxpeax names few of those, and loses a bit of `msr`'s source.
fn system(word: u32) -> Option<String> {
    let field = |low: u32, bits: u32| word >> low & ((1 << bits) - 1);
    let general = if field(0, 5) == 31 { "xzr".to_owned() } else { format!("x{}", field(0, 5)) };
    if word & !0x1f == 0xd50b_7420 {
        return Some(format!("dc zva, {general}"));
    }
    let code = (word & 0xffd0_0000 == 0xd510_0000)
        .then(|| [(19, 2), (16, 3), (12, 4), (8, 4), (5, 3)].map(|(low, bits)| field(low, bits)))?;
    // Those that programs and the kernel's hot paths use.
    let name = match code {
        [3, 0, 0, 0, 0] => "midr_el1",
        [3, 0, 4, 0, 0] => "spsr_el1",
        [3, 0, 4, 0, 1] => "elr_el1",
        [3, 0, 4, 1, 0] => "sp_el0",
        [3, 0, 5, 2, 0] => "esr_el1",
        [3, 0, 6, 0, 0] => "far_el1",
        [3, 0, 13, 0, 4] => "tpidr_el1",
        [3, 3, 0, 0, 1] => "ctr_el0",
        [3, 3, 0, 0, 7] => "dczid_el0",
        [3, 3, 4, 2, 0] => "nzcv",
        [3, 3, 4, 2, 1] => "daif",
        [3, 3, 4, 4, 0] => "fpcr",
        [3, 3, 4, 4, 1] => "fpsr",
        [3, 3, 13, 0, 2] => "tpidr_el0",
        [3, 3, 14, 0, 0] => "cntfrq_el0",
        [3, 3, 14, 0, 2] => "cntvct_el0",
        [3, 4, 13, 0, 2] => "tpidr_el2",
        [op0, op1, n, m, op2] => &format!("s{op0}_{op1}_c{n}_c{m}_{op2}"),
    };
    Some(if field(21, 1) == 1 { format!("mrs {general}, {name}") } else { format!("msr {name}, {general}") })
}

/// Returns whether its immediates count bits, bytes or degrees.
fn counts(mnemonic: &str) -> bool {
    const WHOLE: &str = "lsl lsr asr ror ubfx sbfx ubfiz sbfiz bfi bfc bfxil extr ext tbz tbnz sli sri xar \
        cmeq cmge cmgt cmle cmlt fcvtzs fcvtzu scvtf ucvtf fcmla fcadd udf";
    ["shl", "shr", "sra"].iter().any(|part| mnemonic.contains(part))
        || WHOLE.split(' ').any(|whole| whole == mnemonic)
}

/// objdump writes offsets and counts in decimal.
fn respelled(mnemonic: &str, operands: &str) -> String {
    let mut decimal = counts(mnemonic);
    let respell = |operand: &str| {
        decimal |= operand.starts_with('[');
        let number = || {
            let (sign, rest) = operand.split_once("0x").filter(|(sign, _)| matches!(*sign, "#" | "#-"))?;
            let digits = rest.trim_end_matches([']', '!']);
            Some(format!("{sign}{}{}", u64::from_str_radix(digits, 16).ok()?, &rest[digits.len()..]))
        };
        let float = || {
            let value: f64 = operand.strip_prefix('#').filter(|_| mnemonic == "fmov")?.parse().ok()?;
            // Such a constant lies between 0.125 and 31, so its exponent has one digit.
            Some(format!("#{value:.18e}").replace("e-", "E-0").replace('e', "e+0").replace('E', "e"))
        };
        match operand {
            "hs" => "cs".to_owned(),
            "lo" => "cc".to_owned(),
            "pstate.0x1e" => "daifset".to_owned(),
            "pstate.0x1f" => "daifclr".to_owned(),
            _ => {
                decimal.then(number).flatten().or_else(float).unwrap_or_else(|| operand.replace(" #0]", "]"))
            }
        }
    };
    operands.split(", ").map(respell).collect::<Vec<_>>().join(", ")
}
