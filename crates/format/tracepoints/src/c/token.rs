//! Text to tokens.

use super::{Int, Result, Unsupported};
use crate::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Number(u64, Int),
    /// It holds what is between the quotes, with its escapes.
    String(&'a str),
    Mark(&'a str),
    End,
}

const PAIRS: [&str; 9] = ["->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"];

pub(super) fn tokens(mut text: &str, machine: Machine) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_ascii_start();
        let word = text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
        let (token, len) = match text.bytes().next() {
            None => return Ok(tokens),
            Some(b'0'..=b'9') => (number(&text[..word], machine).ok_or(Unsupported::Syntax)?, word),
            Some(b'"') => quoted(text).map(|inner| (Token::String(inner), inner.len() + 2))?,
            Some(b'\'') => {
                let inner = quoted(text)?;
                let [byte] = unescape(inner.as_bytes())[..] else { return Err(Unsupported::Syntax) };
                (Token::Number(byte.into(), Int::INT), inner.len() + 2)
            }
            Some(_) if word > 0 => (Token::Word(&text[..word]), word),
            Some(_) => {
                let len = if PAIRS.iter().any(|pair| text.starts_with(pair)) { 2 } else { 1 };
                (Token::Mark(text.get(..len).ok_or(Unsupported::Syntax)?), len)
            }
        };
        tokens.push(token);
        text = &text[len..];
    }
}

/// Returns what lies between the quote that `text` starts with and the one that closes it.
fn quoted(text: &str) -> Result<&str> {
    let (bytes, mut end) = (text.as_bytes(), 1);
    while *bytes.get(end).ok_or(Unsupported::Syntax)? != bytes[0] {
        end += if bytes[end] == b'\\' { 2 } else { 1 };
    }
    Ok(&text[1..end])
}

/// A constant has the first type that holds it, from the one that its suffix names.
fn number(word: &str, machine: Machine) -> Option<Token<'_>> {
    let digits = word.trim_end_matches(['u', 'U', 'l', 'L']);
    let suffix = &word[digits.len()..];
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => (&digits[2..], 2),
        [b'0', ..] => (digits, 8),
        _ => (digits, 10),
    };
    let (value, unsigned) = (u64::from_str_radix(digits, radix).ok()?, suffix.contains(['u', 'U']));
    let min = *[4, machine.address().bytes, 8].get(suffix.matches(['l', 'L']).count())?;
    let holds = |int: &Int| {
        let allowed = if int.signed { !unsigned } else { unsigned || radix != 10 || int.bytes == 8 };
        allowed && int.bytes >= min && value <= u64::MAX >> (64 - 8 * int.bytes + u8::from(int.signed))
    };
    let types = [(4, true), (4, false), (8, true), (8, false)].map(|(bytes, signed)| Int { bytes, signed });
    types.into_iter().find(holds).map(|int| Token::Number(value, int))
}

pub(crate) fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        let code = |start: usize, max: usize, radix: u32| {
            let digits = text[start..].iter().take(max).map_while(|&digit| char::from(digit).to_digit(radix));
            let (code, len) = digits.fold((0, start), |(code, len), digit| (code * radix + digit, len + 1));
            (code as u8, len)
        };
        let (byte, len) = match *text {
            [] => return bytes,
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b'x', ..] => code(2, 2, 16),
            [b'\\', b'0'..=b'7', ..] => code(1, 3, 8),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        text = &text[len..];
    }
}
