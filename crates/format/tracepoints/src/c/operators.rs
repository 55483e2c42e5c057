//! C's binary operators: how tightly each binds, and what it computes.

use super::Int;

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
