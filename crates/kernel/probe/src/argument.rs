//! What users type for a probe's argument: `[NAME=]VALUE[:TYPE][@user]`.

use std::fmt;

use ferf_diagnostic::{Diagnostic, diagnostic};

use crate::words::{is_identifier, number};

pub(crate) const RETURNED: &str = "$retval";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// This is `.name`, or with `true` `->name`.
    Member(String, bool),
    Index(i64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// It holds a variable or [`RETURNED`], and the way from there.
    Variable(String, Vec<Step>),
    /// This is `$params`, or with `true` `$vars`.
    All(bool),
    /// It is in the kernel's own syntax.
    Raw(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    typed: String,
    pub name: Option<String>,
    pub wanted: Wanted,
    pub cast: Option<String>,
    /// Pointers in the kernel lead to user space.
    pub user: bool,
}

fn variable(text: &str) -> Result<Wanted, Diagnostic> {
    fn word(text: &str) -> Result<(String, &str), Diagnostic> {
        let (name, rest) = text.split_at(text.find(['.', '-', '[']).unwrap_or(text.len()));
        let good = !name.is_empty() && name.chars().all(|sign| sign.is_alphanumeric() || "_$".contains(sign));
        if good { Ok((name.to_owned(), rest)) } else { Err(diagnostic!("expected a name at `{text}`")) }
    }
    let ((name, mut rest), mut steps) = (word(text)?, Vec::new());
    while !rest.is_empty() {
        if let Some(inner) = rest.strip_prefix('[') {
            let (index, after) = inner.split_once(']').ok_or("a `[` is never closed")?;
            let size = number(index.trim_start_matches('-')).and_then(|size| i32::try_from(size).ok());
            let size = i64::from(size.ok_or(diagnostic!("the index `{index}` is not a number"))?);
            steps.push(Step::Index(if index.starts_with('-') { -size } else { size }));
            rest = after;
        } else {
            let after = rest.strip_prefix("->").or(rest.strip_prefix('.'));
            let (member, after) = word(after.ok_or(diagnostic!("expected `.`, `->` or `[` at `{rest}`"))?)?;
            steps.push(Step::Member(member, rest.starts_with('-')));
            rest = after;
        }
    }
    Ok(Wanted::Variable(name, steps))
}

impl Argument {
    pub(crate) fn parse(typed: &str) -> Result<Argument, Diagnostic> {
        const DEEPEST: usize = 64;
        let (name, rest) = match typed.split_once('=').filter(|_| !typed.starts_with('\\')) {
            Some((name, rest)) if is_identifier(name) => (Some(name.to_owned()), rest),
            Some((name, _)) => {
                return Err(diagnostic!("`{name}` is bad for an argument's name: it must be a name as in C"));
            }
            None => (None, typed),
        };
        let (rest, user) = rest
            .strip_suffix("@user")
            .filter(|rest| !rest.is_empty())
            .map_or((rest, false), |rest| (rest, true));
        let (value, cast) = match rest.rsplit_once(':').filter(|_| !rest.ends_with('"')) {
            Some((_, "")) => return Err(diagnostic!("a type must follow the colon of `{typed}`")),
            Some((value, cast)) => (value, Some(cast.to_ascii_lowercase())),
            None => (rest, None),
        };
        let wanted = match value {
            "$params" | "$vars" if name.is_some() || cast.is_some() => {
                return Err(diagnostic!(
                    "`{value}` stands for several values, so it takes no name and no type"
                ));
            }
            "$params" | "$vars" => Wanted::All(value == "$vars"),
            _ if value.strip_prefix(RETURNED).is_some_and(|rest| !rest.is_empty()) => variable(value)?,
            _ if value.starts_with('%') => Wanted::Raw(value.to_ascii_lowercase()),
            _ if value.starts_with(['$', '@', '+', '-', '\\']) => Wanted::Raw(value.to_owned()),
            _ => variable(value)?,
        };
        match &wanted {
            Wanted::Variable(_, steps) if steps.len() > DEEPEST => {
                Err(diagnostic!("an argument has more than {DEEPEST} steps"))
            }
            _ => Ok(Argument { typed: typed.to_owned(), name, wanted, cast, user }),
        }
    }

    /// Returns the argument that is just this variable.
    pub(crate) fn of(name: &str) -> Argument {
        let wanted = Wanted::Variable(name.to_owned(), Vec::new());
        Argument { typed: name.to_owned(), name: None, wanted, cast: None, user: false }
    }

    pub(crate) fn needs_types(&self) -> bool {
        !matches!(self.wanted, Wanted::Raw(_))
    }

    pub(crate) fn needs_frame(&self) -> bool {
        self.needs_types() && !matches!(&self.wanted, Wanted::Variable(name, _) if name == RETURNED)
    }

    /// Returns the name of its field, which the kernel makes up for a raw one. perf adds a type only to a bare
    /// variable.
    pub(crate) fn field_name(&self) -> Option<String> {
        let Wanted::Variable(variable, steps) = &self.wanted else { return self.name.clone() };
        let member = steps.iter().rev().find_map(|step| match step {
            Step::Member(name, _) => Some(name.clone()),
            Step::Index(_) => None,
        });
        let own = || match &self.cast {
            Some(cast) if steps.is_empty() => format!("{variable}_{cast}"),
            _ => variable.clone(),
        };
        Some(self.name.clone().unwrap_or_else(|| crate::words::identifier(&member.unwrap_or_else(own))))
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.typed)
    }
}
