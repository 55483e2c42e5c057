//! The part of C that print formats are written in: from text to trees that a payload gives values to.

mod constants;
mod folding;
mod helpers;
mod operators;
mod parser;
mod statements;
mod token;
mod tree;

use crate::int::Int;
pub(crate) use parser::Parser;
pub(crate) use token::unescape;
pub(crate) use tree::{Memory, Number, Table, Text, Value};

/// An `Unsupported` says why a print format cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unsupported {
    /// It is not C, or C that needs the kernel's types.
    Syntax,
    /// It calls this function of the kernel.
    Function(String),
    /// It chooses its words by a constant whose value only the kernel knows.
    Name,
    /// It names this field, which the format lacks.
    Field(String),
    /// A value is missing, or of a kind that cannot be used where it is.
    Operand,
    /// It is beyond [`crate::limits`].
    TooLarge,
}

pub(crate) type Result<T> = std::result::Result<T, Unsupported>;
