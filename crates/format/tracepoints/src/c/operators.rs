//! C's operators, with constants folded as trees are built.

use super::{Int, Memory, Number, Result, Text, Unsupported, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}

use Operator::*;

/// The levels go from the loosest to the tightest.
const LEVELS: &[&[(&str, Operator)]] = &[
    &[("||", Or)],
    &[("&&", And)],
    &[("|", BitOr)],
    &[("^", BitXor)],
    &[("&", BitAnd)],
    &[("==", Equal), ("!=", Unequal)],
    &[("<", Less), ("<=", AtMost), (">", Greater), (">=", AtLeast)],
    &[("<<", ShiftLeft), (">>", ShiftRight)],
    &[("+", Add), ("-", Subtract)],
    &[("*", Multiply), ("/", Divide), ("%", Remainder)],
];

impl Operator {
    /// Returns the operator, and how tightly it binds.
    pub(super) fn marked(mark: &str) -> Option<(Operator, usize)> {
        let find = |(level, operators): (usize, &&[(&str, Operator)])| {
            operators.iter().find(|(known, _)| *known == mark).map(|&(_, operator)| (operator, level))
        };
        LEVELS.iter().enumerate().find_map(find)
    }

    #[inline]
    pub(super) fn apply(self, int: Int, left: u64, right: u64) -> Option<u64> {
        let (a, b) = (int.fit(left), int.fit(right));
        let order = || if int.signed { (a as i64).cmp(&(b as i64)) } else { a.cmp(&b) };
        let shift = || u32::try_from(right).ok();
        Some(int.fit(match self {
            Multiply => a.wrapping_mul(b),
            Divide if int.signed => (a as i64).checked_div(b as i64)? as u64,
            Divide => a.checked_div(b)?,
            Remainder if int.signed => (a as i64).checked_rem(b as i64)? as u64,
            Remainder => a.checked_rem(b)?,
            Add => a.wrapping_add(b),
            Subtract => a.wrapping_sub(b),
            ShiftLeft => a.checked_shl(shift()?)?,
            ShiftRight if int.signed => (a as i64).checked_shr(shift()?)? as u64,
            ShiftRight => a.checked_shr(shift()?)?,
            Less => order().is_lt().into(),
            AtMost => order().is_le().into(),
            Greater => order().is_gt().into(),
            AtLeast => order().is_ge().into(),
            Equal => (a == b).into(),
            Unequal => (a != b).into(),
            BitAnd => a & b,
            BitXor => a ^ b,
            BitOr => a | b,
            And => (a != 0 && b != 0).into(),
            Or => (a != 0 || b != 0).into(),
        }))
    }
}

pub(super) fn int(value: i32) -> Value {
    Value::Number(Number::Constant(value as u64), Int::INT)
}

pub(super) fn binary(operator: Operator, left: Value, right: Value) -> Result<Value> {
    let truth = |value: Value| binary(Unequal, value, int(0));
    let ((a, a_type), (b, b_type)) = match (operator, left, right) {
        // The right side may only be known when the left one does not decide.
        (And, left, right) => return Ok(choice(left, truth(right)?, int(0))),
        (Or, left, right) => return Ok(choice(left, int(1), truth(right)?)),
        (Add, Value::Memory(memory, element), count) => {
            return Ok(Value::Memory(Memory::Skip(memory.into(), count.number()?, element.bytes), element));
        }
        (Equal | Unequal, left, right) if !matches!(left, Value::Number(..)) => {
            let null = right.number()?.constant() == Some(0);
            return if null { Ok(int((operator == Unequal).into())) } else { Err(Unsupported::Operand) };
        }
        (_, left, right) => (left.typed()?, right.typed()?),
    };
    let within =
        if matches!(operator, ShiftLeft | ShiftRight) { a_type.promoted() } else { a_type.common(b_type) };
    let number = match (&a, &b) {
        (Number::Unknown, _) | (_, Number::Unknown) => Number::Unknown,
        (&Number::Constant(a), &Number::Constant(b)) => {
            operator.apply(within, a, b).map_or(Number::Unknown, Number::Constant)
        }
        _ => Number::Binary(operator, within, [a, b].into()),
    };
    let compares = matches!(operator, Less | AtMost | Greater | AtLeast | Equal | Unequal);
    Ok(Value::Number(number, if compares { Int::INT } else { within }))
}

pub(super) fn cast(number: Number, from: Int, to: Int) -> Number {
    match number {
        Number::Constant(value) => Number::Constant(to.fit(value)),
        // Every value is kept in 64 bits already.
        _ if from == to || to.bytes == 8 || number == Number::Unknown => number,
        _ => Number::Cast(number.into(), to),
    }
}

/// Compiles `condition ? yes : no`.
pub(super) fn choice(condition: Value, yes: Value, no: Value) -> Value {
    let condition = condition.condition();
    let decided = condition.constant().map(|value| value != 0);
    match (yes, no, decided) {
        (Value::Number(yes, yes_type), Value::Number(no, no_type), _) => {
            let int = yes_type.common(no_type);
            let (yes, no) = (cast(yes, yes_type, int), cast(no, no_type, int));
            let number = match decided {
                Some(first) => {
                    if first {
                        yes
                    } else {
                        no
                    }
                }
                None => Number::Choice([condition, yes, no].into()),
            };
            Value::Number(number, int)
        }
        (arm, _, Some(true)) | (_, arm, Some(false)) => arm,
        (Value::Memory(yes, int), Value::Memory(no, _), None) => {
            Value::Memory(Memory::Choice(condition, [yes, no].into()), int)
        }
        (yes, no, None) => Value::Text(Text::Choice(condition, [yes.text(), no.text()].into())),
    }
}

/// Compiles `*pointer`.
pub(super) fn load(pointer: Value) -> Result<Value> {
    let Value::Memory(memory, int) = pointer else { return Err(Unsupported::Operand) };
    Ok(Value::Number(Number::Load(memory.into(), int), int))
}
