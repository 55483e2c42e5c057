//! The functions of stripped code, which the page and the browser know by the unwind table.

use ferf_testkit::{DROP_NAMES, Scratch, needs};

use crate::scratch;

/// `fail` ends with a call, so its return address is the start of `neighbour`, which never runs.
const SOURCE: &str = "
#include <stdlib.h>
volatile unsigned sink;
__attribute__((noreturn)) void work(void) { for (int i = 0; i < 100000000; i++) sink = sink * 31 + i; exit(0); }
void fail(void) { work(); }
void neighbour(void) { sink = 0; }
int main(void) { fail(); }
";

/// Records a stripped program, and returns the names that `work`, `fail` and `neighbour` are to have.
fn recorded() -> (Scratch, [String; 3]) {
    let scratch = scratch();
    std::fs::write(scratch.path("app.c"), SOURCE).unwrap();
    // In a position-independent program, the addresses of code are its offsets.
    let symbols = scratch.out("cc -O0 -fPIE -pie app.c -o app && nm app && strip app");
    scratch.ok("ferf record -o perf.data -e cpu-clock:u --call-graph unwind ./app");
    let name = |function| {
        let line = symbols.lines().find(|line| line.ends_with(&format!(" T {function}"))).unwrap();
        format!("app+{:#x}", u64::from_str_radix(&line[..16], 16).unwrap())
    };
    (scratch, ["work", "fail", "neighbour"].map(name))
}

#[test]
fn the_page_names_them_by_their_starts_from_the_file_or_from_the_recording() {
    needs!(Events);
    let (scratch, [work, fail, neighbour]) = recorded();
    for line in [
        &format!("cp perf.data read.data && {DROP_NAMES} read.data"),
        "cp perf.data read.data && rm -rf app .debug",
    ] {
        let page = scratch.out(&format!("{line} && ferf flame -i read.data -o -"));
        let has = |name: &str| page.contains(&format!("[\"{name}\",\"unnamed\""));
        assert!(has(&work) && has(&fail) && !has(&neighbour), "{line}");
    }
    for command in ["report --stdio", "script", "flame -i perf.data --folded -o -"] {
        assert!(!scratch.out(&format!("ferf {command}")).contains("app+0x"), "{command}");
    }
}

#[test]
fn the_browser_has_one_row_for_each() {
    needs!(Events, Tmux);
    let (scratch, [work, fail, _]) = recorded();
    scratch.ok("rm -rf app .debug");
    let terminal = scratch.terminal("ferf report -s dso,sym", 120, 40);
    let screen = terminal.shows("?: help");
    assert_eq!([work, fail].map(|name| screen.matches(&name).count()), [1, 1], "{screen}");
    terminal.press("W").shows("stripped");
}
