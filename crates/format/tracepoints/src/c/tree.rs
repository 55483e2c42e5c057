//! Compiled expressions. Each gives `None` for what cannot be known: a field beyond the payload's end, a
//! division by zero, or a variable of the kernel.

use super::operators::Operator;
use super::{Int, Result, Unsupported};
use crate::Field;
use crate::field::{Extent, Payload, Shape};

/// A `Value` is an expression, by what it yields.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    Number(Number, Int),
    /// It has the type of its elements.
    Memory(Memory, Int),
    Text(Text),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Number {
    Constant(u64),
    Unknown,
    Field {
        offset: usize,
        int: Int,
    },
    /// It is the first element.
    Load(Box<Memory>, Int),
    /// It is in bytes.
    Length(Extent),
    Cast(Box<Number>, Int),
    Swap(Box<Number>, Int),
    /// It has the type that the operation is done in.
    Binary(Operator, Int, Box<[Number; 2]>),
    Choice(Box<[Number; 3]>),
}

/// A `Memory` is a part of the payload.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Memory {
    At(Extent),
    /// It leaves out so many elements of this size at the start.
    Skip(Box<Memory>, Number, u8),
    Choice(Number, Box<[Memory; 2]>),
}

/// A `Table` holds values and their printable names.
pub(crate) type Table = Vec<(u64, Box<[u8]>)>;

#[derive(Clone, Debug)]
pub(crate) enum Text {
    /// The text is printable already.
    Literal(Box<[u8]>),
    String(Memory),
    /// It is a string in the kernel, by its address.
    Address(Number),
    Choice(Number, Box<[Text; 2]>),
    Flags {
        value: Number,
        separator: Box<[u8]>,
        table: Table,
    },
    /// The table is sorted.
    Symbolic(Number, Table),
    Hex {
        bytes: Memory,
        len: Number,
        spaced: bool,
    },
    Array {
        elements: Memory,
        count: Number,
        int: Int,
    },
    Bitmask(Memory),
    /// It is a string if it looks like one, and otherwise a list of bytes.
    Bytes {
        bytes: Memory,
        maybe_string: bool,
    },
}

impl Value {
    pub fn of(field: &Field) -> Value {
        match field.shape {
            Shape::Number | Shape::Address => {
                Value::Number(Number::Field { offset: field.extent.offset(), int: field.int }, field.int)
            }
            Shape::String | Shape::Array => Value::Memory(Memory::At(field.extent), field.int),
        }
    }

    pub fn typed(self) -> Result<(Number, Int)> {
        if let Value::Number(number, int) = self { Ok((number, int)) } else { Err(Unsupported::Operand) }
    }

    pub fn number(self) -> Result<Number> {
        Ok(self.typed()?.0)
    }

    pub fn memory(self) -> Result<Memory> {
        if let Value::Memory(memory, _) = self { Ok(memory) } else { Err(Unsupported::Operand) }
    }

    /// Returns what `%s` makes of it.
    pub fn text(self) -> Text {
        match self {
            Value::Number(address, _) => Text::Address(address),
            Value::Memory(memory, _) => Text::String(memory),
            Value::Text(text) => text,
        }
    }

    /// An array or a string is never null.
    pub fn condition(self) -> Number {
        self.number().unwrap_or(Number::Constant(1))
    }
}

impl Number {
    pub fn constant(&self) -> Option<u64> {
        if let Number::Constant(value) = self { Some(*value) } else { None }
    }

    /// Most arguments are a bare field, which needs no call.
    #[inline(always)]
    pub fn get(&self, payload: Payload) -> Option<u64> {
        match *self {
            Number::Field { offset, int } => payload.integer(payload.bytes.get(offset..)?, int),
            Number::Constant(value) => Some(value),
            _ => self.compute(payload),
        }
    }

    fn compute(&self, payload: Payload) -> Option<u64> {
        match self {
            Number::Field { .. } | Number::Constant(_) => self.get(payload),
            Number::Unknown => None,
            Number::Load(memory, int) => payload.integer(memory.get(payload)?, *int),
            Number::Length(extent) => Some(payload.at(*extent)?.len() as u64),
            Number::Cast(number, int) => Some(int.fit(number.get(payload)?)),
            Number::Swap(number, int) => Some(number.get(payload)?.swap_bytes() >> (64 - 8 * int.bytes)),
            Number::Binary(operator, int, operands) => {
                operator.apply(*int, operands[0].get(payload)?, operands[1].get(payload)?)
            }
            Number::Choice(parts) => parts[if parts[0].get(payload)? != 0 { 1 } else { 2 }].get(payload),
        }
    }
}

impl Memory {
    #[inline]
    pub fn get<'a>(&self, payload: Payload<'a>) -> Option<&'a [u8]> {
        match self {
            Memory::At(extent) => payload.at(*extent),
            Memory::Skip(memory, count, size) => {
                let count = usize::try_from(count.get(payload)?).ok()?;
                memory.get(payload)?.get(count.checked_mul((*size).into())?..)
            }
            Memory::Choice(condition, arms) => arms[usize::from(condition.get(payload)? == 0)].get(payload),
        }
    }
}
