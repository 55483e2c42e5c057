//! From words to flags.

use std::ffi::{OsStr, OsString};
use std::iter::Peekable;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;

use super::{Arguments, Command, Flag, Given, Operands, Takes};
use crate::shared::failure::usage;

/// A flag of perf's, and ferf's own if it has it.
#[derive(Clone, Copy)]
struct Known {
    short: Option<char>,
    long: &'static str,
    flag: Option<&'static Flag>,
}

fn known(command: &Command) -> Vec<Known> {
    let present =
        command.all_flags().map(|flag| Known { short: flag.short, long: flag.long, flag: Some(flag) });
    let absent = command.absent.split_whitespace().map(|word| match word.split_once(':') {
        Some((short, long)) => Known { short: short.chars().next(), long, flag: None },
        None => Known { short: None, long: word, flag: None },
    });
    present.chain(absent).collect()
}

struct Parser<'a> {
    command: &'static Command,
    known: Vec<Known>,
    words: Peekable<std::slice::Iter<'a, OsString>>,
    given: Vec<Given>,
    further: Vec<OsString>,
}

fn is_flag(word: &OsString) -> bool {
    word.len() > 1 && word.as_bytes().starts_with(b"-")
}

/// Returns `None` when the words ask for help.
pub fn parse(command: &'static Command, words: &[OsString]) -> Result<Option<Arguments>> {
    let mut parser = Parser {
        command,
        known: known(command),
        words: words.iter().peekable(),
        given: Vec::new(),
        further: Vec::new(),
    };
    let (mut operands, mixed) = (Vec::new(), matches!(command.operands, Operands::AmongFlags(_)));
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
    if let (Some(first), Operands::None) = (operands.first(), command.operands) {
        let hint = if command.all_flags().any(|flag| flag.long == "input") {
            "\n   fix: name a recording with -i"
        } else {
            ""
        };
        return Err(usage!(
            "`{}` takes only flags, and '{}' is not one{hint}",
            command.name,
            first.display()
        ));
    }
    Ok(Some(Arguments {
        command,
        given: parser.given,
        operands,
        further: parser.further,
        presets: Vec::new(),
    }))
}

/// A flag's two spellings, each with whether it turns the flag on.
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
        let all = self.known.iter().filter(|known| !known.long.is_empty());
        let all = all.flat_map(|known| spellings(known.long).map(|(spelling, on)| (spelling, on, *known)));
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
                Err(usage!("unknown option `{name}'\n   fix: {}", hint.unwrap_or_else(|| self.see_help())))
            }
            [(spelling, false, _)] if joined.is_some() => Err(usage!("--{spelling} takes no value")),
            [(_, false, known)] => {
                // Turning off what ferf lacks asks for what it does anyway.
                self.given.extend(known.flag.map(|flag| Given { flag, on: false, value: None }));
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
            self.known.iter().find(|known| known.long.len() > 2 && known.long.as_bytes() == letters)
        {
            return Err(usage!("did you mean `--{}` (with two dashes)?", known.long));
        }
        while let [letter, rest @ ..] = letters {
            let letter = char::from(*letter);
            let Some(&known) = self.known.iter().find(|known| known.short == Some(letter)) else {
                return Err(usage!("unknown switch `{letter}'\n   fix: {}", self.see_help()));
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
        let name =
            format!("{}--{}", known.short.map_or(String::new(), |short| format!("-{short}/")), known.long);
        let Some(flag) = known.flag else {
            return Err(usage!(
                "`{} {name}` is a flag of perf's that ferf does not have yet\n   fix: leave it out, or use perf for this",
                self.command.name
            ));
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
        if let Takes::Several(_) = flag.takes {
            self.further =
                std::iter::from_fn(|| self.words.next_if(|word| !is_flag(word)).cloned()).collect();
        }
        self.given.push(Given { flag, on: true, value });
        Ok(())
    }

    fn see_help(&self) -> String {
        format!("`ferf {} --help` lists the flags", self.command.name)
    }
}
