//! The grammar, which knows no names but `mem` and those of [`Recipe`].
//!
//! ```text
//! list   = item {"," item}
//! item   = event | [word] "{" event {"," event} "}" [":" word]
//! event  = "mem:" word ["/" word] {":" word} [terms] | word {":" word} [terms]
//!        | (probe | path) [terms]
//! terms  = "/" [term {"," term}] "/" [[":"] word]
//! term   = word ["=" (word | "'" text "'")]
//! ```

use crate::Recipe;
use crate::error::{Mistake, mistake};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Term<'a> {
    pub name: &'a str,
    pub value: Option<&'a str>,
}

#[derive(Debug)]
pub(crate) struct Spec<'a> {
    /// It is as it was typed, without the spaces.
    pub text: String,
    /// It holds the words between colons: at least one.
    pub words: Vec<&'a str>,
    /// Only a breakpoint has a length.
    pub length: Option<&'a str>,
    pub terms: Option<Vec<Term<'a>>>,
    /// It holds the modifiers after the terms.
    pub trailer: &'a str,
    /// This is set for an event that has to be made. Its one word is all its text before the terms.
    pub recipe: Option<Recipe>,
}

pub(crate) struct Item<'a> {
    pub events: Vec<Spec<'a>>,
    /// It holds the name and the modifiers, for a group.
    pub group: Option<(&'a str, &'a str)>,
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    rest: &'a str,
    recipes: bool,
}

/// `recipes` says whether probes and BPF objects are looked for.
pub(crate) fn items(text: &str, recipes: bool) -> Result<Vec<Item<'_>>, Mistake<'_>> {
    let (mut reader, mut items) = (Reader { rest: text, recipes }, Vec::new());
    loop {
        items.push(reader.item()?);
        if !reader.eat(',') {
            return if reader.rest.is_empty() { Ok(items) } else { mistake(reader.rest, "expected a comma") };
        }
    }
}

/// Returns how long the probe or BPF object is that starts `text`, if one does.
pub fn made_length(text: &str) -> Option<usize> {
    let mut reader = Reader { rest: text, recipes: true };
    reader.made(Recipe::of(text)?);
    Some(text.len() - reader.rest.len())
}

/// Returns the terms of a PMU's alias.
pub(crate) fn terms(text: &str) -> Option<Vec<Term<'_>>> {
    let mut reader = Reader { rest: text, recipes: false };
    reader.terms().ok().filter(|_| reader.rest.is_empty())
}

/// Returns a number in decimal, or in hex after `0x`.
pub(crate) fn number(text: &str) -> Option<u64> {
    let (digits, radix) =
        text.strip_prefix("0x").or(text.strip_prefix("0X")).map_or((text, 10), |hex| (hex, 16));
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

impl<'a> Reader<'a> {
    fn eat(&mut self, sign: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    /// Takes the text up to a space or one of `ends`.
    fn until(&mut self, ends: &str) -> &'a str {
        let rest = self.rest.trim_start();
        let end = rest.find(|sign: char| sign.is_whitespace() || ends.contains(sign));
        let word;
        (word, self.rest) = rest.split_at(end.unwrap_or(rest.len()));
        word
    }

    fn word(&mut self) -> &'a str {
        self.until(",:{}/=")
    }

    fn item(&mut self) -> Result<Item<'a>, Mistake<'a>> {
        let start = self.rest;
        let name = self.word();
        if !self.eat('{') {
            self.rest = start;
            return Ok(Item { events: vec![self.event()?], group: None });
        }
        let mut events = vec![self.event()?];
        while !self.eat('}') {
            if !self.eat(',') {
                return mistake(self.rest, "expected a comma or `}`");
            }
            events.push(self.event()?);
        }
        let modifiers = if self.eat(':') { self.word() } else { &self.rest[..0] };
        Ok(Item { events, group: Some((name, modifiers)) })
    }

    /// Reads the terms and modifiers that end an event, if the text starts with such.
    fn closing_terms(&mut self) -> Option<(Vec<Term<'a>>, &'a str)> {
        let terms = self
            .eat('/')
            .then(|| self.terms().ok())?
            .filter(|terms| terms[0].value.is_some() && self.eat('/'))?;
        let trailer = self.word();
        self.rest
            .trim_start()
            .chars()
            .next()
            .is_none_or(|sign| ",}".contains(sign))
            .then_some((terms, trailer))
    }

    /// It has slashes and spaces of its own, and commas between a C++ name's angle brackets.
    fn made(&mut self, recipe: Recipe) -> Spec<'a> {
        let (start, mut depth, mut closing) = (self.rest.trim_start(), 0usize, None);
        let end = start.char_indices().find(|&(at, sign)| {
            depth = (depth + usize::from(sign == '<' && start[at..].contains('>')))
                .saturating_sub(usize::from(sign == '>'));
            self.rest = &start[at..];
            closing = (sign == '/').then(|| self.closing_terms()).flatten();
            closing.is_some() || (depth == 0 && ",}".contains(sign) && !start[..at].ends_with('\\'))
        });
        let end = end.map(|(at, _)| at).unwrap_or_else(|| {
            self.rest = &start[start.len()..];
            start.len()
        });
        let (terms, trailer) = closing.map_or((None, &start[..0]), |(terms, trailer)| (Some(terms), trailer));
        Spec {
            text: String::new(),
            words: vec![start[..end].trim_end()],
            length: None,
            terms,
            trailer,
            recipe: Some(recipe),
        }
    }

    fn event(&mut self) -> Result<Spec<'a>, Mistake<'a>> {
        if let Some(recipe) = Recipe::of(self.rest).filter(|_| self.recipes) {
            return Ok(self.made(recipe));
        }
        let start = self.rest;
        let (mut words, mut length) = (vec![self.word()], None);
        if words[0].is_empty() {
            return mistake(words[0], "expected an event");
        }
        while self.eat(':') {
            words.push(self.word());
            let digit_follows =
                |rest: &str| rest.trim_start().starts_with(|sign: char| sign.is_ascii_digit());
            if let (true, 2, Some(rest)) =
                (words[0].eq_ignore_ascii_case("mem"), words.len(), self.rest.trim_start().strip_prefix('/'))
                && digit_follows(rest)
            {
                self.rest = rest;
                length = Some(self.word());
            }
        }
        let (mut terms, mut trailer) = (None, &self.rest[..0]);
        if self.eat('/') {
            terms = Some(if self.rest.trim_start().starts_with('/') { Vec::new() } else { self.terms()? });
            if !self.eat('/') {
                return mistake(self.rest, "expected a comma, or the `/` that ends the terms");
            }
            self.eat(':');
            trailer = self.word();
        }
        let text = start[..start.len() - self.rest.len()].split_whitespace().collect::<String>();
        Ok(Spec { text: text.trim_end_matches(':').to_owned(), words, length, terms, trailer, recipe: None })
    }

    fn terms(&mut self) -> Result<Vec<Term<'a>>, Mistake<'a>> {
        let mut terms = Vec::new();
        loop {
            let name = self.word();
            if name.is_empty() {
                return mistake(name, "expected a term");
            }
            terms.push(Term { name, value: self.eat('=').then(|| self.value()).transpose()? });
            if !self.eat(',') {
                return Ok(terms);
            }
        }
    }

    fn value(&mut self) -> Result<&'a str, Mistake<'a>> {
        let value = if self.eat('\'') {
            let Some((value, rest)) = self.rest.split_once('\'') else {
                return mistake(self.rest, "the quote is never closed");
            };
            self.rest = rest;
            value
        } else {
            self.until(",{}/")
        };
        if value.is_empty() { mistake(value, "expected a value") } else { Ok(value) }
    }
}
