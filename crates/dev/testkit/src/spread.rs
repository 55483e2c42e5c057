//! What a recording of the program `spread` must hold.

use std::collections::BTreeSet;

use crate::{Ran, Scratch};

/// These are the flags of `record` that take a sample for each page fault.
pub const EVERY_FAULT: &str = "-e faults:u -c 1 -d";

/// Checks that `tool` finds one sample in `file` for each page that `spread PAGES` has touched, with the right names. The
/// program's output must be in the file `children`.
#[track_caller]
pub fn check(scratch: &Scratch, tool: &str, file: &str, pages: usize) {
    let children: usize = scratch.out("cat children").trim().parse().unwrap();
    let Ran { out: text, err, .. } =
        scratch.ok(&format!("{tool} script --no-inline -F comm,addr,ip,sym -i {file}"));
    // The loader's faults are in files of data too.
    assert!(!err.contains("not an ELF file"), "{err}");
    let mut found = BTreeSet::new();
    for sample in text
        .split("\n\n")
        .map(|sample| Vec::from_iter(sample.lines().map(str::split_whitespace).map(Vec::from_iter)))
    {
        let Some(([comm, address, ..], frames)) =
            sample.split_first().map(|(head, frames)| (&head[..], frames))
        else {
            continue;
        };
        if address.len() == 10 && address.starts_with("770") {
            let stack = Vec::from_iter(frames.iter().take(4).map(|frame| frame[1])).join(" ");
            assert!(found.insert((*comm, *address, stack)), "{tool}: {comm} has {address} twice");
        }
    }
    for number in 0..children {
        let own = found.iter().filter(|(comm, ..)| *comm == format!("child{number}"));
        let expected =
            ["before", "after"].map(|half| vec![format!("touch {half} child main"); pages]).concat();
        assert_eq!(
            Vec::from_iter(own.map(|(.., stack)| stack.clone())),
            expected,
            "{tool}: child{number} in {file}"
        );
    }
    assert_eq!(found.len(), 2 * pages * children, "{tool}: {file}");
}
