//! What the readers that follow x86-64 code to a return have in common.

use iced_x86::Register;

/// These are DWARF's numbers, by which [`ferf_unwind::Registers`] knows registers.
pub(crate) const RBP: u8 = 6;
pub(crate) const RSP: u8 = 7;
pub(crate) const RIP: u8 = 16;

/// Returns the number of the general register that this is, or is a part of.
pub(crate) fn number(register: Register) -> Option<u8> {
    const NUMBERS: [u8; 16] = [0, 2, 1, 3, RSP, RBP, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
    register.is_gpr().then(|| NUMBERS[register.full_register().number()])
}

/// Returns the number of a general register of 64 bits.
pub(crate) fn whole(register: Register) -> Option<u8> {
    number(register).filter(|_| register.is_gpr64())
}

/// `Writes` are the words that a path through the code would put on the stack, by their addresses. A value can be unknown.
#[derive(Default)]
pub(crate) struct Writes(pub Vec<(u64, Option<u64>)>);

impl Writes {
    pub fn add(&mut self, address: u64, value: Option<u64>) {
        self.0.push((address, value));
    }

    /// Returns the word that the stack would have at an address. `sampled` gives the one that it had.
    pub fn read(&self, address: u64, sampled: impl FnOnce(u64) -> Option<u64>) -> Option<u64> {
        self.0.iter().rfind(|word| word.0 == address).map_or_else(|| sampled(address), |word| word.1)
    }
}
