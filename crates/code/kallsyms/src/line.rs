//! The lines of kallsyms: an address, a type, a name and perhaps a module.

use std::io::{self, BufRead};

pub const KALLSYMS: &str = "/proc/kallsyms";

pub struct Line<'a> {
    pub address: u64,
    pub kind: u8,
    pub name: &'a [u8],
    /// It includes its brackets. It is empty for the kernel itself.
    pub module: &'a [u8],
}

impl Line<'_> {
    #[inline]
    pub fn parse(line: &[u8]) -> Option<Line<'_>> {
        let line = line.trim_ascii();
        let (address, digits) = match line.first_chunk::<17>() {
            Some(&[ref digits @ .., b' ']) if are_hex(digits) => (value(digits), 16),
            _ => {
                let digits = line
                    .iter()
                    .position(|byte| !byte.is_ascii_hexdigit())
                    .filter(|digits| (1..=16).contains(digits))?;
                (value(&line[..digits]), digits)
            }
        };
        let (&kind, rest) = line[digits..].trim_ascii_start().split_first()?;
        let rest = rest.trim_ascii_start();
        let (name, module) = rest.split_at(memchr::memchr2(b'\t', b' ', rest).unwrap_or(rest.len()));
        Some(Line { address, kind, name, module: module.trim_ascii_start() })
    }

    /// Parses all the lines of a text, and passes over those that are damaged.
    pub fn all(text: &[u8]) -> impl Iterator<Item = Line<'_>> {
        text.split(|&byte| byte == b'\n').filter_map(Line::parse)
    }

    /// Returns whether it is in a section of code, even if it is only a mark or its address is hidden.
    pub fn is_text(&self) -> bool {
        b"TtWw".contains(&self.kind)
    }

    /// Returns whether it is a function whose address is shown.
    pub fn is_function(&self) -> bool {
        self.address != 0 && self.is_text() && self.is_code_or_data()
    }

    /// Returns whether it gives its name to the addresses after it. Arm's `$x` and `$d` only mark where code and data
    /// start.
    pub fn is_code_or_data(&self) -> bool {
        b"TtWwDdBb".contains(&self.kind) && !self.name.starts_with(b"$")
    }
}

/// It tests all digits at once, for the width that nearly every line has.
#[inline(always)]
fn are_hex(digits: &[u8; 16]) -> bool {
    digits.iter().fold(true, |all, &byte| {
        all & ((byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 6))
    })
}

#[inline(always)]
fn value(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |sum, &digit| sum << 4 | u64::from((digit & 0xf) + 9 * (digit >> 6)))
}

/// Calls `visit` with each line until it returns `false`.
pub(crate) fn read_lines(mut reader: impl BufRead, mut visit: impl FnMut(Line) -> bool) -> io::Result<()> {
    let mut straddling = Vec::new();
    loop {
        // Whole lines are parsed where they lie in the reader's buffer. Only the one after them is copied.
        let (buffer, mut start) = (reader.fill_buf()?, 0);
        for end in memchr::memchr_iter(b'\n', buffer) {
            if !Line::parse(&buffer[start..end]).is_none_or(&mut visit) {
                return Ok(());
            }
            start = end + 1;
        }
        reader.consume(start);
        straddling.clear();
        if reader.read_until(b'\n', &mut straddling)? == 0 || !Line::parse(&straddling).is_none_or(&mut visit)
        {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_whole_wherever_the_buffer_ends() {
        let text = b"ffffffff81000Abc T first\r\n\nc0100000 t second\t[module]\n10 d last";
        for capacity in 1..=text.len() {
            let mut lines = Vec::new();
            let visit = |line: Line| {
                lines.push(format!(
                    "{:x} {}{}",
                    line.address,
                    line.name.escape_ascii(),
                    line.module.escape_ascii()
                ));
                true
            };
            read_lines(io::BufReader::with_capacity(capacity, &text[..]), visit).unwrap();
            assert_eq!(lines, ["ffffffff81000abc first", "c0100000 second[module]", "10 last"]);
        }
    }
}
