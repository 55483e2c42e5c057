//! The lines of kallsyms: an address, a type, a name and perhaps a module.

use std::io::{self, BufRead};

pub const KALLSYMS: &str = "/proc/kallsyms";

pub(crate) struct Line<'a> {
    pub address: u64,
    pub kind: u8,
    pub name: &'a [u8],
    /// It includes its brackets. It is empty for the kernel itself.
    pub module: &'a [u8],
}

impl Line<'_> {
    pub fn parse(line: &[u8]) -> Option<Line<'_>> {
        let line = line.trim_ascii();
        let digits = line
            .iter()
            .position(|byte| !byte.is_ascii_hexdigit())
            .filter(|digits| (1..=16).contains(digits))?;
        let address = line[..digits]
            .iter()
            .fold(0, |sum, &digit| sum << 4 | u64::from((digit & 0xf) + 9 * (digit >> 6)));
        let (&kind, rest) = line[digits..].trim_ascii_start().split_first()?;
        let rest = rest.trim_ascii_start();
        let (name, module) = rest.split_at(memchr::memchr2(b'\t', b' ', rest).unwrap_or(rest.len()));
        Some(Line { address, kind, name, module: module.trim_ascii_start() })
    }

    /// Returns whether it gives its name to the addresses after it. Arm's `$x` and `$d` only mark where code and data
    /// start.
    pub fn is_code_or_data(&self) -> bool {
        b"TtWwDdBb".contains(&self.kind) && !self.name.starts_with(b"$")
    }
}

/// Calls `visit` with each line until it returns `false`.
pub(crate) fn read_lines(mut reader: impl BufRead, mut visit: impl FnMut(Line) -> bool) -> io::Result<()> {
    let mut text = Vec::new();
    while reader.read_until(b'\n', &mut text)? > 0 && Line::parse(&text).is_none_or(&mut visit) {
        text.clear();
    }
    Ok(())
}
