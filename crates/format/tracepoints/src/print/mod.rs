//! A compiled print format, and running it.

mod columns;
mod conversion;
mod number;
mod pointer;
mod text;

use conversion::Conversion;
use ferf_abi::printable;

use crate::c::{Parser, Result, Value, unescape};
use crate::field::Payload;
use crate::{Field, Kernel, Machine, Unsupported, limits};

/// A `Piece` holds literal text, and the value after it.
#[derive(Clone, Debug)]
struct Piece {
    before: Box<[u8]>,
    conversion: Option<Conversion>,
}

#[derive(Debug)]
pub(crate) struct Program {
    pub unsupported: Option<Unsupported>,
    pieces: Vec<Piece>,
    pairs: Vec<Piece>,
    /// For each field, this says how it is shown and how its raw value is.
    columns: Vec<(Option<Vec<Piece>>, Piece)>,
}

impl Program {
    pub fn compile(source: &str, fields: &[Field], machine: Machine) -> Program {
        let compiled = compile(source, fields, machine);
        let pieces = compiled.as_deref().unwrap_or_default();
        let columns: Vec<_> =
            fields.iter().map(|field| (columns::labelled(field, pieces), columns::raw(field))).collect();
        let own = fields.iter().zip(&columns).filter(|(field, _)| !field.is_common());
        let pair = |(index, (field, (_, raw))): (usize, (&Field, &(_, Piece)))| {
            let gap = if index == 0 { "" } else { " " };
            Piece {
                before: [gap.as_bytes(), field.name.as_bytes(), b"=", &raw.before].concat().into(),
                ..raw.clone()
            }
        };
        let pairs: Vec<Piece> = own.enumerate().map(pair).collect();
        match compiled {
            Ok(pieces) => Program { unsupported: None, pieces, pairs, columns },
            Err(why) => Program { unsupported: Some(why), pieces: pairs.clone(), pairs, columns },
        }
    }

    #[inline]
    pub fn print(&self, out: &mut Vec<u8>, payload: Payload, kernel: &mut dyn Kernel) {
        run(&self.pieces, out, payload, kernel);
    }

    pub fn print_pairs(&self, out: &mut Vec<u8>, payload: Payload, kernel: &mut dyn Kernel) {
        run(&self.pairs, out, payload, kernel);
    }

    pub fn print_field(
        &self,
        out: &mut Vec<u8>,
        payload: Payload,
        field: usize,
        raw: bool,
        kernel: &mut dyn Kernel,
    ) {
        match &self.columns[field] {
            (Some(shown), _) if !raw => run(shown, out, payload, kernel),
            (_, own) => run(std::slice::from_ref(own), out, payload, kernel),
        }
    }
}

fn run(pieces: &[Piece], out: &mut Vec<u8>, payload: Payload, kernel: &mut dyn Kernel) {
    let max = out.len() + limits::TEXT;
    for piece in pieces {
        out.extend_from_slice(&piece.before);
        let start = out.len();
        let Some(conversion) = piece.conversion.as_ref().filter(|_| start < max) else { continue };
        if conversion.write(out, payload, kernel).is_none() {
            out.truncate(start);
            out.push(b'?');
        }
    }
}

fn compile(source: &str, fields: &[Field], machine: Machine) -> Result<Vec<Piece>> {
    if source.len() > limits::SOURCE {
        return Err(Unsupported::TooLarge);
    }
    let quoted = source.strip_prefix('"').ok_or(Unsupported::Syntax)?;
    let as_c = || {
        let mut parser = Parser::new(source, fields, machine)?;
        pieces(&parser.string(), parser.arguments()?, machine)
    };
    // The kernel pastes the template between quotes without escaping those inside it.
    let ending_at = |(end, _): (usize, &str)| {
        let arguments = Parser::new(&quoted[end + 1..], fields, machine).ok()?.arguments().ok()?;
        pieces(&unescape(&quoted.as_bytes()[..end]), arguments, machine).ok()
    };
    as_c().or_else(|why| quoted.match_indices("\",").take(8).find_map(ending_at).ok_or(why))
}

fn pieces(mut template: &[u8], arguments: Vec<Value>, machine: Machine) -> Result<Vec<Piece>> {
    let (mut pieces, mut arguments, mut literal) = (Vec::new(), arguments.into_iter(), Vec::new());
    let mut add = |literal: Vec<u8>, conversion| pieces.push(Piece { before: tamed(&literal), conversion });
    while let Some((&byte, rest)) = template.split_first() {
        template = rest;
        match (byte, rest.first()) {
            (b'%', Some(b'%')) => {
                literal.push(b'%');
                template = &rest[1..];
            }
            (b'%', Some(_)) => add(
                std::mem::take(&mut literal),
                Some(Conversion::parse(&mut template, &mut arguments, machine)?),
            ),
            _ => literal.push(byte),
        }
    }
    if !literal.is_empty() {
        add(literal, None);
    }
    Ok(pieces)
}

/// Some print formats lay their text out with tabs and newlines.
fn tamed(literal: &[u8]) -> Box<[u8]> {
    let mut text = Vec::new();
    for part in literal.split_inclusive(|byte| b"\t\n".contains(byte)) {
        let (words, layout) = part.split_at(part.len() - usize::from(matches!(part, [.., b'\t' | b'\n'])));
        text.extend(printable(words).iter().chain(layout));
    }
    text.into()
}
