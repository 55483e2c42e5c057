//! The fields that show an instruction.

use ferf_disassembly::{Instruction, Reference, Syntax};

use super::line::Line;
use super::traced::step_at;
use super::{Fields, Script};
use crate::script::sampled;
use crate::shared::text::{Text, hex_digits, put};

/// No instruction is longer.
pub(super) const LONGEST: usize = sampled::LONGEST_INSTRUCTION;

/// Returns the instructions that start in `code`, which is at `address`. There are none for other architectures than x86 and arm64.
pub(super) fn decode(of: &Line, code: &[u8], address: u64) -> Vec<Instruction> {
    let machine = match of.resolver.metadata.arch() {
        "x86_64" => object::elf::EM_X86_64,
        "i686" | "i386" => object::elf::EM_386,
        "aarch64" => object::elf::EM_AARCH64,
        _ => return Vec::new(),
    };
    ferf_disassembly::disassemble(machine.0, Syntax::Att, code, address).unwrap_or_default()
}

pub(super) fn bytes<'a>(out: &'a mut Vec<u8>, code: &[u8]) -> &'a mut Vec<u8> {
    code.iter().fold(out.text("insn:"), |out, &byte| out.text(" ").text(&hex_digits(byte.into())[14..]))
}

/// Writes an instruction, with the name of the place that it goes to.
pub(super) fn text<'a>(out: &'a mut Vec<u8>, of: &Line, instruction: &Instruction) -> &'a mut Vec<u8> {
    out.text(&instruction.text);
    if let Some(Reference::Operand(target)) = instruction.reference {
        let located = of.resolver.locate(of.sample.thread, step_at(target));
        match located.place.object.zip(located.symbol) {
            Some((object, (symbol, distance))) => {
                put!(out.name(&of.resolver.symbol_name(object, symbol)), "+{distance:#x}")
            }
            None => put!(out, "{target:#x}"),
        }
    }
    out
}

/// Prints `insnlen`, `insn` and `disasm`, as far as they are asked for.
pub(super) fn instruction(out: &mut Vec<u8>, of: &Line, script: &Script) {
    let (&Line { resolver, sample, layout, .. }, mut code) = (of, [0; LONGEST]);
    let len = sampled::instruction(resolver, sample, &mut code);
    let (fields, disassembles) = (layout.fields, script.options.disassembles);
    if fields.has(Fields::INSNLEN) {
        out.text(" ilen: ").decimal(len, 0);
    }
    if fields.has(Fields::INSN) && !disassembles && len > 0 {
        bytes(out.text(" "), &code[..len]);
    }
    if fields.has(Fields::DISASM) || (fields.has(Fields::INSN) && disassembles) {
        for decoded in decode(of, &code[..len], sample.fields.ip) {
            text(out.text("\t\t"), of, &decoded);
        }
    }
}
