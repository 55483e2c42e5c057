//! Subcommands within subcommands, such as `sched latency`.

use std::process::ExitCode;

use anyhow::Result;

use crate::flags::{Arguments, Command};
use crate::shared::failure::usage;
use crate::shared::values;
use crate::{COMMANDS, data, kmem, lock, sched, start, stat, tables, trace};

pub enum Action {
    /// It reads the words after its name itself.
    Call(fn(&Arguments) -> Result<ExitCode>),
    Run(&'static Command),
}

/// Runs the action that the first operand names. As in perf, three letters are enough.
pub fn dispatch(tool: &str, arguments: &Arguments, actions: &[(&str, Action)]) -> Result<ExitCode> {
    let word = arguments.operands.first().map(|word| word.to_string_lossy()).unwrap_or_default();
    let table: Vec<_> = actions.iter().map(|(name, action)| (*name, action)).collect();
    match values::word(word.trim(), &table).filter(|_| word.len() > 2) {
        Some(Action::Call(call)) => call(arguments),
        Some(Action::Run(command)) => run_within(command, arguments),
        None => {
            let names = table.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
            let wrong = if word.is_empty() {
                "needs a subcommand".to_owned()
            } else {
                format!("has no subcommand '{word}'")
            };
            Err(usage!("`{tool}` {wrong}\n   fix: give one of {names}"))
        }
    }
}

/// Runs a subcommand's subcommand, whose name is the first operand.
pub fn run_within(command: &'static Command, outer: &Arguments) -> Result<ExitCode> {
    start(command, &outer.operands[1..], Some(outer))
}

/// A subcommand's own subcommands, whose names have two words.
pub fn within(outer: &Command) -> Vec<&'static Command> {
    let is_within =
        |inner: &&Command| inner.name.split_once(' ').is_some_and(|(first, _)| first == outer.name);
    let nested = [
        data::NESTED,
        kmem::NESTED,
        lock::NESTED,
        sched::NESTED,
        stat::NESTED,
        tables::NESTED,
        &crate::c2c::nested(),
        &crate::mem::nested(),
    ]
    .concat();
    nested.into_iter().filter(is_within).collect()
}

/// The words that choose what a subcommand does.
pub fn inner_names(outer: &Command) -> Vec<&'static str> {
    match outer.operands.usage().strip_prefix('{').and_then(|rest| rest.split_once('}')) {
        Some((listed, _)) => listed.split('|').collect(),
        None if outer.name == trace::COMMAND.name => vec!["record"],
        None => within(outer).iter().map(|inner| &inner.name[outer.name.len() + 1..]).collect(),
    }
}

/// Whose flags follow such a word. One without a table of its own, as in `sched record`, has its namesake's.
pub fn resolve(outer: &Command, word: &str) -> Option<&'static Command> {
    let own = within(outer).into_iter().find(|inner| inner.name[outer.name.len() + 1..] == *word);
    let namesake = || COMMANDS.iter().copied().find(|command| command.name == word);
    own.or_else(namesake).filter(|_| inner_names(outer).contains(&word))
}
