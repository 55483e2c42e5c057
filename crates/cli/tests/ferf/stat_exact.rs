//! Counts that are known from how the program was built. These tests watch only processes of their own.

use std::process::Child;

use ferf_testkit::output::counts;
use ferf_testkit::{Scratch, needs, until};

use crate::{CPUS, WRITES, with_counted};

/// Two busy processes keep the program changing CPUs and waiting for one.
fn writes_are_counted_exactly(numbers: &[u64], runs: usize) {
    let (scratch, _cpus) = (with_counted(), CPUS.lock());
    for (threads, load) in [(0, 0), (3, 0), (0, 2), (3, 2)] {
        let mut busy: Vec<Child> = (0..load)
            .map(|_| scratch.start("setpriv --pdeathsig KILL sh -c 'echo; while :; do :; done'"))
            .collect();
        for number in numbers {
            let log = scratch.ok(&format!("e={WRITES}; for _ in $(seq {runs}); do ferf stat -x';' -e $e ./counted write {number} {threads}; done")).err;
            let (rows, expected) = (counts(&log), (number * threads.max(1)).to_string());
            assert!(
                rows.len() == runs && rows.iter().all(|row| row[0] == expected && row[4] == "100.00"),
                "not all {expected}:\n{log}"
            );
        }
        busy.iter_mut().for_each(|child| _ = child.kill().and_then(|()| child.wait()));
    }
}

#[test]
fn writes_to_a_variable_are_counted_exactly() {
    needs!(Events);
    writes_are_counted_exactly(&[1, 2, 3, 103, 997], 10);
    writes_are_counted_exactly(&[65535], 1);
}

#[test]
#[ignore = "slow"]
fn writes_to_a_variable_are_counted_exactly_a_hundred_times() {
    needs!(Events);
    writes_are_counted_exactly(&[1, 2, 3, 103, 997, 65535], 100);
}

/// Attaches with `line`, lets the program go once the counters are on, and returns what was written to `out`.
fn attach(scratch: &Scratch, mut program: Child, line: &str) -> String {
    scratch.ok("rm -f ctl ack; mkfifo ctl ack");
    let mut counter = scratch.command(&format!("{line} -o out --control fifo:ctl,ack")).spawn().unwrap();
    scratch.ok("timeout 60 sh -c 'echo ping > ctl; head -c 5 ack'");
    assert!(program.wait().unwrap().success() && counter.wait().unwrap().success());
    scratch.out("cat out")
}

#[test]
fn two_thousand_threads_with_eight_events_need_no_ulimit() {
    needs!(Events, ManyFiles);
    let (scratch, _cpus) = (with_counted(), CPUS.lock());
    let program = scratch.start("./counted wait 3 2000");
    let line = format!(
        "ferf stat -x';' -p {} -e {WRITES},task-clock,cpu-clock,cs,faults,migrations,minor-faults,major-faults",
        program.id()
    );
    scratch.fails(&format!("ulimit -n 1024; {line}"), 255, "needs 16040 open files");
    let out = attach(&scratch, program, &format!("ulimit -Sn 1024; {line}"));
    assert_eq!((counts(&out).len(), counts(&out)[0][0]), (8, "6000"));
    assert_eq!(scratch.out("ulimit -Sn 1000; ferf stat -r 2 -e cs sh -c 'ulimit -Sn'"), "1000\n1000\n");
}

#[test]
fn csv_and_json_stay_valid_whatever_a_thread_is_named() {
    needs!(Events);
    let scratch = with_counted();
    let rows = |layout: &str| {
        let program = scratch.start("./counted wait 7 2");
        let (pid, line) =
            (program.id(), format!("ferf stat {layout} --per-thread -p {} -e {WRITES}", program.id()));
        (pid, attach(&scratch, program, &line))
    };
    let (pid, text) = rows("-x,");
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).comment(Some(b'#')).from_reader(text.as_bytes());
    let records: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!(
        records.iter().map(|record| (&record[1], record.len())).collect::<Vec<_>>(),
        [("0", 8), ("7", 8), ("7", 8)]
    );
    assert_eq!(&records[0][0], format!("'=a,\"b\\\\x0a\u{fffd}-{pid}"));
    let (pid, text) = rows("-j");
    let objects: Vec<serde_json::Value> =
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(objects[2]["counter-value"], "7.000000");
    assert_eq!(objects[0]["thread"], format!("=a,\"b\\\\x0a\u{fffd}-{pid}"));
}

#[test]
fn a_thread_is_counted_alone_and_children_only_if_inherited() {
    needs!(Events);
    let scratch = with_counted();
    let program = scratch.start("./counted wait 11 3");
    let tid = scratch.out(&format!("ls /proc/{0}/task | grep -vx {0} | head -1", program.id()));
    assert_eq!(
        counts(&attach(&scratch, program, &format!("ferf stat -x';' -t {0},{0} -e {WRITES}", tid.trim())))[0]
            [0],
        "11"
    );
    for (flag, expected) in [("", "22"), ("-i", "0")] {
        assert_eq!(
            counts(&scratch.ok(&format!("ferf stat -x';' {flag} -e {WRITES} ./counted write 11 2")).err)[0]
                [0],
            expected
        );
    }
}

#[test]
fn control_commands_and_intervals_lose_no_count() {
    needs!(Events);
    let scratch = with_counted();
    // The shell itself reads the answer, because the kernel can miss a task that forks during the switch.
    let steps = "tell() { echo $1 > ctl; read -r _ < ack; }; ./counted write 1; tell enable; ./counted write 20; \
                 tell disable; ./counted write 300; tell enable; ./counted write 4000";
    let ran = scratch.ok(&format!(
        "mkfifo ctl ack; ferf stat -x';' -D -1 --control fifo:ctl,ack -e {WRITES} sh -c '{steps}'"
    ));
    assert_eq!((counts(&ran.err).len(), counts(&ran.err)[0][0]), (1, "4020"));
    let log = scratch.ok(&format!("ferf stat -x';' -I 1 --summary -e {WRITES} ./counted write 20000")).err;
    let rows = counts(&log);
    let (total, intervals) = rows.split_last().unwrap();
    assert_eq!((total[0].trim(), total[1]), ("summary", "20000"));
    assert_eq!(intervals.iter().filter_map(|row| row[1].parse::<u64>().ok()).sum::<u64>(), 20000);
}

#[test]
fn every_write_is_a_sample() {
    needs!(Events);
    let scratch = with_counted();
    scratch.ok(&format!("ferf record -o x -e {WRITES} ./counted write 997 2"));
    assert_eq!(scratch.out("ferf script -i x -F sym,ip | grep -c ' write_watched$'"), "1994\n");
}

#[test]
fn a_recording_of_counts_survives_its_recorder() {
    needs!(Events);
    let scratch = with_counted();
    let line = format!(
        "ferf stat record -o x -I 10 -x';' -e {WRITES} sh -c './counted write 997; exec sleep 5' 2> log"
    );
    let seen = until("ferf stat report -x';' --summary -i x 2>&1 | grep 'summary;997'");
    scratch.ok(&format!("{line} > /dev/null & {seen}; kill -9 $!"));
    assert!(scratch.ok("ferf stat report -x';' --summary -i x").err.contains("summary;997;"));
}
