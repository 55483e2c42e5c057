//! `test` and `check`.

use ferf_testkit::needs;

use crate::scratch;

#[test]
fn a_feature_is_checked_as_perf_does() {
    needs!(Perf);
    let scratch = scratch();
    for words in [
        "feature libelf,DWARF",
        "feature have_zlib_support",
        "feature -q zstd,libperl",
        "-q feature nope",
        "feature",
        "x",
    ] {
        let [ferf, perf] = ["ferf", "perf"].map(|tool| scratch.run(&format!("{tool} check {words}")));
        assert_eq!((ferf.status.code(), ferf.out), (perf.status.code(), perf.out), "{words}");
    }
    for line in scratch.out("perf version --build-options").lines().skip(1) {
        let name = line.split(':').next().unwrap();
        assert!(scratch.run(&format!("ferf check feature '{name}'")).out.starts_with(name), "{name}");
    }
    scratch.fails("ferf check feature zlib,nope", 1, "Unknown feature 'nope'");
}

#[test]
fn tests_are_chosen_by_number_or_name() {
    let scratch = scratch();
    assert_eq!(scratch.out("ferf test list FAULT 9"), "  1: page faults\n  9: Symbols\n");
    let said = scratch.ok("ferf test 'page faults' cycles -s 8").err;
    assert!(said.starts_with(&format!(
        "  1: {:64}: Ok\n  8: {:64}: Skip (user override)\n",
        "page faults", "cycles"
    )));
    assert!(said.ends_with(
        "Passed main tests : 1\nPassed subtests   : 0\nSkipped tests     : 1\nFailed tests      : 0\n"
    ));
    scratch.fails("ferf test vmlinux", 129, "ferf test list");
}

#[test]
fn a_stripped_binary_keeps_the_workloads_names() {
    needs!(Program("strip"));
    let said = scratch().ok("strip -o stripped bin/ferf; ./stripped test -vv -F Symbols").err;
    assert!(said.contains(" test_loop\n") && said.contains(": Ok\n"), "{said}");
}

#[test]
fn each_workload_runs_in_the_functions_that_scripts_look_for() {
    let scratch = scratch();
    let stacks = |workload: &str| {
        // A workload's time is the wall's, of which a busy machine gives it little. So it has several attempts.
        let line = format!(
            "ferf record -q -o perf.data -e cpu-clock:u -F 2000 --call-graph dwarf,512 -- ferf test -w {workload}
             ferf script --no-inline -F comm,ip,sym | awk '{{ printf \"%s;\", $NF }}'"
        );
        let scratch = &scratch;
        (0..10).map(move |_| scratch.out(&line))
    };
    for (workload, frames) in [
        ("noploop 0.2", "perf-noploop;noploop;"),
        ("thloop 0.2 3", ";test_loop;thfunc;"),
        ("leafloop 0.2", ";leaf;parent;leafloop;"),
        ("sqrtloop 0.2", ";sqrtloop;"),
        ("brstack 10M", ";brstack_foo;brstack_bench;brstack;"),
    ] {
        assert!(stacks(workload).any(|stacks| stacks.contains(frames)), "{workload}");
    }
    scratch.ok("ferf test -w datasym 0.01 && ferf test -w landlock");
}

#[test]
fn a_workload_enables_its_recorder() {
    let scratch = scratch();
    let control = "fifo:control,ack";
    scratch.ok(&format!(
        "mkfifo control ack
         ferf record -q -o perf.data -e cpu-clock:u -D -1 --control {control} -- ferf test --record-ctl {control} -w brstack 10M"
    ));
    assert!(scratch.out("ferf script -F ip,sym").contains("brstack"));
    scratch.fails("ferf test --record-ctl fifo:control -w noploop", 255, "cannot reach a recorder");
    scratch.fails("echo kept > file; ferf test --record-ctl fifo:file -w noploop", 255, "not a FIFO");
}

#[test]
fn each_of_perfs_workloads_is_there_or_refused_with_the_reason() {
    needs!(Perf);
    let scratch = scratch();
    let own = scratch.out("ferf test --list-workloads");
    for name in
        scratch.out("perf test --list-workloads").lines().filter(|&name| !own.lines().any(|it| it == name))
    {
        scratch.fails(&format!("ferf test -w {name}"), 129, "ferf does not have it: it");
    }
    for (words, cause) in
        [("nope", "No workload found"), ("noploop x", "seconds 'x'"), ("thloop 1 0", "threads '0'")]
    {
        let status = scratch.run(&format!("perf test -w {words}")).status.code().unwrap();
        scratch.fails(&format!("ferf test -w {words}"), status, cause);
    }
}
