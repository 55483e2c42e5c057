//! `record`: what goes into the file.

use ferf_testkit::needs;

use crate::{PERF_RECORD, count, json_rows, same_output, samples_of, scratch, until, with_calls};

#[test]
fn attrs_equal_perfs() {
    needs!(Perf, Root);
    let scratch = scratch();
    for flags in [
        "-e cpu-clock",
        "-e cpu-clock -g",
        "-e cpu-clock --call-graph fp,20",
        "-e task-clock -F 99",
        "-e cs -c 1000",
        "-e cs -c 1 -P",
        "-e cpu-clock -F max",
        "-e cpu-clock -d",
        "-e cpu-clock -d --no-data-mmap",
        "-e cpu-clock --sample-mem-info --data-mmap",
        "-e cpu-clock --call-graph dwarf --no-data-mmap",
        "-e cpu-clock -T",
        "-e cpu-clock --no-timestamp",
        "-e cpu-clock -s",
        "-e cpu-clock -i",
        "-e cpu-clock --sample-cpu",
        "-e cpu-clock --switch-events",
        "-e cpu-clock --running-time",
        "-e cpu-clock -k CLOCK_MONOTONIC_RAW",
        "-e cpu-clock:u",
        "-e cpu-clock:k",
        "-e cpu-clock:pH,cs:G",
        "-e faults:uI -e migrations:D",
        "-e '{cpu-clock,cs}'",
        "-e '{cpu-clock,cs}:S'",
        "-e '{cpu-clock:k,cs}:u,faults'",
        "-e cpu-clock --all-user",
        "-e cpu-clock -g --user-callchains",
        "-e cpu-clock --no-buffering",
    ] {
        scratch.ok(&format!(
            "ferf record -B --no-bpf-event --no-clockid {flags} -o ours true; {PERF_RECORD} -B -N {flags} -o theirs true"
        ));
        // ferf writes the smallest attr that will do, so that an older perf reads it too.
        let theirs = scratch.out("perf evlist -v -i theirs").replace("size: 144", "size: 128");
        assert_eq!(scratch.out("perf evlist -v -i ours"), theirs, "{flags}");
    }
}

#[test]
fn typed_values_mean_what_they_say() {
    needs!(Events);
    let scratch = scratch();
    assert_eq!(
        scratch.out("ferf record -q -e cpu-clock:u -F 1k -o x true; ferf evlist -F -i x"),
        "cpu-clock:u: sample_freq=1000\n"
    );
    assert!(
        scratch.ok("ferf record -v -F 77 -o x true").err.contains("  { sample_period, sample_freq }   77\n")
    );
    assert!(scratch.ok("ferf record -F 900M -o x true").err.contains("and not 900000000 Hz"));
    scratch.fails("ferf record --strict-freq -F 900M -o x true", 255, "above the kernel's limit");
    for flags in [
        "-F 1x",
        "-F 0",
        "-c 1.5",
        "-m 0",
        "-m lots",
        "-C 1-",
        "-k sundial",
        "--max-size 10",
        "-z23",
        "-D soon",
        "-F 9 -c 9",
        "-p 1 -t 1",
    ] {
        scratch.fails(&format!("ferf record {flags} -o y touch ran"), 129, "error: ");
    }
    assert!(!scratch.path("ran").exists());
}

#[test]
fn each_fallback_is_said_in_one_line() {
    needs!(Events, Root);
    let scratch = with_calls();
    let hardware = scratch.run("ferf record -e instructions -o x true").status.success();
    let ran = scratch.ok("cp -L bin/ferf own; setpriv --reuid 65534 --regid 65534 --clear-groups ./own record -N -o y ./calls tree 50");
    let restricted =
        scratch.out("cat /proc/sys/kernel/perf_event_paranoid").trim().parse::<i32>().unwrap() > 1;
    let said = |words: &str| ran.err.lines().filter(|line| line.contains(words)).count();
    assert_eq!(
        (said("`cpu-clock` is used"), said("user space only")),
        (usize::from(!hardware), usize::from(restricted)),
        "{}",
        ran.err
    );
    let name =
        format!("{}{}\n", if hardware { "cycles" } else { "cpu-clock" }, if restricted { ":u" } else { "" });
    assert_eq!(scratch.out("ferf evlist -f -i y"), name);
    if !hardware {
        scratch.fails("ferf record -e instructions -o x true", 255, "no hardware counter");
    }
}

#[test]
fn lost_samples_are_counted_by_the_recorder_and_by_both_readers() {
    needs!(Perf);
    let scratch = with_calls();
    // The recorder is stopped while the workload fills its ring.
    let ran = scratch
        .ok("ferf record -m 1 -o perf.data sh -c 'kill -STOP $PPID; ./calls tree 200; kill -CONT $PPID'");
    let lost = ran.err.split("warning: ").find_map(|part| part.split_once(" samples were lost")).unwrap().0;
    assert!(lost.parse::<u64>().unwrap() > 300 && ran.err.contains("larger ring (-m)"), "{}", ran.err);
    for tool in ["ferf", "perf"] {
        assert!(
            scratch
                .out(&format!("{tool} report --stdio"))
                .contains(&format!("# Total Lost Samples: {lost}\n")),
            "{tool}"
        );
    }
}

#[test]
fn throttling_is_reported() {
    needs!(Recordings);
    let ran = scratch()
        .ok(&format!("ferf report -f -i '{}/perf.data.throttle-3.8'", needs::recordings().display()));
    assert!(ran.err.contains("throttled sampling") && ran.err.contains("lower rate"), "{}", ran.err);
}

#[test]
fn a_ring_too_small_for_one_sample_is_refused() {
    needs!(Events);
    scratch().fails("ferf record -m 1 --call-graph dwarf,65528 -o x true", 255, "cannot hold one sample");
}

#[test]
fn the_clock_reference_gives_wall_clock_times() {
    needs!(Perf);
    let scratch = with_calls();
    let times = scratch.out("date +%s; ferf record -q -k mono -o perf.data ./calls tree 20; date -d \"$(ferf script -F tod | tail -n 1)\" +%s; date +%s");
    assert!(times.lines().map(|line| line.parse::<u64>().unwrap()).is_sorted(), "{times}");
    same_output(&scratch, "report --header-only -I");
}

#[test]
fn overwriting_keeps_the_newest_samples_and_the_oldest_mappings() {
    needs!(Perf);
    let scratch = with_calls();
    // Each CPU has its own ring, so both programs must run on the same one.
    let pin = "taskset -pc $(grep Cpus_allowed_list /proc/self/status | grep -o '[0-9]*$') $$";
    scratch.ok(&format!("{pin}; cp calls first; ferf record --overwrite -m 4 -c 250000 -e cpu-clock -o perf.data sh -c './first tree 100; ./calls tree 2000'"));
    let rows = json_rows(&scratch, "");
    assert!(samples_of(&rows, "comm", "first") == 0 && samples_of(&rows, "symbol", "leaf") > 100);
    same_output(&scratch, "script");
}

#[test]
fn control_commands_decide_what_is_sampled() {
    needs!(Events);
    let scratch = with_calls();
    let say = "say() { echo \"$1\" > ctl; head -c 5 ack > got; grep -q ^ack got; }";
    let steps = "./before tree 50; say enable; ./during tree 50; say \" DISABLE\r\"; ./after tree 50; say ping; say stop; exec sleep 60";
    scratch.ok(&format!("mkfifo ctl ack; for name in before during after; do cp calls $name; done; cat > steps <<'END'\nset -e; {say}; {steps}\nEND"));
    for control in ["fifo:ctl,ack", "fd:8,9"] {
        scratch.ok(&format!("ferf record -D -1 --control {control} -o perf.data sh steps 8<>ctl 9<>ack"));
        let rows = json_rows(&scratch, "");
        assert_eq!(
            ["before", "during", "after"].map(|name| samples_of(&rows, "dso", name) > 0),
            [false, true, false]
        );
    }
}

#[test]
fn a_delay_leaves_out_the_start_but_not_its_mappings() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("ferf record -D 300 -o perf.data ./calls tree 800");
    let times = scratch.out("ferf script --show-task-events --reltime -F time,ip,sym");
    let first = times.lines().find(|line| line.ends_with(" leaf")).unwrap();
    assert!(first.trim_start().split(':').next().unwrap().parse::<f64>().unwrap() > 0.25, "{first}");
}

#[test]
fn each_switched_file_stands_alone_and_no_sample_is_lost_between_them() {
    needs!(Perf);
    for trigger in ["300ms", "20K"] {
        let scratch = with_calls();
        let ran = scratch.ok(&format!("ferf record --switch-output={trigger} -o x ./calls tree 1000"));
        let files: Vec<String> = scratch.out("ls x.*").lines().map(str::to_owned).collect();
        let total: usize = files.iter().map(|file| count(&scratch, "perf", file)).sum();
        assert!(
            files.len() >= 3
                && ran.err.contains(&format!("({total} samples)"))
                && !scratch.path("x").exists(),
            "{}",
            ran.err
        );
        assert!(scratch.out(&format!("perf report --stdio -i {}", files[1])).contains("[.] leaf"));
    }
}

#[test]
fn the_size_limit_ends_the_recording_and_the_workload() {
    needs!(Events);
    let scratch = with_calls();
    assert!(
        scratch.ok("ferf record --max-size 30K -o x ./calls tree 60000").err.contains("size limit reached")
    );
    assert!((30 << 10..1 << 20).contains(&scratch.path("x").metadata().unwrap().len()));
    assert_eq!(scratch.ok("ferf report -s comm -i x").err, "");
}

#[test]
fn a_pipe_shows_samples_while_the_workload_runs() {
    needs!(Events);
    let scratch = with_calls();
    let seen = until("grep -q leaf lines");
    scratch.ok(&format!("ferf record -o - sh -c 'echo noise; until test -e enough; do ./calls; done' | ferf script > lines & {seen}; cp lines early; touch enough; wait"));
    assert!(scratch.out("cat early").contains("leaf"));
}
