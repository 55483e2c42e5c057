//! From a file's bytes to its assignments, each with its place.

use std::ops::Range;

/// A `SyntaxError` says what is wrong with a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("a section needs a name of letters, digits, - and _")]
    BadSectionName,
    #[error("a quote is not closed")]
    OpenQuote,
    #[error("expected ] after the section's name")]
    OpenBracket,
    #[error("a backslash must be written twice")]
    BadEscape,
    #[error("expected [section] or key = value")]
    BadKey,
    #[error("expected = after the key")]
    NoEquals,
    #[error("a key must come after a [section]")]
    NoSection,
}

pub(crate) struct Assignment {
    pub name: String,
    pub value: Vec<u8>,
    pub line: usize,
    /// It reaches from the end of the key to the end of the value, without any comment.
    pub span: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Parsed {
    pub assignments: Vec<Assignment>,
    /// It holds each section's name, and where the line after its last assignment starts. It is `None` if another
    /// section starts on that same line.
    pub sections: Vec<(String, Option<usize>)>,
    /// It holds lines, and what is wrong with them.
    pub mistakes: Vec<(usize, SyntaxError)>,
}

pub(crate) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)
}

fn is_blank(byte: u8) -> bool {
    byte != b'\n' && byte.is_ascii_whitespace()
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    line: usize,
}

impl<'a> Reader<'a> {
    /// The end of the text counts as the end of a line.
    fn peek(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(b'\n')
    }

    fn take(&mut self, expected: &[u8]) -> bool {
        let found = self.text[self.at..].starts_with(expected);
        self.at += if found { expected.len() } else { 0 };
        found
    }

    /// It never goes past the end of the line.
    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let start = self.at;
        while self.peek() != b'\n' && wanted(self.peek()) {
            self.at += 1;
        }
        &self.text[start..self.at]
    }

    fn name(&mut self) -> String {
        String::from_utf8_lossy(self.take_while(is_name_byte)).to_ascii_lowercase()
    }

    fn at_end_of_content(&mut self) -> bool {
        self.take_while(is_blank);
        matches!(self.peek(), b'\n' | b'#' | b';')
    }

    /// Reads what follows `[`: `section]` or `section "subsection"]`.
    fn section(&mut self) -> Result<String, SyntaxError> {
        self.take_while(is_blank);
        let mut name = self.name();
        self.take_while(is_blank);
        if name.is_empty() {
            return Err(SyntaxError::BadSectionName);
        }
        if self.take(b"\"") {
            let mut subsection = Vec::new();
            while !self.take(b"\"") {
                self.take(b"\\");
                if self.peek() == b'\n' {
                    return Err(SyntaxError::OpenQuote);
                }
                subsection.push(self.peek());
                self.at += 1;
            }
            name = format!("{name}.{}", String::from_utf8_lossy(&subsection));
            self.take_while(is_blank);
        }
        if self.take(b"]") { Ok(name) } else { Err(SyntaxError::OpenBracket) }
    }

    /// Reads what follows `=`, and where it ends. Outside quotes, a run of blanks is one space.
    fn value(&mut self) -> Result<(Vec<u8>, usize), SyntaxError> {
        let (mut value, mut end, mut quoted) = (Vec::new(), self.at, false);
        let mut gap = false;
        loop {
            let before = self.at;
            if !quoted && self.at_end_of_content() {
                return Ok((value, end));
            }
            gap |= self.at > before && !value.is_empty();
            if self.take(b"\\\n") || self.take(b"\\\r\n") {
                (self.line, end) = (self.line + 1, self.at);
                continue;
            }
            value.extend(std::mem::take(&mut gap).then_some(b' '));
            let escaped = self.take(b"\\");
            match (escaped, self.peek()) {
                (false, b'\n') => return Err(SyntaxError::OpenQuote),
                (false, b'"') => quoted = !quoted,
                (false, byte) | (true, byte @ (b'"' | b'\\')) => value.push(byte),
                (true, b'n') => value.push(b'\n'),
                (true, b't') => value.push(b'\t'),
                (true, b'b') => value.push(8),
                (true, _) => return Err(SyntaxError::BadEscape),
            }
            self.at += 1;
            end = self.at;
        }
    }

    fn assignment(&mut self, section: &str) -> Result<Assignment, SyntaxError> {
        let (line, key) = (self.line, self.name());
        let start = self.at;
        if !key.starts_with(|first: char| first.is_ascii_alphanumeric()) {
            return Err(SyntaxError::BadKey);
        }
        let (value, end) = if self.at_end_of_content() {
            (b"true".to_vec(), start)
        } else if self.take(b"=") {
            self.value()?
        } else {
            return Err(SyntaxError::NoEquals);
        };
        Ok(Assignment { name: format!("{section}.{key}"), value, line, span: start..end })
    }
}

enum Within {
    Nothing,
    Section(String),
    /// Its keys must not be taken for those of the section before.
    BadSection,
}

/// Reads a line up to any comment, and says whether it held anything.
fn statement(reader: &mut Reader, within: &mut Within, parsed: &mut Parsed) -> Result<bool, SyntaxError> {
    let mut held = false;
    while !reader.at_end_of_content() {
        if reader.take(b"[") {
            *within = Within::BadSection;
            let name = reader.section()?;
            parsed.sections.push((name.clone(), None));
            *within = Within::Section(name);
        } else {
            match within {
                Within::Section(section) => parsed.assignments.push(reader.assignment(section)?),
                Within::Nothing => return Err(SyntaxError::NoSection),
                Within::BadSection => return Ok(false),
            }
        }
        held = true;
    }
    Ok(held)
}

pub(crate) fn parse(text: &[u8]) -> Parsed {
    let (mut reader, mut within, mut parsed) =
        (Reader { text, at: 0, line: 1 }, Within::Nothing, Parsed::default());
    reader.take("\u{feff}".as_bytes());
    while reader.at < text.len() {
        let held = statement(&mut reader, &mut within, &mut parsed);
        reader.take_while(|_| true);
        reader.take(b"\n");
        match (held, parsed.sections.last_mut()) {
            (Ok(true), Some((_, end))) => *end = Some(reader.at),
            (Ok(_), _) => {}
            (Err(why), _) => parsed.mistakes.push((reader.line, why)),
        }
        reader.line += 1;
    }
    parsed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (Vec<String>, Vec<usize>) {
        let parsed = parse(text.as_bytes());
        let line = |found: &Assignment| format!("{}={}", found.name, String::from_utf8_lossy(&found.value));
        (
            parsed.assignments.iter().map(line).collect(),
            parsed.mistakes.iter().map(|(line, _)| *line).collect(),
        )
    }

    #[test]
    fn files_are_read_as_editors_save_them() {
        let (settings, mistakes) = read(
            "\u{feff}; top\r\n[ Report ] # why\r\n\tSort_Order = \"a ; b\"  c \t d # e\r\n Children\r\nx=\r\n[a \"Sub\"] k=v\\\r\n w\\t\\\"",
        );
        assert_eq!(
            settings,
            ["report.sort_order=a ; b c d", "report.children=true", "report.x=", "a.Sub.k=v w\t\""]
        );
        assert_eq!(mistakes, []);
    }

    #[test]
    fn a_mistake_costs_its_line_or_its_section() {
        let (settings, mistakes) = read("early=1\n[a]\nb=\"1\n!!\nc=\\q\nd 1\ne=1\n[f\ng=1\n[h]\ni=1");
        assert_eq!(settings, ["a.e=1", "h.i=1"]);
        assert_eq!(mistakes, [1, 3, 4, 5, 6, 8]);
    }
}
