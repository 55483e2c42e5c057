//! Building trees from operators, with constants folded on the way.

use super::operators::Operator::{self, *};
use super::{Int, Memory, Number, Result, Text, Unsupported, Value};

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
