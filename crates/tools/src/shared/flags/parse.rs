//! From words to uses of flags.

use std::ffi::{OsStr, OsString};
use std::iter::Peekable;
use std::os::unix::ffi::OsStrExt;

use super::flag::{Flag, Given, Name, Takes};
use crate::shared::failure::{Result, usage};

/// This says what follows the flags, with its spelling for the help.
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

/// A `Grammar` says what can follow the name of one subcommand.
pub struct Grammar {
    pub command: &'static str,
    pub flags: Vec<Flag>,
    /// These flags of perf's are refused by name. A prefix that works today stays unique when they arrive.
    pub absent: Vec<Name>,
    pub operands: Operands,
}

#[derive(Clone, Default)]
pub struct Parsed {
    /// These are in the order that they were typed.
    pub given: Vec<Given>,
    pub operands: Vec<OsString>,
}

impl Parsed {
    /// Returns the uses that no later `--no-` form has taken back, and the last such form of each flag.
    pub fn in_force(&self) -> impl Iterator<Item = &Given> {
        let resets: Vec<_> = self.given.iter().enumerate().filter(|(_, given)| !given.on).collect();
        let stands = move |&(index, given): &(usize, &Given)| {
            !resets.iter().any(|(later, reset)| *later > index && reset.name.is_same_flag(given.name))
        };
        self.given.iter().enumerate().filter(stands).map(|(_, given)| given)
    }
}

impl Grammar {
    /// `perfs` has words of the form `long` or `s:long`. Those among `flags` are passed over.
    pub fn new(command: &'static str, flags: Vec<Flag>, perfs: &'static str, operands: Operands) -> Grammar {
        let name = |word: &'static str| match word.split_once(':') {
            Some((short, long)) => Name { short: short.chars().next(), long },
            None => Name { short: None, long: word },
        };
        let is_absent = |name: &Name| !flags.iter().any(|flag| flag.name.is_same_flag(*name));
        let absent = perfs.split_whitespace().map(name).filter(is_absent).collect();
        Grammar { command, flags, absent, operands }
    }

    /// Returns the flags that can follow the subcommand's name.
    pub fn own_flags(&self) -> impl Iterator<Item = &Flag> {
        self.flags.iter().filter(|flag| !flag.is_only_inherited)
    }

    /// Makes a use of one of the flags, for a subcommand whose operands stand for that.
    pub fn give(&self, long: &str, value: OsString) -> Given {
        let flag = self.flags.iter().find(|flag| flag.name.is(long)).expect("the subcommand has this flag");
        flag.given(true, vec![value])
    }

    /// Puts a flag that stood before the subcommand's name after those in `inherited`.
    pub fn inherit(&self, given: Given, inherited: &mut Vec<Given>) -> Result<()> {
        if !self.flags.iter().any(|flag| flag.name.is_same_flag(given.name)) {
            return Err(usage!("--{} is not a flag of `{}`", given.name.long, self.command));
        }
        inherited.push(given);
        Ok(())
    }

    /// Returns `None` when the words ask for help.
    pub fn parse(&self, words: &[OsString]) -> Result<Option<Parsed>> {
        let present = self.own_flags().map(|flag| Known { name: flag.name, flag: Some(flag) });
        let known = present.chain(self.absent.iter().map(|&name| Known { name, flag: None })).collect();
        let mut parser =
            Parser { command: self.command, known, words: words.iter().peekable(), given: Vec::new() };
        let (mut operands, mixed) = (Vec::new(), matches!(self.operands, Operands::AmongFlags(_)));
        while let Some(word) = parser.words.next_if(|word| is_flag(word) || mixed) {
            match word.as_bytes() {
                _ if !is_flag(word) => operands.push(word.clone()),
                b"--" => break,
                b"-h" | b"--help" => return Ok(None),
                [b'-', b'-', long @ ..] => parser.long(long)?,
                word => parser.shorts(&word[1..])?,
            }
        }
        operands.extend(parser.words.cloned());
        if let (Some(first), Operands::None) = (operands.first(), self.operands) {
            let reads = self.flags.iter().any(|flag| flag.name.is("input"));
            return Err(usage!("`{}` takes only flags, and '{}' is not one", self.command, first.display())
                .fix(if reads { "name a recording with -i" } else { "" }));
        }
        Ok(Some(Parsed { given: parser.given, operands }))
    }
}

/// This is a flag of perf's or of ferf's.
#[derive(Clone, Copy)]
struct Known<'a> {
    name: Name,
    /// It is `None` if ferf lacks the flag.
    flag: Option<&'a Flag>,
}

struct Parser<'a> {
    command: &'static str,
    known: Vec<Known<'a>>,
    words: Peekable<std::slice::Iter<'a, OsString>>,
    given: Vec<Given>,
}

fn is_flag(word: &OsString) -> bool {
    word.len() > 1 && word.as_bytes().starts_with(b"-")
}

/// Returns a flag's two spellings, each with whether it turns the flag on.
fn spellings(long: &str) -> [(String, bool); 2] {
    [
        (long.to_owned(), true),
        (long.strip_prefix("no-").map_or_else(|| format!("no-{long}"), str::to_owned), false),
    ]
}

impl Parser<'_> {
    fn long(&mut self, word: &[u8]) -> Result<()> {
        let (name, joined) = word
            .iter()
            .position(|&byte| byte == b'=')
            .map_or((word, None), |at| (&word[..at], Some(&word[at + 1..])));
        let name = String::from_utf8_lossy(name);
        let all = self.known.iter().filter(|known| !known.name.long.is_empty());
        let all =
            all.flat_map(|known| spellings(known.name.long).map(|(spelling, on)| (spelling, on, *known)));
        let (mut matches, others): (Vec<_>, Vec<_>) =
            all.partition(|(spelling, ..)| spelling.starts_with(&*name));
        if let Some(exact) = matches.iter().position(|(spelling, ..)| *spelling == name) {
            matches = vec![matches.swap_remove(exact)];
        }
        // `--no-sw` is a prefix of a `--no-` form, but `--no` or `--n` is meant for a flag that starts so.
        if matches.iter().any(|&(_, on, _)| on) {
            matches.retain(|&(_, on, _)| on);
        }
        match &matches[..] {
            [] => {
                let nearest = others
                    .iter()
                    .map(|(spelling, ..)| (strsim::damerau_levenshtein(spelling, &name), spelling))
                    .min();
                let hint = nearest
                    .filter(|&(distance, _)| distance <= 2)
                    .map(|(_, spelling)| format!("did you mean --{spelling}?"));
                Err(usage!("unknown option `{name}'").fix(hint.unwrap_or_else(|| self.see_help())))
            }
            [(spelling, false, _)] if joined.is_some() => Err(usage!("--{spelling} takes no value")),
            [(_, false, known)] => {
                // Turning off what ferf lacks asks for what it does anyway.
                self.given.extend(known.flag.map(|flag| flag.given(false, Vec::new())));
                Ok(())
            }
            [(_, true, known)] => self.take(*known, joined),
            several => {
                let names: Vec<_> = several.iter().map(|(spelling, ..)| format!("--{spelling}")).collect();
                Err(usage!("Ambiguous option: {name} (could be {})", names.join(" or ")))
            }
        }
    }

    fn shorts(&mut self, mut letters: &[u8]) -> Result<()> {
        // As one-letter flags, `-stdio` would quietly mean `-s tdio`.
        if let Some(known) =
            self.known.iter().find(|known| known.name.long.len() > 2 && known.name.long.as_bytes() == letters)
        {
            return Err(usage!("did you mean `--{}` (with two dashes)?", known.name.long));
        }
        while let [letter, rest @ ..] = letters {
            let letter = char::from(*letter);
            let Some(&known) = self.known.iter().find(|known| known.name.short == Some(letter)) else {
                return Err(usage!("unknown switch `{letter}'").fix(self.see_help()));
            };
            if known.flag.is_some_and(|flag| flag.takes != Takes::Nothing) {
                return self.take(known, Some(rest).filter(|rest| !rest.is_empty()));
            }
            self.take(known, None)?;
            letters = rest;
        }
        Ok(())
    }

    fn take(&mut self, known: Known, joined: Option<&[u8]>) -> Result<()> {
        let name = known.name;
        let Some(flag) = known.flag else {
            return Err(usage!("`{} {name}` is a flag of perf's that ferf does not have yet", self.command)
                .fix("leave it out, or use perf for this"));
        };
        let value = match (flag.takes, joined) {
            (Takes::Nothing, Some(_)) => return Err(usage!("{name} takes no value")),
            (_, Some(value)) => Some(OsStr::from_bytes(value).to_owned()),
            (Takes::Value(what) | Takes::Several(what), None) => {
                Some(self.words.next().ok_or_else(|| usage!("{name} requires a value: {what}"))?.clone())
            }
            (Takes::Maybe(_), None) => self.words.next_if(|word| !word.as_bytes().starts_with(b"-")).cloned(),
            (Takes::Nothing | Takes::Joined(_), None) => None,
        };
        let mut values = Vec::from_iter(value);
        if let Takes::Several(_) = flag.takes {
            values.extend(std::iter::from_fn(|| self.words.next_if(|word| !is_flag(word)).cloned()));
        }
        self.given.push(flag.given(true, values));
        Ok(())
    }

    fn see_help(&self) -> String {
        format!("`ferf {} --help` lists the flags", self.command)
    }
}
