//! `stat` on this machine's own kernel: outputs, endings and mistakes.

use std::os::unix::process::ExitStatusExt;

use ferf_testkit::output::counts;
use ferf_testkit::{needs, until};

use crate::{WRITES, scratch, with_calls, with_counted};

#[test]
fn the_exit_status_is_the_commands_and_a_signal_is_a_failure() {
    needs!(Events);
    let scratch = scratch();
    scratch.fails("ferf stat sh -c 'exit 3'", 3, "seconds time elapsed");
    scratch.fails("ferf stat sh -c 'kill -SEGV $$'", 139, "sh: Segmentation fault");
    scratch.fails("ferf stat -r 3 sh -c 'test -e once || { touch once; kill -9 $$; }'", 137, "(3 runs)");
    scratch.fails("ferf stat ./nonesuch", 255, "cannot run `./nonesuch`");
    assert!(scratch.ok("ferf stat --timeout 20 sleep 600").err.contains("task-clock"));
    let ran = scratch.run("exec ferf stat sh -c 'kill -INT $PPID; exec sleep 600'");
    assert!(ran.status.signal() == Some(libc::SIGINT) && ran.err.contains("task-clock"), "{ran:?}");
}

#[test]
fn a_command_may_finish_its_work_after_ctrl_c() {
    needs!(Events);
    let scratch = with_counted();
    let script = "trap 'sleep 0.2; ./counted write 77; exit' INT; touch ready; while :; do sleep 0.02; done";
    std::fs::write(scratch.path("work"), script).unwrap();
    let line = format!("exec ferf stat -x';' -o out -e {WRITES} sh work");
    scratch.run(&format!(
        "{{ {}; printf '\\3'; {}; }} | env --default-signal=INT SHELL=/bin/sh script -qc \"{line}\" /dev/null",
        until("test -e ready"),
        until("grep mem: out")
    ));
    assert_eq!(counts(&scratch.out("cat out"))[0][0], "77");
}

#[test]
fn output_that_cannot_be_written_is_a_failure_that_spares_the_command() {
    needs!(Events);
    let scratch = scratch();
    scratch.fails("ferf stat --log-fd 1 true > /dev/full", 255, "No space left");
    scratch.fails("ferf stat -o /dev/full true", 255, "No space left");
    scratch.fails("ferf stat -o no/such touch ran", 255, "cannot create no/such");
    scratch.fails(
        "ferf stat -I 1 --log-fd 7 sh -c 'sleep 0.1; touch late' 7> /dev/full",
        255,
        "cannot write the counts",
    );
    assert!(scratch.path("late").exists() && !scratch.path("ran").exists());
    assert_eq!(scratch.run("ferf stat true 2> /dev/full").status.code(), Some(255));
}

#[test]
fn files_are_replaced_or_added_to_and_hooks_surround_each_run() {
    needs!(Events);
    let scratch = scratch();
    let text = scratch
        .out("for flag in '' '' --append; do ferf stat -o out $flag -x';' -e faults true; done; cat out");
    assert!(text.starts_with("# started on ") && counts(&text).len() == 2, "{text}");
    assert_eq!(
        scratch.out("ferf stat -r 2 -S --pre 'echo pre' --post 'echo post' echo run"),
        "pre\nrun\npost\n".repeat(2)
    );
    scratch.fails("ferf stat --pre false echo run", 255, "--pre 'false' failed");
    assert_eq!(scratch.ok("ferf stat --quiet true").err, "");
    let table = scratch.ok("ferf stat -n -r 3 --table true").err;
    assert_eq!((table.matches(") #").count(), table.matches(" +- ").count() > 0), (3, true), "{table}");
    let forever = format!(
        "ferf stat -r 0 -x';' -e faults true 2> log & {}; kill $!; wait; cat log",
        until("test $(wc -l < log) -gt 3")
    );
    assert!(counts(&scratch.out(&forever)).len() > 3);
}

#[test]
fn the_mean_of_repeated_runs_is_shown_with_its_error() {
    needs!(Events);
    let scratch = with_counted();
    let grow = "n=$(($(cat n) + 10)); echo $n > n; exec ./counted write $n";
    let log = scratch.ok(&format!("echo 0 > n; ferf stat -x';' -r 3 -e {WRITES} sh -c '{grow}'")).err;
    // 10, 20 and 30 have a standard error of 10 / sqrt(3).
    assert_eq!((counts(&log)[0][0], counts(&log)[0][3]), ("20", "28.87%"));
}

#[test]
fn the_times_are_the_commands() {
    needs!(Events);
    let log = with_calls()
        .ok("ferf stat -x';' -e duration_time,user_time,system_time,task-clock ./calls tree 100")
        .err;
    let [wall, user, system, clock] = [0, 1, 2, 3].map(|row| counts(&log)[row][0].parse::<f64>().unwrap());
    assert!(clock >= 99.0 && user + system >= 99e6 && wall >= 99e6, "{log}");
}

#[test]
fn digits_follow_the_locale_and_csv_does_not() {
    needs!(Events);
    let scratch = crate::with_machines();
    scratch.ok("for name in en_IN de_DE; do localedef -i $name -f UTF-8 ./$name; done");
    let run = |locale: &str, flags: &str| {
        scratch
            .ok(&format!("LOCPATH=$HOME LC_ALL={locale} on amd ferf stat -M cs_per_second {flags} true"))
            .err
    };
    assert!(
        run("en_IN", "").contains("         40,70,013      context-switches ")
            && run("en_IN", "--no-big-num").contains(" 4070013 ")
    );
    assert!(
        run("de_DE", "-B")
            .contains("         4.070.013      context-switches                 # 1966183206,1 cs/sec")
    );
    assert!(
        run("de_DE", "-x,")
            .contains("4070013,,context-switches,400000000,100.00,1966183206.1,cs/sec  cs_per_second\n")
    );
    run("de_DE", "-j")
        .lines()
        .filter(|line| !line.starts_with("bash"))
        .for_each(|line| _ = serde_json::from_str::<serde_json::Value>(line).unwrap());
}

#[test]
fn a_missing_event_is_explained_under_the_table_and_nowhere_else() {
    needs!(Events);
    let scratch = scratch();
    let line = "ferf stat -e '{software/config=999/,faults},cs:u'";
    let table = scratch.ok(&format!("{line} true")).err;
    assert!(
        table.contains("<not supported>      software/config=999/") && table.matches("<not").count() == 1,
        "{table}"
    );
    assert!(
        table.contains(": not supported: this kernel does not know the event")
            && table.contains("\n# cs:u: always 0 in user space"),
        "{table}"
    );
    for flags in ["-x,", "-j", "--log-fd 2"] {
        assert!(!scratch.ok(&format!("{line} {flags} true")).err.contains("Fix"));
    }
}

#[test]
fn mistakes_are_refused_before_the_command_runs() {
    let scratch = scratch();
    for (flags, words) in [
        ("-A", "add -a or -C"),
        ("--per-thread", "add -p"),
        ("-G x", "add -a or -C"),
        ("--for-each-cgroup x", "add -a or -C"),
        ("--table", "only supported with -r"),
        ("-B -x,", "not supported with -x"),
        ("-j -x,", "exclude each other"),
        ("-o a --log-fd 1", "cannot use both"),
        ("--log-fd 99", "cannot open 99"),
        ("--interval-count 2", "needs -I"),
        ("-I soon", "expected a time"),
        ("-r -1", "whole number"),
        ("-M insn_per_cycel", "`insn_per_cycle`"),
        ("--fail-above cs=1", "--compare"),
        ("record -r 2", "-r option"),
        ("-e cs report -i", "not a flag of `stat report`"),
    ] {
        scratch.fails(&format!("ferf stat {flags} ./nonesuch"), 129, words);
    }
}
