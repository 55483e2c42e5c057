//! Each of perf's subcommands is there, and each of its flags is there or is refused by name.

use std::collections::BTreeMap;

use ferf_testkit::{Scratch, needs};
use ferf_tools::COMMANDS;

/// Returns the flags of a help text: each long one with its letter, and each letter that stands alone.
fn flags(help: &str) -> BTreeMap<String, Option<&str>> {
    let lines = help.lines().filter(|line| line.starts_with("    -") || line.starts_with("        --"));
    let names = lines.map(|line| {
        let words = line.split_whitespace().take(2).take_while(|word| word.starts_with('-'));
        let names: Vec<_> = words.map(|word| word.split([',', '[']).next().unwrap()).collect();
        (names[names.len() - 1].to_owned(), (names.len() > 1).then_some(names[0]))
    });
    names.collect()
}

/// perf has no help of their own for these. It prints that of another subcommand or of none, or just runs them.
const WITHOUT_HELP: [&str; 5] = ["bench all", "c2c record", "data", "kmem stat", "stat record"];

#[test]
fn nearly_all_of_perfs_flags_are_there_and_the_others_are_refused_by_name() {
    needs!(Guest);
    let host = Scratch::new(env!("CARGO_BIN_EXE_ferf"));
    let (guest, perfs, mut wrong, mut compared) = (host.guest(), host.out("perf --list-cmds"), Vec::new(), 0);
    let mut refused = Vec::new();
    let shared = COMMANDS.iter().filter(|command| perfs.split_whitespace().any(|name| name == command.name));
    for command in shared.flat_map(|command| [command].into_iter().chain(command.children)) {
        let name = command.name;
        if command.based_on.is_some() || WITHOUT_HELP.contains(&name) {
            continue;
        }
        // Some of perf's subcommands mount tracefs even for this.
        let (theirs, ours) =
            (guest.run(&format!("perf {name} -h 2>&1")).out, host.out(&format!("ferf {name} -h")));
        let (theirs, ours) = (flags(&theirs), flags(&ours));
        compared += theirs.len();
        for (flag, letter) in &theirs {
            if let Some(own) = ours.get(flag) {
                // The help of `perf kwork timehist` gives one letter to two flags, of which only one has it.
                let is_of_another =
                    theirs.iter().any(|(other, its)| its == letter && ours.get(other) == Some(its));
                wrong.extend(
                    (letter.is_some() && own != letter && !is_of_another)
                        .then(|| format!("{name} {flag} lacks {letter:?}")),
                );
                continue;
            }
            refused.push(format!("{name} {flag}"));
            for typed in [Some(&**flag), *letter].into_iter().flatten() {
                // The unknown flag keeps anything from running.
                let ran = host.run(&format!("ferf {name} {typed} --unknown-flag --unknown-flag"));
                let (code, said) = (ran.status.code(), ran.err);
                if code != Some(129) || !said.contains(typed) || !said.contains("does not have yet") {
                    wrong.push(format!("{name} {typed} is not refused by name ({code:?}): {said}"));
                }
            }
        }
    }
    assert!(wrong.is_empty() && compared > 600, "of {compared} flags:\n{}", wrong.join("\n"));
    println!("{} of {compared} flags are refused: {refused:?}", refused.len());
    assert!(100 * refused.len() <= 3 * compared, "of {compared} flags, these are refused: {refused:?}");
}

#[test]
fn each_of_perfs_subcommands_is_there() {
    needs!(Perf);
    let host = Scratch::new(env!("CARGO_BIN_EXE_ferf"));
    let perfs = host.out("perf --list-cmds");
    assert!(perfs.contains(" record "));
    let is_missing = |name: &&str| COMMANDS.iter().all(|command| command.name != *name);
    assert_eq!(perfs.split_whitespace().find(is_missing), None);
}
