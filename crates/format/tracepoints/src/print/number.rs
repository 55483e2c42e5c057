//! Integers, as the C library's `printf` writes them.

use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Radix {
    Octal,
    Decimal,
    Hex,
    UpperHex,
}

impl Radix {
    pub fn of(letter: u8) -> Option<Radix> {
        match letter {
            b'o' => Some(Radix::Octal),
            b'd' | b'i' | b'u' => Some(Radix::Decimal),
            b'x' => Some(Radix::Hex),
            b'X' => Some(Radix::UpperHex),
            _ => None,
        }
    }
}

/// A `Style` holds a conversion's flags.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Style {
    pub left: bool,
    pub zeros: bool,
    pub prefixed: bool,
    /// A signed number that is not negative starts with this.
    pub plus: Option<u8>,
}

impl Style {
    pub fn of(flags: &[u8]) -> Style {
        let has = |flag: &u8| flags.contains(flag);
        Style {
            left: has(&b'-'),
            zeros: has(&b'0'),
            prefixed: has(&b'#'),
            plus: b"+ ".iter().copied().find(has),
        }
    }

    /// Pads with zeros only. Spaces are the caller's.
    #[inline]
    pub fn write(
        self,
        out: &mut Vec<u8>,
        value: u64,
        signed: bool,
        radix: Radix,
        width: usize,
        precision: Option<usize>,
    ) {
        let (start, negative) = (out.len(), signed && (value as i64) < 0);
        match radix {
            _ if negative => out.push(b'-'),
            _ if signed => out.extend(self.plus),
            _ if !self.prefixed || value == 0 => {}
            Radix::Octal => out.push(b'0'),
            Radix::Hex => out.extend_from_slice(b"0x"),
            Radix::UpperHex => out.extend_from_slice(b"0X"),
            Radix::Decimal => {}
        }
        let prefix = out.len() - start;
        let min_digits = match precision {
            Some(0) if value == 0 && !(self.prefixed && radix == Radix::Octal) => return,
            // The zero that marks an octal number is one of its digits.
            Some(precision) if radix == Radix::Octal => precision.min(limits::WIDTH).saturating_sub(prefix),
            Some(precision) => precision.min(limits::WIDTH),
            None if self.zeros && !self.left => width.saturating_sub(prefix),
            None => 0,
        };
        digits(out, if negative { value.wrapping_neg() } else { value }, radix, min_digits);
    }
}

/// Writes a number with zeros in front, up to `min_digits` digits.
#[inline]
pub(super) fn digits(out: &mut Vec<u8>, value: u64, radix: Radix, min_digits: usize) {
    match radix {
        Radix::Octal => in_base::<8>(out, value, b"01234567", min_digits),
        Radix::Decimal => in_base::<10>(out, value, b"0123456789", min_digits),
        Radix::Hex => in_base::<16>(out, value, b"0123456789abcdef", min_digits),
        Radix::UpperHex => in_base::<16>(out, value, b"0123456789ABCDEF", min_digits),
    }
}

#[inline]
fn in_base<const BASE: usize>(out: &mut Vec<u8>, mut value: u64, alphabet: &[u8; BASE], min_digits: usize) {
    const MAX: usize = 24;
    let (mut buffer, mut first) = ([b'0'; 2 * MAX], MAX);
    while value > 0 {
        first -= 1;
        buffer[first] = alphabet[(value % BASE as u64) as usize];
        value /= BASE as u64;
    }
    if min_digits > MAX {
        out.resize(out.len() + min_digits - MAX, b'0');
    }
    let len = (MAX - first).max(min_digits.clamp(1, MAX));
    // A copy of a fixed size needs no call.
    out.extend_from_slice(&buffer[MAX - len..][..MAX]);
    out.truncate(out.len() - (MAX - len));
}

/// Writes a number in hex, with `0x`.
#[inline]
pub(super) fn hex(out: &mut Vec<u8>, value: u64) {
    out.extend_from_slice(b"0x");
    digits(out, value, Radix::Hex, 0);
}

/// Writes each number with at least `min_digits` digits, and `separator` between them.
pub(super) fn list<T: Into<u64>>(
    out: &mut Vec<u8>,
    numbers: impl IntoIterator<Item = T>,
    radix: Radix,
    min_digits: usize,
    separator: &str,
) {
    for (index, number) in numbers.into_iter().enumerate() {
        out.extend_from_slice(if index == 0 { b"" } else { separator.as_bytes() });
        digits(out, number.into(), radix, min_digits);
    }
}
