//! The lines of a map: `START SIZE NAME`.

use std::ops::Range;

#[derive(Clone)]
pub(crate) struct Line<'a> {
    pub range: Range<u64>,
    pub name: &'a [u8],
}

pub(crate) fn lines(text: &[u8]) -> Vec<Line<'_>> {
    text.split(|&byte| byte == b'\n').filter_map(parse).filter(|line| !line.range.is_empty()).collect()
}

fn parse(line: &[u8]) -> Option<Line<'_>> {
    let mut rest = line.trim_ascii();
    let mut number = || {
        let (digits, after) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace)?);
        rest = after.trim_ascii_start();
        u64::from_str_radix(
            str::from_utf8(digits).ok()?.trim_start_matches("0x").trim_start_matches("0X"),
            16,
        )
        .ok()
    };
    let (start, size) = (number()?, u32::try_from(number()?).ok()?);
    Some(Line { range: start..start.saturating_add(size.into()), name: rest })
}
