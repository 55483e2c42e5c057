//! `inject --convert-callchain`.

use ferf_testkit::needs;
use ferf_testkit::stacks::{WAYS, assert_callers, stacks};

use crate::{PERF_RECORD, with_stacks};

const DWARF: &str = "-N -e cpu-clock:u -F 500 --call-graph dwarf,16384 -o perf.data";

#[test]
fn converted_stacks_have_the_callers_and_the_inlined_functions_of_the_copied_ones() {
    needs!(Events);
    let scratch = with_stacks("");
    for (way, innermost, callers) in WAYS.into_iter().filter(|(_, innermost, _)| *innermost == "spin") {
        scratch.ok(&format!("ferf record -z {DWARF} ./stacks {way} 100"));
        let said =
            scratch.ok("ferf inject --convert-callchain --unwind-style libdw -i perf.data -o copy").err;
        assert!(way != "altstack" || said.contains("on a second stack"), "{said}");
        assert_callers(&stacks(&scratch, "ferf script --no-inline -i copy"), innermost, callers, 5);
        assert_eq!(stacks(&scratch, "ferf script -i copy"), stacks(&scratch, "ferf script"), "{way}");
    }
}

#[test]
fn perf_reads_the_callers_from_a_copy_that_has_no_stacks() {
    needs!(Perf);
    let scratch = with_stacks("");
    scratch.ok(&format!(
        "{PERF_RECORD} {DWARF} ./stacks tree 100; ferf inject --convert-callchain -i perf.data -o copy
         ferf inject -i perf.data | ferf inject --convert-callchain -b | cat > piped"
    ));
    for file in ["copy", "piped"] {
        assert_callers(
            &stacks(&scratch, &format!("perf script --no-inline -i {file}")),
            "spin",
            WAYS[0].2,
            10,
        );
    }
    let [before, after] = ["perf.data", "copy"].map(|file| scratch.path(file).metadata().unwrap().len());
    assert!(after < before / 4, "{after} of {before}");
    scratch.fails("ferf inject --convert-callchain -i copy -o again", 255, "requires DWARF call graph");
}
