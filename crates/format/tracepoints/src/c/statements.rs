//! GNU's statement expressions, as `min`, `max` and `do_div` expand to: variables, and then a value.

use super::parser::Parser;
use super::token::Token;
use super::{Result, Unsupported, Value};
use crate::limits;

impl Parser<'_> {
    /// Reads what follows `({`, up to and including `}`. A variable stands for the expression last given to it.
    pub(super) fn statements(&mut self) -> Result<Value> {
        let (outer, mut last) = (self.locals.len(), None);
        while !self.eat("}") {
            last = self.statement()?;
            self.expect(";")?;
            if self.locals.len() > limits::DEPTH {
                return Err(Unsupported::TooLarge);
            }
        }
        self.locals.truncate(outer);
        last.ok_or(Unsupported::Syntax)
    }

    fn statement(&mut self) -> Result<Option<Value>> {
        // The variable takes the type of its value, which is what these macros mean by `typeof`.
        let inferred = matches!(self.peek(0), Token::Word("typeof" | "__typeof__"));
        if inferred {
            self.skip(1);
            self.skip_parentheses()?;
        }
        let is_head = |&ahead: &usize| matches!(self.peek(ahead), Token::Word(_) | Token::Mark("*"));
        let head = (0..).take_while(is_head).count();
        if head == 0 || self.peek(head) != Token::Mark("=") {
            return if inferred { Err(Unsupported::Syntax) } else { self.expression().map(Some) };
        }
        let (declared, ..) = self.type_at(0, head - 1);
        self.skip(head - 1);
        let (name, before) = (self.word()?, self.operations);
        self.expect("=")?;
        let value = self.expression()?;
        let value = self.convert(value, declared)?;
        // Each use copies the value, and text can hold a table of any size.
        if matches!(value, Value::Text(_)) {
            return Err(Unsupported::Operand);
        }
        let variable = (name, value, self.operations - before);
        match self.locals.iter_mut().rfind(|(known, ..)| *known == name) {
            Some(assigned) if head == 1 && !inferred => *assigned = variable,
            _ => self.locals.push(variable),
        }
        Ok(None)
    }

    pub(super) fn skip_parentheses(&mut self) -> Result<()> {
        self.expect("(")?;
        let mut open = 1;
        while open > 0 {
            match self.peek(0) {
                Token::Mark("(") => open += 1,
                Token::Mark(")") => open -= 1,
                Token::End => return Err(Unsupported::Syntax),
                _ => {}
            }
            self.skip(1);
        }
        Ok(())
    }
}
