//! `diff` for a build: amounts, callers, JSON and limits.

use ferf_testkit::output::line_with;
use ferf_testkit::{Named, Scratch};
use serde_json::json;

use crate::scratch;

/// From `a` to `b`, `parse` gets faster, `emit` slower through its callee, and `check` stays as it is. `rare` doubles,
/// with too few samples to tell.
fn with_builds() -> Scratch {
    let scratch = scratch();
    let stacks = [
        "main parse",
        "main check",
        "main emit",
        "main emit emit write",
        "main rare",
        "main old",
        "main new",
    ];
    for (file, counts) in [("a", [2000, 1000, 495, 400, 5, 100, 0]), ("b", [100, 1000, 495, 800, 10, 0, 95])]
    {
        let mut recording = Named::new(&scratch.path(file), &[(7, "app")]);
        let mut times = 1000..;
        // Both recordings share one map, so each must have all names, at the same addresses.
        for (stack, count) in stacks.iter().zip(counts) {
            let stack: Vec<&str> = stack.split(' ').collect();
            recording.name(&stack);
            times.by_ref().take(count).for_each(|time| recording.sample(time, 7, 0, 1_000_000, &stack));
        }
        recording.finish();
    }
    scratch
}

fn diff(flags: &str) -> String {
    format!("ferf diff --symfs root -s symbol {flags}")
}

#[test]
fn a_function_is_not_marked_because_another_got_faster() {
    let scratch = with_builds();
    let table = scratch.out(&diff("--noise a b"));
    assert_eq!(line_with(&table, "Total"), "# Total: 4000.00ms, then 2500.00ms (-37.5%)");
    assert_eq!(line_with(&table, "parse"), "50.00% -46.00% 2000.00ms -1900.00ms -95.0% * [.] parse");
    assert_eq!(line_with(&table, "check"), "25.00% +15.00% 1000.00ms +0.00ms +0.0% [.] check");
    assert_eq!(line_with(&table, "old"), "2.50% 100.00ms -100.00ms gone * [.] old");
    for flags in ["-c delta", "--no-absolute"] {
        let table = scratch.out(&diff(&format!("--noise {flags} a b")));
        assert_eq!(line_with(&table, "check"), "25.00% +15.00% [.] check");
    }
    let as_perf = scratch.out(&format!("ln -s $(readlink bin/ferf) perf; ./p{}", &diff("--noise a b")[1..]));
    assert_eq!(line_with(&as_perf, "parse"), "50.00% -46.00% * [.] parse");
}

#[test]
fn children_count_each_sample_once_for_a_caller() {
    let scratch = with_builds();
    let table = scratch.out(&diff("--children a b"));
    assert_eq!(line_with(&table, "main"), "100.00% +0.00% 4000.00ms -1500.00ms -37.5% * [.] main");
    assert!(line_with(&table, "emit").ends_with("895.00ms +400.00ms +44.7% * [.] emit"), "{table}");

    let mut recording = Named::new(&scratch.path("bare"), &[(7, "app")]);
    recording.sample(5, 7, 0, 1_000_000, &["main", "parse"]);
    recording.finish();
    // Without the map, both frames are in the row for code without symbols.
    let table = scratch.out("ferf diff --symfs . --children bare bare");
    assert!(line_with(&table, "unknown").starts_with("100.00% +0.00% 1.00ms"), "{table}");
}

#[test]
fn json_has_amounts_shares_and_verdicts() {
    let ran = with_builds().run(&diff("--json --fail-above write=50 --fail-above check=1 a b"));
    let document: serde_json::Value = serde_json::from_str(&ran.out).unwrap();
    let (table, limits) = (&document["tables"][0], &document["limits"]);
    assert_eq!(
        (&table["totals"], &table["rows"][0]["symbol"]),
        (&json!([4_000_000_000u64, 2_500_000_000u64]), &json!("parse"))
    );
    let after = json!({"period": 100_000_000, "percent": 4.0, "change": -1_900_000_000, "change_percent": -95.0,
        "share_change": -46.0, "beyond_noise": true});
    assert_eq!(table["rows"][0]["counts"][1], after);
    assert_eq!([&limits[0]["verdict"], &limits[1]["verdict"]], ["failed", "passed"]);
    assert_eq!(limits[0]["failures"][0]["symbol"], "write");
}

#[test]
fn a_limit_fails_only_beyond_noise_and_never_passes_what_it_cannot_find() {
    let scratch = with_builds();
    for (limit, words) in [
        ("check=0", "passed: check is 0.00% higher"),
        ("emit=10", "passed: emit"),
        ("' write = 100 % '", "passed: write is 100.00% higher"),
        ("rare=10", "may be sampling noise"),
        ("check=16pp", "passed: check is 15.00 points higher"),
        ("'*e*k=5'", "matches 1 row"),
    ] {
        let said = scratch.ok(&diff(&format!("--fail-above {limit} a b"))).err;
        assert!(said.contains(words), "{limit}: {said}");
    }
    for (limit, status, words) in [
        ("write=50", 1, "failed: write is 100.00% higher (400.00ms to 800.00ms of"),
        ("emit=10 --children -q", 1, "failed: emit is 44.69% higher"),
        ("check=10PP", 1, "failed: check is 15.00 points higher"),
        ("200", 1, "failed: new is new"),
        ("prase=10", 255, "did you mean 'parse'"),
        ("'nothing*=10' -q", 255, "cannot judge 'nothing*'"),
        ("old=10", 255, "none in b"),
        ("write=10 -S parse", 255, "cannot judge 'write'"),
        ("parse", 129, "parse=10%"),
        ("parse=nan", 129, "parse=10%"),
        ("parse=1 -s dso", 129, "add symbol"),
        ("parse=1 --stream", 129, "exclude each other"),
    ] {
        scratch.fails(&diff(&format!("--fail-above {limit} a b")), status, words);
    }
}
