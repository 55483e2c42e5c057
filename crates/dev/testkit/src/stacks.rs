//! The stacks of `programs/stacks.c`, and reading stacks from `script`.

use crate::Scratch;

/// These flags make `Scratch::compile` optimize, and leave frame pointers out.
pub const OPTIMIZED: &str = "-O2 -g -fomit-frame-pointer";

/// Returns the functions of user space in each sample that `script` prints, from the outermost inwards and between
/// semicolons. The C library's own functions, which differ with its version and with whether its debug symbols are
/// installed, are `*`, and several in a row are one.
#[track_caller]
pub fn stacks(scratch: &Scratch, script: &str) -> Vec<String> {
    const OWN: &str = "_start main tree heavy light spin stir hand_on afterwards loop running worker handler \
        interrupted descend clocks stubs abs@plt compare doomed leave [cut]";
    let stack = |sample: &str| {
        // On arm64, the addresses of user space can start the same, and are shorter.
        let is_kernels = |line: &str| line.starts_with("ffff") && line.find(' ') == Some(16);
        let frames = sample.lines().map(str::trim).filter(|line| !line.is_empty() && !is_kernels(line));
        let names = frames.map(|line| line.split(' ').nth(1).unwrap_or_default());
        let mut names: Vec<&str> =
            names.map(|name| if OWN.split(' ').any(|own| own == name) { name } else { "*" }).collect();
        names.dedup_by(|a, b| (*a, *b) == ("*", "*"));
        names.reverse();
        names.join(";")
    };
    scratch
        .out(&format!("{script} -F ip,sym"))
        .split("\n\n")
        .map(stack)
        .filter(|stack| !stack.is_empty())
        .collect()
}

/// Checks that the samples in `innermost` are at least `least`, and that all have exactly these callers.
#[track_caller]
pub fn assert_callers(stacks: &[String], innermost: &str, callers: &[&str], least: usize) {
    let suffix = format!(";{innermost}");
    let found: Vec<&str> = stacks.iter().filter_map(|stack| stack.strip_suffix(&suffix)).collect();
    let wrong: Vec<_> = found.iter().filter(|stack| !callers.contains(stack)).collect();
    assert!(
        found.len() >= least && wrong.is_empty(),
        "{} samples in {innermost}, with {wrong:?}: {stacks:?}",
        found.len()
    );
}

/// It lists each way of the program, the function that it spends its time in, and that function's callers.
pub const WAYS: [(&str, &str, &[&str]); 8] = [
    ("tree", "spin", &["_start;*;main;tree;heavy", "_start;*;main;tree;light"]),
    ("thread", "spin", &["*;worker;loop"]),
    ("signal", "spin", &["_start;*;main;interrupted;*;handler;loop"]),
    ("altstack", "spin", &["[cut];*;handler;loop"]),
    ("callback", "spin", &["_start;*;main;*;compare;loop"]),
    ("noreturn", "spin", &["_start;*;main;doomed;leave;loop"]),
    ("vdso", "clocks;*", &["_start;*;main"]),
    ("plt", "abs@plt", &["_start;*;main;stubs"]),
];

/// Checks the callers of all samples in a way's function. `record` is a command that the program can follow.
///
/// A CPU can fall into a rhythm in which hardly an interrupt comes during a PLT stub's one jump. So the program is run
/// until there are enough samples, and those of every run must be right.
#[track_caller]
pub fn check_way(scratch: &Scratch, record: &str, way: &str, milliseconds: u32) {
    const ENOUGH: usize = 5;
    let (_, innermost, callers) = WAYS.into_iter().find(|(known, ..)| *known == way).unwrap();
    let mut all = Vec::new();
    for _ in 0..30 {
        scratch.ok(&format!("{record} ./stacks {way} {milliseconds}"));
        all.extend(stacks(scratch, "ferf script --no-inline"));
        if all.iter().filter(|stack| stack.ends_with(&format!(";{innermost}"))).count() >= ENOUGH {
            break;
        }
    }
    assert_callers(&all, innermost, callers, ENOUGH);
}
