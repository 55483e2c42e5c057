//! What C++20 adds to a template's name: `<template-param-decl>`, requires-clauses and requires-expressions.
//!
//! Constraints tell overloads apart as parameters do, and are left out like those. They must be read all the same,
//! because later parts of the name refer to the types in them.

use crate::parser::{Id, Node, Parser};

impl Parser<'_> {
    pub fn is_at_declaration(&self) -> bool {
        self.peek(0) == b'T' && matches!(self.peek(1), b'y' | b'k' | b'n' | b't' | b'p')
    }

    /// Reads the declaration of a template parameter. Returns it without the parameter's name, and what GNU starts that
    /// name with.
    pub fn declaration(&mut self) -> Option<(Id, &'static str)> {
        self.has_constraints = true;
        self.nested(|parser| match parser.take(2)? {
            "Ty" => Some((parser.text("typename"), "$T")),
            "Tk" => Some((parser.name()?.node, "$T")),
            "Tn" => Some((parser.type_()?, "$N")),
            "Tt" => {
                let parameters = parser.constrained_list(|parser| Some(parser.declaration()?.0))?;
                Some((parser.format("template<%> class", &[parameters]), "$TT"))
            }
            "Tp" => parser.declaration().map(|(item, prefix)| (parser.format("%...", &[item]), prefix)),
            _ => None,
        })
    }

    /// Works like [`Self::list`] for items that a requires-clause can follow.
    pub fn constrained_list(&mut self, mut item: impl FnMut(&mut Self) -> Option<Id>) -> Option<Id> {
        let mut items = Vec::new();
        while !matches!(self.peek(0), b'E' | b'Q') {
            items.push(item(self)?);
        }
        self.requires_clause()?;
        self.expect("E").map(|()| self.add(Node::List(items)))
    }

    /// Passes over a requires-clause, if there is one.
    pub fn requires_clause(&mut self) -> Option<()> {
        let class = self.last_name;
        if self.eat("Q") {
            self.has_constraints = true;
            self.expression()?;
        }
        self.last_name = class;
        Some(())
    }

    /// Reads what follows `Ul`, up to and including the closure's number.
    pub fn lambda(&mut self) -> Option<Id> {
        let (mut head, mut names) = (Vec::new(), Vec::new());
        while self.is_at_declaration() {
            let (declared, prefix) = self.declaration()?;
            let parts = vec![self.text(prefix), self.add(Node::Number(names.len()))];
            names.push(self.add(Node::Name(parts)));
            head.push(self.format("% %", &[declared, *names.last()?]));
        }
        self.requires_clause()?;
        let parameters = self.parameters()?;
        self.requires_clause()?;
        self.expect("E")?;
        let signature = match head.is_empty() {
            true => self.format("(%)", &[parameters]),
            false => {
                let head = self.add(Node::List(head));
                self.format("<%>(%)", &[head, parameters])
            }
        };
        let parts = [self.add(Node::Lambda { signature, names }), self.ordinal()?];
        Some(self.format("{lambda%#%}", &parts))
    }

    /// Reads what follows `rq`, or `rQ` if it `has_parameters`.
    pub fn requires_expression(&mut self, has_parameters: bool) -> Option<Id> {
        let mut parameters = Vec::new();
        while has_parameters && !self.eat("_") {
            parameters.push(self.type_()?);
        }
        let (parameters, mut requirements) = (self.add(Node::List(parameters)), Vec::new());
        while !self.eat("E") {
            requirements.push(self.requirement()?);
        }
        let body = self.add(Node::Join(requirements));
        Some(match has_parameters {
            true => self.format("requires (%) {% }", &[parameters, body]),
            false => self.format("requires {% }", &[body]),
        })
    }

    fn requirement(&mut self) -> Option<Id> {
        let (pattern, parts) = match self.take(1)? {
            "T" => (" typename %;", vec![self.type_()?]),
            "Q" => (" requires %;", vec![self.expression()?]),
            "X" => match (self.expression()?, self.eat("N"), self.eat("R")) {
                (tested, false, false) => (" %;", vec![tested]),
                (tested, true, false) => (" {%} noexcept;", vec![tested]),
                (tested, false, true) => (" {%} -> %;", vec![tested, self.name()?.node]),
                (tested, true, true) => (" {%} noexcept -> %;", vec![tested, self.name()?.node]),
            },
            _ => return None,
        };
        Some(self.format(pattern, &parts))
    }
}
