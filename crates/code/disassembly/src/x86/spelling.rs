//! iced's formatters come close to the spelling of objdump 2.40, and the rest is mended here.

use iced_x86::{
    CodeSize, Formatter, GasFormatter, Instruction as Decoded, IntelFormatter, MemorySizeOptions, Mnemonic,
    OpKind, Register,
};

use super::is_near_branch;
use crate::Syntax;

pub struct OperandFormatter {
    syntax: Syntax,
    formatter: Box<dyn Formatter>,
}

/// This is an instruction's text, in parts.
struct Parts {
    /// It includes the prefixes.
    mnemonic: String,
    operands: Vec<String>,
}

impl OperandFormatter {
    pub fn new(syntax: Syntax) -> OperandFormatter {
        let mut formatter: Box<dyn Formatter> = match syntax {
            Syntax::Att => Box::new(GasFormatter::new()),
            Syntax::Intel => Box::new(IntelFormatter::new()),
        };
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_small_hex_numbers_in_decimal(false);
        options.set_always_show_scale(true);
        options.set_show_zero_displacements(true);
        options.set_rip_relative_addresses(true);
        options.set_show_branch_size(false);
        options.set_uppercase_keywords(true);
        options.set_memory_size_options(MemorySizeOptions::Always);
        OperandFormatter { syntax, formatter }
    }

    /// Returns the instruction's text without the target of a near branch. `has_immediate` says whether one is among
    /// the `bytes`.
    pub fn text(&mut self, decoded: &Decoded, bytes: &[u8], has_immediate: bool) -> String {
        let mut parts = Parts { mnemonic: String::new(), operands: Vec::new() };
        self.formatter.format_mnemonic(decoded, &mut parts.mnemonic);
        for number in 0..self.formatter.operand_count(decoded) {
            let mut operand = String::new();
            if !is_near_branch(decoded) {
                let _ = self.formatter.format_operand(decoded, &mut operand, number);
            }
            parts.operands.push(operand);
        }
        let by_one = !has_immediate && decoded.op_count() == 2 && decoded.op1_kind() == OpKind::Immediate8;
        match self.syntax {
            Syntax::Att => parts.mend_att(decoded, by_one),
            Syntax::Intel => parts.mend_intel(decoded, by_one),
        }
        parts.mend_prefixes(decoded, bytes);
        match parts {
            Parts { mnemonic, operands } if operands.is_empty() => mnemonic,
            Parts { mnemonic, operands } => format!("{mnemonic:6} {}", operands.join(",")),
        }
    }
}

/// iced leaves out the source of a multiplication by a constant if it is also the destination.
fn is_short_multiplication(decoded: &Decoded, operands: &[String]) -> bool {
    decoded.mnemonic() == Mnemonic::Imul && decoded.op_count() == 3 && operands.len() == 2
}

/// Returns whether it is `fmulp` or its like, which iced shows bare when they work on the top two registers.
fn is_bare_x87(decoded: &Decoded, operands: &[String]) -> bool {
    operands.is_empty() && decoded.op_count() == 2 && decoded.op0_register() == Register::ST1
}

impl Parts {
    fn mend_att(&mut self, decoded: &Decoded, by_one: bool) {
        let Parts { mnemonic, operands } = self;
        // Where there is no index, iced still writes the comma before it.
        for operand in operands.iter_mut() {
            if let Some(comma) = operand.find(",)") {
                operand.remove(comma);
            } else if is_string(decoded) && operand.starts_with('(') {
                operand.insert_str(0, if operand.ends_with("di)") { "%es:" } else { "%ds:" });
            }
        }
        let natural = if decoded.code_size() == CodeSize::Code64 { 'q' } else { 'l' };
        let stem = mnemonic.strip_suffix(natural).unwrap_or_default();
        if ["call", "jmp", "push", "pop", "pushf", "popf", "ret", "leave"]
            .contains(&stem.rsplit(' ').next().unwrap_or(stem))
        {
            mnemonic.pop();
        } else if by_one {
            operands.remove(0);
        } else if is_short_multiplication(decoded, operands) {
            operands.push(operands[1].clone());
        } else if is_bare_x87(decoded, operands) {
            operands.extend(["%st", "%st(1)"].map(String::from));
        } else if decoded.mnemonic() == Mnemonic::Fxch && operands.is_empty() {
            operands.push("%st(1)".to_owned());
        }
    }

    fn mend_intel(&mut self, decoded: &Decoded, by_one: bool) {
        let Parts { mnemonic, operands } = self;
        for operand in operands.iter_mut() {
            let Some((before, (inside, after))) =
                operand.split_once('[').and_then(|(before, rest)| Some((before, rest.split_once(']')?)))
            else {
                continue;
            };
            if inside.starts_with("0x") {
                *operand =
                    format!("{before}{}{inside}{after}", if before.ends_with(':') { "" } else { "ds:" });
            } else if let Some(Ok(back)) =
                inside.strip_prefix("rip-0x").map(|digits| u64::from_str_radix(digits, 16))
            {
                *operand = format!("{before}[rip+{:#x}]{after}", back.wrapping_neg());
            } else if is_string(decoded) && !before.ends_with(':') {
                *operand = format!("{before}{}:[{inside}]", if inside.ends_with("di") { "es" } else { "ds" });
            }
        }
        if by_one {
            operands[1] = "1".to_owned();
        } else if is_short_multiplication(decoded, operands) {
            operands.insert(0, operands[0].clone());
        } else if is_bare_x87(decoded, operands) {
            operands.extend(["st(1)", "st"].map(String::from));
        } else if decoded.mnemonic() == Mnemonic::Fxch && operands.is_empty() {
            operands.push("st(1)".to_owned());
        } else if decoded.mnemonic() == Mnemonic::Mov && decoded.op1_kind() == OpKind::Immediate64 {
            mnemonic.push_str("abs");
        } else if is_string(decoded) && !mnemonic.ends_with('s') {
            mnemonic.pop();
            // The accumulator, which iced leaves out.
            let register = (0..2)
                .map(|number| decoded.op_register(number))
                .position(|register| register != Register::None);
            if let Some(at) = register.filter(|_| operands.len() == 1) {
                operands.insert(at, format!("{:?}", decoded.op_register(at as u32)).to_lowercase());
            }
        } else if mnemonic.starts_with('f') && operands.len() == 2 && has_implied_top(decoded) {
            operands.retain(|operand| operand != "st");
        }
    }

    /// objdump names the prefixes that have no effect, which compilers and linkers pad with.
    fn mend_prefixes(&mut self, decoded: &Decoded, bytes: &[u8]) {
        for (long, short) in [("repe ", "repz "), ("repne ", "repnz "), ("rep ret", "repz ret")] {
            if self.mnemonic.starts_with(long) {
                self.mnemonic.replace_range(..long.len(), short);
            }
        }
        let sizes = bytes.iter().take_while(|&&byte| byte == 0x66).count();
        let is_call = decoded.mnemonic() == Mnemonic::Call;
        let overridden = bytes.get(sizes) == Some(&0x48) && (is_call || decoded.mnemonic() == Mnemonic::Lea);
        let mut prefixes = "data16 ".repeat(sizes.saturating_sub(usize::from(!overridden)));
        prefixes += match bytes.get(sizes) {
            Some(0x2e) if decoded.code_size() == CodeSize::Code64 && !self.mnemonic.contains(',') => "cs ",
            Some(0x67) if is_call && is_near_branch(decoded) => "addr32 ",
            Some(0x48) if is_call && sizes > 0 => "rex.W ",
            _ => "",
        };
        self.mnemonic.insert_str(0, &prefixes);
    }
}

fn is_string(decoded: &Decoded) -> bool {
    use OpKind::{MemoryESEDI, MemoryESRDI, MemorySegESI, MemorySegRSI};
    let of_string = |kind| matches!(kind, MemoryESEDI | MemoryESRDI | MemorySegESI | MemorySegRSI);
    of_string(decoded.op0_kind()) || of_string(decoded.op1_kind())
}

/// Returns whether objdump leaves the top of the x87 stack out of the operands.
fn has_implied_top(decoded: &Decoded) -> bool {
    use Mnemonic::{Fcom, Fcomp, Fld, Fst, Fstp, Fucom, Fucomp, Fxch};
    decoded.op_kinds().any(|kind| kind == OpKind::Memory)
        || matches!(decoded.mnemonic(), Fcom | Fcomp | Fld | Fst | Fstp | Fucom | Fucomp | Fxch)
}
