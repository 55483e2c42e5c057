//! One flag as the help shows it, and one use of it.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fmt;

/// `Takes` says whether a flag takes a value, with the value's name for the help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    /// It is spelled `--flag <value>`.
    Value(&'static str),
    /// It is spelled `--flag[=<value>]`, and has a value only if that is joined to it, as in `-z3` or `--aio=2`.
    Joined(&'static str),
    /// It is spelled `--flag [<value>]`, and also takes the next word unless that is a flag.
    Maybe(&'static str),
    /// It is spelled `--flag <value>...`, and takes the words up to the next flag.
    Several(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name {
    pub short: Option<char>,
    /// It is empty for a flag that has only the short form.
    pub long: &'static str,
}

impl Name {
    /// A flag goes by its long name, or by its letter if it has none.
    pub fn is(self, word: &str) -> bool {
        if self.long.is_empty() { word.chars().eq(self.short) } else { self.long == word }
    }

    /// `words` are such names, with spaces between them.
    pub fn is_among(self, words: &str) -> bool {
        words.split_whitespace().any(|word| self.is(word))
    }

    pub(super) fn is_same_flag(self, other: Name) -> bool {
        self.long == other.long && (!self.long.is_empty() || self.short == other.short)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.short {
            Some(short) => write!(f, "-{short}/--{}", self.long),
            None => write!(f, "--{}", self.long),
        }
    }
}

/// A `Mode` is a way to run a subcommand. A flag that is only for one is refused where it would have no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The result is printed, and no browser opens.
    Text,
    /// Something is measured now, and no recording is read.
    Live,
    /// Only some of a recording's samples count.
    Filtered,
}

#[derive(Clone, Debug)]
pub struct Flag {
    pub name: Name,
    pub takes: Takes,
    pub help: Cow<'static, str>,
    /// It is the key of the config files that gives its default.
    pub setting: Option<&'static str>,
    /// It can stand only before the name of a nested subcommand, so that one's help does not list it.
    pub is_only_inherited: bool,
    pub only_for: Option<Mode>,
}

impl Flag {
    /// `spelling` is written as the help shows it, such as `-F, --freq <hz>`.
    pub(super) fn new(spelling: &'static str, help: Cow<'static, str>) -> Flag {
        let short =
            spelling.strip_prefix('-').and_then(|rest| rest.chars().next()).filter(|&first| first != '-');
        let rest = spelling.split_once("--").map_or("", |(_, rest)| rest);
        let (long, value) = rest.split_at(rest.find([' ', '[']).unwrap_or(rest.len()));
        let between = |start: &str, end: &str| value.strip_prefix(start)?.strip_suffix(end);
        let takes = (between(" <", ">...").map(Takes::Several))
            .or(between(" <", ">").map(Takes::Value))
            .or(between("[=<", ">]").map(Takes::Joined))
            .or(between(" [<", ">]").map(Takes::Maybe))
            .unwrap_or(Takes::Nothing);
        let flag = Flag {
            name: Name { short, long },
            takes,
            help,
            setting: None,
            is_only_inherited: false,
            only_for: None,
        };
        debug_assert_eq!(flag.names() + &flag.value(), spelling);
        flag
    }

    /// Makes one use of it.
    pub(super) fn given(&self, on: bool, values: Vec<OsString>) -> Given {
        Given { name: self.name, only_for: self.only_for, on, values }
    }

    /// Returns its spellings, such as `-F, --freq`.
    pub fn names(&self) -> String {
        match (self.name.short, self.name.long) {
            (Some(short), "") => format!("-{short}"),
            (Some(short), long) => format!("-{short}, --{long}"),
            (None, long) => format!("--{long}"),
        }
    }

    /// Returns what follows those in the help.
    pub fn value(&self) -> String {
        match self.takes {
            Takes::Nothing => String::new(),
            Takes::Value(name) => format!(" <{name}>"),
            Takes::Several(name) => format!(" <{name}>..."),
            Takes::Joined(name) => format!("[=<{name}>]"),
            Takes::Maybe(name) => format!(" [<{name}>]"),
        }
    }
}

/// A `Given` is one use of a flag.
#[derive(Clone, Debug)]
pub struct Given {
    pub name: Name,
    pub only_for: Option<Mode>,
    /// It is `false` for the `--no-` form.
    pub on: bool,
    /// Only a flag that takes several has more than one.
    pub values: Vec<OsString>,
}

impl Given {
    /// It is empty if the value was left out.
    pub fn value(&self) -> &OsStr {
        self.values.first().map_or(OsStr::new(""), OsString::as_os_str)
    }
}
