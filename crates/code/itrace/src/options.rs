//! `--itrace`: which samples to make.

use ferf_abi::auxtrace::taken;
use ferf_diagnostic::{Diagnostic, diagnostic};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Instructions(u64),
    Ticks(u64),
    Nanoseconds(u64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub instructions: Option<Period>,
    /// It holds the branches that have any of these bits of [`taken`].
    pub branches: u16,
    pub transactions: bool,
    pub ptwrites: bool,
    pub power: bool,
    /// It asks for the events of Intel PT's Event Trace, which few traces have.
    pub interrupts: bool,
    /// These five are SPE's: accesses to the first and the last level of cache, to the TLB and to another socket, and
    /// all accesses.
    pub first_level: bool,
    pub last_level: bool,
    pub tlb: bool,
    pub remote: bool,
    pub memory: bool,
    pub errors: bool,
    pub hides_overflows: bool,
    pub hides_losses: bool,
    /// It says how many frames, and how many branches, each sample of an instruction or a transaction gets.
    pub call_chain: usize,
    pub last_branches: usize,
    /// It says how many samples to leave out at the start.
    pub skip: u64,
    pub timeless: bool,
    /// The samples are for a file, and so have only what perf's would.
    pub stored: bool,
    /// The user has given no letters, so each kind of trace gives what suits it.
    pub is_unasked: bool,
}

const USUAL_PERIOD: Period = Period::Nanoseconds(100_000);
const CALLS: u16 = taken::CALL | taken::ASYNC | taken::END;
const RETURNS: u16 = taken::RETURN | taken::BEGIN;
/// This limits the length of a call chain, and of the last branches.
const LONGEST: u64 = 1024;

/// Takes the number that `rest` starts with, if it does.
fn number(rest: &mut &str) -> Result<Option<u64>, Diagnostic> {
    let text = rest.trim_start_matches([' ', ',']);
    let (digits, after) = text.split_at(text.find(|sign: char| !sign.is_ascii_digit()).unwrap_or(text.len()));
    *rest = after;
    (!digits.is_empty()).then(|| digits.parse().map_err(|_| diagnostic!("{digits} is too large"))).transpose()
}

fn length(rest: &mut &str, usual: u64) -> Result<usize, Diagnostic> {
    match number(rest)?.unwrap_or(usual) {
        length @ 1..=LONGEST => Ok(length as usize),
        _ => Err(diagnostic!("g and l take a length from 1 to {LONGEST}")),
    }
}

fn period(rest: &mut &str) -> Result<Period, Diagnostic> {
    let Some(count) = number(rest)? else { return Ok(USUAL_PERIOD) };
    let time = |ns: u64| Period::Nanoseconds(count.saturating_mul(ns));
    let units = [
        ("i", Period::Instructions(count)),
        ("t", Period::Ticks(count)),
        ("ms", time(1_000_000)),
        ("us", time(1000)),
        ("ns", time(1)),
    ];
    let text = rest.trim_start();
    let with_unit = units.into_iter().find_map(|(unit, period)| Some((text.strip_prefix(unit)?, period)));
    let period;
    (*rest, period) = with_unit.unwrap_or((text, time(1)));
    Ok(if count == 0 { Period::Instructions(1) } else { period })
}

impl Options {
    fn usual() -> Options {
        Options {
            transactions: true,
            ptwrites: true,
            power: true,
            errors: true,
            is_unasked: true,
            ..Options::default()
        }
    }

    /// Returns what `script` shows unasked.
    pub fn calls() -> Options {
        Options { branches: CALLS, ..Options::usual() }
    }

    /// Returns what `report` shows unasked.
    pub fn profile() -> Options {
        Options { instructions: Some(USUAL_PERIOD), call_chain: 16, ..Options::usual() }
    }

    /// Returns what `inject` stores unasked.
    pub fn everything() -> Options {
        Options { instructions: Some(USUAL_PERIOD), branches: u16::MAX, ..Options::usual() }
    }

    /// Returns what `c2c` and `mem report -D` read.
    pub fn accesses() -> Options {
        Options { memory: true, is_unasked: true, ..Options::default() }
    }

    fn typed(&self, letters: &[(bool, &'static str)]) -> Vec<&'static str> {
        letters.iter().filter(|(wanted, _)| *wanted && !self.is_unasked).map(|(_, letter)| *letter).collect()
    }

    /// Returns the letters that were given and that only SPE has.
    pub(crate) fn letters_for_spe(&self) -> Vec<&'static str> {
        self.typed(&[
            (self.first_level, "f"),
            (self.last_level, "m"),
            (self.tlb, "t"),
            (self.remote, "a"),
            (self.memory, "M"),
        ])
    }

    /// Returns the letters that were given and that SPE lacks.
    pub(crate) fn letters_for_intel(&self) -> Vec<&'static str> {
        let by_time = matches!(self.instructions, Some(Period::Ticks(_) | Period::Nanoseconds(_)));
        let by_time = by_time && self.instructions != Some(USUAL_PERIOD);
        let chains = self.call_chain > 0;
        self.typed(&[
            (by_time, "a period of time"),
            (self.transactions, "x"),
            (self.ptwrites, "w"),
            (self.power, "p"),
            (self.interrupts, "I"),
            (chains, "g"),
        ])
    }

    pub fn parse(text: &str) -> Result<Options, Diagnostic> {
        let (mut options, mut letters, mut all_branches) = (Options::default(), text.chars(), false);
        while let Some(letter) = letters.next() {
            let rest = &mut letters.as_str();
            match letter {
                'i' => options.instructions = Some(period(rest)?),
                'b' => all_branches = true,
                'c' => options.branches |= CALLS,
                'r' => options.branches |= RETURNS,
                'x' => options.transactions = true,
                'w' => options.ptwrites = true,
                'p' => options.power = true,
                'I' => options.interrupts = true,
                'f' => options.first_level = true,
                'm' => options.last_level = true,
                't' => options.tlb = true,
                'a' => options.remote = true,
                'M' => options.memory = true,
                'e' => options.error_flags(rest)?,
                'g' => options.call_chain = length(rest, 16)?,
                'l' => options.last_branches = length(rest, 64)?,
                's' => options.skip = number(rest)?.ok_or("s takes how many samples to leave out")?,
                'Z' => options.timeless = true,
                ' ' | ',' => {}
                'o' | 'd' | 'G' | 'L' | 'q' | 'A' | 'y' | 'T' => {
                    return Err(diagnostic!("'{letter}' is a letter of perf's that ferf does not have yet"));
                }
                _ => return Err(diagnostic!("'{letter}' is not one of the letters ibcrxwpIfmtaMeglsZ")),
            }
            letters = rest.chars();
        }
        if all_branches && options.branches == 0 {
            options.branches = u16::MAX;
        }
        Ok(options)
    }

    fn error_flags(&mut self, rest: &mut &str) -> Result<(), Diagnostic> {
        self.errors = true;
        while let [sign @ (b'+' | b'-'), after @ ..] = rest.as_bytes() {
            match after.first() {
                Some(b'o') => self.hides_overflows = *sign == b'-',
                Some(b'l') => self.hides_losses = *sign == b'-',
                _ => return Err("e takes -o to hide overflows, and -l to hide lost trace".into()),
            }
            *rest = &rest[2..];
        }
        Ok(())
    }
}
