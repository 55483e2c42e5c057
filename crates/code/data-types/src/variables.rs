//! Where a function's variables are, and the program's global ones.

use std::ops::Range;

use gimli::{Expression, Operation};

use crate::Reader;
use crate::entries::{Die, Entries, Entry, MAX_DEPTH};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// The variable's value is that of the register plus the number.
    Register(u8, i64),
    /// The variable is in memory, so far from where the register points.
    Relative(u8, i64),
    /// It is so far from the stack pointer before the call, which DWARF names the CFA.
    InFrame(i64),
    At(u64),
}

pub(crate) struct Variable {
    pub addresses: Range<u64>,
    pub location: Location,
    pub its_type: Die,
}

pub(crate) struct Global {
    pub addresses: Range<u64>,
    pub its_type: Die,
}

pub(crate) struct Function {
    /// It is where calls enter. A part that the compiler has split off starts elsewhere.
    pub entry: u64,
    /// Those of inner scopes come later.
    pub variables: Vec<Variable>,
}

/// `frame_base` is what `DW_OP_fbreg` counts from.
fn location(entry: &Entry, expression: Expression<Reader>, frame_base: Option<Location>) -> Option<Location> {
    let mut operations = expression.operations(entry.unit.encoding());
    let number = |register: gimli::Register| u8::try_from(register.0).ok().filter(|&number| number < 16);
    match (operations.next().ok()??, operations.next().ok()?, operations.next().ok()?) {
        (Operation::Register { register }, None, _) => Some(Location::Register(number(register)?, 0)),
        (Operation::RegisterOffset { register, offset, .. }, Some(Operation::StackValue), None) => {
            Some(Location::Register(number(register)?, offset))
        }
        (Operation::RegisterOffset { register, offset, .. }, None, _) => {
            Some(Location::Relative(number(register)?, offset))
        }
        (Operation::CallFrameCFA, None, _) => Some(Location::InFrame(0)),
        (Operation::FrameOffset { offset }, None, _) => match frame_base? {
            Location::InFrame(_) => Some(Location::InFrame(offset)),
            Location::Register(register, 0) => Some(Location::Relative(register, offset)),
            _ => None,
        },
        (Operation::Address { address }, None, _) => Some(Location::At(address)),
        (Operation::AddressIndex { index }, None, _) => entry.unit.address(index).ok().map(Location::At),
        _ => None,
    }
}

fn is_variable(entry: &Entry) -> bool {
    matches!(entry.raw.tag(), gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter)
}

impl Entries {
    /// Returns the entries of a unit, with those in its namespaces.
    fn declarations<'a>(&'a self, parent: &Entry<'a>, depth: usize, out: &mut Vec<Entry<'a>>) {
        for child in self.children(parent) {
            match child.raw.tag() {
                gimli::DW_TAG_namespace | gimli::DW_TAG_module if depth < MAX_DEPTH => {
                    self.declarations(&child, depth + 1, out)
                }
                gimli::DW_TAG_subprogram | gimli::DW_TAG_variable => out.push(child),
                _ => {}
            }
        }
    }

    pub fn function_at(&self, address: u64) -> Option<Function> {
        let holds = |entry: &Entry| entry.addresses().iter().any(|range| range.contains(&address));
        let (mut declarations, mut variables) = (Vec::new(), Vec::new());
        self.declarations(&self.roots().find(holds)?, 0, &mut declarations);
        let function = declarations.into_iter().find(holds)?;
        let frame_base =
            function.raw.attr_value(gimli::DW_AT_frame_base).and_then(|base| base.exprloc_value());
        let frame_base = frame_base.and_then(|expression| location(&function, expression, None));
        self.variables(&function, frame_base, 0, &mut variables);
        Some(Function { entry: function.addresses()[0].start, variables })
    }

    fn variables(&self, scope: &Entry, frame_base: Option<Location>, depth: usize, out: &mut Vec<Variable>) {
        let (variables, others): (Vec<_>, Vec<_>) =
            self.get(scope.die).iter().flat_map(|scope| self.children(scope)).partition(is_variable);
        for variable in variables {
            let (Some(its_type), Some(place)) =
                (self.type_of(&variable), variable.raw.attr_value(gimli::DW_AT_location))
            else {
                continue;
            };
            let mut add = |addresses, expression| {
                let location = location(&variable, expression, frame_base);
                out.extend(location.map(|location| Variable { addresses, location, its_type: its_type.die }));
            };
            if let Some(expression) = place.exprloc_value() {
                scope.addresses().into_iter().for_each(|addresses| add(addresses, expression));
            } else if let Ok(Some(mut list)) = variable.unit.attr_locations(place) {
                std::iter::from_fn(|| list.next().ok()?)
                    .for_each(|each| add(each.range.begin..each.range.end, each.data));
            }
        }
        let is_scope = |entry: &&Entry| {
            matches!(entry.raw.tag(), gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine)
        };
        for inner in others.iter().filter(is_scope).filter(|_| depth < 4 * MAX_DEPTH) {
            self.variables(inner, frame_base, depth + 1, out);
        }
    }

    /// Returns the variables outside functions, in order of address.
    pub fn globals(&self) -> Vec<Global> {
        let global = |entry: Entry| {
            let expression = entry.raw.attr_value(gimli::DW_AT_location)?.exprloc_value()?;
            let Location::At(start @ 1..) = location(&entry, expression, None)? else { return None };
            let its_type = self.type_of(&entry)?.die;
            Some(Global { addresses: start..start.saturating_add(self.size(its_type)), its_type })
        };
        let mut all = Vec::new();
        for root in self.roots() {
            let mut declarations = Vec::new();
            self.declarations(&root, 0, &mut declarations);
            all.extend(declarations.into_iter().filter_map(global));
        }
        all.sort_by_key(|global| global.addresses.start);
        all
    }
}
