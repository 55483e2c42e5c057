//! The tests: the checks of `doctor --verify`, and one that the workloads' functions have their names.

use std::process::ExitCode;

use ferf_machine::Machine;
use object::{Object, ObjectSymbol};

use super::Flags;
use super::functions::SYMBOLS;
use crate::doctor::analysis::{Check, Outcome, check_names, verify_one};
use crate::shared::command::Context;
use crate::shared::failure::{Result, usage};
use crate::shared::text::shown;

/// Scripts run the test of this name with `-v`, to learn whether a workload's function has a symbol.
const SYMBOLS_TEST: &str = "Symbols";

#[derive(Clone, Copy)]
struct Test {
    number: usize,
    name: &'static str,
}

impl Test {
    fn is_named_by(self, word: &str) -> bool {
        match word.parse::<usize>() {
            Ok(number) => number == self.number,
            Err(_) => self.name.to_ascii_lowercase().contains(&word.to_ascii_lowercase()),
        }
    }
}

/// Returns the tests that the words name, or all if there are none.
fn chosen(words: &[String]) -> Result<Vec<Test>> {
    let all = Vec::from_iter(
        check_names().chain([SYMBOLS_TEST]).zip(1..).map(|(name, number)| Test { number, name }),
    );
    if let Some(word) = words.iter().find(|word| !all.iter().any(|test| test.is_named_by(word))) {
        let unknown = usage!("no test has the number or the name '{word}'");
        return Err(unknown.fix("see `ferf test list`, which has other tests than perf's"));
    }
    Ok(all
        .into_iter()
        .filter(|test| words.is_empty() || words.iter().any(|word| test.is_named_by(word)))
        .collect())
}

pub fn list(cx: &Context, words: &[String]) -> Result<ExitCode> {
    cx.end_with(String::from_iter(
        chosen(words)?.iter().map(|test| format!("{:3}: {}\n", test.number, test.name)),
    ))
}

enum Verdict {
    Passed,
    Skipped(String),
    Failed,
}

/// Returns the verdict, and the lines that `-v` shows.
fn judge(check: &Check) -> (Verdict, String) {
    let verdict = match check.outcome() {
        Outcome::Right => Verdict::Passed,
        Outcome::Skipped => Verdict::Skipped(shown(check.skipped.as_deref().unwrap_or_default())),
        Outcome::Stuck | Outcome::Wrong => Verdict::Failed,
    };
    let [least, max] = check.allowed;
    let counts =
        |count| format!("counted {count}, and expected {} ({least} to {max} passes)\n", check.expected);
    (verdict, check.measured.map(counts).unwrap_or_default())
}

fn own_symbols() -> Option<Vec<&'static str>> {
    let bytes = std::fs::read("/proc/self/exe").ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    let names = file.symbols().chain(file.dynamic_symbols()).filter_map(|symbol| symbol.name().ok());
    let found = Vec::from_iter(names.filter(|name| SYMBOLS.contains(name)));
    Some(SYMBOLS.into_iter().filter(|name| found.contains(name)).collect())
}

fn judge_symbols() -> (Verdict, String) {
    let Some(found) = own_symbols() else {
        return (Verdict::Skipped("ferf cannot read its own binary in /proc".to_owned()), String::new());
    };
    let verdict = match found.len() {
        0 => {
            Verdict::Skipped("this binary is stripped, so the workloads' functions have no names".to_owned())
        }
        count if count == SYMBOLS.len() => Verdict::Passed,
        _ => Verdict::Failed,
    };
    (verdict, found.iter().map(|name| format!("found {name}\n")).collect())
}

pub fn run(cx: &Context, flags: &Flags, words: &[String]) -> Result<ExitCode> {
    let (tests, skips, machine) = (chosen(words)?, flags.skip.concat(), Machine::this());
    chosen(&skips)?;
    let (faults, mut passed, mut skipped, mut failed) = (machine.faults(), 0, 0, 0);
    for test in tests.into_iter().flat_map(|test| (0..flags.runs.unwrap_or(1)).map(move |_| test)) {
        let (verdict, details) = match test.name {
            _ if skips.iter().any(|word| test.is_named_by(word)) => {
                (Verdict::Skipped("user override".to_owned()), String::new())
            }
            SYMBOLS_TEST => judge_symbols(),
            _ => judge(&verify_one(test.number - 1, &machine, &faults)),
        };
        if flags.verbose > 0 || matches!(verdict, Verdict::Failed) {
            cx.say_laid_out(&details);
        }
        let (count, result) = match verdict {
            Verdict::Passed => (&mut passed, "Ok".to_owned()),
            Verdict::Skipped(reason) => (&mut skipped, format!("Skip ({reason})")),
            Verdict::Failed => (&mut failed, "FAILED!".to_owned()),
        };
        *count += 1;
        cx.say_laid_out(&format!("{:3}: {:64}: {result}\n", test.number, test.name));
    }
    cx.say_laid_out(&format!(
        "\n=== Test Summary ===\nPassed main tests : {passed}\nPassed subtests   : 0\n\
         Skipped tests     : {skipped}\nFailed tests      : {failed}\n"
    ));
    Ok(u8::from(failed > 0).into())
}
