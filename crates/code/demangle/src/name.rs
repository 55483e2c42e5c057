//! `<encoding>` and `<name>`.

use crate::operators::operator;
use crate::parser::{Id, Node, Parser};

/// A `Signature` says how much of a function's type is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Signature {
    Omit,
    Parameters,
    Whole,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Name {
    pub node: Id,
    /// It holds the template arguments of its last part.
    arguments: Option<Id>,
    /// It is a constructor, destructor or conversion, which has no return type even as a template.
    typeless: bool,
    /// It holds a method's `const` and `&`.
    qualifiers: [&'static str; 2],
    /// It is a method whose first parameter is its object.
    has_explicit_object: bool,
}

/// These are each abbreviation's letter, its short and long spelling, and its constructor's name.
const STANDARD: &[(u8, &str, &str, &str)] = &[
    (b't', "std", "std", ""),
    (b'a', "std::allocator", "std::allocator", "allocator"),
    (b'b', "std::basic_string", "std::basic_string", "basic_string"),
    (
        b's',
        "std::string",
        "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
        "basic_string",
    ),
    (b'i', "std::istream", "std::basic_istream<char, std::char_traits<char> >", "basic_istream"),
    (b'o', "std::ostream", "std::basic_ostream<char, std::char_traits<char> >", "basic_ostream"),
    (b'd', "std::iostream", "std::basic_iostream<char, std::char_traits<char> >", "basic_iostream"),
];

impl Parser<'_> {
    pub fn encoding(&mut self, signature: Signature) -> Option<Id> {
        if matches!(self.peek(0), b'T' | b'G') {
            return self.nested(Self::special_name);
        }
        let name = self.name()?;
        if signature == Signature::Omit || matches!(self.peek(0), 0 | b'E' | b'.' | b'@') {
            return Some(name.node);
        }
        let result = if name.arguments.is_some() && !name.typeless { Some(self.type_()?) } else { None };
        let (result, parameters) = (result.filter(|_| signature == Signature::Whole), self.parameters()?);
        self.requires_clause()?;
        let parameters =
            if name.has_explicit_object { self.format("this %", &[parameters]) } else { parameters };
        let qualifiers = name.qualifiers.map(|text| self.text(text)).to_vec();
        let qualifiers = self.add(Node::Join(qualifiers));
        let function = self.add(Node::Function { result, parameters, qualifiers });
        Some(self.add(Node::Signed { name: name.node, function, arguments: name.arguments }))
    }

    fn special_name(&mut self) -> Option<Id> {
        let of_type = |p: &mut Self, pattern| p.type_().map(|inner| p.format(pattern, &[inner]));
        let of_name = |p: &mut Self, pattern| p.name().map(|inner| p.format(pattern, &[inner.node]));
        let of_function =
            |p: &mut Self, pattern| p.encoding(Signature::Whole).map(|inner| p.format(pattern, &[inner]));
        match self.take(2)? {
            "TV" => of_type(self, "vtable for %"),
            "TT" => of_type(self, "VTT for %"),
            "TI" => of_type(self, "typeinfo for %"),
            "TS" => of_type(self, "typeinfo name for %"),
            "TH" => of_name(self, "TLS init function for %"),
            "TW" => of_name(self, "TLS wrapper function for %"),
            "TA" => {
                self.template_argument().map(|value| self.format("template parameter object for %", &[value]))
            }
            "GV" => of_name(self, "guard variable for %"),
            "Th" => self.offsets(1).and_then(|()| of_function(self, "non-virtual thunk to %")),
            "Tv" => self.offsets(2).and_then(|()| of_function(self, "virtual thunk to %")),
            "Tc" => {
                for _ in 0..2 {
                    let count = if self.take(1)? == "h" { 1 } else { 2 };
                    self.offsets(count)?;
                }
                of_function(self, "covariant return thunk to %")
            }
            "TC" => {
                let (derived, (), base) = (self.type_()?, self.offsets(1)?, self.type_()?);
                Some(self.format("construction vtable for %-in-%", &[base, derived]))
            }
            "GT" if self.eat("t") => of_function(self, "transaction clone for %"),
            "GT" if self.eat("n") => of_function(self, "non-transaction clone for %"),
            _ => None,
        }
    }

    fn offsets(&mut self, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| {
            self.eat("n");
            self.digits();
            self.expect("_")
        })
    }

    pub fn name(&mut self) -> Option<Name> {
        if self.eat("N") {
            return self.nested(Self::nested_name);
        }
        if self.eat("Z") {
            return self.nested(Self::local_name);
        }
        let substituted = self.peek(0) == b'S' && self.peek(1) != b't';
        let mut name = if substituted {
            Name { node: self.substitution()?, ..Name::default() }
        } else {
            let scope = self.eat("St").then(|| self.text("std"));
            self.unqualified_name(scope)?
        };
        if self.peek(0) == b'I' {
            self.substitutions.extend((!substituted).then_some(name.node));
            self.add_arguments(&mut name)?;
        }
        Some(name)
    }

    fn add_arguments(&mut self, name: &mut Name) -> Option<()> {
        let arguments = self.template_arguments()?;
        name.arguments = Some(arguments);
        name.node = self.add(Node::Template { name: name.node, arguments });
        Some(())
    }

    fn nested_name(&mut self) -> Option<Name> {
        let has_explicit_object = self.eat("H");
        let qualifiers = [self.qualifiers(), self.reference_qualifier()];
        let mut prefix: Option<Name> = None;
        while !self.eat("E") {
            let plain = |node| Some(Name { node, ..Name::default() });
            match (self.peek(0), self.peek(1)) {
                (b'S', _) => {
                    prefix = plain(self.substitution()?);
                    continue;
                }
                // A lambda in a member's initializer.
                (b'M', _) => {
                    self.take(1);
                    continue;
                }
                (b'I', _) => self.add_arguments(prefix.as_mut()?)?,
                (b'T', _) => prefix = plain(self.template_parameter()?),
                (b'D', b't' | b'T') => prefix = plain(self.decltype()?),
                _ => prefix = Some(self.unqualified_name(prefix.map(|prefix| prefix.node))?),
            }
            if self.peek(0) != b'E' {
                self.substitutions.push(prefix?.node);
            }
        }
        Some(Name { qualifiers, has_explicit_object, ..prefix? })
    }

    fn local_name(&mut self) -> Option<Name> {
        let mut scope = self.encoding(Signature::Parameters)?;
        self.expect("E")?;
        if self.eat("d") {
            let number = self.ordinal()?;
            scope = self.format("%::{default arg#%}", &[scope, number]);
        }
        let name = if self.eat("s") {
            Name { node: self.text("string literal"), ..Name::default() }
        } else {
            self.name()?
        };
        self.discriminator();
        Some(Name { node: self.format("%::%", &[scope, name.node]), ..name })
    }

    fn discriminator(&mut self) {
        if self.eat("__") {
            self.digits();
            self.eat("_");
        } else if self.peek(0) == b'_' && self.peek(1).is_ascii_digit() {
            self.take(1);
            self.digits();
        }
    }

    pub fn ordinal(&mut self) -> Option<Id> {
        self.index(10).map(|index| self.add(Node::Number(index + 1)))
    }

    pub fn unqualified_name(&mut self, scope: Option<Id>) -> Option<Name> {
        // A friend with constraints is mangled as a member of its class.
        let is_friend = scope.is_some() && self.eat("F");
        let typeless = matches!((self.peek(0), self.peek(1)), (b'C' | b'D', _) | (b'c', b'v'));
        let mut node = match self.peek(0) {
            b'0'..=b'9' => self.source_name()?,
            b'L' => (self.take(1), self.source_name()?, self.discriminator()).1,
            b'C' => {
                if self.take(2)? == "CI" {
                    self.take(1).and_then(|_| self.type_())?;
                }
                self.text(self.last_name)
            }
            b'D' if self.peek(1).is_ascii_digit() => {
                let class = (self.take(2), self.text(self.last_name)).1;
                self.format("~%", &[class])
            }
            _ if self.eat("Ut") => {
                let number = self.ordinal()?;
                self.format("{unnamed type#%}", &[number])
            }
            _ if self.eat("Ul") => self.lambda()?,
            _ => self.operator_name()?,
        };
        if is_friend {
            node = self.format("%[friend]", &[node]);
        }
        let class = self.last_name;
        while self.eat("B") {
            let tag = self.source_name()?;
            node = self.format("%[abi:%]", &[node, tag]);
        }
        self.last_name = class;
        let node = scope.map_or(node, |scope| self.format("%::%", &[scope, node]));
        Some(Name { node, typeless, ..Name::default() })
    }

    fn operator_name(&mut self) -> Option<Id> {
        self.eat("on");
        let (pattern, name) = match self.take(2)? {
            "cv" => ("operator %", self.conversion_type()?),
            "li" => ("operator\"\" %", self.source_name()?),
            code => {
                let (text, _) = operator(code)?;
                (
                    if text.starts_with(char::is_alphabetic) { "operator %" } else { "operator%" },
                    self.text(text.trim_end()),
                )
            }
        };
        Some(self.format(pattern, &[name]))
    }

    /// In `operator T<int>`, the parameter refers to the arguments that come after it.
    fn conversion_type(&mut self) -> Option<Id> {
        let first = self.nodes.len();
        let target = if self.peek(0) == b'T' {
            self.template_parameter().inspect(|&parameter| self.substitutions.push(parameter))?
        } else {
            self.type_()?
        };
        if self.peek(0) != b'I' || !self.nodes[first..].iter().any(|node| matches!(node, Node::Parameter(_)))
        {
            return Some(target);
        }
        let (rest, known) = (self.rest, self.substitutions.len());
        self.substitutions.push(target);
        let arguments = self.template_arguments();
        self.rest = rest;
        self.substitutions.truncate(known);
        let function = self.text("");
        Some(self.add(Node::Signed { name: function, function: target, arguments }))
    }

    pub fn source_name(&mut self) -> Option<Id> {
        let len = self.digits().parse().ok()?;
        let name = self.take(len)?;
        self.last_name = if name.starts_with("_GLOBAL__N") { "(anonymous namespace)" } else { name };
        let text = self.text(self.last_name);
        Some(self.add(Node::Name(vec![text])))
    }

    pub fn substitution(&mut self) -> Option<Id> {
        self.expect("S")?;
        let Some(&(_, short, long, class)) = STANDARD.iter().find(|(letter, ..)| *letter == self.peek(0))
        else {
            return self.index(36).and_then(|index| self.substitutions.get(index).copied());
        };
        self.take(1);
        self.last_name = class;
        Some(self.text(if matches!((self.peek(0), self.peek(1)), (b'C' | b'D', b'0'..=b'9')) {
            long
        } else {
            short
        }))
    }
}
