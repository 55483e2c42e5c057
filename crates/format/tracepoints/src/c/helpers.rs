//! The functions that the kernel's tracing headers give to print formats.

use super::folding::{binary, cast, int};
use super::operators::Operator;
use super::parser::Parser;
use super::token::Token;
use super::{Int, Memory, Number, Result, Table, Text, Unsupported, Value};

impl Parser<'_> {
    pub(super) fn call(&mut self, name: &str) -> Result<Value> {
        // Its two outcomes mean the same, and the one for a variable is always valid.
        if name == "__builtin_constant_p" {
            return self.skip_parentheses().map(|()| int(0));
        }
        self.expect("(")?;
        let value = match name.strip_prefix("__get_") {
            Some(getter) => self.get(name, getter.strip_prefix("rel_").unwrap_or(getter))?,
            None => self.function(name)?,
        };
        self.expect(")").map(|()| value)
    }

    fn get(&mut self, name: &str, getter: &str) -> Result<Value> {
        let field = self.field()?;
        let memory = Memory::At(field.extent);
        Ok(match getter {
            "str" | "dynamic_array" | "sockaddr" => Value::Memory(memory, field.int),
            "dynamic_array_len" => Value::Number(Number::Length(field.extent), Int::INT),
            "bitmask" | "cpumask" => Value::Text(Text::Bitmask(memory)),
            _ => return Err(Unsupported::Function(name.to_owned())),
        })
    }

    fn function(&mut self, name: &str) -> Result<Value> {
        let billion = || Value::Number(Number::Constant(1_000_000_000), Int { bytes: 8, signed: false });
        Ok(Value::Text(match name {
            "__print_flags" | "__print_flags_u64" => {
                let (value, word) = self.bits()?;
                let Value::Text(Text::Literal(separator)) = self.further()? else {
                    return Err(Unsupported::Operand);
                };
                let mut table = self.table(word)?;
                table.retain(|&(mask, _)| mask != 0);
                Text::Flags { value, separator, table }
            }
            "__print_symbolic" | "__print_symbolic_u64" => {
                let (value, word) = self.bits()?;
                let mut table = self.table(word)?;
                table.sort_by_key(|&(value, _)| value);
                table.dedup_by_key(|&mut (value, _)| value);
                Text::Symbolic(value, table)
            }
            "__print_hex" | "__print_hex_str" => {
                let bytes = self.expression()?.memory()?;
                Text::Hex { bytes, len: self.further()?.number()?, spaced: name == "__print_hex" }
            }
            "__print_array" => {
                let (elements, count) = (self.expression()?.memory()?, self.further()?.number()?);
                Text::Array { elements, count, int: self.element()? }
            }
            "__print_dynamic_array" => {
                let (extent, element) = (self.field()?.extent, self.element()?);
                let bytes = Value::Number(Number::Length(extent), Int::INT);
                let count = binary(Operator::Divide, bytes, int(element.bytes.into()))?.number()?;
                Text::Array { elements: Memory::At(extent), count, int: element }
            }
            "__print_ns_to_secs" => return binary(Operator::Divide, self.expression()?, billion()),
            "__print_ns_without_secs" => return binary(Operator::Remainder, self.expression()?, billion()),
            "__builtin_expect" => return self.expression().and_then(|value| self.further().map(|_| value)),
            "__builtin_bswap16" | "__fswab16" => return self.swapped(2),
            "__builtin_bswap32" | "__fswab32" => return self.swapped(4),
            "__builtin_bswap64" | "__fswab64" => return self.swapped(8),
            _ => return Err(Unsupported::Function(name.to_owned())),
        }))
    }

    /// Reads an argument after the first.
    fn further(&mut self) -> Result<Value> {
        self.expect(",")?;
        self.expression()
    }

    /// Reads the type of an array's elements, from the further argument that gives their size.
    fn element(&mut self) -> Result<Int> {
        let size = self.further()?.number()?.constant();
        size.and_then(|size| Int::sized(size as usize)).ok_or(Unsupported::Operand)
    }

    /// Reads an argument, as an unsigned number of its own size.
    fn bits(&mut self) -> Result<(Number, Int)> {
        let (number, int) = self.expression()?.typed()?;
        let word = Int { signed: false, ..int };
        Ok((cast(number, int, word), word))
    }

    fn swapped(&mut self, bytes: u8) -> Result<Value> {
        let int = Int { bytes, signed: false };
        Ok(Value::Number(Number::Swap(self.expression()?.number()?.into(), int), int))
    }

    /// Reads `, { value, "name" }` any number of times. An entry whose value only the kernel knows is left out, and one
    /// without a name ends the table.
    fn table(&mut self, word: Int) -> Result<Table> {
        let fits = |value| word.fit(value) == value || Int { signed: true, ..word }.fit(value) == value;
        let (mut table, mut ended) = (Table::new(), false);
        while self.eat(",") && self.peek(0) != Token::Mark(")") {
            self.expect("{")?;
            if self.eat("}") {
                ended = true;
                continue;
            }
            match (self.expression()?.number()?.constant(), self.further()?) {
                (Some(value), Value::Text(Text::Literal(name))) if !ended && fits(value) => {
                    table.push((word.fit(value), name))
                }
                (_, name) => ended |= matches!(name, Value::Number(..)),
            }
            self.eat(",");
            self.expect("}")?;
        }
        Ok(table)
    }
}
