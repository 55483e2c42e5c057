//! The registers and the copy of the stack that a sample has.

use ferf_abi::{Cut, Sample};

use crate::Arch;

/// Registers go by their DWARF numbers, and the program counter by the one after the general ones.
pub(crate) const REGISTERS: usize = 33;

/// `Registers` are a frame's, by their DWARF numbers. Those that unwinding could not restore have no value.
#[derive(Clone, Copy)]
pub struct Registers {
    pub(crate) values: [u64; REGISTERS],
    /// Each known register has a bit here.
    known: u64,
}

impl Registers {
    #[inline]
    pub fn get(&self, number: u8) -> Option<u64> {
        self.values.get(usize::from(number)).copied().filter(|_| self.known >> number & 1 != 0)
    }

    #[inline]
    pub fn set(&mut self, number: u8, value: Option<u64>) {
        self.values[usize::from(number)] = value.unwrap_or(0);
        self.known = self.known & !(1 << number) | u64::from(value.is_some()) << number;
    }
}

/// A `Snapshot` is a thread at the moment of a sample.
pub struct Snapshot<'a> {
    pub(crate) arch: &'static Arch,
    pub(crate) registers: Registers,
    /// It is the address of `stack`.
    pub(crate) start: u64,
    pub(crate) stack: &'a [u8],
    /// It is true if the copy took all the room that it had.
    full: bool,
    /// It has the bits of a word on the stack.
    word_mask: u64,
    /// It is true for a 32-bit program that cannot be unwound.
    pub(crate) lacks_rules: bool,
    is_blocked: bool,
}

impl<'a> Snapshot<'a> {
    /// `mask` is the event's `sample_regs_user`. Returns `None` for a thread of the kernel's own.
    pub fn new(
        arch: &'static Arch,
        mask: u64,
        details: &ferf_abi::sample::Details<'a>,
    ) -> Option<Snapshot<'a>> {
        let sampled = details.user_regs?;
        let is_32_bit = sampled.abi & 1 != 0;
        let arch = arch.compat.filter(|_| is_32_bit).unwrap_or(arch);
        let word_mask = u64::MAX >> (64 - 8 * arch.word_size);
        let registers = Self::registers(arch, mask, sampled.values.iter().map(|value| value & word_mask));
        registers.get(arch.pc).filter(|&pc| pc != 0)?;
        Some(Snapshot {
            arch,
            registers,
            start: registers.get(arch.sp)?,
            stack: details.user_stack,
            full: details.user_stack.len() as u64 == details.user_stack_room
                && !details.user_stack.is_empty(),
            word_mask,
            lacks_rules: is_32_bit && arch.word_size == 8,
            is_blocked: false,
        })
    }

    /// Returns the architecture of the thread's program.
    pub fn arch(&self) -> &'static Arch {
        self.arch
    }

    /// Returns the program counter, if the program is a 32-bit one that can be unwound.
    #[inline]
    pub fn pc_of_32_bit(&self) -> Option<u64> {
        self.registers.get(self.arch.pc).filter(|_| self.arch.word_size == 4)
    }

    /// Makes unwinding end after the first frame, with [`Cut::Program32Bit`].
    pub fn mark_as_lacking_rules(&mut self) {
        self.lacks_rules = true;
    }

    #[inline]
    pub(crate) fn word_size(&self) -> u64 {
        self.arch.word_size.into()
    }

    /// Makes one of a 64-bit thread from registers by their numbers, and the stack from the stack pointer on.
    pub fn of_registers(arch: &'static Arch, values: &[(u8, u64)], stack: &'a [u8]) -> Snapshot<'a> {
        let mut registers = Registers { values: [0; REGISTERS], known: 0 };
        values.iter().for_each(|&(number, value)| registers.set(number, Some(value)));
        Snapshot {
            arch,
            registers,
            start: registers.values[usize::from(arch.sp)],
            stack,
            full: false,
            word_mask: u64::MAX,
            lacks_rules: false,
            is_blocked: false,
        }
    }

    /// Mends a sample of AMD's IBS, where the kernel has replaced the program counter with the sampled address, and
    /// left the other registers and the stack as they were at the later interrupt. The kernel's own call chain starts
    /// with the program counter that goes with those. Returns whether all is of one moment now.
    pub fn move_to_interrupt(&mut self, sample: &Sample) -> bool {
        match sample.interrupted_user_ip() {
            _ if !sample.has_precise_user_ip() => true,
            Some(pc @ 1..) => {
                self.registers.set(self.arch.pc, Some(pc));
                true
            }
            _ => false,
        }
    }

    fn registers(arch: &Arch, mask: u64, values: impl Iterator<Item = u64>) -> Registers {
        let mut registers = Registers { values: [0; REGISTERS], known: 0 };
        let numbers = arch.sampled.iter().enumerate().filter(|(bit, _)| mask >> bit & 1 != 0);
        for ((_, number), value) in numbers.zip(values) {
            if let Some(number) = *number {
                registers.set(number, Some(value));
            }
        }
        registers
    }

    /// Makes one of a 64-bit thread of which only these three registers are known, or only the first two.
    pub fn of_blocked(
        arch: &'static Arch,
        pc: u64,
        sp: u64,
        fp: Option<u64>,
        stack: &'a [u8],
    ) -> Snapshot<'a> {
        let mut snapshot = Snapshot::of_registers(arch, &[(arch.pc, pc), (arch.sp, sp)], stack);
        snapshot.registers.set(arch.fp, fp);
        Snapshot { is_blocked: true, ..snapshot }
    }

    /// Returns whether the thread is still where this shows it.
    pub fn is_blocked(&self) -> bool {
        self.is_blocked
    }

    /// Returns the registers of the innermost frame.
    pub fn sampled_registers(&self) -> &Registers {
        &self.registers
    }

    /// Returns the word that the stack had at an address, or why the copy lacks it.
    #[inline]
    pub fn read(&self, address: u64) -> Result<u64, Cut> {
        let distance = address.wrapping_sub(self.start);
        let bytes = usize::try_from(distance).ok().and_then(|at| self.stack.get(at..)?.first_chunk());
        bytes.map_or_else(
            || self.read_at_end(distance),
            |&bytes| Ok(u64::from_le_bytes(bytes) & self.word_mask),
        )
    }

    /// A 32-bit program's word can be whole where fewer than eight bytes are left.
    #[cold]
    fn read_at_end(&self, distance: u64) -> Result<u64, Cut> {
        let bytes = usize::try_from(distance).ok().and_then(|at| self.stack.get(at..)?.first_chunk());
        let word = bytes.filter(|_| self.arch.word_size == 4).map(|&bytes| u32::from_le_bytes(bytes).into());
        word.ok_or_else(|| self.why_unread(distance))
    }

    #[cold]
    pub(crate) fn why_unread(&self, distance: u64) -> Cut {
        const USUAL_STACK: u64 = 8 << 20;
        match distance {
            USUAL_STACK.. => Cut::NoTable,
            _ if self.full => Cut::TooDeep,
            _ => Cut::Uncopied,
        }
    }

    /// Returns whether a signal that interrupted code at this stack pointer was handled on the same stack.
    pub(crate) fn adjoins(&self, sp: u64) -> bool {
        const LARGEST_SIGNAL_FRAME: u64 = 32 << 10;
        sp.wrapping_sub(self.start) < self.stack.len() as u64 + LARGEST_SIGNAL_FRAME
    }
}
