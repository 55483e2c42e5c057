//! The words that can stand at a place in a command line.

use crate::shared::command::Command;
use crate::shared::flags::{Flag, Operands, Takes};
use crate::{help, list};

/// An `Offer` is a word, and what it is for.
type Offer = (String, String);

fn named<'a>(flags: &'a [Flag], word: &str) -> Option<&'a Flag> {
    flags.iter().find(|flag| match word.strip_prefix("--") {
        Some(long) => flag.name.long == long,
        None => word.starts_with('-') && word.len() == 2 && flag.name.short == word.chars().nth(1),
    })
}

/// The last of a list of events is completed.
fn events(word: &str) -> Vec<Offer> {
    let flag = if word.starts_with("--") { word.find('=').map_or(0, |at| at + 1) } else { 0 };
    let kept = &word[..word.rfind([',', '{']).map_or(flag, |at| at + 1)];
    // A name that a shell would take apart is left to be typed.
    let is_plain =
        |name: &String| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:/".contains(&byte));
    list::event_names()
        .into_iter()
        .filter(is_plain)
        .map(|name| (format!("{kept}{name}"), String::new()))
        .collect()
}

fn summaries(commands: &[&Command]) -> Vec<Offer> {
    commands.iter().map(|command| (command.name.to_owned(), command.summary.to_owned())).collect()
}

fn within(commands: &[&Command], mut command: &Command, before: &[&str], last: &str) -> Vec<Offer> {
    let (mut words, mut flags) = (before.iter(), command.sorted_flags());
    while let Some(word) = words.next() {
        if let Some(flag @ Flag { takes: Takes::Value(_) | Takes::Several(_), .. }) = named(&flags, word) {
            match words.next() {
                None if flag.name.is("event") => return events(last),
                None => return Vec::new(),
                Some(_) => {}
            }
        } else if let Some(child) = command.children.iter().find(|child| child.word() == *word) {
            (command, flags) = (child, child.sorted_flags());
        } else if *word == "--"
            || (!word.starts_with('-') && matches!(command.operands, Operands::Command(_)))
        {
            // The rest belongs to the command that is run.
            return Vec::new();
        }
    }
    let offer = |flag: &Flag| {
        (format!("--{}", flag.name.long), flag.help.lines().next().unwrap_or_default().to_owned())
    };
    match last.split_once('=').and_then(|(word, _)| named(&flags, word)) {
        Some(flag) if flag.name.is("event") => events(last),
        _ if last.starts_with('-') => {
            flags.iter().filter(|flag| !flag.name.long.is_empty()).map(offer).collect()
        }
        _ if command.name == help::COMMAND.name => summaries(commands),
        // A command to run can stand there too, so files are offered until a letter is typed.
        _ if last.is_empty() && matches!(command.operands, Operands::Command(_)) => Vec::new(),
        _ => command.children.iter().map(|child| (child.word().to_owned(), String::new())).collect(),
    }
}

/// Returns those that start with `last`, after the words `before`.
pub fn fitting(commands: &[&Command], before: &[&str], last: &str) -> Vec<Offer> {
    let command = |(at, word)| Some((at, *commands.iter().find(|command| command.name == word)?));
    let mut offers = match before.iter().copied().enumerate().find_map(command) {
        Some((at, command)) => within(commands, command, &before[at + 1..], last),
        None if last.starts_with('-') => {
            help::LEADING_FLAGS.map(|(flag, help)| (flag.to_owned(), help.to_owned())).into()
        }
        None => summaries(commands),
    };
    offers.retain(|(word, _)| word.starts_with(last));
    offers
}
