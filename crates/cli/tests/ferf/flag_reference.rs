//! The tree of subcommands: its examples, and the page of the manual that lists every flag.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt::Write;

use ferf_testkit::needs;
use ferf_tools::COMMANDS;
use ferf_tools::shared::command::{Command, Request};

fn every_command() -> impl Iterator<Item = &'static Command> {
    COMMANDS.iter().flat_map(|&command| [command].into_iter().chain(command.descendants()))
}

#[test]
fn every_subcommand_has_examples_and_takes_their_flags() {
    for command in COMMANDS {
        assert!(!command.examples.is_empty(), "{} has no example", command.name);
        for (_, line) in command.examples {
            let words = Vec::from_iter(shlex::split(line).unwrap().into_iter().map(OsString::from));
            assert_eq!(words[0], command.name);
            assert!(matches!(command.resolve(&words[1..]), Ok(Request::Run(..))), "{line}");
        }
    }
}

#[test]
fn no_name_or_letter_stands_for_two_flags_of_a_subcommand() {
    for command in every_command() {
        let mut seen = HashSet::new();
        for flag in command.grammar().flags {
            for spelling in flag.names().split(", ") {
                assert!(seen.insert(spelling.to_owned()), "{} has {spelling} twice", command.name);
            }
        }
    }
}

fn section(page: &mut String, command: &Command) -> std::fmt::Result {
    let escaped = |text: &str| text.replace('|', "\\|");
    writeln!(page, "\n## {}\n\n`ferf {}`\n\n{}.", command.name, command.usage(), command.summary)?;
    if let Some(base) = command.based_on {
        writeln!(page, "It has the flags of [`{0}`](#{0}).", base.name)?;
    }
    let flags = command.added_flags();
    if !flags.is_empty() {
        writeln!(page, "\n| flag | meaning |\n|---|---|")?;
    }
    for flag in flags {
        let help = escaped(&flag.help).replace('<', "&lt;").replace('*', "\\*").replace('\n', "<br>");
        let setting = flag.setting.map_or(String::new(), |key| format!("<br>config key: `{key}`"));
        writeln!(page, "| `{}` | {help}{setting} |", escaped(&(flag.names() + &flag.value())))?;
    }
    let absent = Vec::from_iter(command.grammar().absent.iter().map(|name| format!("`--{}`", name.long)));
    if !absent.is_empty() && command.based_on.is_none() {
        writeln!(page, "\nThese flags of perf's are refused: {}.", absent.join(", "))?;
    }
    Ok(())
}

/// `FERF_WRITE_DOCS=1 cargo test flag_reference` writes the page anew.
#[test]
fn the_manual_lists_the_flags_that_are_declared() {
    let mut page = "# Flags\n\n<!-- This page is made from the declarations: see CONTRIBUTING.md. -->\n\n\
        `ferf SUBCOMMAND -h` and the man pages list the same flags. Every long flag has a `--no-` form, and can be cut to a\n\
        unique prefix. A flag that stands before the name of a nested subcommand counts as that one's own.\n"
        .to_owned();
    every_command().try_for_each(|command| section(&mut page, command)).unwrap();
    let path = needs::checked_out("docs/reference/flags.md");
    if std::env::var_os("FERF_WRITE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap();
    assert!(stored == page, "run `FERF_WRITE_DOCS=1 cargo test flag_reference` to bring the page up to date");
}
