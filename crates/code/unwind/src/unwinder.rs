//! Walking a stack by rules, each of which is read once.

use ferf_abi::Cut;
use ferf_elf::FileOffset;
use foldhash::HashMap;

use crate::entry_code::has_returned_to_arguments;
use crate::rule::{self, Rule};
use crate::{Arch, Context, Framing, Lookup, Registers, Snapshot, Trail};

/// A `RuleSource` reads the rules of the objects that a process has mapped. It is asked once for each place.
pub trait RuleSource {
    type Object;

    fn read_rule(
        &self,
        object: &Self::Object,
        offset: FileOffset,
        lookup: Lookup,
        context: &mut Context,
    ) -> Rule;

    /// Returns whether the object is an ELF file, and not anonymous memory.
    fn is_file(object: &Self::Object) -> bool;
}

/// An `Unwound` is one function of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unwound {
    pub address: u64,
    pub kind: Landing,
}

/// A `Landing` says how a frame's address came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Landing {
    /// It is the instruction that was sampled or interrupted.
    Exact,
    /// It is the instruction after a call.
    Return,
    /// It is the start of the code that a signal handler or a fiber returns to, which never called it.
    Trampoline,
}

/// A `Visitor` takes a stack's frames, and may know how to get out of some that have no table.
pub trait Visitor {
    /// It is true if [`Self::take_over`] must see every frame, so that none can come from a [`Trail`].
    const SEES_REGISTERS: bool = false;

    /// Returns whether to go on.
    fn visit(&mut self, frame: Unwound) -> bool;

    /// Sees a frame before it is visited. `exact` is false if its address is a return address. If it knows the frame, it
    /// turns `registers` into the caller's and says how that went. A program counter of 0 ends the stack.
    fn take_over(&mut self, _registers: &mut Registers, _exact: bool) -> Option<Result<(), Cut>> {
        None
    }
}

impl<F: FnMut(Unwound) -> bool> Visitor for F {
    #[inline]
    fn visit(&mut self, frame: Unwound) -> bool {
        self(frame)
    }
}

/// A `RuleId` is a number for a rule of one [`Unwinder`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RuleId(pub(crate) u32);

/// An `Unwinder` holds one worker's rules.
pub struct Unwinder {
    pub(crate) rules: Vec<Rule>,
    numbers: HashMap<Rule, RuleId>,
    pub(crate) by_place: HashMap<(u32, FileOffset, Lookup), RuleId>,
    context: Box<Context>,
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

impl Unwinder {
    /// This is the rule for an address that is in no mapping.
    pub const UNMAPPED: RuleId = RuleId(0);

    /// Returns the rule at `offset`. `number` is any that tells the object from others.
    pub fn rule<S: RuleSource>(
        &mut self,
        source: &S,
        number: u32,
        object: &S::Object,
        offset: FileOffset,
        lookup: Lookup,
    ) -> RuleId {
        if let Some(&known) = self.by_place.get(&(number, offset, lookup)) {
            return known;
        }
        let rule = source.read_rule(object, offset, lookup, &mut self.context);
        let id = self.intern(rule);
        // A stack's words point all over the heap.
        if lookup != Lookup::Candidate || S::is_file(object) {
            self.by_place.insert((number, offset, lookup), id);
        }
        id
    }

    /// Returns the rule for generated code, given its instructions from the program counter on.
    pub fn rule_by_code(&mut self, arch: &Arch, code: &[u8], exact: bool) -> RuleId {
        self.intern((arch.by_code)(code, exact).map_or(Rule::FramePointer, Rule::Row))
    }

    fn intern(&mut self, rule: Rule) -> RuleId {
        *self.numbers.entry(rule).or_insert_with_key(|rule| {
            self.rules.push(rule.clone());
            RuleId(self.rules.len() as u32 - 1)
        })
    }

    /// Returns where in its own object a direct call leads, given its rule for [`Lookup::Call`].
    pub fn call_target(&self, rule: RuleId) -> Option<FileOffset> {
        if let Rule::DirectCall(target) = self.rules[rule.0 as usize] { Some(target) } else { None }
    }

    pub fn framing(&self, arch: &Arch, rule: RuleId) -> Framing {
        match &self.rules[rule.0 as usize] {
            Rule::Row(row) | Rule::StackSwitch(row) => row.framing(arch),
            Rule::Outermost | Rule::FiberStart => Framing::Outermost,
            _ => Framing::Unknown,
        }
    }

    /// Calls `visit` with each frame, from the innermost outwards, until it returns `false`. `rule_at` gets what
    /// [`Self::rule`] needs: an address, and what that is. `trail` only saves work.
    #[inline]
    pub fn unwind(
        &mut self,
        snapshot: &Snapshot,
        trail: &mut Trail,
        rule_at: impl FnMut(&mut Unwinder, u64, Lookup) -> RuleId,
        mut visit: impl FnMut(Unwound) -> bool,
    ) -> Result<(), Cut> {
        self.unwind_with(snapshot, trail, rule_at, &mut visit)
    }

    /// Works as [`Self::unwind`] does, for any [`Visitor`].
    #[inline]
    pub fn unwind_with<V: Visitor>(
        &mut self,
        snapshot: &Snapshot,
        trail: &mut Trail,
        mut rule_at: impl FnMut(&mut Unwinder, u64, Lookup) -> RuleId,
        visitor: &mut V,
    ) -> Result<(), Cut> {
        let (arch, mut registers) = (snapshot.arch, snapshot.registers);
        // Each frame's place depends on the one before, so the CPU would wait for memory once for each.
        snapshot.stack[..snapshot.stack.len().min(8 << 10)]
            .chunks(64)
            .for_each(|line| ferf_abi::prefetch(&line[0]));
        let (mut exact, mut by_pointer, mut elsewhere) = (true, false, false);
        // The stack pointer of the last frame, if that has no table and its return address is on the stack.
        let mut tableless = None;
        trail.start_walk();
        // Only the innermost frame can take no room, and what a damaged table says must end too.
        for depth in 0..snapshot.stack.len() / 8 + 4 {
            if !exact
                && !V::SEES_REGISTERS
                && let Some(mut rest) = trail.join(snapshot, &registers)
            {
                rest.all(|frame| visitor.visit(frame));
                return Ok(());
            }
            let address = registers.values[usize::from(arch.pc)];
            if let Some(stepped) = visitor.take_over(&mut registers, exact) {
                let kind = if exact { Landing::Exact } else { Landing::Return };
                if !visitor.visit(Unwound { address, kind }) {
                    return Ok(());
                }
                stepped?;
                if registers.get(arch.pc).ok_or(Cut::NoTable)? == 0 {
                    return Ok(());
                }
                (exact, by_pointer, tableless) = (false, false, None);
                trail.interrupt();
                continue;
            }
            let id = rule_at(
                self,
                address - u64::from(!exact),
                if exact { Lookup::Exact } else { Lookup::Return },
            );
            let rule = &self.rules[id.0 as usize];
            let kind = match rule {
                Rule::NotCode if depth > 0 => {
                    if has_returned_to_arguments(snapshot, registers.get(arch.sp)) {
                        return Ok(());
                    }
                    return self.finish_in_entry_code(snapshot, tableless, Cut::NoTable, rule_at, visitor);
                }
                _ if exact => Landing::Exact,
                Rule::Row(row) if row.signal => Landing::Trampoline,
                Rule::FiberStart => Landing::Trampoline,
                _ => Landing::Return,
            };
            if !visitor.visit(Unwound { address, kind }) {
                return Ok(());
            }
            if exact {
                trail.interrupt();
            } else {
                trail.pass(snapshot, &registers, Unwound { address, kind }, rule);
            }
            let has_link_on_stack = !exact || arch.link == arch.pc;
            tableless =
                registers.get(arch.sp).filter(|_| matches!(rule, Rule::FramePointer) && has_link_on_stack);
            let stepped = match rule {
                _ if snapshot.lacks_rules => return Err(Cut::Program32Bit),
                Rule::Outermost | Rule::FiberStart => {
                    trail.finish();
                    return Ok(());
                }
                // By the ABI, a chain of frame pointers ends with zero. Other code has zeros there by chance.
                Rule::FramePointer if by_pointer && registers.get(arch.fp) == Some(0) => return Ok(()),
                Rule::FramePointer => rule::follow_frame_pointer(snapshot, &mut registers),
                Rule::OtherStack => return Err(Cut::OtherStack),
                Rule::StackSwitch(_) if !rule::is_on_callers_stack(snapshot, &registers) => {
                    return Err(Cut::OtherStack);
                }
                Rule::Row(row) | Rule::StackSwitch(row) => row.apply(snapshot, &mut registers),
                Rule::NoFile => return Err(Cut::NoFile),
                Rule::NotCode if snapshot.stack.is_empty() => Err(Cut::Uncopied),
                Rule::NotCode | Rule::DirectCall(_) => Err(Cut::NoTable),
            };
            let caller = match stepped {
                Ok(caller) => caller,
                Err(_) if elsewhere => return Err(Cut::OtherStack),
                Err(why) => return self.finish_in_entry_code(snapshot, tableless, why, rule_at, visitor),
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
