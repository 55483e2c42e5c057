//! One `%` of a template, with its arguments.

use ferf_abi::printable;

use super::number::{Radix, Style, digits, hex};
use super::pointer::Pointee;
use crate::c::{Memory, Number, Result, Text, Value};
use crate::field::Payload;
use crate::int::Int;
use crate::{Kernel, Machine, Unsupported, limits};

#[derive(Clone, Debug)]
pub(super) struct Conversion {
    subject: Subject,
    style: Style,
    width: Option<Number>,
    precision: Option<Number>,
}

#[derive(Clone, Debug)]
pub(super) enum Subject {
    Integer(Number, Int, Radix),
    Character(Number),
    Text(Text),
    Pointer(Number),
    Symbol { address: Number, with_offset: bool },
    Pointee(Memory, Pointee),
}

/// Takes the bytes that `wanted` holds for from the front.
fn take<'a>(template: &mut &'a [u8], wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *template) = template.split_at(template.iter().take_while(|byte| wanted(byte)).count());
    taken
}

fn eat(template: &mut &[u8], byte: u8) -> bool {
    template.strip_prefix(&[byte]).map(|rest| *template = rest).is_some()
}

impl Conversion {
    pub fn plain(subject: Subject) -> Conversion {
        Conversion { subject, style: Style::default(), width: None, precision: None }
    }

    /// `template` starts after the `%`.
    pub fn parse(
        template: &mut &[u8],
        arguments: &mut impl Iterator<Item = Value>,
        machine: Machine,
    ) -> Result<Conversion> {
        let mut next = || arguments.next().ok_or(Unsupported::Operand);
        let style = Style::of(take(template, |byte| b"-+ #0".contains(byte)));
        let mut amount = |template: &mut &[u8]| {
            if eat(template, b'*') {
                return next()?.number().map(Some);
            }
            let digits = take(template, u8::is_ascii_digit);
            let value = digits.iter().fold(0, |sum, digit| (10 * sum + u64::from(digit - b'0')).min(1 << 20));
            Ok((!digits.is_empty()).then_some(Number::Constant(value)))
        };
        let width = amount(template)?;
        let precision =
            if eat(template, b'.') { amount(template)?.or(Some(Number::Constant(0))) } else { None };
        let bytes = match take(template, |byte| b"hlLqjzZt".contains(byte)) {
            b"" => 4,
            b"hh" => 1,
            b"h" => 2,
            b"l" | b"z" | b"Z" | b"t" => machine.address().bytes,
            _ => 8,
        };
        let (letter, value) = (*template.split_off_first().ok_or(Unsupported::Syntax)?, next()?);
        let subject = match letter {
            b's' => Subject::Text(value.text()),
            b'c' => Subject::Character(value.number()?),
            b'p' => pointer(take(template, u8::is_ascii_alphanumeric), value)?,
            _ => {
                let radix = Radix::of(letter).ok_or(Unsupported::Syntax)?;
                Subject::Integer(value.number()?, Int { bytes, signed: b"di".contains(&letter) }, radix)
            }
        };
        Ok(Conversion { subject, style, width, precision })
    }

    /// Returns `None` if the value cannot be known, and may have written a part of it then.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>, payload: Payload, kernel: &mut dyn Kernel) -> Option<()> {
        // Most conversions are a bare `%d` or `%lx`.
        if let (Subject::Integer(number, int, radix), None, None) =
            (&self.subject, &self.width, &self.precision)
        {
            self.style.write(out, int.fit(number.get(payload)?), int.signed, *radix, 0, None);
            return Some(());
        }
        let amount = |number: &Option<Number>| match number {
            Some(number) => number.get(payload).map(|value| Some(value as i32)),
            None => Some(None),
        };
        let (start, stated) = (out.len(), amount(&self.width)?);
        let precision = amount(&self.precision)?.and_then(|precision| usize::try_from(precision).ok());
        let width = stated.map_or(0, |width| limits::WIDTH.min(width.unsigned_abs() as usize));
        let style = Style { left: self.style.left || stated.is_some_and(i32::is_negative), ..self.style };
        match &self.subject {
            Subject::Integer(number, int, radix) => {
                style.write(out, int.fit(number.get(payload)?), int.signed, *radix, width, precision);
            }
            Subject::Character(number) => match number.get(payload)? as u8 {
                0 => {}
                byte => out.extend_from_slice(&printable(&[byte])),
            },
            Subject::Text(text) => text.write(out, payload, kernel, precision.unwrap_or(usize::MAX))?,
            Subject::Pointer(address) => match address.get(payload)? {
                0 => out.extend_from_slice(b"(nil)"),
                address => hex(out, address),
            },
            Subject::Symbol { address, with_offset } => {
                let address = address.get(payload)?;
                match kernel.symbol(address) {
                    Some((name, distance)) => {
                        out.extend_from_slice(&printable(name));
                        if *with_offset {
                            out.extend_from_slice(b"+0x");
                            digits(out, distance, Radix::Hex, 1);
                        }
                    }
                    None => hex(out, address),
                }
            }
            // Here the width is the length of what is pointed at.
            Subject::Pointee(memory, pointee) if pointee.is_sized_by_width() => {
                return pointee.write(
                    out,
                    memory.get(payload)?,
                    stated.map_or(1, |len| len.max(0) as usize),
                    payload,
                );
            }
            Subject::Pointee(memory, pointee) => pointee.write(out, memory.get(payload)?, 0, payload)?,
        }
        if let padding @ 1.. = width.saturating_sub(out.len() - start) {
            out.resize(start + width, b' ');
            if !style.left {
                out[start..].rotate_right(padding);
            }
        }
        Some(())
    }
}

/// Compiles `%p`, with the letters after it.
fn pointer(extension: &[u8], value: Value) -> Result<Subject> {
    Ok(match (extension, value) {
        ([kind @ (b'S' | b'F' | b'B' | b's' | b'f'), ..], value) => {
            Subject::Symbol { address: value.number()?, with_offset: kind.is_ascii_uppercase() }
        }
        // What it points at was not recorded.
        (_, Value::Number(address, _)) => Subject::Pointer(address),
        (_, value) => Subject::Pointee(value.memory()?, Pointee::of(extension).ok_or(Unsupported::Operand)?),
    })
}
