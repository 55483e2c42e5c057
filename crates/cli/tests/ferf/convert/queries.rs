//! The queries of `examples/fleet`, on DuckDB and on Spark.

use std::path::Path;

use ferf_testkit::converted::using;
use ferf_testkit::{Scratch, needs};
use serde_json::Value;

use super::{ALL, CONVERT, Totals, number, text, with_recordings};
use crate::fleets::with_hosts;
use crate::{json_rows, samples_of};

fn command(programs: &Path, words: &str) -> String {
    format!("{} '{}' {words}", using(programs), needs::checked_out("examples/fleet/query").display())
}

fn rows(scratch: &Scratch, programs: &Path, words: &str) -> Vec<Value> {
    let lines = scratch.out(&command(programs, &format!("fleet {words} --json --limit 100000")));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn hottest(scratch: &Scratch, programs: &Path, flags: &str) -> Totals {
    let mut totals = Totals::default();
    for row in rows(scratch, programs, &format!("hottest {flags}")) {
        totals.add(text(&row["event"]), text(&row["name"]), number(&row["samples"]), number(&row["period"]));
    }
    totals
}

/// Adds `new`, from a second build of `calls`, in which `leaf` is called `slower`.
fn with_two_builds() -> Scratch {
    let scratch = with_recordings();
    scratch.ok("ferf record -q -g -k 1 -e task-clock:u -o old ./calls tree 100; mv calls first");
    scratch.compile("calls.c", "-Dleaf=slower");
    scratch.ok(&format!(
        "ferf record -q -g -k 1 -e task-clock:u -o new ./calls tree 100 && {CONVERT} --to-parquet fleet -i {ALL} old new"
    ));
    scratch
}

/// Returns the rows of `callers` and `regression`.
fn agree_with_report(scratch: &Scratch, programs: &Path, engine: &str) -> [Vec<Value>; 2] {
    assert_eq!(hottest(scratch, programs, engine), Totals::of_report(scratch, &format!("{ALL} old new")));
    assert_eq!(
        hottest(scratch, programs, &format!("--host 'far/007 é' --since 1970-01-01T01 {engine}")),
        Totals::of_report(scratch, "far --time 1,")
    );

    let callers = rows(scratch, programs, &format!("callers slower {engine}"));
    for caller in ["heavy", "light"] {
        let under = json_rows(scratch, &format!("-i new -s parent -x -p '^{caller}$' --no-children -g none"));
        let within = json_rows(scratch, &format!("-i new -s symbol -S {caller} --no-children -g none"));
        let row = callers.iter().find(|row| row["name"] == caller).unwrap();
        let expected = samples_of(&under, "parent", caller) - samples_of(&within, "symbol", caller);
        assert_eq!(number(&row["samples"]), expected, "{caller}");
    }

    let builds = scratch.out("readelf -n first calls | awk '/Build ID/ { print substr($3, 1, 12) }' | xargs");
    let changes = rows(scratch, programs, &format!("regression {} {engine}", builds.trim()));
    let samples = |file, function: &str| Totals::of_report(scratch, file).by_function()[function];
    let summary = |row: &Value| {
        (text(&row["name"]).to_owned(), number(&row["old_samples"]), number(&row["new_samples"]))
    };
    assert_eq!(summary(&changes[0]), ("slower".into(), 0, samples("new", "slower")));
    assert_eq!(summary(changes.last().unwrap()), ("leaf".into(), samples("old", "leaf"), 0));
    [callers, changes]
}

#[test]
fn duckdb_agrees_with_report() {
    needs!(Events, DuckDb);
    agree_with_report(&with_two_builds(), &needs::duckdb(), "");
}

#[test]
#[ignore = "Spark is large, and starts slowly"]
fn spark_agrees_with_report_and_with_duckdb() {
    needs!(Events, Consumers, Java);
    let scratch = with_two_builds();
    let [spark, duckdb] =
        ["--spark 'local[2]'", ""].map(|engine| agree_with_report(&scratch, &needs::consumers(), engine));
    assert_eq!(spark, duckdb);
}

#[test]
fn a_query_prints_a_table_or_says_why_not() {
    needs!(DuckDb);
    let (scratch, query) = (with_hosts(true), |words| command(&needs::duckdb(), words));
    scratch.fails(&query("absent hottest"), 1, "absent has no samples");
    scratch.ok(&format!("{CONVERT} --to-parquet \"it's [a]\" -i east west"));
    assert_eq!(
        scratch.out(&query("it* hottest")),
        "event  percent  samples  period  object  name\n\
         first    50.05        2    2004  web     [web]\n\
         first    49.95        2    2000  db      [db]\n"
    );
    scratch.fails(&query("it* callers \"a'b\""), 1, "no stack has a function");
    scratch.fails(&query("it* hottest --since noon"), 2, "is not an hour");
}
