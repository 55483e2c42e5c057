//! Files that perf 6.1 writes, and that it reads.

use ferf_testkit::needs;
use ferf_testkit::output::{SEPARATOR, compare_reports};

use crate::with_calls;

#[test]
#[ignore = "needs perf 6.1"]
fn each_tool_reads_what_the_other_records() {
    needs!(OldPerf);
    let (scratch, old) = (with_calls(), format!("'{}'", needs::old_perf().display()));
    let forms = ["-g -o x", "-g -o - >x", "--call-graph dwarf -o x", "-g -e '{cpu-clock,faults}:S' -o x"];
    let theirs = forms
        .iter()
        .chain(&["-g -z -o x", "-g -z -o - >x", "-g --threads -o x"])
        .map(|form| format!("{old} record {form}"));
    let ours =
        forms[..3].iter().chain(&["--call-graph unwind -o x"]).map(|form| format!("ferf record {form}"));
    // The old perf knows neither the newer compressed record nor deferred call chains.
    let unpacked = "ferf record -g -z -o - ./calls tree 100 | ferf inject -o x #".to_owned();
    for record in theirs.chain(ours).chain([unpacked]) {
        scratch.ok(&format!("rm -rf x; {record} -q --no-bpf-event ./calls tree 100"));
        let flags = format!(
            "-i x --stdio -n -t {SEPARATOR} --no-inline --no-children -g folded,0,callee --dsos calls"
        );
        let reports =
            |more: &str| ["ferf", &old].map(|tool| scratch.out(&format!("{tool} report {flags} {more}")));
        let whole = reports("");
        // At a `ret`, perf ends the chain at a caller that needs its frame pointer.
        let shortened = record.contains("dwarf").then(|| reports("--max-stack 2"));
        let [ferf, perf] = shortened.as_ref().unwrap_or(&whole);
        compare_reports(ferf, perf).unwrap_or_else(|difference| panic!("{record}: {difference}"));
        assert!(ferf.contains("leaf"), "{record}");
        let callers = ["tree", "repeat", "main"].join(&SEPARATOR.to_string());
        assert!(whole.iter().all(|text| text.contains(&callers)), "{record}");
    }
}
