//! What users type for a probe.
//!
//! ```text
//! probe    = [[GROUP ":"] EVENT "="] place {argument}
//! place    = FUNC ["@" FILE] [":" LINE | "+" OFFSET | "%return" | ";" PATTERN] | FILE (":" LINE | ";" PATTERN)
//!          | "0x" ADDRESS ["%return"] | "%" [PROVIDER ":"] MARKER | "sdt_" PROVIDER ":" MARKER
//! ```
//!
//! A backslash or double quotes take the meaning from a sign, and `::` is part of a name.

use std::fmt;

use ferf_diagnostic::{Diagnostic, diagnostic};

use crate::argument::Argument;
use crate::pattern::Glob;
use crate::words::{is_identifier, number};

/// A `Within` says where in a function or a file a probe goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Within {
    Entry,
    Offset(u64),
    /// In a function, it counts from the first line.
    Line(u64),
    /// It selects the lines that match, when white space is ignored.
    Pattern(Glob),
    Return,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Function {
        name: Glob,
        file: Option<String>,
        within: Within,
    },
    Source {
        file: String,
        within: Within,
    },
    Address {
        address: u64,
        returns: bool,
    },
    /// The provider has its `sdt_`.
    Marker {
        provider: Option<Glob>,
        name: Glob,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub group: Option<String>,
    pub event: Option<String>,
    pub place: Place,
    pub arguments: Vec<Argument>,
}

/// Words, in which whatever was quoted has a backslash. The space of `<T as Trait>::f` is no end.
fn words(text: &str) -> Result<Vec<String>, Diagnostic> {
    let (mut words, mut signs, mut quoted, mut depth) =
        (vec![String::new()], text.trim().chars(), false, 0usize);
    let mut in_name = true;
    while let Some(sign) = signs.next() {
        let word = words.last_mut().expect("there is a first word");
        match sign {
            // An argument's backslash starts a constant.
            _ if !in_name && !sign.is_whitespace() && sign != '\\' => word.push(sign),
            '\\' => word.extend([Some(sign), signs.next()].into_iter().flatten()),
            '"' => quoted = !quoted,
            _ if quoted || (depth > 0 && in_name && !"<>*?".contains(sign)) => word.extend(['\\', sign]),
            _ if sign.is_whitespace() => {
                in_name = false;
                words.push(String::new());
            }
            _ => {
                let opens = sign == '<' && !word.trim_end_matches('<').ends_with("operator");
                depth = (depth + usize::from(opens)).saturating_sub(usize::from(sign == '>'));
                in_name &= sign != ';';
                word.push(sign);
            }
        }
    }
    words.retain(|word| !word.is_empty());
    if quoted { Err("a quote is never closed".into()) } else { Ok(words) }
}

/// Splits before the first of `signs` that has its meaning.
fn split<'a>(text: &'a str, signs: &str) -> (&'a str, &'a str) {
    let mut at = 0;
    while let Some(sign) = text[at..].chars().next() {
        let pair = sign == '\\' || text[at..].starts_with("::");
        if !pair && signs.contains(sign) {
            break;
        }
        at += text[at..].chars().take(1 + usize::from(pair)).map(char::len_utf8).sum::<usize>();
    }
    text.split_at(at)
}

fn identifier(name: &str, what: &str) -> Result<Option<String>, Diagnostic> {
    match name {
        _ if name.len() > crate::words::LONGEST => {
            Err(diagnostic!("the {what} name has more than the kernel's {} letters", crate::words::LONGEST))
        }
        _ if is_identifier(name) => Ok(Some(name.to_owned())),
        _ => Err(diagnostic!("`{name}` is bad for an {what} name: it must be a name as in C")),
    }
}

/// `main.c:12` is a file's line, and `f.part.0` is a function.
fn is_file(name: &str, rest: &str) -> bool {
    name.contains(['.', '/']) && rest.starts_with([':', ';'])
}

fn place(text: &str) -> Result<Place, Diagnostic> {
    if let Some(marker) = text.strip_prefix('%').or(Some(text).filter(|text| is_marker(text))) {
        let (provider, name) =
            marker.split_once(':').map_or((None, marker), |(first, name)| (Some(first), name));
        let provider = provider.map(|name| Glob::new(&format!("sdt_{}", name.trim_start_matches("sdt_"))));
        return Ok(Place::Marker { provider, name: Glob::new(name) });
    }
    let (name, mut rest) = split(text, "@:;+%");
    let (mut file, mut within) = (is_file(name, rest).then_some(name), Within::Entry);
    while let Some(sign) = rest.chars().next() {
        let value;
        (value, rest) = if sign == ';' { (&rest[1..], "") } else { split(&rest[1..], "@:;+%") };
        let part = match sign {
            '@' if value == "plt" => return Err("write a stub as `FUNC\\@plt`".into()),
            '@' if file.replace(value).is_none() && !value.is_empty() => continue,
            '@' => return Err("`@` takes one source file".into()),
            ':' => Within::Line(number(value).ok_or(diagnostic!("`{value}` is not a line number"))?),
            '+' => Within::Offset(number(value).ok_or(diagnostic!("`{value}` is not an offset"))?),
            ';' if value.is_empty() => return Err("a pattern must follow `;`".into()),
            ';' => Within::Pattern(Glob::new(&value.replace("\\ ", ""))),
            _ if value.eq_ignore_ascii_case("return") => Within::Return,
            _ => return Err(diagnostic!("`%{value}` is unknown: there is only `%return`")),
        };
        if std::mem::replace(&mut within, part) != Within::Entry {
            return Err("a line, an offset, a pattern and `%return` exclude each other".into());
        }
    }
    let address = number(name).filter(|_| name.starts_with("0x") || name.starts_with("0X"));
    let sourced = name.is_empty() || file == Some(name);
    match (address, file.map(|file| Glob::new(file).text), within) {
        (Some(address), None, within @ (Within::Entry | Within::Return)) => {
            Ok(Place::Address { address, returns: within == Within::Return })
        }
        (Some(_), ..) => Err("only `%return` can follow an address".into()),
        (_, Some(file), within @ (Within::Line(_) | Within::Pattern(_))) if sourced => {
            Ok(Place::Source { file, within })
        }
        _ if sourced => Err("it needs a function, or a file with a line or a pattern".into()),
        (_, file, within) => Ok(Place::Function { name: Glob::new(name), file, within }),
    }
}

fn is_marker(text: &str) -> bool {
    let (provider, rest) = split(text, ":.");
    provider.starts_with("sdt_") && rest.strip_prefix(':').is_some_and(|name| number(name).is_none())
}

impl Request {
    pub fn parse(text: &str) -> Result<Request, Diagnostic> {
        let words = words(text)?;
        let (first, rest) = words.split_first().ok_or("it is empty")?;
        let (mut group, mut event, mut text) = (None, None, &first[..]);
        let (name, after) = split(first, "=;@+%");
        if let Some(rest) = after.strip_prefix('=').filter(|_| !name.contains("operator")) {
            let (first, last) =
                name.split_once(':').map_or((None, name), |(group, name)| (Some(group), name));
            group = first.map_or(Ok(None), |name| identifier(name, "event's group"))?;
            (event, text) = (identifier(last, "event")?, rest);
        }
        let arguments = rest.iter().map(|word| Argument::parse(word)).collect::<Result<Vec<_>, _>>()?;
        let request = Request { group, event, place: place(text)?, arguments };
        request.check().map(|()| request)
    }

    pub(crate) fn check(&self) -> Result<(), Diagnostic> {
        match self.arguments.iter().find(|argument| argument.needs_frame()) {
            Some(argument) if self.place.returns() => Err(diagnostic!(
                "`{argument}` is gone when the function has returned: use `$retval`, or a second probe at the entry"
            )),
            _ => Ok(()),
        }
    }
}

impl Place {
    pub fn returns(&self) -> bool {
        matches!(self, Place::Function { within: Within::Return, .. } | Place::Address { returns: true, .. })
    }
}

/// This is how perf shows it, which leaves a pattern out.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |within: &Within| match within {
            Within::Offset(offset @ 1..) => format!("+{offset}"),
            Within::Line(line @ 1..) => format!(":{line}"),
            Within::Return => "%return".to_owned(),
            _ => String::new(),
        };
        match self {
            Place::Function { name, file, within } => {
                write!(f, "{}{}", name.text, shown(within))?;
                file.iter().try_for_each(|file| write!(f, "@{}", tail(file)))
            }
            Place::Source { file, within } => write!(f, "@{}{}", tail(file), shown(within)),
            Place::Address { address, returns } => {
                write!(f, "{address:#x}{}", if *returns { "%return" } else { "" })
            }
            Place::Marker { name, .. } => write!(f, "%{}", name.text),
        }
    }
}

/// Returns the last directories of a long path.
fn tail(path: &str) -> &str {
    let end = &path[path.floor_char_boundary(path.len().saturating_sub(30))..];
    if path.len() < 32 { path } else { end.split_once('/').map_or(end, |(_, rest)| rest) }
}

/// A `LineRange` says what `--line` asks for.
#[derive(Debug, PartialEq, Eq)]
pub struct LineRange {
    pub function: Option<Glob>,
    pub file: Option<String>,
    /// In a function, it counts from the first line.
    pub first: u64,
    pub last: Option<u64>,
}

impl LineRange {
    /// Reads `FUNC[@FILE][:FIRST[+COUNT|-LAST]]`, or the same with a file alone.
    pub fn parse(text: &str) -> Result<LineRange, Diagnostic> {
        let text = words(text)?.concat();
        let (name, lines) = split(&text, ":");
        let (first, rest) = split(lines.get(1..).unwrap_or("0"), "+-");
        let read = |text: &str| number(text).ok_or(diagnostic!("`{text}` is not a line number"));
        let first = read(first)?;
        let last = match rest.split_at_checked(1) {
            Some(("+", count)) => Some(first.saturating_add(read(count)?).saturating_sub(1)),
            Some((_, last)) => Some(read(last)?),
            None => None,
        };
        let (function, file) = match split(name, "@") {
            (name, "") if name.contains(['.', '/']) => ("", name),
            (function, file) => (function, file.get(1..).unwrap_or("")),
        };
        let [function, file] = [function, file].map(|name| (!name.is_empty()).then(|| Glob::new(name)));
        match last {
            Some(last) if last < first => Err("it ends before it starts".into()),
            _ if function.is_none() && file.is_none() => Err("it needs a function or a file".into()),
            _ => Ok(LineRange { function, file: file.map(|file| file.text), first, last }),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn function(name: &str, file: Option<&str>, within: Within) -> Place {
        Place::Function { name: Glob::new(name), file: file.map(str::to_owned), within }
    }

    #[test]
    fn each_form_of_place_is_told_from_the_others() {
        let source = |file: &str, within| Place::Source { file: file.to_owned(), within };
        for (text, place) in [
            (" f@a.c:3\r\n", function("f", Some("a.c"), Within::Line(3))),
            ("f%RETURN@a.c", function("f", Some("a.c"), Within::Return)),
            ("g:e=f.part.0+0x10", function("f.part.0", None, Within::Offset(16))),
            ("ns::K::get:2", function("ns::K::get", None, Within::Line(2))),
            ("<a::B as c::D>::fmt self", function("<a::B as c::D>::fmt", None, Within::Entry)),
            ("\"K::operator+\"", function("K::operator+", None, Within::Entry)),
            ("K::operator<< x", function("K::operator<<", None, Within::Entry)),
            ("f\\@V_2", function("f@V_2", None, Within::Entry)),
            ("f;a<b*:c x", function("f", None, Within::Pattern(Glob::new("a<b*:c")))),
            ("a\\+b.c:4", source("a+b.c", Within::Line(4))),
            ("a.c;x\\ =*", source("a.c", Within::Pattern(Glob::new("x=*")))),
            ("0X1f%return", Place::Address { address: 31, returns: true }),
            ("sdt_p:m", Place::Marker { provider: Some(Glob::new("sdt_p")), name: Glob::new("m") }),
            ("sdt_init:3", function("sdt_init", None, Within::Line(3))),
        ] {
            assert_eq!(Request::parse(text).map(|request| request.place), Ok(place), "{text}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 3000, ..Config::default() })]
        #[test]
        fn any_text_is_read_or_refused_with_a_reason(text in "(f|a\\.c|é|0x|1|return|\\$vars|->|[-@:;+%=<>\\\\\" \\[\\]*.]){0,12}") {
            match Request::parse(&text) {
                Ok(request) => prop_assert!(!request.place.to_string().is_empty()),
                Err(why) => prop_assert!(!why.what.is_empty()),
            }
            prop_assert!(LineRange::parse(&text).map_or(true, |range| range.last.is_none_or(|last| last >= range.first)));
        }
    }
}
