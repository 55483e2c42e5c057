//! What a cell of a table holds, before it is formatted.

use std::borrow::Cow;

use ferf_abi::CpuMode;

/// A `Value` is what a row has for one key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value<'a> {
    Text(Cow<'a, [u8]>),
    /// A thread or process has its id and its last name.
    Task(i32, Cow<'a, [u8]>),
    Function {
        name: Result<&'a [u8], u64>,
        mode: CpuMode,
        inlined: bool,
    },
    Cpu(i32),
    Time(u64),
    /// It is a payload or a field of one. If it is an integer, rows are ordered by that.
    Payload(Option<i128>, &'a [u8]),
    /// The number orders rows and goes into JSON, and the text is shown.
    Number(u64, Box<str>),
    /// The place is so far into a symbol, or else at that address. A cache line that nothing maps has no mode.
    Place {
        name: Option<&'a [u8]>,
        number: u64,
        mode: Option<CpuMode>,
    },
}

impl Value<'_> {
    pub(crate) fn decimal(number: u64) -> Value<'static> {
        Value::Number(number, number.to_string().into())
    }

    /// Returns a copy that borrows its text.
    pub(crate) fn borrowed(&self) -> Value<'_> {
        if let Value::Text(text) = self { Value::Text(Cow::Borrowed(text)) } else { self.clone() }
    }

    pub fn is_of_kernel(&self) -> bool {
        matches!(self, Value::Function { mode: CpuMode::Kernel, .. })
    }

    /// Returns whether it is a function that goes by this name or address.
    pub fn names(&self, function: Result<&[u8], u64>) -> bool {
        matches!(self, Value::Function { name, .. } if *name == function)
    }
}
