//! A parsed name as text.
//!
//! C++ writes a type around what it declares, as in `void (*)(int)`, so each node has a left and a right part.

use crate::parser::{DEEPEST, Id, Node};

/// Substitutions let a short symbol stand for an enormous name, so the work is bounded.
const MAX_STEPS: u32 = 200_000;

pub(super) fn print(nodes: &[Node], root: Id) -> Option<String> {
    let mut printer =
        Printer { nodes, out: String::new(), scopes: Vec::new(), dropped_comma: None, steps: 0 };
    printer.whole(root, Context::default())?;
    Some(printer.out)
}

#[derive(Clone, Copy, Default)]
struct Context {
    /// It says which of `Printer::scopes` template parameters refer to.
    scope: Option<usize>,
    /// It is the item of a pack that is being expanded.
    item: Option<usize>,
    /// It is the lambda whose signature is being printed.
    lambda: Option<Id>,
    depth: u32,
}

struct Printer<'a> {
    nodes: &'a [Node<'a>],
    out: String,
    /// It holds a function's template arguments, and the scope around it.
    scopes: Vec<(Id, Option<usize>)>,
    /// It says where the comma before an empty pack was taken back. GNU writes `>>` there, and `> >` elsewhere.
    dropped_comma: Option<usize>,
    steps: u32,
}

impl Printer<'_> {
    fn push(&mut self, text: &str) {
        self.out.push_str(text);
    }

    fn whole(&mut self, id: Id, context: Context) -> Option<()> {
        self.left(id, context)?;
        self.right(id, context)
    }

    fn argument(&self, index: usize, context: Context) -> Option<(Id, Context)> {
        let (arguments, outer) = self.scopes[context.scope?];
        let Node::List(arguments) = &self.nodes[arguments] else { return None };
        Some((*arguments.get(index)?, Context { scope: outer, ..context }))
    }

    /// Follows template parameters to their arguments.
    fn resolve(&mut self, mut id: Id, mut context: Context) -> Option<(Id, Context)> {
        self.steps += 1;
        context.depth += 1;
        while let (&Node::Parameter(index), None) = (&self.nodes[id], context.lambda) {
            (id, context) = self.argument(index, context)?;
            if let (Node::List(pack), Some(item)) = (&self.nodes[id], context.item) {
                id = *pack.get(item)?;
            }
        }
        (self.steps < MAX_STEPS && context.depth < DEEPEST).then_some((id, context))
    }

    /// A reference to a reference is one reference.
    fn collapse(
        &mut self,
        mut target: Id,
        mut sigil: &'static str,
        mut context: Context,
    ) -> Option<(Id, &'static str, Context)> {
        loop {
            (target, context) = self.resolve(target, context)?;
            match self.nodes[target] {
                Node::Pointer { target: inner, sigil: other } if sigil != "*" && other != "*" => {
                    (target, sigil) = (inner, sigil.min(other));
                }
                _ => return Some((target, sigil, context)),
            }
        }
    }

    /// Returns what opens the parentheses that a pointer to this type needs, if it needs any.
    fn opening(&mut self, id: Id, context: Context) -> Option<&'static str> {
        let (id, context) = self.resolve(id, context)?;
        match self.nodes[id] {
            Node::Function { .. } => Some("("),
            Node::Array { .. } => Some(" ("),
            Node::Qualified { base, .. } => self.opening(base, context),
            _ => None,
        }
    }

    fn left(&mut self, id: Id, context: Context) -> Option<()> {
        let (id, context) = self.resolve(id, context)?;
        match &self.nodes[id] {
            Node::Text(text) => self.push(text),
            Node::Number(number) => self.push(&number.to_string()),
            &Node::Parameter(index) | &Node::InnerParameter(index) => {
                let Node::Lambda { names, .. } = &self.nodes[context.lambda?] else { return None };
                match names.get(index) {
                    Some(&name) => self.whole(name, context)?,
                    None => self.push(&format!("auto:{}", index + 1)),
                }
            }
            Node::Join(parts) | Node::Name(parts) => {
                parts.iter().try_for_each(|&part| self.whole(part, context))?
            }
            Node::List(items) => self.list(items.iter().map(|&item| (item, context)))?,
            &Node::Expansion(pattern) => match self.pack_len(pattern, context) {
                Some(len) => {
                    self.list((0..len).map(|item| (pattern, Context { item: Some(item), ..context })))?
                }
                None => self.operand(pattern, context).map(|()| self.push("..."))?,
            },
            &Node::Template { name, arguments } => {
                self.whole(name, context)?;
                self.push(if self.out.ends_with('<') { " <" } else { "<" });
                self.whole(arguments, context)?;
                self.push(if self.out.ends_with('>') && self.dropped_comma != Some(self.out.len()) {
                    " >"
                } else {
                    ">"
                });
            }
            &Node::Qualified { base, qualifiers } => {
                self.left(base, context)?;
                if !self.out.ends_with(qualifiers) {
                    self.push(qualifiers);
                }
            }
            &Node::Pointer { target, sigil } => {
                let (target, sigil, context) = self.collapse(target, sigil, context)?;
                self.left(target, context)?;
                let opening = self.opening(target, context).unwrap_or("");
                self.out.extend([opening, sigil]);
            }
            &Node::Member { class, target } => {
                self.left(target, context)?;
                let opening = self.opening(target, context).unwrap_or(" ");
                self.push(opening);
                self.whole(class, context)?;
                self.push("::*");
            }
            &Node::Array { item, .. } => self.left(item, context)?,
            &Node::Function { result: Some(result), .. } => {
                self.left(result, context)?;
                if !self.has_right(result, context) {
                    self.push(" ");
                }
            }
            Node::Function { result: None, .. } => {}
            &Node::Signed { name, function, arguments } => {
                let mut inner = Context { lambda: None, item: None, ..context };
                if let Some(arguments) = arguments {
                    self.scopes.push((arguments, context.scope));
                    inner.scope = Some(self.scopes.len() - 1);
                }
                self.left(function, inner)?;
                self.whole(name, context)?;
                self.right(function, inner)?;
            }
            &Node::Lambda { signature, .. } => {
                self.whole(signature, Context { lambda: Some(id), ..context })?
            }
            &Node::Operand(inner) => self.operand(inner, context)?,
        }
        Some(())
    }

    fn right(&mut self, id: Id, context: Context) -> Option<()> {
        let (id, context) = self.resolve(id, context)?;
        let close = |printer: &mut Self, target, context| {
            if printer.opening(target, context).is_some() {
                printer.push(")");
            }
            printer.right(target, context)
        };
        match self.nodes[id] {
            Node::Qualified { base, .. } => self.right(base, context),
            Node::Member { target, .. } => close(self, target, context),
            Node::Pointer { target, sigil } => {
                let (target, _, context) = self.collapse(target, sigil, context)?;
                close(self, target, context)
            }
            Node::Array { len, item } => {
                self.push(if self.out.ends_with(']') { "[" } else { " [" });
                self.whole(len, context)?;
                self.push("]");
                self.right(item, context)
            }
            Node::Function { result, parameters, qualifiers } => {
                self.push("(");
                self.whole(parameters, context)?;
                self.push(")");
                self.whole(qualifiers, context)?;
                result.map_or(Some(()), |result| self.right(result, context))
            }
            _ => Some(()),
        }
    }

    fn has_right(&mut self, id: Id, context: Context) -> bool {
        self.resolve(id, context).is_some_and(|(id, context)| match self.nodes[id] {
            Node::Function { .. } | Node::Array { .. } => true,
            Node::Qualified { base: inner, .. }
            | Node::Pointer { target: inner, .. }
            | Node::Member { target: inner, .. } => self.has_right(inner, context),
            _ => false,
        })
    }

    fn operand(&mut self, id: Id, context: Context) -> Option<()> {
        let bare = matches!(self.nodes[id], Node::Name(_));
        self.push(if bare { "" } else { "(" });
        self.whole(id, context).map(|()| self.push(if bare { "" } else { ")" }))
    }

    fn list(&mut self, items: impl Iterator<Item = (Id, Context)>) -> Option<()> {
        let mut end = self.out.len();
        for (index, (item, context)) in items.enumerate() {
            self.push(if index == 0 { "" } else { ", " });
            let start = self.out.len();
            self.whole(item, context)?;
            if self.out.len() > start {
                end = self.out.len();
            }
        }
        if end < self.out.len() {
            self.out.truncate(end);
            self.dropped_comma = Some(end);
        }
        Some(())
    }

    /// Returns the length of the first pack that `id` mentions.
    fn pack_len(&mut self, id: Id, mut context: Context) -> Option<usize> {
        self.steps += 1;
        context.depth += 1;
        if self.steps >= MAX_STEPS || context.depth >= DEEPEST || context.lambda.is_some() {
            return None;
        }
        let parts = match &self.nodes[id] {
            &Node::Parameter(index) => {
                let Node::List(pack) = &self.nodes[self.argument(index, context)?.0] else { return None };
                return Some(pack.len());
            }
            Node::Join(parts) | Node::Name(parts) | Node::List(parts) => parts.clone(),
            &Node::Template { name: a, arguments: b }
            | &Node::Member { class: a, target: b }
            | &Node::Array { len: a, item: b } => vec![a, b],
            &Node::Qualified { base: inner, .. }
            | &Node::Pointer { target: inner, .. }
            | &Node::Operand(inner) => vec![inner],
            &Node::Function { result, parameters, .. } => result.into_iter().chain([parameters]).collect(),
            _ => return None,
        };
        parts.into_iter().find_map(|part| self.pack_len(part, context))
    }
}
