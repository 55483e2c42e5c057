//! Where a variable is at an instruction.
//!
//! A probe can only add constants and load. An expression that does more is refused, because its first step
//! alone would give another value.

use std::ops::Range;

use ferf_symbols::Reader;
use gimli::{AttributeValue, Expression, Operation};

use super::{Entry, Site};
use crate::fetch::{Address, Base, Type, Value};
use crate::registers::Processor;

/// An `Absence` says why a variable cannot be fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Absence {
    #[error("it is optimized out")]
    Gone,
    #[error("it is optimized out, and a probe cannot do the sums that would give it")]
    Computed,
    #[error("it is in a floating-point register, which a probe is not given")]
    Vector,
    #[error("it has a copy for each thread or CPU, which a probe cannot find")]
    PerThread,
    #[error("it has not been stored yet")]
    Early,
}

/// `Statics` says where a variable with a fixed address is, given that and its name.
pub(crate) type Statics<'a> = &'a dyn Fn(Option<u64>, &str) -> Result<Address, Absence>;

/// A `Frame` says what the locations at a site are relative to.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub site: Site,
    pub processor: Processor,
    pub statics: Statics<'a>,
}

#[derive(Clone)]
enum Term {
    Constant(i64),
    Sum(Address),
    /// It is what is at an address, of this many bytes.
    Loaded(Address, u64),
}

impl Term {
    fn address(self) -> Result<Address, Absence> {
        match self {
            Term::Sum(address) => Ok(address),
            Term::Loaded(address, 8) => Ok(Address { base: Base::Fetched(address.load(false)), offset: 0 }),
            _ => Err(Absence::Computed),
        }
    }

    fn plus(self, more: i64) -> Result<Term, Absence> {
        match self {
            Term::Constant(value) => Ok(Term::Constant(value.wrapping_add(more))),
            other => Ok(Term::Sum(other.address()?.moved(more))),
        }
    }

    /// Returns it as a variable of `size` bytes.
    fn value(self, size: u64) -> Result<Value, Absence> {
        match self {
            Term::Constant(value) => Ok(constant(value)),
            Term::Sum(Address { base: Base::Fetched(whole), offset: 0 }) => Ok(Value::Is(whole)),
            Term::Sum(address) => Ok(Value::Points(address)),
            Term::Loaded(address, loaded) if loaded >= size => Ok(Value::At(address)),
            Term::Loaded(..) => Err(Absence::Computed),
        }
    }
}

fn constant(value: i64) -> Value {
    Value::Is(format!("\\{value}"))
}

impl Entry {
    /// Returns each location with the instructions that it holds for. A single one holds for all.
    pub(super) fn locations(self, name: gimli::DwAt) -> Vec<(Range<u64>, Expression<Reader>)> {
        let Some((entry, value)) = self.lineage().find_map(|entry| Some((entry, entry.own(name)?))) else {
            return Vec::new();
        };
        if let Some(expression) = value.exprloc_value() {
            return vec![(0..u64::MAX, expression)];
        }
        let Ok(Some(mut list)) = entry.part.file.dwarf.attr_locations(&entry.part.unit, value) else {
            return Vec::new();
        };
        std::iter::from_fn(|| list.next().ok()?)
            .map(|entry| (entry.range.begin..entry.range.end, entry.data))
            .collect()
    }
}

impl Frame<'_> {
    fn register(&self, register: gimli::Register, offset: i64) -> Result<Term, Absence> {
        let name = self.processor.register(register.0).ok_or(Absence::Vector)?;
        Ok(Term::Sum(Address { base: Base::Fetched(name), offset }))
    }

    fn is_entry(&self) -> bool {
        self.site.code.function.start() == Some(self.site.address)
    }

    fn first_operation(&self, mut code: Reader) -> Result<Operation<Reader>, Absence> {
        Operation::parse(&mut code, self.site.code.entry.part.unit.encoding()).map_err(|_| Absence::Gone)
    }

    fn base(&self) -> Result<Term, Absence> {
        let (function, address) = (self.site.code.function, self.site.address);
        let locations = function.locations(gimli::DW_AT_frame_base);
        let (_, expression) =
            locations.iter().find(|(range, _)| range.contains(&address)).ok_or(Absence::Gone)?;
        match self.first_operation(expression.0)? {
            Operation::Register { register } => self.register(register, 0),
            Operation::RegisterOffset { register, offset, .. } => self.register(register, offset),
            Operation::CallFrameCFA => {
                let (register, offset) =
                    function.part.file.binary.frame_address(address).ok_or(Absence::Computed)?;
                self.register(gimli::Register(register), offset)
            }
            _ => Err(Absence::Computed),
        }
    }

    /// Returns whether a parameter's one location is a slot that the function has yet to fill.
    pub fn is_early(&self, variable: Entry) -> bool {
        let Some(expression) = variable.own(gimli::DW_AT_location).and_then(|value| value.exprloc_value())
        else {
            return false;
        };
        let by_cfa = || {
            let base =
                self.site.code.function.own(gimli::DW_AT_frame_base).and_then(|value| value.exprloc_value());
            base.is_some_and(|base| self.first_operation(base.0) == Ok(Operation::CallFrameCFA))
        };
        self.is_entry()
            && variable.tag() == Some(gimli::DW_TAG_formal_parameter)
            && match self.first_operation(expression.0) {
                // What lies above the frame address was put there by the caller.
                Ok(Operation::FrameOffset { offset }) => offset < 0 || !by_cfa(),
                _ => false,
            }
    }

    pub fn locate(&self, variable: Entry) -> Result<Value, Absence> {
        let address = self.site.address;
        let fixed = variable.lineage().find_map(|entry| entry.own(gimli::DW_AT_const_value));
        let locations = variable.locations(gimli::DW_AT_location);
        // gcc can start a parameter's list after the call that `-mfentry` puts first, which changes no register.
        const FENTRY: u64 = 9;
        let passed = || {
            let (range, expression) =
                locations.first().filter(|_| self.is_entry() && !self.site.code.is_inlined())?;
            let is_parameter = variable.tag() == Some(gimli::DW_TAG_formal_parameter);
            let in_kernel = address > 1 << 63 || variable.part.file.binary.offset_of(address).is_none();
            (is_parameter && in_kernel && range.start.wrapping_sub(address) <= FENTRY).then_some(expression)
        };
        let current =
            locations.iter().find(|(range, _)| range.contains(&address)).map(|(_, expression)| expression);
        match (current.or_else(passed), fixed) {
            (Some(&expression), _) => self.evaluate(variable, expression),
            (None, Some(AttributeValue::Sdata(value))) => Ok(constant(value)),
            (None, Some(value)) => {
                value.udata_value().map(|value| constant(value as i64)).ok_or(Absence::Computed)
            }
            (None, None) if variable.own(gimli::DW_AT_declaration).is_some() => {
                (self.statics)(None, symbol(variable)).map(Value::At)
            }
            (None, None) => Err(Absence::Gone),
        }
    }

    pub(super) fn evaluate(
        &self,
        variable: Entry,
        Expression(mut code): Expression<Reader>,
    ) -> Result<Value, Absence> {
        let (unit, size) = (&variable.part.unit, variable.of_type().and_then(Type::size).unwrap_or(8).min(8));
        let (mut pieces, mut current) = (Vec::new(), Vec::new());
        while !code.is_empty() {
            match Operation::parse(&mut code, unit.encoding()).map_err(|_| Absence::Computed)? {
                Operation::Piece { size_in_bits, bit_offset: None } => {
                    let size = size_in_bits / 8;
                    pieces
                        .push((size, self.piece(variable, &std::mem::take(&mut current), size.min(8)).ok()));
                }
                operation => current.push(operation),
            }
        }
        match pieces.is_empty() {
            true => self.piece(variable, &current, size),
            false if pieces.iter().all(|(_, piece)| piece.is_none()) => Err(Absence::Gone),
            false => Ok(Value::Pieces(pieces)),
        }
    }

    fn piece(&self, variable: Entry, operations: &[Operation<Reader>], size: u64) -> Result<Value, Absence> {
        let (part, mut stack) = (variable.part, Vec::<Term>::new());
        let fixed = |address| (self.statics)(Some(address), symbol(variable)).map(Term::Sum);
        for operation in operations {
            let mut pop = || stack.pop().ok_or(Absence::Computed);
            let term = match *operation {
                Operation::Register { register } => return self.register(register, 0)?.value(size),
                Operation::StackValue => return pop()?.value(size),
                Operation::RegisterOffset { register, offset, .. } => self.register(register, offset)?,
                Operation::FrameOffset { offset } => self.base()?.plus(offset)?,
                Operation::Address { address } => fixed(address)?,
                Operation::AddressIndex { index } => {
                    fixed(part.file.dwarf.address(&part.unit, index).map_err(|_| Absence::Gone)?)?
                }
                Operation::UnsignedConstant { value } => Term::Constant(value as i64),
                Operation::SignedConstant { value } => Term::Constant(value),
                Operation::PlusConstant { value } => pop()?.plus(value as i64)?,
                Operation::Deref { size, space: false, .. } => Term::Loaded(pop()?.address()?, size.into()),
                Operation::Plus | Operation::Minus | Operation::And => match (pop()?, pop()?, operation) {
                    (Term::Constant(more), term, Operation::Plus) => term.plus(more)?,
                    (Term::Constant(less), term, Operation::Minus) => term.plus(less.wrapping_neg())?,
                    // A mask that keeps all of the variable's bits changes nothing.
                    (Term::Constant(mask), term, Operation::And)
                        if u64::from(mask.trailing_ones()) >= size * 8 =>
                    {
                        term
                    }
                    _ => return Err(Absence::Computed),
                },
                Operation::EntryValue { expression } => match self.first_operation(expression)? {
                    Operation::Register { register } if self.is_entry() => self.register(register, 0)?,
                    _ => return Err(Absence::Gone),
                },
                Operation::TLS | Operation::ConstantIndex { .. } => return Err(Absence::PerThread),
                Operation::ImplicitPointer { .. } | Operation::ParameterRef { .. } => {
                    return Err(Absence::Gone);
                }
                _ => return Err(Absence::Computed),
            };
            stack.push(term);
        }
        stack.pop().ok_or(Absence::Gone)?.address().map(Value::At)
    }
}

fn symbol(variable: Entry) -> &'static str {
    variable.linkage_name().or_else(|| variable.name()).unwrap_or_default()
}
