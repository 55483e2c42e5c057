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
        ("sched stats", "does not have yet"),
        ("evlist -g -v", "not compatible"),
        ("record -e cycels true", "did you mean `cycles`?"),
    ] {
        scratch.fails(&format!("ferf {line}"), 129, words);
    }
    scratch.fails("ferf reprot", 1, "did you mean `report`?");
    scratch.fails("ferf timechart", 1, "does not have yet");
}

#[test]
fn under_the_name_perf_it_gives_perfs_version_first() {
    let scratch = scratch();
    assert!(scratch.out("ferf version").starts_with("ferf version 0."));
    assert!(scratch.out("ln -s bin/ferf perf; ./perf --version").starts_with("perf version 7.3 (ferf 0."));
    assert!(scratch.out("./perf help").contains("usage: perf"));
}
