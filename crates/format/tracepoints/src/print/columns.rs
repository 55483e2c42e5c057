//! How to print one field alone.

use super::Piece;
use super::conversion::{Conversion, Subject};
use super::number::Radix;
use crate::Field;
use crate::c::{Memory, Number, Text};
use crate::field::Shape;
use crate::int::Int;

/// Returns the word after `name=` or `name:` in the template. A string with spaces in it stays whole.
pub(super) fn labelled(field: &Field, pieces: &[Piece]) -> Option<Vec<Piece>> {
    let (index, prefix) = pieces.iter().enumerate().find_map(|(index, piece)| {
        let word = piece.before.rsplit(u8::is_ascii_whitespace).next()?;
        let starts_word = index == 0 || word.len() < piece.before.len();
        match word.strip_prefix(field.name.as_bytes())? {
            [b'=' | b':', prefix @ ..] if starts_word && piece.conversion.is_some() => Some((index, prefix)),
            _ => None,
        }
    })?;
    let mut word = vec![Piece { before: prefix.into(), ..pieces[index].clone() }];
    for piece in &pieces[index + 1..] {
        if let Some(end) = piece.before.iter().position(u8::is_ascii_whitespace) {
            let rest = &piece.before[..end];
            word.push(Piece { before: rest.strip_suffix(b",").unwrap_or(rest).into(), conversion: None });
            break;
        }
        word.push(piece.clone());
    }
    Some(word)
}

/// Returns the field's own value, as its type suggests.
pub(super) fn raw(field: &Field) -> Piece {
    let number = Number::Field { offset: field.extent.offset(), int: field.int };
    let subject = match field.shape {
        Shape::Number => Subject::Integer(number, field.int, Radix::Decimal),
        Shape::Address => Subject::Integer(number, Int { signed: false, ..field.int }, Radix::Hex),
        Shape::String | Shape::Array => {
            Subject::Text(Text::Bytes { bytes: Memory::At(field.extent), maybe_string: field.is_string() })
        }
    };
    let before: &[u8] = if field.shape == Shape::Address { b"0x" } else { b"" };
    Piece { before: before.into(), conversion: Some(Conversion::plain(subject)) }
}
