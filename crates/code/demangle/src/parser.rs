//! The tree that a mangled name is parsed into, and the steps that all of the grammar shares.

pub(super) type Id = usize;

/// Deeper names are left mangled, which keeps the stack small whatever the input.
pub(super) const DEEPEST: u32 = 192;

pub(super) enum Node<'a> {
    Text(&'a str),
    Number(usize),
    /// It holds parts that are printed one after the other.
    Join(Vec<Id>),
    /// It is like `Join`, but never needs parentheses as an operand.
    Name(Vec<Id>),
    /// It holds items with commas between them: parameters, template arguments, or an argument pack.
    List(Vec<Id>),
    Template {
        name: Id,
        arguments: Id,
    },
    /// It is the template argument with this index, of the function being printed.
    Parameter(usize),
    /// It is the parameter with this index of a template inside that function, which has no argument yet.
    InnerParameter(usize),
    /// It is a pattern to repeat for each item of the pack that it mentions.
    Expansion(Id),
    Qualified {
        base: Id,
        qualifiers: &'static str,
    },
    /// `sigil` is `*`, `&` or `&&`.
    Pointer {
        target: Id,
        sigil: &'static str,
    },
    Member {
        class: Id,
        target: Id,
    },
    Array {
        len: Id,
        item: Id,
    },
    Function {
        result: Option<Id>,
        parameters: Id,
        qualifiers: Id,
    },
    /// It holds a function's name with its type, and the template arguments that the type refers to.
    Signed {
        name: Id,
        function: Id,
        arguments: Option<Id>,
    },
    /// It holds a lambda's signature, in which a template parameter has one of these names or else is an `auto`.
    Lambda {
        signature: Id,
        names: Vec<Id>,
    },
    /// It is an operand, in parentheses unless it is a name.
    Operand(Id),
}

/// Later parts of a name can refer to the scopes of a dependent name, such as `T::a` in `T::a::b`, only in GCC's
/// mangling. So the same reference can mean two things.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Compiler {
    Gcc,
    Clang,
}

pub(super) struct Parser<'a> {
    pub rest: &'a str,
    pub nodes: Vec<Node<'a>>,
    pub substitutions: Vec<Id>,
    /// It is the class name that a constructor repeats.
    pub last_name: &'a str,
    pub compiler: Compiler,
    /// It is true once a part has been read in that compiler's way.
    pub depends_on_compiler: bool,
    /// It is true once a requires-clause or a parameter's declaration has been read.
    pub has_constraints: bool,
    depth: u32,
}

impl<'a> Parser<'a> {
    pub fn new(rest: &'a str, compiler: Compiler) -> Parser<'a> {
        Parser {
            rest,
            nodes: Vec::with_capacity(64),
            substitutions: Vec::new(),
            last_name: "",
            compiler,
            depends_on_compiler: false,
            has_constraints: false,
            depth: 0,
        }
    }

    pub fn peek(&self, ahead: usize) -> u8 {
        self.rest.as_bytes().get(ahead).copied().unwrap_or(0)
    }

    pub fn take(&mut self, len: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(len)?;
        self.rest = rest;
        Some(taken)
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.starts_with(prefix) && self.take(prefix.len()).is_some()
    }

    pub fn expect(&mut self, prefix: &str) -> Option<()> {
        self.eat(prefix).then_some(())
    }

    pub fn digits(&mut self) -> &'a str {
        self.take(self.rest.bytes().take_while(u8::is_ascii_digit).count()).unwrap_or_default()
    }

    /// `_` is 0, and `N_` is one more than `N`.
    pub fn index(&mut self, radix: u32) -> Option<usize> {
        let digits = self.take(self.rest.bytes().take(8).position(|byte| byte == b'_')?)?;
        self.expect("_")?;
        if digits.is_empty() {
            Some(0)
        } else {
            usize::from_str_radix(digits, radix).ok().map(|number| number + 1)
        }
    }

    pub fn add(&mut self, node: Node<'a>) -> Id {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub fn text(&mut self, text: &'a str) -> Id {
        self.add(Node::Text(text))
    }

    /// Returns `pattern`, with the next of `parts` for each `%`.
    pub fn format(&mut self, pattern: &'a str, parts: &[Id]) -> Id {
        let mut joined = Vec::with_capacity(2 * parts.len() + 1);
        for (index, text) in pattern.split('%').enumerate() {
            if !text.is_empty() {
                joined.push(self.text(text));
            }
            joined.extend(parts.get(index));
        }
        self.add(if pattern == "%::%" { Node::Name(joined) } else { Node::Join(joined) })
    }

    /// Items up to and including an `E`.
    pub fn list(&mut self, mut item: impl FnMut(&mut Self) -> Option<Id>) -> Option<Id> {
        let mut items = Vec::new();
        while !self.eat("E") {
            items.push(item(self)?);
        }
        Some(self.add(Node::List(items)))
    }

    /// Runs a rule that can lead back to itself.
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let parsed = if self.depth < DEEPEST { rule(self) } else { None };
        self.depth -= 1;
        parsed
    }
}
