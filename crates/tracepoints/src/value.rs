//! A field's value, for code that computes with it.

use crate::field::{Payload, Shape};
use crate::{Field, Format};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Signed(i64),
    Unsigned(u64),
    /// A pointer, or an `unsigned long`.
    Address(u64),
    /// Up to its NUL.
    String(&'a [u8]),
    Array(&'a [u8]),
}

impl Field {
    /// Where it lies in a payload.
    pub fn offset(&self) -> usize {
        self.extent.offset()
    }
}

impl Format {
    pub fn field_named(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// `None` if the payload is too short.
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

    /// The first integers of an array, or the one of a number. `None` if the payload has fewer.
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
