//! The grammar: events and `{groups}` between commas, each with optional `:modifiers`.

use ferf_abi::Attr;

use crate::{Event, EventSet, Group, modifiers, names};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("event syntax error: '{text}'\n{:margin$}\\___ {what}", "", margin = 21 + column)]
pub struct SyntaxError {
    pub text: String,
    /// In characters from the start of `text`.
    pub column: usize,
    pub what: String,
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

/// An event before its modifiers are applied.
struct Typed<'a> {
    event: Event,
    modifiers: &'a str,
}

impl EventSet {
    /// Appends the events of one `-e`.
    pub fn parse(&mut self, text: &str) -> Result<(), SyntaxError> {
        let mut parser = Parser { text, rest: text };
        loop {
            let start = self.events.len();
            let name = parser.word();
            let (members, letters) = if parser.eat('{') {
                let members = parser.members()?;
                let name = (!name.is_empty()).then(|| name.to_owned());
                self.groups.push(Group { name, events: start..start + members.len() });
                (members, parser.modifiers()?)
            } else {
                (vec![parser.event(name)?], "")
            };
            for Typed { mut event, modifiers } in members {
                modifiers::apply(&mut event, modifiers, letters, self.events.len() == start);
                self.events.push(event);
            }
            if !parser.eat(',') {
                return if parser.rest.is_empty() {
                    Ok(())
                } else {
                    Err(parser.error(parser.rest, "expected a comma"))
                };
            }
        }
    }
}

impl<'a> Parser<'a> {
    /// `at` is a part of the text.
    fn error(&self, at: &str, what: impl Into<String>) -> SyntaxError {
        let offset = at.as_ptr() as usize - self.text.as_ptr() as usize;
        SyntaxError {
            text: self.text.to_owned(),
            column: self.text[..offset].chars().count(),
            what: what.into(),
        }
    }

    fn eat(&mut self, sign: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_start();
        let (word, rest) = rest
            .split_at(rest.find(|c: char| c.is_whitespace() || ",:{}/".contains(c)).unwrap_or(rest.len()));
        self.rest = rest;
        word
    }

    fn members(&mut self) -> Result<Vec<Typed<'a>>, SyntaxError> {
        let mut members = Vec::new();
        loop {
            let name = self.word();
            members.push(self.event(name)?);
            if self.eat('}') {
                return Ok(members);
            }
            if !self.eat(',') {
                return Err(self.error(self.rest, "expected a comma or `}`"));
            }
        }
    }

    fn event(&mut self, name: &'a str) -> Result<Typed<'a>, SyntaxError> {
        if self.rest.starts_with('/') {
            return Err(self.error(self.rest, "ferf does not have PMU events and terms yet"));
        }
        let Some((pmu, config)) = names::find(name) else {
            let what = match names::nearest(name) {
                _ if name.is_empty() => "expected an event".to_owned(),
                Some(nearest) => format!("unknown event: did you mean `{nearest}`?"),
                None if self.rest.starts_with(':') => {
                    "unknown event: ferf does not have tracepoints and breakpoints yet".to_owned()
                }
                None => {
                    "unknown event: use a name such as cycles or cpu-clock, or `r` and a raw code".to_owned()
                }
            };
            return Err(self.error(name, what));
        };
        let modifiers = self.modifiers()?;
        let name = if modifiers.is_empty() { name.to_owned() } else { format!("{name}:{modifiers}") };
        Ok(Typed { event: Event { name, attr: Attr::new(pmu, config), ..Event::default() }, modifiers })
    }

    fn modifiers(&mut self) -> Result<&'a str, SyntaxError> {
        let letters = if self.eat(':') { self.word() } else { "" };
        modifiers::check(letters)
            .map(|()| letters)
            .map_err(|(index, what)| self.error(&letters[index..], what))
    }
}

#[cfg(test)]
mod tests {
    use ferf_abi::attr::{flag, pmu};

    use super::*;

    fn parse(text: &str) -> Result<EventSet, SyntaxError> {
        let mut set = EventSet::default();
        set.parse(text).map(|()| set)
    }

    #[test]
    fn spaces_and_the_case_of_names_carry_no_meaning() {
        let attrs =
            |text| parse(text).unwrap().events.into_iter().map(|event| event.attr).collect::<Vec<_>>();
        assert_eq!(
            attrs(" { Cycles , INSTRUCTIONS : k } : u , cs "),
            attrs("{cycles:u,instructions:ku},context-switches")
        );
    }

    #[test]
    fn raw_and_cache_events_have_the_kernels_encoding() {
        let set = parse("r1a8:pp,LLC-store-misses,g{cs,faults}:D").unwrap();
        let codes: Vec<_> = set.events.iter().map(|event| (event.attr.pmu, event.attr.config)).collect();
        assert_eq!(
            codes,
            [(pmu::RAW, 0x1a8), (pmu::HW_CACHE, 0x1_0102), (pmu::SOFTWARE, 3), (pmu::SOFTWARE, 2)]
        );
        assert_eq!(set.events[0].attr.precise_ip(), 2);
        assert_eq!(
            (set.events[2].attr.has(flag::PINNED), set.events[3].attr.has(flag::PINNED)),
            (true, false)
        );
        assert_eq!(set.groups, [Group { name: Some("g".into()), events: 2..4 }]);
    }

    #[test]
    fn a_mistake_is_pointed_at() {
        for (text, column, word) in [
            ("cs,cylces", 3, "`cycles`"),
            ("cycles:uz", 8, "modifier"),
            ("{cs", 3, "`}`"),
            ("cs,", 3, "expected"),
        ] {
            let error = parse(text).unwrap_err();
            assert_eq!(error.column, column, "{error}");
            assert!(error.what.contains(word), "{error}");
        }
    }
}
