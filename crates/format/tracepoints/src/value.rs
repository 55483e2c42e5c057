//! A field's value, for code that computes with it.

use crate::field::{Extent, Payload, Shape};
use crate::{Field, Format};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Signed(i64),
    Unsigned(u64),
    /// It is a pointer, or an `unsigned long`.
    Address(u64),
    /// It ends at its NUL.
    String(&'a [u8]),
    Array(&'a [u8]),
}

/// A `Form` says what all values of a field are like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Text,
    Integer(Element),
    /// Without a count, each payload has its own.
    Integers(Element, Option<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// It is a pointer, or an `unsigned long`.
    Address,
    Number {
        bytes: u8,
        signed: bool,
    },
}

impl Field {
    pub fn form(&self) -> Form {
        let (bytes, signed) = (self.int.bytes, self.int.signed);
        let element = if self.has_addresses { Element::Address } else { Element::Number { bytes, signed } };
        match (self.shape, self.extent) {
            _ if self.is_text => Form::Text,
            (Shape::Address | Shape::Number, _) => Form::Integer(element),
            (_, Extent::Fixed { size, .. }) => Form::Integers(element, Some(size / usize::from(bytes))),
            _ => Form::Integers(element, None),
        }
    }

    /// Returns where it lies in a payload.
    pub fn offset(&self) -> usize {
        self.extent.offset()
    }
}

impl Format {
    pub fn field_named(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// Returns `None` if the payload is too short.
    #[inline]
    pub fn value_of<'a>(&self, field: &Field, bytes: &'a [u8]) -> Option<Value<'a>> {
        let payload = Payload { bytes, machine: self.machine };
        let bytes = payload.at(field.extent)?;
        let integer = || payload.integer(bytes, field.int);
        Some(match field.shape {
            Shape::String => Value::String(ferf_abi::until_nul(bytes)),
            Shape::Array => Value::Array(bytes),
            Shape::Address => Value::Address(integer()?),
            Shape::Number if field.int.signed => Value::Signed(integer()? as i64),
            Shape::Number => Value::Unsigned(integer()?),
        })
    }

    /// Returns all integers of an array, or the one of a number. There are none if the payload is too short.
    pub fn elements(&self, field: &Field, bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> {
        let payload = Payload { bytes, machine: self.machine };
        let each = payload.at(field.extent).unwrap_or_default().chunks_exact(field.int.bytes.into());
        each.map(move |bytes| payload.integer(bytes, field.int).unwrap_or(0))
    }

    /// Returns the CPUs of a `cpumask_t` in ascending order, and `None` for any other field.
    pub fn cpus(&self, field: &Field, bytes: &[u8]) -> Option<Vec<usize>> {
        let (payload, long) = (Payload { bytes, machine: self.machine }, self.machine.address());
        let words = payload.at(field.extent).filter(|_| field.is_cpu_mask)?.chunks_exact(long.bytes.into());
        let bits = 8 * usize::from(long.bytes);
        let of_word = |(index, bytes)| {
            let word = payload.integer(bytes, long).unwrap_or(0);
            (0..bits).filter(move |bit| word >> bit & 1 == 1).map(move |bit| index * bits + bit)
        };
        Some(words.enumerate().flat_map(of_word).collect())
    }

    /// Returns the first integers of an array, or the one of a number. Returns `None` if the payload has fewer.
    #[inline]
    pub fn integers<const N: usize>(&self, field: &Field, bytes: &[u8]) -> Option<[u64; N]> {
        let payload = Payload { bytes, machine: self.machine };
        let (bytes, mut integers) = (payload.at(field.extent)?, [0; N]);
        for (index, integer) in integers.iter_mut().enumerate() {
            *integer = payload.integer(bytes.get(index * usize::from(field.int.bytes)..)?, field.int)?;
        }
        Some(integers)
    }
}
