//! perf's own shell tests, from Debian's package. ferf must pass each that perf passes in the same guest.

use ferf_testkit::{Scratch, WITH_KVM, needs};

use crate::guest;

/// Tests whose names start like this are of Perl, or of perf's own machinery.
const NOT_OF_FERF: &[&str] = &["script_perl", "python-use", "test_test_junit"];

/// Each of these has words that its log must hold, so that it is not excused for another cause.
const KNOWN_FAILURES: &[(&str, &str)] = &[
    // It matches the wording of perf's error. ferf names the record's type and its offset in other words.
    ("data_file_offset_diagnostics", "Correct offset reported [Success]"),
    // It wants an error for a truncated file, of which ferf shows what is left, with a warning.
    ("data_validation", "exited 0 (success)"),
    // It wants silence where ferf warns of stacks that end early and of stripped programs.
    ("perftool-testsuite_report", "Line did not match any pattern: \"warning: "),
    // One check matches the wording of perf's error for a CPU that is offline.
    ("stat", "Offline CPU stat command test [Failed]"),
];

fn is_known_failure(name: &str, log: &str) -> bool {
    // `stat` takes a count that was 0 in one run of `true` to be 0 in the next, which is chance under either tool.
    let failed = log.matches("[Failed").count() - log.matches("[Failed - zero event ").count();
    // Words that report a failed check excuse no second one.
    let excuses = |words: &str| !words.contains("[Failed") || failed == 1;
    KNOWN_FAILURES.iter().any(|(known, words)| *known == name && log.contains(words) && excuses(words))
}

#[derive(Debug, PartialEq)]
enum Outcome {
    Passed,
    Skipped,
    Failed,
}

/// Makes the directories `ferf` and `perf`, each with a `perf` that runs that tool.
fn with_fronts() -> Scratch {
    let guest = guest(&[]);
    let (host, perf) = (guest.host(), needs::perf().join("perf"));
    host.ok("mkdir ferf perf named; ln -s $(readlink bin/ferf) named/perf");
    for (tool, program) in [("ferf", &host.path("named/perf")), ("perf", &perf)] {
        let macros = format!("-DREAL_PERF='\"{}\"' -DTESTED='\"{}\"'", perf.display(), program.display());
        host.compile("perf_front.c", &format!("-g -O1 -fno-optimize-sibling-calls {macros}"));
        host.ok(&format!("mv perf_front {tool}/perf"));
    }
    guest
}

/// Returns the outcome and the log.
fn run(guest: &Scratch, tool: &str, test: &std::path::Path) -> (Outcome, String) {
    // A test can leave workloads behind, which go with the process group that `timeout` makes.
    let modules = if test.ends_with("kvm.sh") { WITH_KVM } else { "" };
    let ran = guest.run(&format!(
        "{modules} export PATH=$HOME/{tool}:/usr/sbin:/usr/bin:/sbin:/bin; mkdir run; cd run
         timeout -k 5 300 bash '{}' &> ../log < /dev/null & wait $!; status=$?
         kill -KILL -- -$! 2> /dev/null; cd; tail -c 20000 log; rm -rf run .debug; exit $status",
        test.display()
    ));
    // Some tests exit with 0 from their trap for errors, or after skipping all their parts.
    let outcome = match ran.status.code() {
        Some(0) if ran.out.contains("\nUnexpected signal") => Outcome::Failed,
        Some(0) if ran.out.contains("[Skipped") && !ran.out.to_lowercase().contains("success") => {
            Outcome::Skipped
        }
        Some(0) => Outcome::Passed,
        Some(2) => Outcome::Skipped,
        _ => Outcome::Failed,
    };
    (outcome, ran.out)
}

/// Runs every other test, starting with the one at `first`.
fn check_half(first: usize) {
    needs!(Guest, Perf);
    let entries = std::fs::read_dir(needs::perf().join("../root/usr/lib/perf-core/tests/shell")).unwrap();
    let mut tests = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    tests.retain(|path| path.extension().is_some_and(|ending| ending == "sh"));
    tests.sort();
    let (guest, mut passed, mut wrong) = (with_fronts(), 0, String::new());
    for test in tests.iter().skip(first).step_by(2) {
        let name = test.file_stem().unwrap().to_str().unwrap();
        if NOT_OF_FERF.iter().any(|start| name.starts_with(start)) {
            continue;
        }
        let (outcome, log) = run(&guest, "ferf", test);
        let is_known = is_known_failure(name, &log);
        let of_perf = (outcome != Outcome::Passed && !is_known).then(|| run(&guest, "perf", test).0);
        println!(
            "{name}: {outcome:?}{}",
            of_perf.as_ref().map(|outcome| format!(", and with perf {outcome:?}")).unwrap_or_default()
        );
        passed += usize::from(outcome == Outcome::Passed);
        if of_perf == Some(Outcome::Passed) {
            wrong += &format!("{name}: {outcome:?}\n{log}\n");
        }
    }
    assert!(wrong.is_empty() && passed >= 10, "{passed} passed, but not these:\n{wrong}");
}

#[test]
#[ignore = "slow"]
fn half_of_perfs_own_tests_pass() {
    check_half(0);
}

#[test]
#[ignore = "slow"]
fn the_other_half_of_perfs_own_tests_pass() {
    check_half(1);
}
