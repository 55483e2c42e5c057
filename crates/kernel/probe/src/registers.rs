//! The kernel's names for registers, and where a call's arguments are.

use crate::fetch::{Address, Base, Shape, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Processor {
    X86_64,
    Aarch64,
}

/// They are in the order of their DWARF numbers.
const X86: &str = "ax dx cx bx si di bp sp r8 r9 r10 r11 r12 r13 r14 r15 ip";

impl Processor {
    pub fn of_elf(machine: u16) -> Option<Processor> {
        match object::elf::Machine(machine) {
            object::elf::EM_X86_64 => Some(Processor::X86_64),
            object::elf::EM_AARCH64 => Some(Processor::Aarch64),
            _ => None,
        }
    }

    pub fn running() -> Option<Processor> {
        match std::env::consts::ARCH {
            "x86_64" => Some(Processor::X86_64),
            "aarch64" => Some(Processor::Aarch64),
            _ => None,
        }
    }

    /// Returns `None` for those that a probe is not given, such as the floating-point ones.
    pub fn register(self, dwarf: u16) -> Option<String> {
        match (self, dwarf) {
            (Processor::X86_64, _) => X86.split(' ').nth(dwarf.into()).map(|name| format!("%{name}")),
            (Processor::Aarch64, 0..30) => Some(format!("%x{dwarf}")),
            (Processor::Aarch64, 30) => Some("%lr".to_owned()),
            (Processor::Aarch64, 31) => Some("%sp".to_owned()),
            (Processor::Aarch64, _) => None,
        }
    }

    /// Returns the whole register, from the assembler's name for it or for its low part.
    pub fn register_named(self, name: &str) -> Option<String> {
        if self == Processor::Aarch64 {
            return self.register(if name == "sp" {
                31
            } else {
                name.strip_prefix(['x', 'w'])?.parse().ok()?
            });
        }
        let name = name.strip_prefix('%')?;
        let spells = |whole: &&str| {
            let [low, byte] = [whole.trim_end_matches('x'), whole];
            let numbered = name.strip_prefix(byte).is_some_and(|rest| ["", "d", "w", "b"].contains(&rest));
            numbered || name.strip_prefix(['r', 'e']) == Some(whole) || name.strip_suffix('l') == Some(low)
        };
        X86.split(' ').find(spells).filter(|&whole| whole != "ip").map(|whole| format!("%{whole}"))
    }

    /// Returns where each parameter of a C function is at its first instruction. The list stops at one that is passed
    /// in a way that only its members' types could tell.
    pub fn parameters<T: Type>(self, result: Option<T>, parameters: impl Iterator<Item = T>) -> Vec<Value> {
        let (numbers, mut stack): (&[u16], i64) = match self {
            Processor::X86_64 => (&[5, 4, 1, 2, 8, 9], 8),
            Processor::Aarch64 => (&[0, 1, 2, 3, 4, 5, 6, 7], 0),
        };
        // On x86-64, the place for a large result comes first.
        let hidden = self == Processor::X86_64 && result.and_then(Type::size).is_some_and(|size| size > 16);
        let mut registers = numbers[usize::from(hidden)..].iter().filter_map(|&number| self.register(number));
        let place = |parameter: T| {
            let in_one = matches!(parameter.shape(), Shape::Pointer { .. }) || parameter.is_word();
            in_one.then(|| {
                registers.next().map(Value::Is).unwrap_or_else(|| {
                    stack += 8;
                    Value::At(Address { base: Base::Fetched("%sp".to_owned()), offset: stack - 8 })
                })
            })
        };
        parameters.map_while(place).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_low_part_names_its_register_and_a_high_byte_names_none() {
        let named = |name| Processor::X86_64.register_named(name).unwrap_or_default();
        assert_eq!(
            ["%eax", "%al", "%sil", "%r13d", "%r8", "%rbp"].map(named),
            ["%ax", "%ax", "%si", "%r13", "%r8", "%bp"]
        );
        assert_eq!(["%ah", "%xmm0", "%rip", "%r1"].map(named), ["", "", "", ""]);
        assert_eq!(Processor::Aarch64.register_named("w30").unwrap(), "%lr");
    }
}
