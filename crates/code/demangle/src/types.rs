//! `<type>` and `<template-args>`.

use crate::parser::{Id, Node, Parser};

#[rustfmt::skip]
const BUILTIN: &[(&str, &str)] = &[
    ("i", "int"), ("v", "void"), ("b", "bool"), ("c", "char"), ("m", "unsigned long"), ("j", "unsigned int"),
    ("l", "long"), ("h", "unsigned char"), ("a", "signed char"), ("s", "short"), ("t", "unsigned short"),
    ("x", "long long"), ("y", "unsigned long long"), ("n", "__int128"), ("o", "unsigned __int128"),
    ("f", "float"), ("d", "double"), ("e", "long double"), ("g", "__float128"), ("w", "wchar_t"), ("z", "..."),
    ("Da", "auto"), ("Dc", "decltype(auto)"), ("Dn", "decltype(nullptr)"), ("Di", "char32_t"),
    ("Ds", "char16_t"), ("Du", "char8_t"), ("Dh", "half"), ("Df", "decimal32"), ("Dd", "decimal64"),
    ("De", "decimal128"), ("DF16b", "std::bfloat16_t"),
];

impl Parser<'_> {
    pub fn type_(&mut self) -> Option<Id> {
        if matches!(self.peek(0), b'a'..=b'z' | b'D')
            && let Some((_, name)) = BUILTIN.iter().find(|(code, _)| self.eat(code))
        {
            return Some(self.text(name));
        }
        if self.eat("DF") {
            let bits = self.digits();
            let (bits, pattern) =
                (self.text(bits), if self.take(1)? == "x" { "_Float%x" } else { "_Float%" });
            return Some(self.format(pattern, &[bits]));
        }
        let node = if self.peek(0) == b'S' && self.peek(1) != b't' {
            let known = self.substitution()?;
            if self.peek(0) != b'I' {
                return Some(known);
            }
            self.with_arguments(known)?
        } else {
            self.nested(Self::compound_type)?
        };
        self.substitutions.push(node);
        Some(node)
    }

    fn compound_type(&mut self) -> Option<Id> {
        let qualifiers = self.qualifiers();
        if matches!((self.peek(0), self.peek(1)), (b'F', _) | (b'D', b'o' | b'O')) {
            return self.function_type(qualifiers);
        }
        let pointer = |p: &mut Self, sigil| p.type_().map(|target| Node::Pointer { target, sigil });
        let node = match self.peek(0) {
            _ if !qualifiers.is_empty() => Node::Qualified { base: self.type_()?, qualifiers },
            b'N' | b'Z' | b'S' | b'0'..=b'9' => return self.name().map(|name| name.node),
            b'T' => {
                let parameter = self.template_parameter()?;
                self.substitutions.extend((self.peek(0) == b'I').then_some(parameter));
                return self.with_arguments(parameter);
            }
            _ if self.eat("P") => pointer(self, "*")?,
            _ if self.eat("R") => pointer(self, "&")?,
            _ if self.eat("O") => pointer(self, "&&")?,
            _ if self.eat("C") => Node::Qualified { base: self.type_()?, qualifiers: " _Complex" },
            _ if self.eat("M") => Node::Member { class: self.type_()?, target: self.type_()? },
            _ if self.eat("A") => Node::Array { len: self.dimension()?, item: self.type_()? },
            _ if self.eat("Dp") => Node::Expansion(self.type_()?),
            // clang has types such as `__decay(T)`.
            _ if self.eat("u") => {
                let name = self.source_name()?;
                if self.peek(0) != b'I' {
                    return Some(name);
                }
                return self.template_arguments().map(|arguments| self.format("%(%)", &[name, arguments]));
            }
            _ if self.eat("Dk") => return self.name().map(|concept| self.format("% auto", &[concept.node])),
            _ if self.eat("DK") => {
                return self.name().map(|concept| self.format("% decltype(auto)", &[concept.node]));
            }
            _ if self.eat("Dv") => {
                let (len, item) = (self.dimension()?, self.type_()?);
                return Some(self.format("% __vector(%)", &[item, len]));
            }
            _ => return self.decltype(),
        };
        Some(self.add(node))
    }

    fn dimension(&mut self) -> Option<Id> {
        let digits = self.digits();
        let len =
            if digits.is_empty() && self.peek(0) != b'_' { self.expression()? } else { self.text(digits) };
        self.expect("_").map(|()| len)
    }

    fn function_type(&mut self, qualifiers: &'static str) -> Option<Id> {
        let exceptions = if self.eat("DO") {
            let (condition, ()) = (self.expression()?, self.expect("E")?);
            self.format(" noexcept(%)", &[condition])
        } else {
            let text = if self.eat("Do") { " noexcept" } else { "" };
            self.text(text)
        };
        self.expect("F")?;
        self.eat("Y");
        let (result, parameters) = (Some(self.type_()?), self.parameters()?);
        let [qualifiers, reference] = [qualifiers, self.reference_qualifier()].map(|text| self.text(text));
        let qualifiers = self.add(Node::Join(vec![exceptions, qualifiers, reference]));
        self.expect("E").map(|()| self.add(Node::Function { result, parameters, qualifiers }))
    }

    pub fn parameters(&mut self) -> Option<Id> {
        let mut parameters = Vec::new();
        if !self.eat("v") {
            while !matches!(
                (self.peek(0), self.peek(1)),
                (0 | b'E' | b'Q' | b'.' | b'@', _) | (b'R' | b'O', b'E')
            ) {
                parameters.push(self.type_()?);
            }
        }
        Some(self.add(Node::List(parameters)))
    }

    pub fn qualifiers(&mut self) -> &'static str {
        match (self.eat("r"), self.eat("V"), self.eat("K")) {
            (false, false, false) => "",
            (false, false, true) => " const",
            (false, true, false) => " volatile",
            (false, true, true) => " const volatile",
            (true, false, false) => " restrict",
            (true, false, true) => " const restrict",
            (true, true, false) => " volatile restrict",
            (true, true, true) => " const volatile restrict",
        }
    }

    pub fn reference_qualifier(&mut self) -> &'static str {
        [("R", " &"), ("O", " &&")].into_iter().find(|(code, _)| self.eat(code)).map_or("", |(_, text)| text)
    }

    pub fn decltype(&mut self) -> Option<Id> {
        (self.eat("Dt") || self.eat("DT")).then_some(())?;
        let inner = self.expression()?;
        self.expect("E").map(|()| self.format("decltype (%)", &[inner]))
    }

    pub fn template_parameter(&mut self) -> Option<Id> {
        self.expect("T")?;
        if self.eat("L") {
            let (_level, index) = (self.index(10)?, self.index(10)?);
            return Some(self.add(Node::InnerParameter(index)));
        }
        self.index(10).map(|index| self.add(Node::Parameter(index)))
    }

    /// Returns `name`, with the template arguments that follow it, if any do.
    pub fn with_arguments(&mut self, name: Id) -> Option<Id> {
        if self.peek(0) != b'I' {
            return Some(name);
        }
        self.template_arguments().map(|arguments| self.add(Node::Template { name, arguments }))
    }

    pub fn template_arguments(&mut self) -> Option<Id> {
        let class = self.last_name;
        self.take(1)?;
        let arguments = self.nested(|parser| parser.constrained_list(Self::template_argument));
        self.last_name = class;
        arguments
    }

    pub fn template_argument(&mut self) -> Option<Id> {
        // clang declares a parameter that its argument does not imply, such as an `auto` or a constrained one.
        if self.is_at_declaration() {
            self.declaration()?;
        }
        match self.peek(0) {
            b'L' => self.expression(),
            b'X' => (self.take(1), self.expression(), self.expect("E")?).1,
            b'I' | b'J' => self.template_arguments(),
            _ => self.type_(),
        }
    }
}
