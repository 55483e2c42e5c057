//! `<expression>`, as far as it occurs in template arguments.

use crate::name::Signature;
use crate::operators::operator;
use crate::parser::{Id, Node, Parser};

impl Parser<'_> {
    pub fn expression(&mut self) -> Option<Id> {
        self.nested(|parser| match (parser.peek(0), parser.peek(1)) {
            (b'L', _) => parser.literal(),
            (b'T', _) => parser.template_parameter(),
            (b'0'..=b'9', _) | (b'o', b'n') => parser.unresolved_name(None),
            _ => parser.operation(),
        })
    }

    fn operand(&mut self) -> Option<Id> {
        self.expression().map(|inner| self.add(Node::Operand(inner)))
    }

    fn unresolved_name(&mut self, scope: Option<Id>) -> Option<Id> {
        let name = self.unqualified_name(scope)?.node;
        self.with_arguments(name)
    }

    fn operation(&mut self) -> Option<Id> {
        let (pattern, parts) = match self.take(2)? {
            "sr" => return self.qualified_name(),
            "sp" => return self.expression().map(|pattern| self.add(Node::Expansion(pattern))),
            "fp" => {
                self.qualifiers();
                let number = self.index(10).map(|index| self.add(Node::Number(index + 1)))?;
                let name = self.format("{parm#%}", &[number]);
                return Some(self.add(Node::Name(vec![name])));
            }
            "st" => ("sizeof (%)", vec![self.type_()?]),
            "at" => ("alignof (%)", vec![self.type_()?]),
            "sZ" => ("sizeof...(%)", vec![self.expression()?]),
            "sc" => ("static_cast<%>(%)", vec![self.type_()?, self.expression()?]),
            "tl" => ("%{%}", vec![self.type_()?, self.list(Self::expression)?]),
            "il" => ("{%}", vec![self.list(Self::expression)?]),
            "cl" => ("%(%)", vec![self.operand()?, self.list(Self::expression)?]),
            "ix" => ("%[%]", vec![self.operand()?, self.expression()?]),
            "qu" => ("%?% : %", vec![self.operand()?, self.operand()?, self.operand()?]),
            "gt" => ("(%>%)", vec![self.operand()?, self.operand()?]),
            "cv" => match self.type_()? {
                target if self.eat("_") => ("(%)(%)", vec![target, self.list(Self::expression)?]),
                target => ("(%)%", vec![target, self.operand()?]),
            },
            "ad" => {
                let mut target = self.expression()?;
                // The address of a method, or of a function in a namespace, is shown without parameters.
                if let Node::Signed { name, function, .. } = self.nodes[target]
                    && matches!(&self.nodes[name], Node::Name(parts) if parts.len() > 1)
                    && !self.is_qualified(function)
                {
                    target = name;
                }
                ("&%", vec![self.add(Node::Operand(target))])
            }
            code => match operator(code)? {
                (text, 1) => ("%%", vec![self.text(text), self.operand()?]),
                (text, 2) => ("%%%", vec![self.operand()?, self.text(text), self.operand()?]),
                _ => return None,
            },
        };
        Some(self.format(pattern, &parts))
    }

    fn is_qualified(&self, function: Id) -> bool {
        let Node::Function { qualifiers, .. } = self.nodes[function] else { return false };
        matches!(&self.nodes[qualifiers], Node::Join(parts) if parts.iter().any(|&part| !matches!(self.nodes[part], Node::Text(""))))
    }

    /// Reads what follows `sr`: scopes up to an `E` and then a name, or one type and then a name.
    fn qualified_name(&mut self) -> Option<Id> {
        let (rest, known) = (self.rest, self.substitutions.len());
        if self.peek(0).is_ascii_digit() {
            let mut scope = None;
            while self.peek(0).is_ascii_digit() {
                scope = Some(self.unresolved_name(scope)?);
            }
            if self.peek(0) == b'E' && self.peek(1).is_ascii_digit() {
                return self.take(1).and_then(|_| self.unresolved_name(scope));
            }
            // Older compilers leave the `E` out. Parsing again takes time, so the tree's size bounds it.
            (self.nodes.len() < 1 << 14).then_some(())?;
            self.rest = rest;
            self.substitutions.truncate(known);
        }
        let scope = self.type_()?;
        self.unresolved_name(Some(scope))
    }

    fn literal(&mut self) -> Option<Id> {
        self.expect("L")?;
        if self.eat("_Z") || self.eat("Z") {
            return (self.encoding(Signature::Whole), self.expect("E")?).0;
        }
        let (code, kind) = (self.peek(0), self.type_()?);
        let sign = if self.eat("n") { "-" } else { "" };
        let (digits, ()) = (self.take(self.rest.find('E')?)?, self.expect("E")?);
        let (sign, value) = (self.text(sign), self.text(digits));
        Some(match (code, digits) {
            (_, "") => kind,
            (b'b', "0") => self.text("false"),
            (b'b', "1") => self.text("true"),
            (b'i', _) => self.format("%%", &[sign, value]),
            (b'j', _) => self.format("%%u", &[sign, value]),
            (b'l', _) => self.format("%%l", &[sign, value]),
            (b'm', _) => self.format("%%ul", &[sign, value]),
            (b'x', _) => self.format("%%ll", &[sign, value]),
            (b'y', _) => self.format("%%ull", &[sign, value]),
            (b'f' | b'd' | b'e' | b'g', _) => self.format("(%)%[%]", &[kind, sign, value]),
            _ => self.format("(%)%%", &[kind, sign, value]),
        })
    }
}
