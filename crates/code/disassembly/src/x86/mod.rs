//! x86, by iced.

pub mod operation;
pub mod prologue;
mod spelling;
pub mod transfer;

use iced_x86::{Decoder, DecoderOptions, Instruction as Decoded, Mnemonic, OpKind};
use spelling::OperandFormatter;

use crate::{Flow, Instruction, Reference, Syntax};

pub fn disassemble(bits: u32, syntax: Syntax, bytes: &[u8], address: u64) -> Vec<Instruction> {
    let mut decoder = Decoder::with_ip(bits, bytes, address, DecoderOptions::NONE);
    let (mut speller, mut all) = (OperandFormatter::new(syntax), Vec::new());
    while decoder.can_decode() {
        let (at, address, decoded) = (decoder.position(), decoder.ip(), decoder.decode());
        if decoded.is_invalid() {
            // The next instruction may start at any byte.
            let _ = decoder.set_position(at + 1);
            decoder.set_ip(address.wrapping_add(1));
            all.push(Instruction {
                address,
                size: 1,
                text: "(bad)".into(),
                flow: Flow::Next,
                reference: None,
            });
            continue;
        }
        let has_immediate = decoder.get_constant_offsets(&decoded).has_immediate();
        let text = speller.text(&decoded, &bytes[at..at + decoded.len()], has_immediate);
        let (size, flow, reference) = (decoded.len() as u8, flow(&decoded), reference(&decoded));
        all.push(Instruction { address, size, text, flow, reference });
    }
    all
}

fn is_near_branch(decoded: &Decoded) -> bool {
    matches!(decoded.op0_kind(), OpKind::NearBranch16 | OpKind::NearBranch32 | OpKind::NearBranch64)
}

fn flow(decoded: &Decoded) -> Flow {
    match decoded.mnemonic() {
        Mnemonic::Call => Flow::Call,
        Mnemonic::Ret | Mnemonic::Retf => Flow::Return,
        Mnemonic::Jmp => Flow::Jump,
        _ if is_near_branch(decoded) => Flow::Jump,
        _ => Flow::Next,
    }
}

fn reference(decoded: &Decoded) -> Option<Reference> {
    if is_near_branch(decoded) {
        return Some(Reference::Operand(decoded.near_branch_target()));
    }
    decoded.is_ip_rel_memory_operand().then(|| Reference::Memory(decoded.ip_rel_memory_address()))
}
