//! `--to-json`.

use ferf_abi::Endian;
use ferf_testkit::needs;
use ferf_testkit::output::compare_json;
use serde_json::{Value, json};

use super::{ALL, CONVERT, ODD, Totals, json, list, number, text, with_recordings};
use crate::fleets::with_hosts;
use crate::formats::fabricate;
use crate::{PERF_RECORD, scratch, with_calls};

#[test]
fn the_file_is_perfs() {
    needs!(Perf);
    let scratch = with_calls();
    for flags in ["", "-g -k 1 --sample-cpu"] {
        scratch.ok(&format!("{PERF_RECORD} -e cpu-clock:u {flags} -o perf.data ./calls tree 30"));
        scratch.ok("for tool in ferf perf; do $tool data convert -f --to-json $tool.json || exit; done");
        let [ours, theirs] = ["ferf", "perf"].map(|tool| scratch.out(&format!("cat {tool}.json")));
        assert!(ours.contains("\"symbol\": \"leaf\""));
        compare_json(&ours, &theirs).unwrap_or_else(|difference| panic!("{flags}: {difference}"));
    }
}

#[test]
fn totals_are_reports() {
    needs!(Events);
    let (scratch, mut totals) = (with_recordings(), Totals::default());
    let document = json(&scratch, &format!("{CONVERT} --to-json - -i {ALL}"));
    let samples = list(&document["samples"]);
    samples.iter().for_each(|sample| totals.add("", text(&sample["callchain"][0]["symbol"]), 1, 0));
    assert_eq!(totals.by_function(), Totals::of_report(&scratch, ALL).by_function());
    assert!(samples.is_sorted_by_key(|sample| number(&sample["timestamp"])));
    assert_eq!((text(&samples[0]["comm"]), list(&document["recordings"]).len()), (ODD, 3));
}

fn column(document: &Value, name: &str) -> Value {
    list(&document["samples"]).iter().map(|sample| sample[name].clone()).collect()
}

#[test]
fn hosts_are_merged_by_the_wall_clock_and_filters_choose_samples() {
    let scratch = with_hosts(true);
    let convert = |flags| json(&scratch, &format!("{CONVERT} --to-json - -i west east {flags}"));
    assert_eq!(column(&convert(""), "host"), json!(["east", "west", "east", "west"]));
    assert_eq!(column(&convert("-c web"), "timestamp"), json!([1_002_000_200_000u64, 1_002_000_400_000u64]));
    assert_eq!(column(&convert("--time 1002.00015,1002.00035"), "comm"), json!(["web", "db"]));
    assert_eq!(column(&convert("-d db"), "host"), json!(["east", "east"]));
    assert_eq!(convert("--pid 99")["samples"], json!([]));
}

#[test]
fn each_form_and_byte_order_gives_the_samples_in_time_order() {
    let scratch = scratch();
    for (endian, pipe_form, compression) in [(Endian::Swapped, false, None), (Endian::Native, true, Some(1))]
    {
        fabricate(&scratch, "x", endian, pipe_form, compression);
        let document = json(&scratch, &format!("cat x | {CONVERT} --to-json -"));
        assert_eq!(column(&document, "timestamp"), json!([50_000, 75_000, 80_000]));
        assert_eq!(column(&document, "cpu"), json!([1, 0, 1]));
        assert_eq!(document["samples"][2]["callchain"], json!([{ "ip": "0x10020" }, { "ip": "0x30000" }]));
    }
}
