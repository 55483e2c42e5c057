//! Globs, and perf's filters that combine them.

use ferf_diagnostic::{Diagnostic, diagnostic};
use glob::Pattern;

/// This is a glob, in which a backslash takes the meaning from the sign after it. It also matches its own text, so
/// `operator[]` needs none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Glob {
    /// This is the text without the backslashes.
    pub text: String,
    pattern: Option<Pattern>,
}

impl Glob {
    pub fn new(typed: &str) -> Glob {
        let (mut text, mut pattern, mut wild, mut signs) =
            (String::new(), String::new(), false, typed.chars());
        while let Some(sign) = signs.next() {
            let escaped = (sign == '\\').then(|| signs.next()).flatten();
            text.push(escaped.unwrap_or(sign));
            match escaped {
                Some(sign) => pattern += &Pattern::escape(sign.encode_utf8(&mut [0; 4])),
                // Two stars are special in a path.
                None if sign == '*' && pattern.ends_with('*') => {}
                None => pattern.push(sign),
            }
            wild |= escaped.is_none() && "*?[".contains(sign);
        }
        Glob { text, pattern: Pattern::new(&pattern).ok().filter(|_| wild) }
    }

    pub(crate) fn literal(text: &str) -> Glob {
        Glob { text: text.to_owned(), pattern: None }
    }

    pub fn is_wild(&self) -> bool {
        self.pattern.is_some()
    }

    pub fn matches(&self, name: &str) -> bool {
        name == self.text || self.pattern.as_ref().is_some_and(|pattern| pattern.matches(name))
    }
}

/// A `Filter` consists of globs joined by `!`, `&`, `|` and parentheses.
#[derive(Clone, Debug)]
pub enum Filter {
    Glob(Glob),
    Not(Box<Filter>),
    All(Vec<Filter>),
    Any(Vec<Filter>),
}

struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn eat(&mut self, sign: char) -> bool {
        self.0.trim_start().strip_prefix(sign).map(|rest| self.0 = rest).is_some()
    }

    fn joined(&mut self, sign: char, depth: usize) -> Result<Filter, Diagnostic> {
        let mut parts = Vec::new();
        while parts.is_empty() || self.eat(sign) {
            parts.push(if sign == '|' { self.joined('&', depth)? } else { self.single(depth + 1)? });
        }
        Ok(if sign == '|' { Filter::Any(parts) } else { Filter::All(parts) })
    }

    fn single(&mut self, depth: usize) -> Result<Filter, Diagnostic> {
        const DEEPEST: usize = 100;
        if depth > DEEPEST {
            return Err(diagnostic!("it is nested more than {DEEPEST} deep"));
        } else if self.eat('!') {
            return Ok(Filter::Not(self.single(depth + 1)?.into()));
        } else if self.eat('(') {
            let inner = self.joined('|', depth)?;
            return if self.eat(')') { Ok(inner) } else { Err("a `(` is never closed".into()) };
        }
        let (rest, mut escaped) = (self.0.trim_start(), false);
        let ends = |sign: char| {
            !std::mem::replace(&mut escaped, sign == '\\') && (sign.is_whitespace() || "&|()".contains(sign))
        };
        let word;
        (word, self.0) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
        if word.is_empty() { Err("a glob is missing".into()) } else { Ok(Filter::Glob(Glob::new(word))) }
    }
}

impl Filter {
    pub fn parse(text: &str) -> Result<Filter, Diagnostic> {
        let mut reader = Reader(text);
        let filter = reader.joined('|', 0)?;
        match reader.0.trim() {
            "" => Ok(filter),
            rest => Err(diagnostic!("expected `&` or `|` before `{rest}`")),
        }
    }

    /// A glob holds if it matches any of something's names.
    pub fn admits(&self, names: &[&str]) -> bool {
        match self {
            Filter::Glob(glob) => names.iter().any(|name| glob.matches(name)),
            Filter::Not(filter) => !filter.admits(names),
            Filter::All(filters) => filters.iter().all(|filter| filter.admits(names)),
            Filter::Any(filters) => filters.iter().any(|filter| filter.admits(names)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn and_binds_tighter_than_or() {
        let admitted = |text| {
            let filter = Filter::parse(text).unwrap();
            ["foobar", "fizzbar", "foo", "x*"]
                .into_iter()
                .filter(|name| filter.admits(&[name]))
                .collect::<Vec<_>>()
        };
        assert_eq!(admitted("!foo* & *bar"), ["fizzbar"]);
        assert_eq!(admitted("foo | f* & !*oo*"), ["fizzbar", "foo"]);
        assert_eq!(admitted("!(f[!o]** | ?\\*)"), ["foobar", "foo"]);
        for wrong in ["", "a b", "(a", "a &", &"(".repeat(100_000)] {
            assert!(Filter::parse(wrong).is_err());
        }
    }
}
