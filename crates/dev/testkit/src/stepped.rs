//! A run of an x86-64 program as `programs/stepper.c` saw it.
//!
//! Instructions are told apart by their opcodes here, so nothing depends on ferf's disassembler.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Plain,
    /// The number is the instruction's size.
    Conditional(u64),
    Jump,
    Call,
    /// It is a call of the next instruction.
    Push,
    IndirectJump,
    IndirectCall,
    Return,
    Syscall,
}

fn classify(code: [u8; 8]) -> Op {
    let is_prefix = |byte: &&u8| matches!(**byte, 0x2e | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf2 | 0xf3);
    let prefixes = code.iter().take_while(is_prefix).count();
    match code[prefixes..] {
        [0x70..=0x7f | 0xe0..=0xe3, ..] => Op::Conditional(prefixes as u64 + 2),
        [0x0f, 0x80..=0x8f, ..] => Op::Conditional(prefixes as u64 + 6),
        [0x0f, 0x05, ..] => Op::Syscall,
        [0xe8, 0, 0, 0, 0, ..] => Op::Push,
        [0xe8, ..] => Op::Call,
        [0xe9 | 0xeb, ..] => Op::Jump,
        [0xc2 | 0xc3, ..] => Op::Return,
        [0xff, form, ..] if form >> 3 & 7 == 2 => Op::IndirectCall,
        [0xff, form, ..] if form >> 3 & 7 == 4 => Op::IndirectJump,
        _ => Op::Plain,
    }
}

pub struct Stepped {
    pub steps: Vec<(u64, Op)>,
    /// Each mapping of code has the start, the end, the offset and the path.
    pub maps: Vec<(u64, u64, u64, String)>,
}

impl Stepped {
    pub fn parse(text: &str) -> Stepped {
        let hex = |text: &str| u64::from_str_radix(text, 16).unwrap();
        let (mut steps, mut maps) = (Vec::new(), Vec::new());
        for line in text.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [ip, code] => steps.push((hex(ip), classify(hex(code).to_le_bytes()))),
                [range, "r-xp", offset, _, _, path] => {
                    let (start, end) = range.split_once('-').unwrap();
                    maps.push((hex(start), hex(end), hex(offset), path.to_owned()));
                }
                _ => {}
            }
        }
        Stepped { steps, maps }
    }

    /// Returns where a step branched to, if it did. The kernel is at 0.
    pub fn target(&self, step: usize) -> Option<u64> {
        let ((ip, op), next) = (self.steps[step], self.steps.get(step + 1).map_or(0, |next| next.0));
        match op {
            Op::Plain => None,
            Op::Conditional(size) => (next != ip + size).then_some(next),
            Op::Syscall => Some(0),
            _ => Some(next),
        }
    }
}
