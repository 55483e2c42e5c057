//! From a copy of a thread's registers and stack to its callers.
//!
//! Reading an unwind table is slow and applying what it says is fast, so each address is turned into a [`Rule`]
//! once. A rule restores every register that the table names, because any of them can hold a caller's frame.

mod aarch64;
mod entry_code;
mod rule;
mod sframe;
mod stored;
mod tables;
mod x86_64;

use ferf_abi::{Cut, Sample, Words};
use foldhash::HashMap;
use rule::{Row, Rule};
pub use sframe::SFrame;
pub(crate) use stored::StoredRules;
pub use stored::UsedRules;
pub(crate) use tables::Tables;

use crate::{FileOffset, Object, Source, Symbolizer};

/// Registers go by their DWARF numbers, and the program counter by the one after the general ones.
const REGISTERS: usize = 33;

type Inference = fn(&[u8]) -> Option<Row>;

/// What differs between the architectures.
#[derive(Debug)]
pub struct Arch {
    /// The register of each bit of perf's mask.
    sampled: &'static [Option<u8>],
    pc: u8,
    sp: u8,
    fp: u8,
    /// Where a call leaves its return address, or the table's column for that.
    link: u8,
    /// The bits of a return address that pointer authentication leaves alone.
    address_mask: u64,
    vendor: gimli::Vendor,
    /// Whether a frame pointer also tells where the caller's stack pointer was.
    frame_gives_sp: bool,
    /// The rule at a function's first instruction.
    at_entry: fn() -> Row,
    /// The rule that the instructions from the program counter on prove. The flag says whether it is an exact
    /// one, and not a return address.
    by_code: fn(&[u8], bool) -> Option<Row>,
    /// The rule that all of a function's instructions prove for any exact address in it, where they are easy to read.
    by_function: Option<Inference>,
    /// Whether these bytes end with a call.
    ends_with_call: fn(&[u8]) -> bool,
    /// Whether these bytes can end with a call of any kind.
    may_end_with_call: fn(&[u8]) -> bool,
    /// The distance from the end of these bytes to the target of the direct call that they end with.
    call_distance: fn(&[u8]) -> Option<i64>,
    /// Whether this code starts by clearing the frame pointer, which is how the ABI marks the outermost frame.
    clears_frame_pointer: fn(&[u8]) -> bool,
    /// [`Rule::Outermost`] or [`Rule::FiberStart`], if a return address leads to a library's code that is known as such.
    known_start: fn(&[u8]) -> Option<Rule>,
    /// The rule at an offset in a section of PLT stubs.
    in_plt: fn(&[u8], usize) -> Option<Row>,
}

impl Arch {
    /// By the name that `uname` gives it.
    pub fn named(name: &str) -> Option<&'static Arch> {
        match name {
            "x86_64" => Some(&x86_64::ARCH),
            "aarch64" | "arm64" => Some(&aarch64::ARCH),
            _ => None,
        }
    }

    /// By ELF's number for it.
    pub(crate) fn of_machine(number: u16) -> Option<&'static Arch> {
        match object::elf::Machine(number) {
            object::elf::EM_X86_64 => Some(&x86_64::ARCH),
            object::elf::EM_AARCH64 => Some(&aarch64::ARCH),
            _ => None,
        }
    }

    pub(crate) fn ends_with_call(&self, code: &[u8]) -> bool {
        (self.ends_with_call)(code)
    }
}

#[derive(Clone, Copy)]
struct Registers {
    values: [u64; REGISTERS],
    /// A bit for each.
    known: u64,
}

impl Registers {
    #[inline]
    fn get(&self, number: u8) -> Option<u64> {
        self.values.get(usize::from(number)).copied().filter(|_| self.known >> number & 1 != 0)
    }

    #[inline]
    fn set(&mut self, number: u8, value: Option<u64>) {
        self.values[usize::from(number)] = value.unwrap_or(0);
        self.known = self.known & !(1 << number) | u64::from(value.is_some()) << number;
    }
}

/// A thread at the moment of a sample.
pub struct Snapshot<'a> {
    arch: &'static Arch,
    registers: Registers,
    /// The address of `stack`.
    start: u64,
    stack: &'a [u8],
    /// Whether the copy took all the room that it had.
    full: bool,
    /// A 32-bit program, whose tables number the registers otherwise.
    is_32_bit: bool,
}

impl<'a> Snapshot<'a> {
    /// `mask` is the event's `sample_regs_user`. `None` for a thread of the kernel's own.
    pub fn new(
        arch: &'static Arch,
        mask: u64,
        details: &ferf_abi::sample::Details<'a>,
    ) -> Option<Snapshot<'a>> {
        let sampled = details.user_regs?;
        let registers = Self::registers(arch, mask, &sampled.values);
        registers.get(arch.pc).filter(|&pc| pc != 0)?;
        Some(Snapshot {
            arch,
            registers,
            start: registers.get(arch.sp)?,
            stack: details.user_stack,
            full: details.user_stack.len() as u64 == details.user_stack_room
                && !details.user_stack.is_empty(),
            is_32_bit: sampled.abi & 1 != 0,
        })
    }

    /// For a sample of AMD's IBS, where the kernel has replaced the program counter with the sampled address, and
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

    fn registers(arch: &Arch, mask: u64, values: &Words) -> Registers {
        let mut registers = Registers { values: [0; REGISTERS], known: 0 };
        let numbers = arch.sampled.iter().enumerate().filter(|(bit, _)| mask >> bit & 1 != 0);
        for ((_, number), value) in numbers.zip(values.iter()) {
            number.inspect(|&number| registers.set(number, Some(value)));
        }
        registers
    }

    #[inline]
    fn read(&self, address: u64) -> Result<u64, Cut> {
        let distance = address.wrapping_sub(self.start);
        let bytes = usize::try_from(distance).ok().and_then(|at| self.stack.get(at..)?.first_chunk());
        bytes.map(|&bytes| u64::from_le_bytes(bytes)).ok_or_else(|| self.why_unread(distance))
    }

    #[cold]
    fn why_unread(&self, distance: u64) -> Cut {
        const USUAL_STACK: u64 = 8 << 20;
        match distance {
            USUAL_STACK.. => Cut::NoTable,
            _ if self.full => Cut::TooDeep,
            _ => Cut::Uncopied,
        }
    }

    /// Whether a signal that interrupted code at this stack pointer was handled on the same stack.
    fn adjoins(&self, sp: u64) -> bool {
        const LARGEST_SIGNAL_FRAME: u64 = 32 << 10;
        sp.wrapping_sub(self.start) < self.stack.len() as u64 + LARGEST_SIGNAL_FRAME
    }
}

/// One function of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unwound {
    pub address: u64,
    pub kind: Landing,
}

/// How a frame's address came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Landing {
    /// The instruction that was sampled or interrupted.
    Exact,
    /// The instruction after a call.
    Return,
    /// The start of the code that a signal handler or a fiber returns to, which never called it.
    Trampoline,
}

/// What an address is, when its rule is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Lookup {
    /// The instruction that was sampled or interrupted.
    Exact,
    /// The byte before a return address.
    Return,
    /// The byte before a word from the stack. Unless that can be a return address, it has [`Unwinder::UNMAPPED`].
    Candidate,
    /// The last byte of a call, to ask [`Unwinder::call_target`] about.
    Call,
}

/// A number for a rule of one [`Unwinder`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RuleId(u32);

/// One worker's rules.
pub struct Unwinder {
    rules: Vec<Rule>,
    numbers: HashMap<Rule, RuleId>,
    by_place: HashMap<(u32, FileOffset, Lookup), RuleId>,
    context: Box<gimli::UnwindContext<usize>>,
}

impl Default for Unwinder {
    fn default() -> Unwinder {
        Unwinder {
            rules: vec![Rule::NotCode],
            numbers: HashMap::default(),
            by_place: HashMap::default(),
            context: Box::default(),
        }
    }
}

/// What a frame-pointer chain makes of the function at an address.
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

impl Unwinder {
    /// The rule for an address that is in no mapping.
    pub const UNMAPPED: RuleId = RuleId(0);

    /// The rule at `offset`. `number` is any that tells the object from others.
    pub fn rule(
        &mut self,
        symbolizer: &Symbolizer,
        (number, object): (u32, &Object),
        offset: FileOffset,
        lookup: Lookup,
    ) -> RuleId {
        if let Some(&known) = self.by_place.get(&(number, offset, lookup)) {
            return known;
        }
        let stored = object.stored_content().and_then(|stored| stored.rules.get(offset, lookup)).cloned();
        let rule =
            stored.unwrap_or_else(|| tables::rule_at(symbolizer, object, offset, lookup, &mut self.context));
        let id = self.intern(rule);
        // A stack's words point all over the heap.
        if lookup != Lookup::Candidate || matches!(object.source, Source::File | Source::Vdso) {
            self.by_place.insert((number, offset, lookup), id);
        }
        id
    }

    /// The rule for generated code, given its instructions from the program counter on.
    pub fn rule_by_code(&mut self, arch: &Arch, code: &[u8], exact: bool) -> RuleId {
        self.intern((arch.by_code)(code, exact).map_or(Rule::FramePointer, Rule::Row))
    }

    fn intern(&mut self, rule: Rule) -> RuleId {
        *self.numbers.entry(rule).or_insert_with_key(|rule| {
            self.rules.push(rule.clone());
            RuleId(self.rules.len() as u32 - 1)
        })
    }

    /// Where in its own object a direct call leads, given its rule for [`Lookup::Call`].
    pub fn call_target(&self, rule: RuleId) -> Option<FileOffset> {
        if let Rule::DirectCall(target) = self.rules[rule.0 as usize] { Some(target) } else { None }
    }

    pub fn framing(&self, arch: &Arch, rule: RuleId) -> Framing {
        match &self.rules[rule.0 as usize] {
            Rule::Row(row) => row.framing(arch),
            Rule::Outermost | Rule::FiberStart => Framing::Outermost,
            _ => Framing::Unknown,
        }
    }

    /// Calls `visit` with each frame, from the innermost outwards, until it returns `false`. `rule_at` gets what
    /// [`Self::rule`] needs: an address, and what that is.
    #[inline]
    pub fn unwind(
        &mut self,
        snapshot: &Snapshot,
        mut rule_at: impl FnMut(&mut Unwinder, u64, Lookup) -> RuleId,
        mut visit: impl FnMut(Unwound) -> bool,
    ) -> Result<(), Cut> {
        let (arch, mut registers) = (snapshot.arch, snapshot.registers);
        // Each frame's place depends on the one before, so the CPU would wait for memory once for each.
        snapshot.stack.iter().step_by(64).take(128).for_each(ferf_abi::prefetch);
        let (mut exact, mut by_pointer, mut elsewhere) = (true, false, false);
        // The stack pointer of the last frame, if that has no table and its return address is on the stack.
        let mut tableless = None;
        // Only the innermost frame can take no room, and what a damaged table says must end too.
        for depth in 0..snapshot.stack.len() / 8 + 4 {
            let address = registers.values[usize::from(arch.pc)];
            let id = rule_at(
                self,
                address - u64::from(!exact),
                if exact { Lookup::Exact } else { Lookup::Return },
            );
            let rule = &self.rules[id.0 as usize];
            let kind = match rule {
                Rule::NotCode if depth > 0 => {
                    return self.finish_in_entry_code(snapshot, (tableless, Cut::NoTable), rule_at, visit);
                }
                _ if exact => Landing::Exact,
                Rule::Row(row) if row.signal => Landing::Trampoline,
                Rule::FiberStart => Landing::Trampoline,
                _ => Landing::Return,
            };
            if !visit(Unwound { address, kind }) {
                return Ok(());
            }
            let has_link_on_stack = !exact || arch.link == arch.pc;
            tableless =
                registers.get(arch.sp).filter(|_| matches!(rule, Rule::FramePointer) && has_link_on_stack);
            let stepped = match rule {
                _ if snapshot.is_32_bit => return Err(Cut::Program32Bit),
                Rule::Outermost | Rule::FiberStart => return Ok(()),
                // By the ABI, a chain of frame pointers ends with zero. Other code has zeros there by chance.
                Rule::FramePointer if by_pointer && registers.get(arch.fp) == Some(0) => return Ok(()),
                Rule::FramePointer => rule::follow_frame_pointer(snapshot, &mut registers),
                Rule::Row(row) => row.apply(snapshot, &mut registers),
                Rule::NoFile => return Err(Cut::NoFile),
                Rule::NotCode if snapshot.stack.is_empty() => Err(Cut::Uncopied),
                Rule::NotCode | Rule::DirectCall(_) => Err(Cut::NoTable),
            };
            let caller = match stepped {
                Ok(caller) => caller,
                Err(_) if elsewhere => return Err(Cut::OtherStack),
                Err(why) => return self.finish_in_entry_code(snapshot, (tableless, why), rule_at, visit),
            };
            if caller == 0 {
                // A copy can be as short as this only if the kernel was replacing the program.
                return if depth > 0 { Ok(()) } else { Err(Cut::Uncopied) };
            }
            registers.set(arch.pc, Some(caller));
            by_pointer = *rule == Rule::FramePointer;
            exact = matches!(rule, Rule::Row(row) if row.signal);
            elsewhere |= exact && !registers.get(arch.sp).is_some_and(|sp| snapshot.adjoins(sp));
        }
        Err(Cut::NoTable)
    }
}
