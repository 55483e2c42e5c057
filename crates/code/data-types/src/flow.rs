//! What each register points to, at each instruction of a function.

use std::collections::BTreeSet;

use ferf_disassembly::{Effect, Memory, Operation};

use crate::entries::Die;
use crate::variables::{Function, Location, Variable};
use crate::{Access, DataTypes};

const STACK_POINTER: usize = 7;
/// The System V ABI lets a callee change all registers but `rbx`, `rbp`, `rsp` and `r12` to `r15`.
const CALLER_SAVED: u16 = 0b0000_1111_0011_0111;
/// glibc keeps the stack protector's value here, in each thread's storage.
const CANARY: i64 = 0x28;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pointer {
    /// It points so far into a value of that type.
    Into(Die, i64),
    /// It points so far from the stack pointer before the call.
    InFrame(i64),
    At(u64),
}

impl Pointer {
    fn plus(self, distance: i64) -> Pointer {
        match self {
            Pointer::Into(whole, offset) => Pointer::Into(whole, offset.wrapping_add(distance)),
            Pointer::InFrame(offset) => Pointer::InFrame(offset.wrapping_add(distance)),
            Pointer::At(address) => Pointer::At(address.wrapping_add_signed(distance)),
        }
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
struct State {
    registers: [Option<Pointer>; 16],
    /// These pointers have been put aside at those offsets in the frame.
    spilled: Vec<(i64, Pointer)>,
}

impl State {
    /// Keeps what `other` agrees with, and returns whether anything was lost.
    fn meet(&mut self, other: &State) -> bool {
        let before = self.clone();
        self.registers
            .iter_mut()
            .zip(other.registers)
            .for_each(|(own, other)| *own = own.filter(|&own| Some(own) == other));
        self.spilled.retain(|slot| other.spilled.contains(slot));
        *self != before
    }

    fn register(&self, number: u8) -> Option<Pointer> {
        self.registers[usize::from(number)]
    }

    /// Returns where an operand is. An index is taken to count whole elements, so it leaves the member as it is.
    fn target(&self, memory: Memory) -> Option<Pointer> {
        let index = memory.index.filter(|_| memory.scale == 1).and_then(|index| self.register(index));
        let base = match memory.base.map(|base| self.register(base)) {
            _ if memory.is_thread_local => None,
            None => Some(Pointer::At(0)),
            // A small constant is an index, whichever register holds it.
            Some(Some(Pointer::At(_)) | None) if matches!(index, Some(Pointer::Into(..))) => index,
            Some(base) => base.or(index),
        };
        base.map(|base| base.plus(memory.displacement))
    }
}

struct Follower<'a> {
    types: &'a DataTypes,
    variables: &'a [Variable],
}

impl Follower<'_> {
    fn live(&self, address: u64) -> impl DoubleEndedIterator<Item = &Variable> {
        self.variables.iter().filter(move |variable| variable.addresses.contains(&address))
    }

    /// Adds what the debug information says of the registers. Of several pointers to one place, that to the largest type says most.
    fn with_variables(&self, mut state: State, address: u64) -> State {
        let (entries, mut largest) = (&self.types.entries, [0; 16]);
        for variable in self.live(address) {
            let Location::Register(number, added) = variable.location else { continue };
            let (number, Some(whole)) = (usize::from(number), entries.pointee(variable.its_type)) else {
                continue;
            };
            if !matches!(state.registers[number], Some(Pointer::InFrame(_)))
                && entries.size(whole) > largest[number]
            {
                (state.registers[number], largest[number]) =
                    (Some(Pointer::Into(whole, added.wrapping_neg())), entries.size(whole));
            }
        }
        state
    }

    /// Returns the type that a pointer leads into, and how far.
    fn typed(&self, state: &State, address: u64, pointer: Pointer) -> Option<(Die, u64)> {
        let entries = &self.types.entries;
        let within = |whole: Die, offset: u64| {
            let element = entries.element(whole).filter(|_| offset < entries.size(whole))?;
            Some((element, offset.checked_rem(entries.size(element))?))
        };
        let of_variable = |variable: &Variable| {
            let start = match variable.location {
                Location::InFrame(offset) => Pointer::InFrame(offset),
                Location::Relative(number, offset) => state.register(number)?.plus(offset),
                Location::At(address) => Pointer::At(address),
                Location::Register(..) => return None,
            };
            match (start, pointer) {
                (Pointer::InFrame(start), Pointer::InFrame(offset)) => {
                    within(variable.its_type, offset.wrapping_sub(start) as u64)
                }
                (Pointer::At(start), Pointer::At(target)) => {
                    within(variable.its_type, target.wrapping_sub(start))
                }
                _ => None,
            }
        };
        match pointer {
            Pointer::Into(whole, offset) => within(whole, offset as u64),
            Pointer::InFrame(_) => self.live(address).rev().find_map(of_variable),
            Pointer::At(target) => self.live(address).rev().find_map(of_variable).or_else(|| {
                let globals = self.types.globals.get_or_init(|| entries.globals());
                let global =
                    globals[..globals.partition_point(|global| global.addresses.start <= target)].last()?;
                within(global.its_type, target - global.addresses.start)
            }),
        }
    }

    /// A step over whole elements of an array leads to the same member.
    fn stepped(&self, pointer: Pointer, distance: i64) -> Pointer {
        match pointer {
            Pointer::Into(whole, _)
                if distance.unsigned_abs().is_multiple_of(self.types.entries.size(whole)) =>
            {
                pointer
            }
            _ => pointer.plus(distance),
        }
    }

    fn after(&self, before: &State, operation: &Operation) -> State {
        let target = operation.memory.and_then(|memory| before.target(memory));
        let is_indexed = operation.memory.is_some_and(|memory| memory.index.is_some());
        let slot = if let (Some(Pointer::InFrame(offset)), false) = (target, is_indexed) {
            Some(offset)
        } else {
            None
        };
        let result = match operation.effect {
            Effect::Copy { to, from } => Some((to, before.register(from))),
            Effect::Set { to, value } => Some((to, Some(Pointer::At(value)))),
            Effect::Load { to } => {
                let declared = target.and_then(|target| self.typed(before, operation.address, target));
                let declared =
                    declared.and_then(|(whole, offset)| self.types.entries.pointee_at(whole, offset));
                let spilled = before
                    .spilled
                    .iter()
                    .find(|(offset, _)| Some(*offset) == slot)
                    .map(|&(_, pointer)| pointer);
                Some((to, declared.map(|whole| Pointer::Into(whole, 0)).or(spilled)))
            }
            Effect::LoadAddress { to } => {
                let displacement = operation.memory.map_or(0, |memory| memory.displacement);
                Some((
                    to,
                    target.map(|target| self.stepped(target.plus(displacement.wrapping_neg()), displacement)),
                ))
            }
            Effect::AddConstant { to, constant } => {
                Some((to, before.register(to).map(|pointer| self.stepped(pointer, constant))))
            }
            Effect::AddRegister { to, other } => {
                let sum = Memory {
                    base: Some(to),
                    index: Some(other),
                    scale: 1,
                    displacement: 0,
                    is_thread_local: false,
                };
                Some((to, before.target(sum).filter(|_| usize::from(to) != STACK_POINTER)))
            }
            Effect::MoveStack(by) if operation.mnemonic != "leave" => {
                Some((STACK_POINTER as u8, before.registers[STACK_POINTER].map(|pointer| pointer.plus(by))))
            }
            Effect::Call => Some((STACK_POINTER as u8, before.registers[STACK_POINTER])),
            Effect::None | Effect::Store { .. } | Effect::MoveStack(_) => None,
        };
        let mut state = before.clone();
        let written = operation.written | if operation.effect == Effect::Call { CALLER_SAVED } else { 0 };
        (0..16).filter(|number| written >> number & 1 != 0).for_each(|number| state.registers[number] = None);
        if let Some((to, pointer)) = result {
            state.registers[usize::from(to)] = pointer;
        }
        if !matches!(operation.effect, Effect::Load { .. }) {
            state.spilled.retain(|(offset, _)| Some(*offset) != slot);
        }
        if let Effect::Store { from } = operation.effect {
            state.spilled.extend(slot.zip(before.register(from)));
        }
        state
    }

    /// Returns what is known before each instruction that can be reached.
    fn states(&self, operations: &[Operation], first: State) -> Vec<Option<State>> {
        let index_of =
            |address| operations.binary_search_by_key(&address, |operation| operation.address).ok();
        let targets =
            BTreeSet::from_iter(operations.iter().filter_map(|operation| index_of(operation.jumps_to?)));
        // A jump table leads to code that nothing else does.
        let orphans = Vec::from_iter(
            (1..operations.len()).filter(|index| !operations[index - 1].goes_on && !targets.contains(index)),
        );
        let (mut states, mut waiting) = (vec![None; operations.len()], BTreeSet::from([0]));
        states[0] = Some(first);
        while let Some(index) = waiting.pop_first() {
            let (operation, before) = (&operations[index], states[index].clone().unwrap_or_default());
            let after = self.after(&self.with_variables(before, operation.address), operation);
            let next = Some(index + 1).filter(|&next| operation.goes_on && next < operations.len());
            let anywhere = orphans.iter().copied().filter(|_| operation.jumps_anywhere);
            for successor in next.into_iter().chain(operation.jumps_to.and_then(index_of)).chain(anywhere) {
                let is_new = states[successor].is_none();
                if states[successor].get_or_insert_with(|| after.clone()).meet(&after) || is_new {
                    waiting.insert(successor);
                }
            }
        }
        states
    }
}

pub(crate) fn accesses(types: Option<&DataTypes>, operations: &[Operation]) -> Vec<Access> {
    let Some(start) = operations.first().map(|first| first.address) else { return Vec::new() };
    let function = types.and_then(|types| types.entries.function_at(start));
    let follower =
        types.zip(function.as_ref()).map(|(types, Function { variables, .. })| Follower { types, variables });
    let mut first = State::default();
    // The call has pushed its return address.
    first.registers[STACK_POINTER] =
        function.as_ref().filter(|function| function.entry == start).map(|_| Pointer::InFrame(-8));
    let states = follower
        .as_ref()
        .map_or_else(|| vec![None; operations.len()], |follower| follower.states(operations, first));
    let access = |(operation, state): (&Operation, Option<State>)| match (operation.access(), &follower) {
        (None, _) if matches!(operation.effect, Effect::MoveStack(_) | Effect::Call) => {
            Access::StackOperation
        }
        (None, _) => Access::NoMemory,
        (Some(Memory { is_thread_local: true, base: None, displacement: CANARY, .. }), _) => {
            Access::StackCanary
        }
        (Some(_), None) => Access::NoDebugInformation,
        (Some(memory), Some(follower)) => {
            let state = follower.with_variables(state.unwrap_or_default(), operation.address);
            let typed =
                state.target(memory).and_then(|target| follower.typed(&state, operation.address, target));
            typed.map_or(Access::NoVariable, |(whole, offset)| {
                Access::Typed(follower.types.layout(whole), offset)
            })
        }
    };
    operations.iter().zip(states).map(access).collect()
}
