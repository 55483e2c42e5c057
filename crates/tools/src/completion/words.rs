//! The words that can stand at a place in a command line.

use crate::flags::{Command, Flag, Operands, Takes};
use crate::nested::{inner_names, resolve};
use crate::{COMMANDS, help, list};

/// A word, and what it is for.
type Offer = (String, &'static str);

fn named(command: &Command, word: &str) -> Option<&'static Flag> {
    command.all_flags().find(|flag| match word.strip_prefix("--") {
        Some(long) => flag.long == long,
        None => word.starts_with('-') && word.len() == 2 && flag.short == word.chars().nth(1),
    })
}

/// The last of a list of events is completed.
fn events(word: &str) -> Vec<Offer> {
    let flag = if word.starts_with("--") { word.find('=').map_or(0, |at| at + 1) } else { 0 };
    let kept = &word[..word.rfind([',', '{']).map_or(flag, |at| at + 1)];
    // A name that a shell would take apart is left to be typed.
    let is_plain =
        |name: &String| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:/".contains(&byte));
    list::event_names().into_iter().filter(is_plain).map(|name| (format!("{kept}{name}"), "")).collect()
}

fn commands() -> Vec<Offer> {
    COMMANDS.iter().map(|command| (command.name.to_owned(), command.summary)).collect()
}

fn within(mut command: &'static Command, before: &[&str], last: &str) -> Vec<Offer> {
    let (mut words, mut inner) = (before.iter(), inner_names(command));
    while let Some(word) = words.next() {
        let flag = named(command, word);
        if let Some(flag @ Flag { takes: Takes::Value(_) | Takes::Several(_), .. }) = flag {
            match words.next() {
                None if flag.long == "event" => return events(last),
                None => return Vec::new(),
                Some(_) => {}
            }
        } else if let Some(found) = resolve(command, word).filter(|_| !inner.is_empty()) {
            (command, inner) = (found, Vec::new());
        } else if *word == "--"
            || (!word.starts_with('-') && matches!(command.operands, Operands::Command(_)))
        {
            // The rest belongs to the command that is run.
            return Vec::new();
        }
    }
    match last.split_once('=').and_then(|(word, _)| named(command, word)) {
        Some(flag) if flag.long == "event" => events(last),
        _ if last.starts_with('-') => (command.all_flags().filter(|flag| !flag.long.is_empty()))
            .map(|flag| (format!("--{}", flag.long), flag.help.lines().next().unwrap_or_default()))
            .collect(),
        _ if command.name == help::COMMAND.name => commands(),
        // A command to run can stand there too, so files are offered until a letter is typed.
        _ if last.is_empty() && matches!(command.operands, Operands::Command(_)) => Vec::new(),
        _ => inner.into_iter().map(|name| (name.to_owned(), "")).collect(),
    }
}

/// Those that start with `last`, after the words `before`.
pub fn fitting(before: &[&str], last: &str) -> Vec<Offer> {
    let command = |(at, word)| Some((at, *COMMANDS.iter().find(|command| command.name == word)?));
    let mut offers = match before.iter().copied().enumerate().find_map(command) {
        Some((at, command)) => within(command, &before[at + 1..], last),
        None if last.starts_with('-') => {
            help::LEADING_FLAGS.map(|(flag, help)| (flag.to_owned(), help)).into()
        }
        None => commands(),
    };
    offers.retain(|(word, _)| word.starts_with(last));
    offers
}
