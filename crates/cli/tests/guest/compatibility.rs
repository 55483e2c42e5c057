//! The table of subcommands and flags in `docs/compatibility.md`, against both tools.

use std::collections::{BTreeMap, BTreeSet};

use ferf_testkit::{Scratch, needs};

const PAGE: &str = include_str!("../../../../docs/compatibility.md");

struct Row {
    name: String,
    present: BTreeSet<String>,
    absent: BTreeSet<String>,
}

/// The words between backticks.
fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

fn section() -> &'static str {
    let (_, rest) = PAGE.split_once("\n## Subcommands and flags\n").unwrap();
    rest.split("\n## ").next().unwrap()
}

fn rows() -> Vec<Row> {
    let flags =
        |cell: &str| quoted(cell).flat_map(str::split_whitespace).map(str::to_owned).collect::<Vec<_>>();
    let row = |line: &str| {
        let [_, name, working, different, absent, _] = line.split('|').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        Row {
            name: quoted(name).next().unwrap().to_owned(),
            present: [flags(working), flags(different)].concat().into_iter().collect(),
            absent: flags(absent).into_iter().collect(),
        }
    };
    section().lines().filter(|line| line.starts_with("| `")).map(row).collect()
}

/// The flags of a help text: each long one with its letter, and each letter that stands alone.
fn flags(help: &str) -> BTreeMap<String, Option<&str>> {
    let lines = help.lines().filter(|line| line.starts_with("    -") || line.starts_with("        --"));
    let names = lines.map(|line| {
        let words = line.split_whitespace().take(2).take_while(|word| word.starts_with('-'));
        let names: Vec<_> = words.map(|word| word.split([',', '[']).next().unwrap()).collect();
        (names[names.len() - 1].to_owned(), (names.len() > 1).then_some(names[0]))
    });
    names.collect()
}

#[test]
fn each_of_perfs_flags_is_listed_and_is_there_or_refused_by_name() {
    needs!(Guest);
    let host = Scratch::new(env!("CARGO_BIN_EXE_ferf"));
    let guest = host.guest();
    let mut wrong = Vec::new();
    let all = rows();
    for Row { name, present, absent } in &all {
        let outer = all.iter().find(|row| name.split_once(' ').is_some_and(|(outer, _)| outer == row.name));
        let is_inherited = |flag: &String| outer.is_some_and(|outer| outer.present.contains(flag));
        // Some of perf's subcommands mount tracefs even for this.
        let theirs = guest.run(&format!("perf {name} -h 2>&1")).out;
        let ours = host.out(&format!("ferf {name} -h"));
        let (theirs, ours) = (flags(&theirs), flags(&ours));
        let listed = present | absent;
        wrong.extend(
            listed
                .iter()
                .filter(|&flag| !theirs.contains_key(flag))
                .map(|flag| format!("perf has no {name} {flag}")),
        );
        for (flag, letter) in &theirs {
            if present.contains(flag) || (is_inherited(flag) && !absent.contains(flag)) {
                if ours.get(flag).is_none_or(|own| letter.is_some() && own != letter) {
                    wrong.push(format!("ferf lacks {name} {flag} or its letter {letter:?}"));
                }
            } else if !absent.contains(flag) {
                wrong.push(format!("{name} {flag} is not listed"));
            }
            for typed in [Some(&**flag), *letter].into_iter().flatten().filter(|_| absent.contains(flag)) {
                // The unknown flag keeps anything from running.
                let ran = host.run(&format!("ferf {name} {typed} --unknown-flag --unknown-flag"));
                let (code, said) = (ran.status.code(), ran.err);
                if code != Some(129) || !said.contains(typed) || !said.contains("does not have yet") {
                    wrong.push(format!("{name} {typed} is not refused by name ({code:?}): {said}"));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_of_perfs_subcommands_is_listed_and_is_there_or_refused_by_name() {
    needs!(Perf);
    let host = Scratch::new(env!("CARGO_BIN_EXE_ferf"));
    let paragraph = section().split("\n\n").find(|text| text.trim().starts_with("Absent")).unwrap();
    let absent: BTreeSet<_> = quoted(paragraph).map(str::to_owned).collect();
    absent.iter().for_each(|name| host.fails(&format!("ferf {name}"), 1, "does not have yet"));
    let outer = |row: Row| row.name.split(' ').next().unwrap().to_owned();
    let listed: BTreeSet<_> = rows().into_iter().map(outer).chain(absent).collect();
    assert_eq!(listed, host.out("perf --list-cmds").split_whitespace().map(str::to_owned).collect());
}
