//! perf's grammar of flags.
//!
//! Every long flag has a `--no-` form and can be cut to a unique prefix. The flags of perf's that ferf lacks
//! are listed too: they are refused by name, and a prefix that works today stays unique when they arrive.

pub mod help;
mod parse;
mod preset;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
pub use parse::parse;
use preset::Preset;
pub use preset::warn_ignored;

use crate::shared::failure::usage;

/// Whether a flag takes a value, with the value's name for the help.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    Value(&'static str),
    /// Only when joined to the flag, as in `-z3` or `--aio=2`.
    Joined(&'static str),
    /// Also the next word, unless that is a flag.
    Maybe(&'static str),
    /// One, and the words after it up to the next flag.
    Several(&'static str),
}

#[derive(Clone, Copy)]
pub struct Flag {
    pub short: Option<char>,
    /// Empty for a flag that has only the short form.
    pub long: &'static str,
    pub takes: Takes,
    pub help: &'static str,
}

/// `short` is a space for a flag without one.
pub const fn flag(short: char, long: &'static str, takes: Takes, help: &'static str) -> Flag {
    Flag { short: if short == ' ' { None } else { Some(short) }, long, takes, help }
}

pub const fn switch(short: char, long: &'static str, help: &'static str) -> Flag {
    flag(short, long, Takes::Nothing, help)
}

pub const fn valued(short: char, long: &'static str, value: &'static str, help: &'static str) -> Flag {
    flag(short, long, Takes::Value(value), help)
}

/// Another subcommand's flag. A name that the table lacks stops the build.
pub const fn of(table: &[Flag], long: &str) -> Flag {
    let mut index = 0;
    while !table[index].long.eq_ignore_ascii_case(long) {
        index += 1;
    }
    table[index]
}

/// For a flag whose letter has another meaning here.
pub const fn long(flag: Flag) -> Flag {
    Flag { short: None, ..flag }
}

/// What follows the flags, with its spelling for the help.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operands {
    None,
    Words(&'static str),
    /// More flags can follow them.
    AmongFlags(&'static str),
    /// They can be a command to run, with its own flags.
    Command(&'static str),
}

impl Operands {
    pub fn usage(self) -> &'static str {
        match self {
            Operands::None => "",
            Operands::Words(usage) | Operands::AmongFlags(usage) | Operands::Command(usage) => usage,
        }
    }
}

pub struct Command {
    pub name: &'static str,
    pub summary: &'static str,
    pub operands: Operands,
    pub flags: &'static [&'static [Flag]],
    /// perf's flags that ferf lacks, as words of the form `long` or `s:long`.
    pub absent: &'static str,
    pub run: fn(&Arguments) -> Result<ExitCode>,
}

impl Command {
    /// With the flags of a subcommand that it stands for. Its own take a letter or a name that both have.
    pub fn with_flags_of(&self, other: &Command) -> &'static Command {
        let mut all: Vec<Flag> = self.flags.concat();
        for flag in other.all_flags().filter(|flag| self.all_flags().all(|own| own.long != flag.long)) {
            let short = flag.short.filter(|&short| self.all_flags().all(|own| own.short != Some(short)));
            all.push(Flag { short, ..*flag });
        }
        let flags = &*vec![&*all.leak()].leak();
        Box::leak(Box::new(Command { flags, absent: other.absent, ..*self }))
    }

    pub fn all_flags(&self) -> impl Iterator<Item = &'static Flag> + Clone {
        self.flags.iter().copied().flatten()
    }
}

/// One use of a flag.
#[derive(Clone)]
pub struct Given {
    pub flag: &'static Flag,
    /// `false` for the `--no-` form.
    pub on: bool,
    pub value: Option<OsString>,
}

impl Given {
    /// Reads the value, which is empty if it was left out. A mistake in it is named with the flag.
    pub fn read<T>(&self, read: impl FnOnce(&str) -> Result<T, String>) -> Result<T> {
        let text = self.value.as_deref().unwrap_or_default().to_string_lossy();
        let name = self.flag.short.map_or(String::new(), |short| format!("-{short}/"));
        read(text.trim()).map_err(|why| usage!("{name}--{} '{text}': {why}", self.flag.long))
    }
}

pub struct Arguments {
    command: &'static Command,
    /// In the order that they were typed.
    pub given: Vec<Given>,
    pub operands: Vec<OsString>,
    /// The values after the first, of the last flag that takes several.
    further: Vec<OsString>,
    presets: Vec<Preset>,
}

impl Arguments {
    /// The uses that no later `--no-` form has taken back.
    pub fn in_force(&self) -> impl DoubleEndedIterator<Item = &Given> {
        let resets: Vec<_> = self.given.iter().enumerate().filter(|(_, given)| !given.on).collect();
        let stands = move |&(index, given): &(usize, &Given)| {
            !resets.iter().any(|(later, reset)| *later >= index && reset.flag.long == given.flag.long)
        };
        self.given.iter().enumerate().filter(stands).map(|(_, given)| given)
    }

    /// Puts the flags that stood before a subcommand's name in front of its own.
    pub fn inherit(&mut self, outer: &Arguments) -> Result<()> {
        if let Some(given) =
            outer.given.iter().find(|given| self.command.all_flags().all(|flag| flag.long != given.flag.long))
        {
            return Err(usage!("--{} is not a flag of `{}`", given.flag.long, self.command.name));
        }
        self.given.splice(..0, outer.given.iter().cloned());
        Ok(())
    }

    /// The arguments of another subcommand: `words`, and after them these of the flags with their preset values.
    pub fn handed_to(
        &self,
        command: &'static Command,
        words: &[OsString],
        flags: &[&[Flag]],
    ) -> Result<Arguments> {
        let is_passed =
            |given: &&Given| flags.iter().copied().flatten().any(|flag| flag.long == given.flag.long);
        let mut other = parse(command, words)?.ok_or_else(|| usage!("a flag's value is missing"))?;
        let all = self.presets.iter().map(|preset| &preset.given).chain(&self.given);
        other.given.extend(all.filter(is_passed).cloned());
        Ok(other)
    }

    /// The flag's preset values, and then every use of it since its last `--no-` form.
    pub fn all(&self, long: &'static str) -> impl DoubleEndedIterator<Item = &Given> {
        self.presets(long).map(|preset| &preset.given).chain(self.uses(long))
    }

    fn presets(&self, long: &'static str) -> impl DoubleEndedIterator<Item = &Preset> {
        self.presets.iter().filter(move |preset| preset.given.flag.long == long)
    }

    fn uses(&self, long: &'static str) -> impl DoubleEndedIterator<Item = &Given> {
        debug_assert!(self.command.all_flags().any(|flag| flag.long == long), "no flag --{long}");
        self.in_force().filter(move |given| given.flag.long == long)
    }

    pub fn on(&self, long: &'static str) -> bool {
        self.uses(long).next().is_some()
    }

    /// `None` if neither form was given.
    pub fn choice(&self, long: &'static str) -> Option<bool> {
        self.given.iter().any(|given| given.flag.long == long).then(|| self.on(long))
    }

    pub fn raw(&self, long: &'static str) -> Option<&OsStr> {
        self.all(long).next_back()?.value.as_deref()
    }

    pub fn path(&self, long: &'static str) -> Option<PathBuf> {
        self.raw(long).map(PathBuf::from)
    }

    /// Those of the last use of a flag that takes several.
    pub fn paths(&self, long: &'static str) -> Vec<PathBuf> {
        let further = self.further.iter().map(PathBuf::from);
        self.path(long).map_or(Vec::new(), |first| [first].into_iter().chain(further).collect())
    }

    /// The last value of a flag.
    pub fn read<T>(
        &self,
        long: &'static str,
        read: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        match self.uses(long).next_back() {
            Some(given) => given.read(read).map(Some),
            None => Ok(self.presets(long).next_back().and_then(|preset| preset.read(read))),
        }
    }
}
