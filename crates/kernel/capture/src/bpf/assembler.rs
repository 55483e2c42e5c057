//! Enough of BPF's instruction set for ferf's own programs.

use std::os::fd::{AsRawFd, OwnedFd};

#[derive(Clone, Copy)]
pub(crate) struct Register(u8);

pub(crate) const R0: Register = Register(0);
pub(crate) const R1: Register = Register(1);
pub(crate) const R2: Register = Register(2);
pub(crate) const R3: Register = Register(3);
pub(crate) const R4: Register = Register(4);
pub(crate) const R5: Register = Register(5);
pub(crate) const R6: Register = Register(6);
pub(crate) const R7: Register = Register(7);
pub(crate) const R8: Register = Register(8);
pub(crate) const R9: Register = Register(9);
pub(crate) const FRAME: Register = Register(10);

#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Add = 0x00,
    Subtract = 0x10,
    And = 0x50,
    ShiftLeft = 0x60,
    ShiftRight = 0x70,
    Set = 0xb0,
}

#[derive(Clone, Copy)]
pub(crate) enum Test {
    Equal = 0x10,
    Above = 0x20,
    Unequal = 0x50,
    Below = 0xa0,
    /// This compares signed numbers.
    Less = 0xc0,
}

#[derive(Clone, Copy)]
pub(crate) enum Width {
    U32 = 0x00,
    U8 = 0x10,
    U64 = 0x18,
}

#[derive(Clone, Copy)]
pub(crate) enum Helper {
    Lookup = 1,
    Update = 2,
    Delete = 3,
    MonotonicTime = 5,
    TailCall = 12,
    CurrentTask = 14,
    Output = 25,
    TaskAddress = 35,
    ReadUser = 112,
    ReadKernel = 113,
    ReadUserString = 114,
    TaskInNamespace = 120,
    RingOutput = 130,
    TypedTask = 158,
    UserRegisters = 175,
}

#[derive(Clone, Copy)]
pub(crate) struct Label(usize);

/// This is `struct bpf_insn`.
#[repr(C)]
pub(crate) struct Instruction {
    code: u8,
    registers: u8,
    offset: i16,
    immediate: i32,
}

#[derive(Default)]
pub(crate) struct Assembler {
    code: Vec<Instruction>,
    /// It is indexed by label.
    places: Vec<usize>,
    jumps: Vec<(usize, Label)>,
}

impl Assembler {
    fn emit(&mut self, code: u8, to: Register, from: Register, offset: i16, immediate: i32) -> &mut Self {
        let registers = if cfg!(target_endian = "big") { to.0 << 4 | from.0 } else { from.0 << 4 | to.0 };
        self.code.push(Instruction { code, registers, offset, immediate });
        self
    }

    pub fn label(&mut self) -> Label {
        self.places.push(0);
        Label(self.places.len() - 1)
    }

    pub fn place(&mut self, label: Label) -> &mut Self {
        self.places[label.0] = self.code.len();
        self
    }

    pub fn apply(&mut self, operation: Operation, to: Register, value: i32) -> &mut Self {
        self.emit(0x07 | operation as u8, to, R0, 0, value)
    }

    pub fn combine(&mut self, operation: Operation, to: Register, from: Register) -> &mut Self {
        self.emit(0x0f | operation as u8, to, from, 0, 0)
    }

    pub fn set(&mut self, to: Register, value: i32) -> &mut Self {
        self.apply(Operation::Set, to, value)
    }

    /// Leaves the upper half zero.
    pub fn set_lower(&mut self, to: Register, value: u32) -> &mut Self {
        self.emit(0x04 | Operation::Set as u8, to, R0, 0, value as i32)
    }

    pub fn set_wide(&mut self, to: Register, value: u64) -> &mut Self {
        self.emit(0x18, to, R0, 0, value as i32).emit(0, R0, R0, 0, (value >> 32) as i32)
    }

    pub fn copy(&mut self, to: Register, from: Register) -> &mut Self {
        self.combine(Operation::Set, to, from)
    }

    pub fn address(&mut self, to: Register, base: Register, offset: i16) -> &mut Self {
        self.copy(to, base).apply(Operation::Add, to, offset.into())
    }

    pub fn map(&mut self, to: Register, map: &OwnedFd) -> &mut Self {
        // As a source, 1 says that the value is a map's descriptor.
        self.emit(0x18, to, R1, 0, map.as_raw_fd()).emit(0, R0, R0, 0, 0)
    }

    pub fn load(&mut self, width: Width, to: Register, base: Register, offset: i16) -> &mut Self {
        self.emit(0x61 | width as u8, to, base, offset, 0)
    }

    pub fn store(&mut self, width: Width, base: Register, offset: i16, from: Register) -> &mut Self {
        self.emit(0x63 | width as u8, base, from, offset, 0)
    }

    pub fn store_value(&mut self, width: Width, base: Register, offset: i16, value: i32) -> &mut Self {
        self.emit(0x62 | width as u8, base, R0, offset, value)
    }

    pub fn jump_if(&mut self, register: Register, test: Test, value: i32, to: Label) -> &mut Self {
        self.jumps.push((self.code.len(), to));
        self.emit(0x05 | test as u8, register, R0, 0, value)
    }

    pub fn jump_if_register(
        &mut self,
        register: Register,
        test: Test,
        other: Register,
        to: Label,
    ) -> &mut Self {
        self.jumps.push((self.code.len(), to));
        self.emit(0x0d | test as u8, register, other, 0, 0)
    }

    pub fn jump(&mut self, to: Label) -> &mut Self {
        self.jumps.push((self.code.len(), to));
        self.emit(0x05, R0, R0, 0, 0)
    }

    pub fn call(&mut self, helper: Helper) -> &mut Self {
        self.emit(0x85, R0, R0, 0, helper as i32)
    }

    /// Ends the program at `end`. It returns 1, because 0 would drop the sample, or hide a tracepoint's hit from every event.
    pub fn finish(mut self, end: Label) -> Vec<Instruction> {
        self.place(end).set(R0, 1).emit(0x95, R0, R0, 0, 0);
        for (at, label) in self.jumps {
            self.code[at].offset = (self.places[label.0] as isize - at as isize - 1) as i16;
        }
        self.code
    }
}
