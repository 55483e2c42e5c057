//! Tokens to trees, by recursive descent.

use ferf_abi::printable;

use super::folding::{binary, cast, choice, int, load};
use super::operators::Operator;
use super::token::{Token, tokens, unescape};
use super::{Int, Memory, Number, Result, Text, Unsupported, Value, constants};
use crate::field::Extent;
use crate::{Field, Machine, limits};

pub(crate) struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    fields: &'a [Field],
    pub(super) machine: Machine,
    /// It holds the variables of statement expressions: each one's name, value and number of operations.
    pub(super) locals: Vec<(&'a str, Value, usize)>,
    depth: usize,
    pub(super) operations: usize,
}

/// A `Type` holds what a cast or a declaration says.
#[derive(Clone, Copy)]
pub(super) struct Type {
    /// For a pointer, this is what it points at. It is `None` if only the kernel knows.
    int: Option<Int>,
    pointer: bool,
    boolean: bool,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, fields: &'a [Field], machine: Machine) -> Result<Parser<'a>> {
        let tokens = tokens(text, machine)?;
        Ok(Parser { tokens, next: 0, fields, machine, locals: Vec::new(), depth: 0, operations: 0 })
    }

    /// Reads the string literals that come next, joined.
    pub fn string(&mut self) -> Vec<u8> {
        let mut joined = Vec::new();
        while let Token::String(part) = self.peek(0) {
            joined.extend(unescape(part.as_bytes()));
            self.skip(1);
        }
        joined
    }

    /// Reads all that is left: expressions, each after a comma.
    pub fn arguments(&mut self) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        while self.eat(",") && self.peek(0) != Token::End {
            self.spend(1)?;
            values.push(self.expression()?);
        }
        if self.peek(0) == Token::End { Ok(values) } else { Err(Unsupported::Syntax) }
    }

    pub(super) fn peek(&self, ahead: usize) -> Token<'a> {
        self.tokens.get(self.next + ahead).copied().unwrap_or(Token::End)
    }

    pub(super) fn skip(&mut self, count: usize) {
        self.next += count;
    }

    pub(super) fn eat(&mut self, mark: &str) -> bool {
        let found = self.peek(0) == Token::Mark(mark);
        self.skip(found.into());
        found
    }

    pub(super) fn expect(&mut self, mark: &str) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(Unsupported::Syntax) }
    }

    pub(super) fn word(&mut self) -> Result<&'a str> {
        let Token::Word(word) = self.peek(0) else { return Err(Unsupported::Syntax) };
        self.skip(1);
        Ok(word)
    }

    pub(super) fn field(&mut self) -> Result<&'a Field> {
        let mut name = self.word()?.to_owned();
        // The common fields are the members of `ent`.
        if name == "ent" && self.eat(".") {
            name = format!("common_{}", self.word()?);
        }
        self.fields.iter().find(|field| field.name == name).ok_or(Unsupported::Field(name))
    }

    pub(super) fn spend(&mut self, operations: usize) -> Result<()> {
        self.operations += operations;
        if self.operations > limits::OPERATIONS { Err(Unsupported::TooLarge) } else { Ok(()) }
    }

    /// Counts the operation that made `value`, unless it was folded. That bounds the height of the trees too.
    fn counted(&mut self, value: Value) -> Result<Value> {
        let folded = matches!(
            value,
            Value::Number(Number::Constant(_) | Number::Unknown, _) | Value::Text(Text::Literal(_))
        );
        self.spend(usize::from(!folded)).map(|()| value)
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Result<Value>) -> Result<Value> {
        if self.depth == limits::DEPTH {
            return Err(Unsupported::TooLarge);
        }
        self.depth += 1;
        let value = parse(self);
        self.depth -= 1;
        value
    }

    pub(super) fn expression(&mut self) -> Result<Value> {
        let first = self.operation(0)?;
        if !self.eat("?") {
            return Ok(first);
        }
        // In GNU's `a ?: b`, the condition is also the first arm.
        let (yes, copied) = match self.peek(0) {
            Token::Mark(":") => (first.clone(), self.operations),
            _ => (self.nested(Self::expression)?, 0),
        };
        self.spend(copied)?;
        self.expect(":")?;
        let no = self.nested(Self::expression)?;
        match choice(first, yes, no) {
            // The fields say more than a question mark would.
            Value::Text(Text::Choice(Number::Unknown, _)) => Err(Unsupported::Name),
            value => self.counted(value),
        }
    }

    /// Operands joined by operators that bind at least as tightly as `min`.
    fn operation(&mut self, min: usize) -> Result<Value> {
        let mut left = self.nested(Self::unary)?;
        while let Token::Mark(mark) = self.peek(0)
            && let Some((operator, level)) = Operator::marked(mark).filter(|&(_, level)| level >= min)
        {
            self.skip(1);
            let right = self.operation(level + 1)?;
            left = self.counted(binary(operator, left, right)?)?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Value> {
        if let Some(to) = self.parenthesized_type(false) {
            let operand = self.nested(Self::unary)?;
            return self.convert(operand, to);
        }
        let Token::Mark(mark @ ("-" | "+" | "~" | "!" | "*" | "&")) = self.peek(0) else {
            return self.indexed();
        };
        self.skip(1);
        let operand = self.nested(Self::unary)?;
        self.counted(match (mark, operand) {
            ("-", operand) => binary(Operator::Subtract, int(0), operand)?,
            ("~", operand) => binary(Operator::BitXor, int(-1), operand)?,
            ("!", operand) => binary(Operator::Equal, operand, int(0))?,
            ("*", operand) => load(operand)?,
            ("&", Value::Number(Number::Field { offset, int }, _)) => {
                Value::Memory(Memory::At(Extent::Fixed { offset, size: int.bytes.into() }), int)
            }
            ("&", Value::Number(Number::Load(memory, int), _)) => Value::Memory(*memory, int),
            ("&", Value::Number(..)) => return Err(Unsupported::Operand),
            (_, operand) => operand,
        })
    }

    fn indexed(&mut self) -> Result<Value> {
        let mut value = self.primary()?;
        while self.eat("[") {
            let index = self.expression()?;
            self.expect("]")?;
            value = self.counted(load(binary(Operator::Add, value, index)?)?)?;
        }
        Ok(value)
    }

    fn primary(&mut self) -> Result<Value> {
        let token = self.peek(0);
        if let Token::String(_) = token {
            return Ok(Value::Text(Text::Literal(printable(&self.string()).into())));
        }
        self.skip(1);
        let value = match (token, self.peek(0)) {
            (Token::Number(value, int), _) => Value::Number(Number::Constant(value), int),
            // Macros put their arguments in parentheses, and `REC` can be one.
            (Token::Mark("("), Token::Word("REC")) if self.peek(1) == Token::Mark(")") => {
                self.skip(2);
                self.member()?
            }
            (Token::Word("REC"), _) => self.member()?,
            (Token::Mark("("), _) => {
                let inner = if self.eat("{") { self.statements()? } else { self.expression()? };
                return self.expect(")").map(|()| inner);
            }
            (Token::Word("sizeof"), _) => self.size()?,
            (Token::Word(name), Token::Mark("(")) => self.call(name)?,
            (Token::Word(name), _) => match self.locals.iter().rfind(|(known, ..)| *known == name).cloned() {
                Some((_, value, operations)) => self.spend(operations).map(|()| value)?,
                None => constants::constant(name).map_or(Value::Number(Number::Unknown, Int::INT), int),
            },
            _ => return Err(Unsupported::Syntax),
        };
        self.counted(value)
    }

    fn member(&mut self) -> Result<Value> {
        self.expect("->")?;
        self.field().map(Value::of)
    }

    fn size(&mut self) -> Result<Value> {
        let bytes = match self.parenthesized_type(true) {
            Some(Type { pointer: true, .. }) => Some(self.machine.address().bytes.into()),
            Some(Type { int, .. }) => int.map(|int| int.bytes.into()),
            None => match self.nested(Self::unary)? {
                Value::Number(Number::Unknown, _) => None,
                Value::Number(_, int) => Some(int.bytes.into()),
                Value::Memory(Memory::At(Extent::Fixed { size, .. }), _) => Some(size as u64),
                _ => None,
            },
        };
        Ok(Value::Number(bytes.map_or(Number::Unknown, Number::Constant), self.machine.address()))
    }

    /// Returns the type that the words and stars at `ahead` would name, and how many tokens they are.
    pub(super) fn type_at(&self, ahead: usize, max: usize) -> (Type, Vec<&'a str>, usize) {
        let (mut words, mut len) = (Vec::new(), 0);
        while len < max {
            match self.peek(ahead + len) {
                Token::Word(word) if len == words.len() => words.push(word),
                Token::Mark("*") | Token::Word("const") if len > 0 => {}
                _ => break,
            }
            len += 1;
        }
        let (pointer, boolean) = (len > words.len(), matches!(words[..], [.., "bool" | "_Bool"]));
        (Type { int: Int::named(&words, self.machine), pointer, boolean }, words, len)
    }

    /// The kernel's typedefs are not known, so what follows a lone word has to tell a cast from a constant.
    fn parenthesized_type(&mut self, expected: bool) -> Option<Type> {
        if self.peek(0) != Token::Mark("(") {
            return None;
        }
        let (found, words, len) = self.type_at(1, usize::MAX);
        let operand_follows = !matches!(self.peek(len + 2), Token::End | Token::Mark(_))
            || matches!(self.peek(len + 2), Token::Mark("(" | "~" | "!"));
        let is_type = match words[..] {
            [] => false,
            [word] if self.locals.iter().any(|(name, ..)| *name == word) => false,
            [word] => {
                expected || operand_follows || found.pointer || found.int.is_some() || word.ends_with("_t")
            }
            _ => true,
        };
        (is_type && self.peek(len + 1) == Token::Mark(")")).then(|| {
            self.skip(len + 2);
            found
        })
    }

    pub(super) fn convert(&mut self, value: Value, to: Type) -> Result<Value> {
        let address = self.machine.address();
        self.counted(match (value, to.int) {
            (Value::Memory(memory, _), element) if to.pointer => {
                Value::Memory(memory, element.unwrap_or(Int::BYTE))
            }
            // As in perf, a table of the kernel starts at 0, so `vmemmap + pfn` still tells pages apart.
            (Value::Number(Number::Unknown, _), _) if to.pointer => {
                Value::Number(Number::Constant(0), address)
            }
            (Value::Number(number, from), _) if to.pointer => {
                Value::Number(cast(number, from, address), address)
            }
            (value, _) if to.boolean && !to.pointer => binary(Operator::Unequal, value, int(0))?,
            (Value::Number(number, from), Some(int)) => Value::Number(cast(number, from, int), int),
            (value, _) => value,
        })
    }
}
