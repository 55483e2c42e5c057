//! The grammar of a metric, which has the operators of both the kernel's tables and Intel's.
//!
//! ```text
//! choice  = binary ["if" binary "else" choice]
//! binary  = unary {operator unary}
//! unary   = ("-" | "!" | "not") unary | number | name | "#" name | function "(" ... ")" | "(" choice ")"
//! ```
//!
//! In a name, `@` stands for `/`, and a backslash takes the next sign as it is.

use ferf_diagnostic::{Diagnostic, diagnostic};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Or,
    Xor,
    And,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    /// It is the larger of those of the two that have a value.
    KnownMax,
    /// It is a division that gives 0 for a divisor of 0.
    Ratio,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Question {
    /// It says how many PMUs count an event.
    Sources,
    HasEvent,
    IsCpu,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Expression {
    Number(f64),
    /// It is an event, or another metric.
    Name(String),
    Constant(String),
    Question(Question, String),
    Binary(Operator, Box<[Expression; 2]>),
    /// It holds the condition, the value if it holds, and the value otherwise.
    Choice(Box<[Expression; 3]>),
}

/// Each operator comes with how tightly it binds. Of two that start alike, the longer comes first. Intel writes `> =`
/// too.
const OPERATORS: [(&str, Operator, u8); 20] = [
    ("||", Operator::Or, 1),
    ("|", Operator::Or, 1),
    ("or", Operator::Or, 1),
    ("^", Operator::Xor, 2),
    ("&&", Operator::And, 3),
    ("&", Operator::And, 3),
    ("and", Operator::And, 3),
    ("==", Operator::Equal, 4),
    ("!=", Operator::Unequal, 4),
    ("<=", Operator::AtMost, 4),
    ("< =", Operator::AtMost, 4),
    ("<", Operator::Less, 4),
    (">=", Operator::AtLeast, 4),
    ("> =", Operator::AtLeast, 4),
    (">", Operator::Greater, 4),
    ("+", Operator::Add, 5),
    ("-", Operator::Subtract, 5),
    ("*", Operator::Multiply, 6),
    ("/", Operator::Divide, 6),
    ("%", Operator::Remainder, 6),
];

/// An expression may be this deep. Each further operand of a sum is a level too.
pub(crate) const MAX_LEVELS: usize = 500;

/// Brackets around long sums make a tree deeper than that, and dropping a tree takes stack for each level.
const MAX_OPERATORS: usize = 20_000;

impl Operator {
    /// NaN stands for no value, and spreads.
    pub fn apply(self, a: f64, b: f64) -> f64 {
        let value = match self {
            Operator::KnownMax => return a.max(b),
            Operator::Or => f64::from(a != 0.0 || b != 0.0),
            Operator::Xor => f64::from((a != 0.0) != (b != 0.0)),
            Operator::And => f64::from(a != 0.0 && b != 0.0),
            Operator::Equal => f64::from(a == b),
            Operator::Unequal => f64::from(a != b),
            Operator::Less => f64::from(a < b),
            Operator::AtMost => f64::from(a <= b),
            Operator::Greater => f64::from(a > b),
            Operator::AtLeast => f64::from(a >= b),
            Operator::Add => a + b,
            Operator::Subtract => a - b,
            Operator::Multiply => a * b,
            Operator::Ratio if b == 0.0 => 0.0,
            Operator::Divide | Operator::Ratio => a / b,
            Operator::Remainder => (a as i64).checked_rem(b as i64).map_or(f64::NAN, |rest| rest as f64),
            Operator::Min => a.min(b),
            Operator::Max => a.max(b),
        };
        if a.is_nan() || b.is_nan() || !value.is_finite() { f64::NAN } else { value }
    }
}

fn binary(operator: Operator, a: Expression, b: Expression) -> Expression {
    Expression::Binary(operator, Box::new([a, b]))
}

fn in_name(sign: char) -> bool {
    sign.is_ascii_alphanumeric() || "_.:@?\\".contains(sign)
}

struct Reader<'a> {
    rest: &'a str,
    operators: usize,
}

/// The error is boxed to keep the frames small, because the reader recurses as deep as [`MAX_LEVELS`].
type Read = Result<Expression, Box<Diagnostic>>;

pub(crate) fn parse(text: &str) -> Read {
    let mut reader = Reader { rest: text, operators: 0 };
    let expression = reader.choice(0)?;
    if reader.rest.trim().is_empty() { Ok(expression) } else { reader.expected("an operator") }
}

impl Reader<'_> {
    fn expected<T>(&self, what: &str) -> Result<T, Box<Diagnostic>> {
        match self.rest.trim() {
            "" => Err(diagnostic!("expected {what} at its end").into()),
            rest => Err(diagnostic!("expected {what} at `{rest:.30}`").into()),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        let whole = |rest: &&str| !(token.starts_with(in_name) && rest.starts_with(in_name));
        self.rest.trim_start().strip_prefix(token).filter(whole).map(|rest| self.rest = rest).is_some()
    }

    fn need(&mut self, token: &str) -> Result<(), Box<Diagnostic>> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    /// Reads a name or a number.
    fn word(&mut self) -> Result<String, Box<Diagnostic>> {
        let (start, mut word) = (self.rest.trim_start(), String::new());
        let mut signs = start.chars();
        loop {
            self.rest = signs.as_str();
            match signs.next() {
                Some('\\') => word.extend(signs.next()),
                Some('@') => word.push('/'),
                Some(sign) if in_name(sign) => word.push(sign),
                // Between a PMU's two `@`, the tables do not always escape this one.
                Some('=') if word.matches('/').count() == 1 => word.push('='),
                Some(sign @ ('-' | '+'))
                    if word.ends_with(['e', 'E']) && format!("{word}0").parse::<f64>().is_ok() =>
                {
                    word.push(sign)
                }
                _ if word.is_empty() => return self.expected("a number or a name"),
                _ => return Ok(word),
            }
        }
    }

    fn choice(&mut self, level: usize) -> Read {
        let value = self.binary(1, level)?;
        if !self.eat("if") {
            return Ok(value);
        }
        let condition = self.binary(1, level + 1)?;
        self.need("else")?;
        Ok(Expression::Choice(Box::new([condition, value, self.choice(level + 1)?])))
    }

    /// Takes the operators that bind at least as tightly as `min`.
    fn binary(&mut self, min: u8, mut level: usize) -> Read {
        let mut left = self.unary(level)?;
        while let Some(&(_, operator, power)) =
            OPERATORS.iter().find(|(token, _, power)| *power >= min && self.eat(token))
        {
            (level, self.operators) = (level + 1, self.operators + 1);
            if self.operators > MAX_OPERATORS {
                return Err(diagnostic!("it has more than {MAX_OPERATORS} operators").into());
            }
            left = binary(operator, left, self.binary(power + 1, level)?);
        }
        Ok(left)
    }

    fn unary(&mut self, level: usize) -> Read {
        if level > MAX_LEVELS {
            return Err(diagnostic!("it is more than {MAX_LEVELS} levels deep").into());
        } else if self.eat("-") {
            return Ok(binary(Operator::Subtract, Expression::Number(0.0), self.unary(level + 1)?));
        } else if self.eat("!") || self.eat("not") {
            return Ok(binary(Operator::Equal, Expression::Number(0.0), self.unary(level + 1)?));
        } else if self.eat("#") {
            return self.word().map(Expression::Constant);
        }
        let inner = if self.eat("(") {
            self.choice(level + 1)?
        } else {
            let word = self.word()?;
            match word.parse() {
                Ok(number) if !word.starts_with(char::is_alphabetic) => {
                    return Ok(Expression::Number(number));
                }
                _ if self.eat("(") => self.call(&word, level + 1)?,
                _ => return Ok(Expression::Name(word)),
            }
        };
        self.need(")").map(|()| inner)
    }

    /// Reads what is between a function's brackets.
    fn call(&mut self, function: &str, level: usize) -> Read {
        let mut question = |question| Ok(Expression::Question(question, self.word()?));
        let operator = match function {
            "source_count" => return question(Question::Sources),
            "has_event" => return question(Question::HasEvent),
            "strcmp_cpuid_str" => return question(Question::IsCpu),
            "min" => Operator::Min,
            "max" => Operator::Max,
            "fmax" => Operator::KnownMax,
            "d_ratio" => Operator::Ratio,
            _ => return Err(diagnostic!("`{function}` is not a function that ferf has").into()),
        };
        let first = self.choice(level)?;
        self.need(",")?;
        Ok(binary(operator, first, self.choice(level)?))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn a_name_has_its_slashes_and_signs_back() {
        let name = |text: &str| Expression::Name(text.to_owned());
        assert_eq!(
            parse(r"cpu@A.B\,cmask\=1@k-topdown\-fe\-bound"),
            Ok(binary(Operator::Subtract, name("cpu/A.B,cmask=1/k"), name("topdown-fe-bound")))
        );
        assert_eq!(parse("iface-order"), Ok(binary(Operator::Subtract, name("iface"), name("order"))));
        assert_eq!(parse("inf"), Ok(name("inf")));
    }

    #[test]
    fn a_mistake_is_named() {
        let (nested, long) = ("(".repeat(100_000), "1+".repeat(100_000));
        for (text, words) in [
            ("a +", "a number or a name at its end"),
            ("a b", "an operator at `b`"),
            ("a if b", "`else`"),
            ("min(a)", "`,`"),
            ("sin(a)", "`sin`"),
            (&nested, "levels deep"),
            (&long, "levels deep"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.what.contains(words), "{error}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Config::default() })]
        #[test]
        fn brackets_around_a_text_keep_its_meaning(text in r"(a|1|1e|\.|é|if|else|min|\\a|[-+*/<=&|!(),#@ ]){0,10}") {
            if let Ok(expression) = parse(&text) {
                prop_assert_eq!(parse(&format!("({text})")), Ok(expression));
            }
        }
    }
}
