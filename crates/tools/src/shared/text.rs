//! Appending numbers and names to a buffer, quickly.

pub use ferf_abi::printable;
use ferf_profile::traced::Caller;

/// Does a `write!` to a `Vec<u8>`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        let _ = std::io::Write::write_fmt($out, format_args!($($format)*));
    }};
}
pub(crate) use put;

/// Returns [`printable`] text for `format!`.
pub fn shown(name: impl AsRef<[u8]>) -> String {
    String::from_utf8_lossy(&printable(name.as_ref())).into_owned()
}

/// Escapes text that has been through [`shown`] for XML.
pub fn xml_escaped(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// Returns whether `part` is anywhere in `name`.
pub fn contains(name: &[u8], part: &str) -> bool {
    part.is_empty() || name.windows(part.len()).any(|window| window == part.as_bytes())
}

/// Appends a number in hexadecimal.
#[inline]
pub fn put_hex(out: &mut Vec<u8>, number: u64) {
    out.hex(number);
}

pub(crate) trait Text {
    fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self;
    fn fill(&mut self, byte: u8, count: usize) -> &mut Self;

    /// Writes the first `len` of sixteen bytes. Copying all of them and cutting back needs no call of `memcpy`.
    fn first_of(&mut self, bytes: u128, len: usize) -> &mut Self;

    #[inline]
    fn spaces(&mut self, count: usize) -> &mut Self {
        self.fill(b' ', count)
    }

    #[inline]
    fn name(&mut self, name: &[u8]) -> &mut Self {
        self.text(printable(name))
    }

    #[inline]
    fn right(&mut self, text: impl AsRef<[u8]>, width: usize) -> &mut Self {
        self.spaces(width.saturating_sub(text.as_ref().len())).text(text)
    }

    #[inline]
    fn left(&mut self, text: impl AsRef<[u8]>, width: usize) -> &mut Self {
        self.text(&text).spaces(width.saturating_sub(text.as_ref().len()))
    }

    /// Writes the number right-aligned in `width`.
    #[inline]
    fn decimal(&mut self, number: impl itoa::Integer + TryInto<u64>, width: usize) -> &mut Self {
        match number.try_into() {
            Ok(small @ ..EIGHT_DIGITS) if width <= 16 => self.padded(small, width, b' '),
            _ => self.right(itoa::Buffer::new().format(number), width),
        }
    }

    #[inline]
    fn zero_padded(&mut self, number: u64, width: usize) -> &mut Self {
        if number < EIGHT_DIGITS && width <= 16 {
            return self.padded(number, width, b'0');
        }
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(number);
        self.fill(b'0', width.saturating_sub(digits.len())).text(digits)
    }

    /// Does the work of those two for a number of at most eight digits, in at most sixteen columns.
    #[inline]
    fn padded(&mut self, number: u64, width: usize, padding: u8) -> &mut Self {
        let digits = decimal_digits(number);
        let used = 8 - (digits | 1).leading_zeros() as usize / 8;
        let (blank, len) = (u128::MAX << (8 * used), used.max(width));
        let text =
            u128::from(digits | 0x3030_3030_3030_3030) & !blank | u128::from_be_bytes([padding; 16]) & blank;
        self.first_of(text << (8 * (16 - len)), len)
    }

    #[inline]
    fn hex(&mut self, number: u64) -> &mut Self {
        let unused = unused_digits(number);
        self.first_of(u128::from_be_bytes(hex_digits(number)) << (8 * unused), 16 - unused)
    }

    /// Writes the number right-aligned in sixteen columns.
    #[inline]
    fn wide_hex(&mut self, number: u64) -> &mut Self {
        let blank = !(u128::MAX >> (8 * unused_digits(number)));
        // An unused digit is '0', and clearing one bit makes it a space.
        self.text(
            (u128::from_be_bytes(hex_digits(number)) & !(blank & u128::from_be_bytes([0x10; 16])))
                .to_be_bytes(),
        )
    }

    /// Writes C's `%#x`, which writes a bare `0` for zero.
    fn prefixed_hex(&mut self, number: u64) -> &mut Self {
        self.text(if number == 0 { "" } else { "0x" }).hex(number)
    }

    /// Seconds with six or nine decimals, the whole part right-aligned in `width`.
    #[inline]
    fn seconds(&mut self, ns: u64, width: usize, nanoseconds: bool) -> &mut Self {
        let (fraction, digits) =
            if nanoseconds { (ns % 1_000_000_000, 9) } else { (ns % 1_000_000_000 / 1000, 6) };
        self.decimal(ns / 1_000_000_000, width).text(".").zero_padded(fraction, digits)
    }

    /// Writes a percentage with two decimals and the sign, right-aligned in `width`.
    fn percent(&mut self, percent: f64, width: usize) -> &mut Self {
        // Most rows of a large report round to nothing, and formatting a float is slow.
        if percent < 0.004 { self.right("0.00%", width) } else { self.right(format!("{percent:.2}%"), width) }
    }
}

impl Text for Vec<u8> {
    #[inline]
    fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.extend_from_slice(text.as_ref());
        self
    }

    #[inline]
    fn fill(&mut self, byte: u8, count: usize) -> &mut Self {
        self.resize(self.len() + count, byte);
        self
    }

    #[inline]
    fn first_of(&mut self, bytes: u128, len: usize) -> &mut Self {
        let end = self.len() + len;
        self.text(bytes.to_be_bytes()).truncate(end);
        self
    }
}

const EIGHT_DIGITS: u64 = 100_000_000;

/// Returns a byte for each of eight digits. Both halves of the number, and then all its quarters, are divided side by side:
/// the products stand for divisions by 100 and by 10.
#[inline]
fn decimal_digits(number: u64) -> u64 {
    let halves = ((number / 10_000) << 32) | (number % 10_000);
    let hundreds = (halves * 10_486) >> 20 & 0x0000_007f_0000_007f;
    let quarters = hundreds << 16 | (halves - 100 * hundreds);
    let tens = (quarters * 103) >> 10 & 0x000f_000f_000f_000f;
    tens << 8 | (quarters - 10 * tens)
}

#[inline]
fn unused_digits(number: u64) -> usize {
    (number | 1).leading_zeros() as usize / 4
}

/// Returns all sixteen digits, computed side by side in two words.
#[inline]
pub(crate) fn hex_digits(number: u64) -> [u8; 16] {
    let half = |half: u64| {
        let spread = (half | half << 16) & 0x0000_ffff_0000_ffff;
        let spread = (spread | spread << 8) & 0x00ff_00ff_00ff_00ff;
        let nibbles = (spread | spread << 4) & 0x0f0f_0f0f_0f0f_0f0f;
        let letters = (nibbles + 0x0606_0606_0606_0606) >> 4 & 0x0101_0101_0101_0101;
        nibbles + 0x3030_3030_3030_3030 + letters * u64::from(b'a' - b'0' - 10)
    };
    (u128::from(half(number >> 32)) << 64 | u128::from(half(number & 0xffff_ffff))).to_be_bytes()
}

/// Writes a stack on one line, from the innermost function outwards.
pub(crate) fn chain<'a>(out: &mut Vec<u8>, stack: impl Iterator<Item = &'a Caller>) {
    for (index, caller) in stack.enumerate() {
        let name = if caller.function.is_some() { caller.name() } else { b"[unknown]" };
        out.text(if index == 0 { " " } else { " <- " }).name(name);
    }
}

/// Formats a count of samples in a title: `999 `, `12K` or `3M`.
pub(crate) fn rounded(mut count: u64) -> String {
    let mut unit = ' ';
    for larger in ['K', 'M', 'G'] {
        if count > 1000 {
            (count, unit) = (count / 1000, larger);
        }
    }
    format!("{count}{unit}")
}

/// Formats a set of numbers as `0-3,8`.
pub(crate) fn ranges(numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// Lists words after a label, in as many lines as a flag's help needs for them.
pub(crate) fn listing<'a>(label: &str, words: impl IntoIterator<Item = &'a str>) -> String {
    const WIDTH: usize = 90;
    let (mut text, mut line_start) = (label.to_owned(), 0);
    for word in words {
        if text.len() - line_start + 1 + word.len() > WIDTH {
            text += "\n ";
            line_start = text.len() - 1;
        }
        text.extend([" ", word]);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hex_equals_the_standard_librarys() {
        for number in (0..64).flat_map(|shift| [0xfedc_ba98_7654_3210u64 >> shift, 1 << shift, 0]) {
            assert_eq!(Vec::new().hex(number).wide_hex(number), format!("{number:x}{number:16x}").as_bytes());
        }
    }

    #[test]
    fn decimals_equal_the_standard_librarys() {
        let powers = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        for number in (0..10_000).map(|half| half * 10_001).chain(powers) {
            for width in [0, 3, 8, 16, 17] {
                let expected = format!("{number:width$}{number:0width$}");
                assert_eq!(Vec::new().decimal(number, width).zero_padded(number, width), expected.as_bytes());
            }
        }
        assert_eq!(Vec::new().decimal(-1, 3), b" -1");
    }

    #[test]
    fn a_name_cannot_start_a_line_or_an_escape_sequence() {
        assert_eq!(shown("a\n\x1b[2J\u{9b}é°"), "a\\x0a\\x1b[2J\\x9bé°");
    }
}
