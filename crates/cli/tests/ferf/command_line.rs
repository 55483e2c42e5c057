//! perf's grammar of flags, and the words before a subcommand.

use crate::formats::with_recording;
use crate::scratch;

#[test]
fn every_spelling_of_a_flag_gives_the_same_result() {
    let scratch = with_recording();
    scratch.ok("printf '\\357\\273\\277parent\\r\\n\\r\\n child \\r\\n' > names");
    for (plain, others) in [
        (
            "report -n --sort comm,dso",
            &[
                "report --show-nr -scomm,dso",
                "report -ns ' Comm, DSO '",
                "report --sor=co,d --show-nr-samples",
            ][..],
        ),
        (
            "report",
            &[
                "report -n --no-show-nr-samples",
                "report --no-children --children",
                "report -s pid --no-sort",
                "report --stdio -g",
            ],
        ),
        ("report --no-children", &["report --no-chi"]),
        (
            "script -C 0,1 -c parent,child",
            &["script -C '0, 1' -c 'parent, child,'", "script -C 0-1 -c file://names"],
        ),
    ] {
        for other in others {
            assert_eq!(
                scratch.out(&format!("ferf {other}")),
                scratch.out(&format!("ferf {plain}")),
                "{other}"
            );
        }
    }
}

#[test]
fn mistakes_are_named_with_perfs_exit_status() {
    let scratch = with_recording();
    for (line, words) in [
        ("report --sotr comm", "did you mean --sort?"),
        ("report --s", "Ambiguous option: s"),
        ("report -stdio", "two dashes"),
        ("report -Y", "unknown switch `Y'"),
        ("report --sort", "requires a value"),
        ("report --stdio=yes", "takes no value"),
        ("report perf.data", "with -i"),
        ("report -s colour", "'colour' is not a key"),
        ("report -s simd", "does not have yet"),
        ("report -g sideways", "'sideways'"),
        ("report --time 2,1", "stops before it starts"),
        ("script -F comm,+pid", "either a whole list"),
        ("evlist -g -v", "not compatible"),
        ("record -e cycels true", "did you mean `cycles`?"),
    ] {
        scratch.fails(&format!("ferf {line}"), 129, words);
    }
    scratch.fails("ferf reprot", 1, "did you mean `report`?");
}

#[test]
fn under_the_name_perf_it_gives_perfs_version_first() {
    let scratch = scratch();
    assert!(scratch.out("ferf version").starts_with("ferf version 0."));
    assert!(scratch.out("ln -s bin/ferf perf; ./perf --version").starts_with("perf version 7.3 (ferf 0."));
    assert!(scratch.out("./perf help").contains("usage: perf"));
}

#[test]
fn other_subcommands_are_found_in_the_exec_path() {
    let scratch = scratch();
    assert_eq!(scratch.out("PERF_EXEC_PATH=/a ferf --exec-path"), "/a\n");
    assert_eq!(scratch.out("PERF_EXEC_PATH=/a ferf --exec-path=/b --exec-path"), "/b\n");
    scratch.ok("test -x \"$(PERF_EXEC_PATH= ferf --exec-path)/ferf\"");
    scratch.ok(
        "mkdir own; printf '#!/bin/sh\\necho \"$PERF_EXEC_PATH $*\"; exit 7' > own/perf-mine; chmod +x own/*",
    );
    let ran = scratch.run("ferf --exec-path=own mine -x y");
    assert_eq!((ran.status.code(), &*ran.out), (Some(7), "own -x y\n"));
    scratch.fails("ferf --exec-path=own reprot", 1, "did you mean `report`?");
}

#[test]
fn tracepoints_come_from_the_debugfs_that_is_named() {
    let scratch = scratch();
    scratch.ok("mkdir -p debug/tracing/events/made/up; echo 77 > debug/tracing/events/made/up/id");
    for words in ["ferf --debugfs-dir debug", "ferf --debugfs-dir=debug", "PERF_DEBUGFS_DIR=debug ferf"] {
        assert_eq!(scratch.out(&format!("{words} list --raw-dump tracepoint")), "made:up ");
    }
    scratch.fails("ferf --debugfs-dir none list", 129, "none/tracing/events");
    scratch.fails("ferf --debugfs-dir", 129, "No directory given");
}

#[test]
fn debugging_messages_can_be_asked_for_and_sent_to_a_file() {
    let scratch = crate::with_machines();
    let said = |words: &str| scratch.ok(&format!("on amd ferf {words} -x, -e cs true")).err;
    assert_eq!(said("--debug verbose stat"), said("stat -v"));
    assert_eq!(said("--debug verbose=2 stat"), said("stat -vv"));
    assert!(said("--debug perf-event-open stat").contains("perf_event_attr"));
    assert!(!said("--debug-file log --debug verbose=2 stat").contains("perf_event_attr"));
    scratch.fails("ferf --debug-file log report -i absent", 255, "absent");
    let log = scratch.out("cat log");
    assert!(log.contains("perf_event_attr") && log.contains("absent"), "{log}");
    scratch.fails("ferf --debug kmaps version", 0, "no messages for --debug kmaps");
    scratch.fails("ferf --debug loud version", 129, "no variable `loud`");
    scratch.fails("ferf --debug verbose=x version", 129, "from 0 to 10");
    scratch.fails("ferf --debug-file no/log version", 255, "--debug-file");
}

#[test]
fn a_missing_recording_leads_to_the_subcommand_that_makes_the_right_kind() {
    for (line, maker) in [
        ("report", "record"),
        ("sched latency", "sched record"),
        ("sched timehist", "sched record"),
        ("timechart", "timechart record"),
        ("kwork top", "kwork record"),
        ("kmem stat", "kmem record"),
        ("mem report", "mem record"),
        ("c2c report", "c2c record"),
        ("stat report", "stat record"),
        ("trace -i perf.data", "trace record"),
        ("lock report", "lock record"),
        ("lock contention", "lock record"),
        ("kvm stat report", "kvm stat record"),
    ] {
        scratch().fails(&format!("ferf {line}"), 255, &format!("`ferf {maker}`"));
    }
}
