//! How to get from a function's registers to its caller's.

use ferf_abi::Cut;
use ferf_elf::FileOffset;
use gimli::{EvaluationResult, Location, Value};

use crate::snapshot::Registers;
use crate::{Arch, Snapshot};

/// A `Lookup` says what an address is, when its rule is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Lookup {
    /// It is the instruction that was sampled or interrupted.
    Exact,
    /// It is the byte before a return address.
    Return,
    /// It is the byte before a word from the stack. Unless that can be a return address, it has
    /// [`crate::Unwinder::UNMAPPED`].
    Candidate,
    /// It is the last byte of a call, to ask [`crate::Unwinder::call_target`] about.
    Call,
}

/// A `Framing` says what a frame-pointer chain makes of the function at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// It has a frame, so the chain goes on to its caller.
    Framed,
    /// It has none just then, so the chain skips its caller.
    Frameless,
    Outermost,
    /// No table says.
    Unknown,
}

/// A `Rule` says how to get from an instruction to its caller, or why there is no way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    Row(Row),
    /// The function may have moved to another stack than its caller's. Otherwise the row holds.
    StackSwitch(Row),
    /// The function's callers are on another stack, or nothing says whether they are.
    OtherStack,
    /// It is code without a table.
    FramePointer,
    /// The address is where a thread starts.
    Outermost,
    /// The address is what a fiber's first function returns to. No call has led from there.
    FiberStart,
    NoFile,
    /// It is data, or no mapping at all.
    NotCode,
    /// It is the answer to [`Lookup::Call`], with the call's target.
    DirectCall(FileOffset),
}

/// A `Base` is the canonical frame address: the caller's stack pointer before its call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Register(u8, i64),
    Expression(Box<[u8]>),
}

/// A `Saved` says where the caller's value of a register is. Offsets are from the [`Base`], and expressions start with
/// it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Saved {
    At(i64),
    Is(i64),
    In(u8),
    AtExpression(Box<[u8]>),
    IsExpression(Box<[u8]>),
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Row {
    pub base: Base,
    /// The registers that are left out have not changed.
    pub saved: Box<[(u8, Saved)]>,
    /// It is the register that then holds the caller's program counter.
    pub link: u8,
    /// The "caller" was interrupted by a signal.
    pub signal: bool,
}

impl Row {
    /// Makes a frame of `size` bytes above the stack pointer.
    pub(crate) fn plain(arch: &Arch, size: i64, saved: &[(u8, i64)]) -> Row {
        Row {
            base: Base::Register(arch.sp, size),
            saved: saved.iter().map(|&(register, offset)| (register, Saved::At(offset))).collect(),
            link: arch.link,
            signal: false,
        }
    }

    /// Makes the kernel's signal frame, with these registers one after another from `offset` above the stack pointer.
    pub(crate) fn signal(arch: &Arch, offset: i64, registers: impl IntoIterator<Item = u8>) -> Row {
        let saved: Vec<(u8, i64)> = registers.into_iter().zip((offset..).step_by(8)).collect();
        Row { link: arch.pc, signal: true, ..Row::plain(arch, 0, &saved) }
    }

    fn saves(&self, register: u8) -> Option<&Saved> {
        self.saved.iter().find(|(number, _)| *number == register).map(|(_, saved)| saved)
    }

    pub(crate) fn framing(&self, arch: &Arch) -> Framing {
        // Nothing else in a frame-pointer chain says that it is a 32-bit program's.
        let arch = arch.compat.filter(|compat| self.link == compat.link).unwrap_or(arch);
        let framed = match self.base {
            _ if self.signal => return Framing::Unknown,
            _ if arch.link != arch.pc => self.saves(arch.link).is_some(),
            // Go's tables never name the frame pointer, and are the only ones with this rule for the stack pointer. A Go
            // function saves the frame pointer if it takes any room beyond its return address.
            Base::Register(_, size) if self.saves(arch.sp) == Some(&Saved::Is(0)) => {
                size > arch.word_size.into()
            }
            Base::Register(register, _) => register == arch.fp,
            Base::Expression(_) => self.saves(arch.fp).is_some(),
        };
        if framed { Framing::Framed } else { Framing::Frameless }
    }

    #[inline]
    fn base(&self, snapshot: &Snapshot, registers: &Registers) -> Result<u64, Cut> {
        match &self.base {
            Base::Register(register, offset) => match registers.get(*register) {
                Some(value) => Ok(value.wrapping_add_signed(*offset)),
                None => self.base_without(*register, snapshot, registers),
            },
            Base::Expression(code) => evaluate(code, None, snapshot, registers),
        }
    }

    #[cold]
    fn base_without(&self, register: u8, snapshot: &Snapshot, registers: &Registers) -> Result<u64, Cut> {
        let arch = snapshot.arch;
        match (self.saves(arch.fp), registers.get(arch.fp)) {
            // After a step by frame pointer on arm64, only this function's own frame record is known.
            (Some(Saved::At(offset)), Some(fp)) if register == arch.sp => Ok(fp.wrapping_sub(*offset as u64)),
            _ if register == arch.sp => Err(Cut::NoTable),
            _ => Err(snapshot.why_unread(0)),
        }
    }

    /// Turns `registers` into the caller's, and returns its program counter.
    #[inline]
    pub(crate) fn apply(&self, snapshot: &Snapshot, registers: &mut Registers) -> Result<u64, Cut> {
        let (arch, base) = (snapshot.arch, self.base(snapshot, registers)?);
        if !self.signal && registers.get(arch.sp).is_some_and(|sp| base < sp) {
            return Err(Cut::NoTable);
        }
        // Most rows only load from the stack, and need no copy.
        let before = if self.saved.iter().all(|(_, saved)| matches!(saved, Saved::At(_))) {
            None
        } else {
            Some(*registers)
        };
        registers.set(arch.sp, Some(base));
        registers.set(arch.pc, None);
        for (register, saved) in &self.saved {
            let value = match (saved, &before) {
                // Tables go on naming a slot after an epilogue has popped it, and the copy starts above that.
                (Saved::At(offset), _) if base.wrapping_add_signed(*offset) < snapshot.start => continue,
                (Saved::At(offset), _) => snapshot.read(base.wrapping_add_signed(*offset)),
                (Saved::Is(offset), _) => Ok(base.wrapping_add_signed(*offset)),
                (Saved::In(other), Some(before)) => before.get(*other).ok_or(Cut::NoTable),
                (Saved::AtExpression(code), Some(before)) => {
                    match evaluate(code, Some(base), snapshot, before) {
                        Ok(address) if address < snapshot.start => continue,
                        address => address.and_then(|address| snapshot.read(address)),
                    }
                }
                (Saved::IsExpression(code), Some(before)) => evaluate(code, Some(base), snapshot, before),
                _ => Err(Cut::NoTable),
            };
            registers.set(*register, if *register == self.link { Some(value?) } else { value.ok() });
        }
        let caller = registers.get(self.link).ok_or(Cut::NoTable)?;
        // A link register is the caller's no longer, so no function can find itself in it again.
        registers.set(self.link, None);
        Ok(caller & arch.address_mask)
    }
}

/// Returns whether a function with [`Rule::StackSwitch`] is still on its caller's stack. Such a function has a small frame, and
/// leaves the frame pointer behind when it moves.
pub(crate) fn is_on_callers_stack(snapshot: &Snapshot, registers: &Registers) -> bool {
    const LARGEST_FRAME: u64 = 512;
    let sp = registers.get(snapshot.arch.sp).unwrap_or(snapshot.start);
    // On arm64, Go's frame pointer is a word below the stack pointer.
    registers.get(snapshot.arch.fp).is_some_and(|fp| fp.wrapping_add(8).wrapping_sub(sp) <= LARGEST_FRAME)
}

/// All architectures keep the caller's frame pointer where the frame pointer points, and the return address after.
pub(crate) fn follow_frame_pointer(snapshot: &Snapshot, registers: &mut Registers) -> Result<u64, Cut> {
    let (arch, word) = (snapshot.arch, snapshot.word_size());
    let lowest = registers.get(arch.sp).unwrap_or(snapshot.start);
    let frame =
        registers.get(arch.fp).filter(|&fp| fp >= lowest && fp & (word - 1) == 0).ok_or(Cut::NoTable)?;
    let (outer, caller) = (snapshot.read(frame)?, snapshot.read(frame.wrapping_add(word))?);
    if outer == frame {
        return Err(Cut::NoTable);
    }
    registers.set(arch.fp, Some(outer));
    registers.set(arch.sp, arch.frame_gives_sp.then_some(frame.wrapping_add(2 * word)));
    registers.set(arch.link, None);
    Ok(caller & arch.address_mask)
}

#[inline(never)]
fn evaluate(code: &[u8], base: Option<u64>, snapshot: &Snapshot, registers: &Registers) -> Result<u64, Cut> {
    let encoding =
        gimli::Encoding { address_size: snapshot.arch.word_size, format: gimli::Format::Dwarf32, version: 4 };
    let mut evaluation =
        gimli::Expression(gimli::EndianSlice::new(code, gimli::LittleEndian)).evaluation(encoding);
    evaluation.set_max_iterations(256);
    if let Some(base) = base {
        evaluation.set_initial_value(base);
    }
    let mut state = evaluation.evaluate();
    loop {
        state = match state.map_err(|_| Cut::NoTable)? {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. } => evaluation
                .resume_with_memory(Value::Generic(snapshot.read(address)? & u64::MAX >> (64 - 8 * size))),
            EvaluationResult::RequiresRegister { register, .. } => {
                let value = u8::try_from(register.0).ok().and_then(|number| registers.get(number));
                evaluation.resume_with_register(Value::Generic(value.ok_or(Cut::NoTable)?))
            }
            _ => return Err(Cut::NoTable),
        };
    }
    match evaluation.as_result() {
        [gimli::Piece { location: Location::Address { address }, .. }] => Ok(*address),
        _ => Err(Cut::NoTable),
    }
}
