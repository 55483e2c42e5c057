//! `<expression>`, as far as it occurs in template arguments and constraints.

use crate::name::Signature;
use crate::operators::operator;
use crate::parser::{Compiler, Id, Node, Parser};

impl Parser<'_> {
    pub fn expression(&mut self) -> Option<Id> {
        self.nested(|parser| match (parser.peek(0), parser.peek(1)) {
            (b'L', _) => parser.literal(),
            (b'T', _) => parser.template_parameter(),
            (b'0'..=b'9', _) | (b'o', b'n') => parser.unresolved_name(None),
            (b'd', b'n') => parser.unresolved_name(None),
            (b'f', b'L') if parser.peek(2).is_ascii_digit() => {
                // The number says how many parameter lists further out it was declared.
                (parser.take(2), parser.digits(), parser.expect("p")?, parser.function_parameter()).3
            }
            // A compiler's own, such as `__is_same(T, int)`.
            (b'u', b'0'..=b'9') => {
                let parts =
                    [(parser.take(1), parser.source_name()?).1, parser.list(Self::template_argument)?];
                Some(parser.format("%(%)", &parts))
            }
            _ => parser.operation(),
        })
    }

    fn operand(&mut self) -> Option<Id> {
        self.expression().map(|inner| self.add(Node::Operand(inner)))
    }

    fn unresolved_name(&mut self, scope: Option<Id>) -> Option<Id> {
        if self.eat("dn") {
            let class = match self.peek(0) {
                b'0'..=b'9' => self.source_name().and_then(|name| self.with_arguments(name))?,
                _ => self.type_()?,
            };
            let name = self.format("~%", &[class]);
            return Some(scope.map_or(name, |scope| self.format("%::%", &[scope, name])));
        }
        let name = self.unqualified_name(scope)?.node;
        self.with_arguments(name)
    }

    fn operation(&mut self) -> Option<Id> {
        let (pattern, parts) = match self.take(2)? {
            "sr" => return self.qualified_name(),
            "sp" => return self.expression().map(|pattern| self.add(Node::Expansion(pattern))),
            "fp" => return self.function_parameter(),
            "rq" => return self.requires_expression(false),
            "rQ" => return self.requires_expression(true),
            code @ ("fl" | "fr" | "fL" | "fR") => return self.fold(code),
            "nw" | "na" => return self.new_expression(),
            "gs" => ("::%", vec![self.expression()?]),
            "nx" => ("noexcept(%)", vec![self.expression()?]),
            "az" => ("alignof %", vec![self.operand()?]),
            "ti" => ("typeid (%)", vec![self.type_()?]),
            "te" => ("typeid (%)", vec![self.expression()?]),
            "tw" => ("throw %", vec![self.operand()?]),
            "tr" => ("throw", vec![]),
            "sP" => ("sizeof...(%)", vec![self.list(Self::template_argument)?]),
            "di" => (".%=%", vec![self.source_name()?, self.operand()?]),
            "dx" => ("[%]=%", vec![self.expression()?, self.operand()?]),
            "pp" if !self.eat("_") => ("%++", vec![self.operand()?]),
            "mm" if !self.eat("_") => ("%--", vec![self.operand()?]),
            "dc" => ("dynamic_cast<%>(%)", vec![self.type_()?, self.expression()?]),
            "cc" => ("const_cast<%>(%)", vec![self.type_()?, self.expression()?]),
            "rc" => ("reinterpret_cast<%>(%)", vec![self.type_()?, self.expression()?]),
            "cp" => ("(%)(%)", vec![self.expression()?, self.list(Self::expression)?]),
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

    fn function_parameter(&mut self) -> Option<Id> {
        let name = if self.eat("T") {
            self.text("this")
        } else {
            self.qualifiers();
            self.ordinal().map(|number| self.format("{parm#%}", &[number]))?
        };
        Some(self.add(Node::Name(vec![name])))
    }

    /// `code` says on which side the dots are, and is in upper case if there is a first value too.
    fn fold(&mut self, code: &str) -> Option<Id> {
        let (text, _) = operator(self.take(2)?)?;
        let (sign, first) = (self.text(text), self.operand()?);
        let (pattern, parts) = match code {
            "fl" => ("(...%%)", vec![sign, first]),
            "fr" => ("(%%...)", vec![first, sign]),
            _ => ("(%%...%%)", vec![first, sign, sign, self.operand()?]),
        };
        Some(self.format(pattern, &parts))
    }

    fn new_expression(&mut self) -> Option<Id> {
        let mut placement = Vec::new();
        while !self.eat("_") {
            placement.push(self.expression()?);
        }
        let pattern = if placement.is_empty() { "new %%%" } else { "new (%) %%" };
        let (placement, made) = (self.add(Node::List(placement)), self.type_()?);
        let initializer = match self.peek(0) {
            b'E' => (self.take(1), self.text("")).1,
            _ if self.eat("pi") => self.list(Self::expression).map(|values| self.format("(%)", &[values]))?,
            _ => self.expression()?,
        };
        Some(self.format(pattern, &[placement, made, initializer]))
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
            if self.peek(0) == b'E'
                && matches!((self.peek(1), self.peek(2)), (b'0'..=b'9', _) | (b'o' | b'd', b'n'))
            {
                return self.take(1).and_then(|_| self.unresolved_name(scope));
            }
            // Older compilers leave the `E` out. Parsing again takes time, so the tree's size bounds it.
            (self.nodes.len() < 1 << 14).then_some(())?;
            self.rest = rest;
            self.substitutions.truncate(known);
        }
        self.depends_on_compiler |= self.peek(0) == b'N';
        let has_levels = self.compiler == Compiler::Clang && self.eat("N");
        let mut scope = self.type_()?;
        while has_levels && !self.eat("E") {
            scope = self.unresolved_name(Some(scope))?;
        }
        self.unresolved_name(Some(scope))
    }

    fn literal(&mut self) -> Option<Id> {
        self.expect("L")?;
        if self.eat("_Z") || self.eat("Z") {
            return (self.encoding(Signature::Whole), self.expect("E")?).0;
        }
        if self.peek(0) == b'U' && self.peek(1) == b'l' {
            return (self.unqualified_name(None).map(|lambda| lambda.node), self.expect("E")?).0;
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
