//! Folding away an interpreter's own frames. The page's cases are in `crates/tools/src/flame/page/tests`.

use ferf_abi::{Endian, RuntimeFrame};
use ferf_testkit::{Fabricator, Scratch, needs};

use crate::browser::lists;
use crate::scratch;

/// Writes `python.data`. 50% are in the interpreter under serve > parse, 30% in libz under serve, and 20% in the
/// interpreter under no function of Python.
pub fn fabricate(scratch: &Scratch) {
    let mut recording = Fabricator::new(&scratch.path("python.data"), Endian::Native, false, None);
    recording.comm(1, 7, "python");
    recording.mmap(1, 7, 0x1_0000, "/gone/interpreter");
    recording.mmap(1, 7, 0x2_0000, "/gone/libz.so");
    recording.runtime_function(0, "serve", "app.py");
    recording.runtime_function(1, "parse", "app.py");
    let [serve, parse] = [0, 1].map(|function| RuntimeFrame { function, line: 3 }.address());
    let stacks: [(u32, &[u64]); 3] = [
        (50, &[0x1_0010, parse, 0x1_0020, serve, 0x1_0030]),
        (30, &[0x2_0010, 0x1_0040, serve, 0x1_0030]),
        (20, &[0x1_0050]),
    ];
    for (count, stack) in stacks {
        (0..count).for_each(|_| recording.sample(2, 7, 0, 1, stack));
    }
    recording.finish();
}

#[test]
fn the_browser_starts_folded_and_a_key_shows_the_interpreter() {
    needs!(Tmux);
    let scratch = scratch();
    fabricate(&scratch);
    let terminal = scratch.terminal("ferf report -i python.data -s dso,sym --no-children", 120, 24);
    let others = ["+ 30.00% libz.so [.] 0x0000000000000010", "+ 20.00% interpreter [.] 0x0000000000000050"];
    terminal.shows("I: show interpreter");
    lists(&terminal, &["+ 50.00% [python] [.] parse", others[0], others[1]]);
    terminal.press("I").shows("I: fold interpreter");
    lists(&terminal, &["+ 50.00% interpreter [.] 0x0000000000000010", others[0], others[1]]);
    terminal.press("g").shows("|0x10030");
    assert!(terminal.press("I").lacks("|0x10030").contains("|serve"));
    terminal.press("?").shows("the interpreter's own frames");
}

#[test]
fn text_and_exports_keep_all_frames() {
    let scratch = scratch();
    fabricate(&scratch);
    let text = scratch.out("ferf report -i python.data --stdio -q -s dso --no-children -g none");
    assert!(text.contains("70.00%  interpreter"), "{text}");
    let folded = scratch.out("ferf flame -i python.data --folded -o -");
    assert!(folded.contains("python;[interpreter];serve;[interpreter];parse;[interpreter] 50\n"), "{folded}");
}
