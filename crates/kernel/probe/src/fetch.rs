//! From where a variable is and what type it has, to the kernel's expression that fetches a part of it.

use std::fmt;

use ferf_diagnostic::Diagnostic;

use crate::argument::{Argument, Step, Wanted};
use crate::{Error, Result};

/// Types are followed only this far, because those of a damaged file can go round in circles.
pub(crate) const DEEPEST: usize = 32;

/// This is a type in DWARF or BTF, with its typedefs and qualifiers looked through.
pub(crate) trait Type: Copy {
    fn shape(self) -> Shape<Self>;
    /// Returns its size in bytes, if that is stated.
    fn size(self) -> Option<u64>;
    /// Returns a record's own members, of which a base class and an unnamed member have an empty name.
    fn own_members(self) -> Vec<(&'static str, Member<Self>)>;
    /// Returns its name as `--vars` shows it.
    fn name(self) -> String;

    /// Returns the named members, with those of unnamed members and of bases after a record's own.
    fn members(self) -> Vec<(&'static str, Member<Self>)> {
        const MAX_RECORDS: usize = 1000;
        let (mut all, mut records, mut next) = (Vec::new(), vec![(self, 0u64)], 0);
        while let Some(&(record, start)) = records.get(next).filter(|_| next < MAX_RECORDS) {
            next += 1;
            for (name, member) in record.own_members() {
                let bit = start.wrapping_add(member.bit);
                match name {
                    "" => {
                        records.extend(matches!(member.of.shape(), Shape::Record).then_some((member.of, bit)))
                    }
                    _ => all.push((name, Member { bit, ..member })),
                }
            }
        }
        all
    }

    /// Returns its size, also for arrays and pointers, which may state none.
    fn extent(self, depth: usize) -> Option<u64> {
        self.size().or_else(|| match self.shape() {
            Shape::Pointer { .. } => Some(8),
            Shape::Array(element, count) => element.extent(depth.checked_sub(1)?)?.checked_mul(count?),
            _ => None,
        })
    }

    /// Returns whether a call passes it in one general register.
    fn is_word(self) -> bool {
        matches!(self.shape(), Shape::Number { .. }) && self.size().is_some_and(|size| size <= 8)
    }
}

pub(crate) enum Shape<T> {
    Number {
        signed: bool,
    },
    /// `implicit` is for references, whose members are reached with `.`.
    Pointer {
        to: Option<T>,
        implicit: bool,
    },
    Array(T, Option<u64>),
    Record,
    Other,
}

pub(crate) struct Member<T> {
    pub of: T,
    /// It counts from the start of the record.
    pub bit: u64,
    /// Only a bitfield has one.
    pub width: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    /// It is what this expression gives.
    Fetched(String),
    Symbol(String),
    /// It is the probed file's start, as far as the distance from the probe goes.
    File,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub base: Base,
    pub offset: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    /// It is what this expression gives.
    Is(String),
    At(Address),
    /// It is a pointer that is nowhere, but whose target is known.
    Points(Address),
    /// It holds parts with their sizes in bytes. Some may be gone.
    Pieces(Vec<(u64, Option<Value>)>),
}

impl Address {
    pub fn moved(self, by: i64) -> Address {
        Address { offset: self.offset.wrapping_add(by), ..self }
    }

    /// Returns the expression for what is stored here.
    pub fn load(&self, user: bool) -> String {
        let (sign, size) = (if self.offset < 0 { '-' } else { '+' }, self.offset.unsigned_abs());
        match &self.base {
            Base::Fetched(inner) => format!("{sign}{}{size}({inner})", if user { "u" } else { "" }),
            Base::Symbol(name) => format!("@{name}{sign}{size}"),
            Base::File => format!("@+{:#x}", self.offset),
        }
    }
}

impl Value {
    fn expression(&self, user: bool) -> Option<String> {
        match self {
            Value::Is(expression) => Some(expression.clone()),
            Value::At(address) => Some(address.load(user)),
            Value::Points(_) | Value::Pieces(_) => None,
        }
    }

    /// Returns what this pointer points at.
    fn target(self, user: bool) -> Option<Value> {
        Some(Value::At(match self {
            Value::Points(address) => address,
            other => Address { base: Base::Fetched(other.expression(user)?), offset: 0 },
        }))
    }

    /// Returns the bytes from `offset` on.
    fn part(self, offset: i64, size: Option<u64>) -> Option<Value> {
        match self {
            Value::At(address) => Some(Value::At(address.moved(offset))),
            Value::Pieces(mut pieces) => {
                let mut rest = u64::try_from(offset).ok()?;
                while rest >= pieces.first()?.0 {
                    rest -= pieces.remove(0).0;
                }
                match rest.saturating_add(size.unwrap_or(8)) <= pieces[0].0 {
                    true => pieces.swap_remove(0).1?.part(rest as i64, size),
                    false => (rest == 0).then_some(Value::Pieces(pieces)),
                }
            }
            whole => (offset == 0).then_some(whole),
        }
    }

    /// Returns whether all of it, or at least its first word, can be fetched.
    pub fn is_fetchable(&self, size: Option<u64>) -> bool {
        self.clone().first_word(size).is_some_and(|word| word.expression(false).is_some())
    }

    fn first_word(self, size: Option<u64>) -> Option<Value> {
        self.part(0, size.map(|size| size.min(8)))
    }
}

/// A `Field` is one argument of a definition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: Option<String>,
    pub fetch: String,
    pub kind: Option<String>,
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.iter().try_for_each(|name| write!(f, "{name}="))?;
        f.write_str(&self.fetch)?;
        self.kind.iter().try_for_each(|kind| write!(f, ":{kind}"))
    }
}

struct Walk<'a, T> {
    argument: &'a Argument,
    value: Value,
    of: T,
    /// It holds a bitfield's width, its offset, and the size of what holds it.
    bits: Option<[u64; 3]>,
    /// The variable's own place is never in user space, whatever its pointers are.
    followed: bool,
}

impl<T: Type> Walk<'_, T> {
    fn wrong<R>(&self, why: String, fix: impl Into<String>) -> Result<R> {
        Err(Error::invalid(format!("`{}`: {why}", self.argument), fix))
    }

    fn gone(&self) -> Error {
        Error::absent(
            format!(
                "`{}`: that part of the variable is optimized out here, or is not in one place",
                self.argument
            ),
            "name another member, or probe another line",
        )
    }

    fn change(&mut self, change: impl FnOnce(Value) -> Option<Value>) -> Result<()> {
        change(self.value.clone()).map(|value| self.value = value).ok_or_else(|| self.gone())
    }

    fn follow(&mut self) -> Result<()> {
        let user = self.argument.user && std::mem::replace(&mut self.followed, true);
        self.change(|value| value.first_word(None)?.target(user))
    }

    fn step(&mut self, step: &Step) -> Result<()> {
        let name = self.of.name();
        match (step, self.of.shape()) {
            (_, Shape::Pointer { to: None, .. }) => {
                self.wrong(format!("`{name}` points at nothing known"), "use `+OFFSET(%REG)`")
            }
            (&Step::Index(index), Shape::Pointer { to: Some(to), implicit }) => {
                self.follow()?;
                match to.shape() {
                    Shape::Array(element, _) if implicit => self.index(index, element),
                    _ => self.index(index, to),
                }
            }
            (&Step::Index(index), Shape::Array(element, _)) => self.index(index, element),
            (Step::Index(_), _) => {
                self.wrong(format!("`{name}` is not a pointer nor an array"), "leave the index out")
            }
            (Step::Member(member, arrow), Shape::Pointer { to: Some(to), implicit })
                if *arrow || implicit =>
            {
                self.follow()?;
                self.of = to;
                if matches!(to.shape(), Shape::Record) { self.member(member) } else { self.memberless() }
            }
            (Step::Member(member, _), Shape::Pointer { .. }) => {
                self.wrong(format!("`{name}` is a pointer"), format!("write `->{member}`"))
            }
            (Step::Member(member, true), Shape::Record) => {
                self.wrong(format!("`{name}` is not a pointer"), format!("write `.{member}`"))
            }
            (Step::Member(member, _), Shape::Record) => self.member(member),
            (Step::Member(..), _) => self.memberless(),
        }
    }

    fn memberless(&self) -> Result<()> {
        self.wrong(format!("`{}` has no members", self.of.name()), "see the types with --vars")
    }

    fn index(&mut self, index: i64, element: T) -> Result<()> {
        let Some(size) = element.extent(DEEPEST) else {
            return self
                .wrong(format!("the size of `{}` is not known", element.name()), "use `+OFFSET(%REG)`");
        };
        self.of = element;
        self.change(|value| value.part(index.wrapping_mul(size as i64), Some(size)))
    }

    fn member(&mut self, name: &str) -> Result<()> {
        // A tuple's members are `__0` and so on.
        let (members, numbered) = (self.of.members(), format!("__{name}"));
        let named = |name: &str| members.iter().find(|(own, _)| *own == name);
        let Some(&(_, Member { of, bit, width })) = named(name).or_else(|| named(&numbered)) else {
            let names: Vec<&str> = members.iter().map(|&(name, _)| name).collect();
            let fix = match ferf_events::nearest(name, names.iter().map(|&name| name.to_owned())) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None if names.is_empty() => "probe a function in a file that defines the type".to_owned(),
                None => format!(
                    "it has {}{}",
                    names[..names.len().min(12)].join(", "),
                    if names.len() > 12 { ", ..." } else { "" }
                ),
            };
            return self.wrong(format!("`{}` has no member {name}", self.of.name()), fix);
        };
        let usual = of.size().unwrap_or(4).clamp(1, 8) * 8;
        // In a packed record, a bitfield can lie across the units of its type.
        let (start, unit) = match width {
            Some(width) if (bit % usual).saturating_add(width) <= usual => (bit - bit % usual, usual),
            _ => (bit - bit % 8, 64),
        };
        (self.of, self.bits) = (of, width.map(|width| [width, bit - start, unit]));
        self.change(|value| value.part((start / 8) as i64, of.size()))
    }

    fn text(&mut self) -> Result<()> {
        let is_text = |of: T| matches!(of.shape(), Shape::Number { .. }) && of.size() == Some(1);
        match self.of.shape() {
            Shape::Pointer { to, .. } if to.is_none_or(is_text) => self.follow(),
            Shape::Array(element, _) if is_text(element) && matches!(self.value, Value::At(_)) => Ok(()),
            _ => self.wrong(
                format!("`{}` is not a pointer to characters nor an array of them", self.of.name()),
                "leave `:string` out",
            ),
        }
    }

    /// `hex` is the letter for numbers without a sign.
    fn kind(&mut self, hex: char, notes: &mut Vec<Diagnostic>) -> Result<Option<String>> {
        let (cast, size) = (self.argument.cast.as_deref(), self.of.size());
        let letter = match (cast, self.of.shape()) {
            (Some("string" | "ustring"), _) => return self.text().map(|()| cast.map(str::to_owned)),
            (None | Some("u" | "s" | "x"), _) if self.bits.is_some() => {
                return Ok(self.bits.map(|[width, offset, unit]| format!("b{width}@{offset}/{unit}")));
            }
            (Some(letter @ ("u" | "s")), _) => letter.chars().next().unwrap_or(hex),
            (Some("x"), _) => hex,
            (Some(_), _) => return Ok(cast.map(str::to_owned)),
            (None, Shape::Number { signed: true }) => 's',
            (None, _) if size.is_none() => return Ok(None),
            (None, _) => hex,
        };
        if size > Some(8) {
            let note = format!(
                "`{}` is a `{}`, of which only the first 64 bits are kept",
                self.argument,
                self.of.name()
            );
            notes.push(note.into());
        }
        Ok(Some(format!("{letter}{}", size.unwrap_or(8).clamp(1, 8).next_power_of_two() * 8)))
    }
}

/// Returns the field for `argument`, whose variable is `value` and has the type `of`.
pub(crate) fn field<T: Type>(
    argument: &Argument,
    value: Value,
    of: T,
    hex: char,
    notes: &mut Vec<Diagnostic>,
) -> Result<Field> {
    let mut walk = Walk { argument, value, of, bits: None, followed: false };
    if let Wanted::Variable(_, steps) = &argument.wanted {
        steps.iter().try_for_each(|step| walk.step(step))?;
    }
    let kind = walk.kind(hex, notes)?;
    let word = walk.value.clone().first_word(walk.of.size());
    let fetch =
        word.and_then(|word| word.expression(argument.user && walk.followed)).ok_or_else(|| walk.gone())?;
    Ok(Field { name: argument.field_name(), fetch, kind })
}
