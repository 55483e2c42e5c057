//! `--to-parquet`: the dataset's layout, and adding to it.

use ferf_testkit::converted::using;
use ferf_testkit::output::words;
use ferf_testkit::{Fabricator, Scratch, needs, until};

use super::queries::hottest;
use super::{CONVERT, Totals};
use crate::fleets::with_hosts;
use crate::{scratch, with_calls};

/// Returns DuckDB's rows, with a space between their cells. `TABLE()` stands for one of `fleet`'s.
fn sql(scratch: &Scratch, query: &str) -> Vec<String> {
    let query =
        ["samples", "stacks", "symbols", "recordings"].iter().fold(query.to_owned(), |query, table| {
            query.replace(&format!("{table}()"), &format!("'fleet/v1/{table}/*/*/*.parquet'"))
        });
    std::fs::write(scratch.path("sql"), query).unwrap();
    let script = "import duckdb, sys; [print(*row) for row in duckdb.sql(sys.stdin.read()).fetchall()]";
    words(&scratch.out(&format!("{} python -c '{script}' < sql", using(&needs::duckdb()))))
}

/// Writes one sample each second from 00:59:59, of a recording that stays the same as it grows.
fn write_seconds(scratch: &Scratch, name: &str, seconds: u64) {
    let mut file = Fabricator::on_host(&scratch.path(name), "db-1", Some(3598));
    file.comm(1, 11, "db");
    file.mmap(2, 11, 0x10000, "/absent/db");
    file.lost(3, 11, 4);
    (1..=seconds).for_each(|second| file.sample(second * 1_000_000, 11, 0, 10 * second, &[0x10010, 0x90000]));
    file.finish();
}

#[test]
fn each_hour_has_its_samples_and_all_that_they_refer_to() {
    needs!(DuckDb);
    let scratch = scratch();
    write_seconds(&scratch, "perf.data", 3);
    scratch.ok(&format!("{CONVERT} --to-parquet fleet"));
    assert_eq!(
        sql(
            &scratch,
            "SELECT host, hour, time_ns, event, period, cpu, pid, tid, comm FROM samples() ORDER BY 3"
        ),
        [
            "db-1 1970010100 3599000000000 first 10 1 11 11 db",
            "db-1 1970010101 3600000000000 first 20 1 11 11 db",
            "db-1 1970010101 3601000000000 first 30 1 11 11 db"
        ]
    );
    assert_eq!(
        sql(
            &scratch,
            "SELECT hour, depth, name, kind, mode, object, path FROM stacks() JOIN symbols() USING (recording, hour, symbol) ORDER BY ALL"
        ),
        ["1970010100", "1970010101"]
            .map(|hour| [
                format!("{hour} 0 [db] unnamed user db /absent/db"),
                format!("{hour} 1 [unknown] unnamed user [unknown] [unknown]")
            ])
            .concat()
    );
    assert_eq!(
        sql(
            &scratch,
            "SELECT hour, first_time_ns, last_time_ns, samples, lost_samples, kernel FROM recordings()"
        ),
        ["1970010100 3599000000000 3601000000000 3 4 0.0"]
    );
}

#[test]
fn a_recording_counts_once_in_its_longest_version() {
    needs!(DuckDb);
    let scratch = scratch();
    write_seconds(&scratch, "short", 1);
    write_seconds(&scratch, "long", 3);
    let err = scratch.ok(&format!("{CONVERT} --to-parquet fleet -i short long short - < long")).err;
    assert_eq!(err.matches("already, with 3 samples").count(), 2, "{err}");
    assert!(scratch.ok(&format!("{CONVERT} -f --to-parquet fleet -i long")).err.contains("(3 samples)"));
    assert_eq!(sql(&scratch, "SELECT (SELECT COUNT(*) FROM samples()), samples FROM recordings()"), ["3 3"]);
}

#[test]
fn hosts_add_at_once_or_apart_with_the_same_result() {
    let scratch = with_hosts(true);
    scratch.ok(&format!(
        "for host in east west east west; do {CONVERT} --to-parquet fleet -i $host & jobs+=($!); done
         for job in ${{jobs[@]}}; do wait $job || exit; done
         for host in east west; do {CONVERT} --to-parquet $host.own -i $host && cp -r $host.own/. copied; done
         diff -r fleet copied"
    ));
    assert_eq!(
        scratch.out("ls -A fleet fleet/v1/samples | xargs"),
        "fleet: v1 fleet/v1/samples: host=east host=west\n"
    );
}

#[test]
fn a_recording_that_cannot_be_read_keeps_out_no_other() {
    let scratch = with_hosts(false);
    let ran = scratch.run(&format!("echo text > bad; {CONVERT} --to-parquet fleet -i east bad west"));
    assert!(
        ran.status.code() == Some(255) && ran.err.contains("is text") && ran.err.contains("hour=0"),
        "{ran:?}"
    );
    assert_eq!(scratch.out("cd fleet/v1/samples; echo */*"), "host=east/hour=0 host=west/hour=0\n");
}

#[test]
fn many_row_groups_and_names_are_read_back() {
    needs!(DuckDb);
    let (scratch, rows) = (scratch(), 300_000);
    let mut file = Fabricator::on_host(&scratch.path("perf.data"), "db-1", Some(0));
    (1..=300).for_each(|pid| file.comm(0, pid, &format!("p{pid}")));
    (1..=rows).for_each(|time| file.sample(time, 1 + time as i32 % 300, time % 2, time, &[0x1000]));
    file.finish();
    scratch.ok(&format!("{CONVERT} --to-parquet fleet"));
    let right = "comm = 'p' || pid AND time_ns = 1000 * period AND (event = 'first') = (period % 2 = 0)";
    assert_eq!(
        sql(&scratch, &format!("SELECT COUNT(*), SUM(period) FROM samples() WHERE {right}")),
        [format!("{rows} {}", rows * (rows + 1) / 2)]
    );
}

#[test]
fn a_recorder_that_switches_its_output_feeds_the_dataset() {
    needs!(Events, DuckDb);
    let scratch = with_calls();
    let added = |least: &str| {
        until(&format!("test $(grep -c -e 'and wrote' -e 'no samples to add' log) -ge {least}"))
    };
    // The workload goes on until two files are in the dataset.
    std::fs::write(scratch.path("work"), format!("./calls tree 60000 & {}; kill $!", added("2"))).unwrap();
    scratch.ok(&format!(
        "{CONVERT} --to-parquet fleet --watch -i x 2> log &
         ferf record -q -g -k 1 -e cpu-clock --switch-output=16K -m 8 -o x bash work; {}; kill $!; wait",
        added("$(ls x.* | wc -l)")
    ));
    assert!(scratch.out("ls x.*").lines().count() > 2);
    assert_eq!(hottest(&scratch, &needs::duckdb(), ""), Totals::of_report(&scratch, "x.*"));
    assert_eq!(scratch.out("ls -A fleet"), "v1\n");
}
