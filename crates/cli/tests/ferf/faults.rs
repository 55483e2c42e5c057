//! What goes wrong around ferf while it runs. `record_ends` has full disks and failed writes.

use ferf_testkit::needs;

use crate::{WRITES, count, json_rows, samples_of, scratch, until, with_calls, with_watched};

/// Kills recorders at seeded moments from their start to their end. Each follows a whole recording to the same name.
fn kill_at_random(times: u64) {
    let scratch = with_calls();
    scratch.ok("ferf record -q -e cpu-clock -o earlier ./calls tree 20");
    let mut outcomes = [0; 3];
    for run in 0..times {
        let flags = ["", "-z", "--aio -g", "--call-graph unwind"][run as usize % 4];
        // A third of them fall into the start.
        let fraction = (run as f64 * 0.618_034).fract();
        let seconds = fraction * if run % 3 == 0 { 0.03 } else { 0.5 };
        // The workload holds the pipe, so the line ends only when that has.
        scratch.ok(&format!(
            "rm -f x.old; cp earlier x; {{ ferf record -q -m 4 -e cpu-clock {flags} -o x ./calls tree 300 &
             sleep {seconds}; kill -9 $!; wait; }} 2>&1 | cat"
        ));
        let case = format!("{flags} after {seconds} s");
        let is_earlier = |name| scratch.run(&format!("cmp earlier {name}")).status.success();
        if is_earlier("x") || !scratch.path("x").exists() {
            assert!(is_earlier("x") || is_earlier("x.old"), "{case}");
            outcomes[0] += 1;
            continue;
        }
        assert!(is_earlier("x.old"), "{case}");
        let read = scratch.ok("ferf script -G -F tid,time -i x");
        assert_eq!(read.out, scratch.out("perf script -G -F tid,time -i x"), "{case}");
        let unfinished = read.err.contains("did not finish");
        assert!(unfinished || read.out.lines().count() > 300, "{case}");
        outcomes[1 + usize::from(unfinished && !read.out.is_empty())] += 1;
    }
    assert!(outcomes[0] > 0 && outcomes[2] > 0, "{outcomes:?}");
    // No recorder has left the cache locked, or half a file in it.
    scratch.ok("ferf record -q -e cpu-clock -o x ./calls tree 20; mv calls gone");
    assert!(samples_of(&json_rows(&scratch, "-i x"), "symbol", "leaf") > 10);
}

#[test]
fn kill_9_at_any_moment_leaves_both_recordings_readable() {
    needs!(Perf);
    kill_at_random(10);
}

#[test]
#[ignore = "slow"]
fn kill_9_at_a_hundred_moments_does() {
    needs!(Perf);
    kill_at_random(100);
}

#[test]
fn a_closed_pipe_is_named_and_the_workload_lives() {
    needs!(Events);
    let scratch = with_calls();
    let workload = "sh -c 'rm -f ended; touch started; ./calls tree 500; touch ended'";
    let reader = format!("{{ {}; rm started; }}", until("test -e started"));
    for line in [
        format!("ferf record -m 2 -o - {workload} | {reader}"),
        format!("ferf stat -I 10 --log-fd 1 {workload} | {reader}"),
    ] {
        scratch.fails(&line, 255, "Broken pipe");
        assert!(scratch.path("ended").exists(), "{line}");
    }
    scratch.fails(&format!("ferf stat -I 10 -o /dev/full {workload}"), 255, "No space left");
    assert!(scratch.path("ended").exists());
}

#[test]
fn a_target_that_exits_while_ferf_attaches_is_named() {
    needs!(Events);
    let scratch = scratch();
    for (step, command) in (0..24).zip(["record -o x", "stat"].into_iter().cycle()) {
        let seconds = f64::from(step).powi(2) * 1e-4;
        let ran = scratch.run(&format!("rm -f x; sleep {seconds} & timeout 60 ferf {command} -p $!"));
        if !ran.status.success() {
            let named = ["exited before it could be watched", "there is no process"];
            assert!(
                ran.status.code() == Some(255) && named.iter().any(|words| ran.err.contains(words)),
                "{ran:?}"
            );
            assert!(!scratch.path("x").exists());
        } else if command != "stat" {
            scratch.ok("ferf report --stats -i x");
        }
    }
}

#[test]
fn each_of_five_thousand_threads_is_sampled_once() {
    needs!(Perf, ManyFiles);
    let (scratch, _alone) = (with_watched("crowds"), crate::CPUS.lock());
    scratch.ok(&format!(
        "mkfifo go; taskset -c 0 ./crowds threads 5000 < go > ready & exec 3> go; program=$!; {}
         ferf record -e {WRITES} -C 0 -m 512 -o x -p $program 3>&- & {}; exec 3>&-; wait $!",
        until("test -s ready"),
        until("test -s x")
    ));
    for tool in ["ferf", "perf"] {
        assert_eq!(scratch.out(&format!("{tool} script -F tid -i x | sort | uniq -u | wc -l")), "5000\n");
    }
}

#[test]
fn in_a_fork_storm_each_sample_is_there_or_is_said_to_be_lost() {
    needs!(Perf);
    let (scratch, _alone) = (with_watched("crowds"), crate::CPUS.lock());
    scratch.ok(&format!("ferf record -e {WRITES} -m 512 -o x ./crowds forks 4000"));
    assert_eq!(samples_of(&json_rows(&scratch, "-s comm,sym -i x"), "symbol", "forks"), 4000);
    // The recorder stands still through most of the storm.
    let storm = "sh -c 'kill -STOP $PPID; ./crowds forks 1000; kill -CONT $PPID; ./crowds forks 10'";
    let said = scratch.ok(&format!("ferf record -e {WRITES} -m 1 -o y {storm} & wait -f $!")).err;
    assert!(count(&scratch, "ferf", "y") < 1010 && said.contains("lost"), "{said}");
    assert!(scratch.ok("ferf report -i y").err.contains("lost"));
}

/// Makes `change` while `script` waits for its reader, and returns how that ends.
fn change_while_reading(change: &str) -> ferf_testkit::Ran {
    let scratch = with_calls();
    scratch.ok("ferf record -q -N -g -F 20000 -e cpu-clock:u -o x ./calls tree 600");
    let fields = "comm,tid,time,event,ip,sym,symoff,dso,srcline";
    scratch
        .run(&format!("RAYON_NUM_THREADS=1 ferf script -F {fields} -i x | {{ head -c 1; {change}; wc -c; }}"))
}

#[test]
fn a_file_that_is_cut_while_it_is_read_is_named() {
    needs!(Events);
    for change in [": > calls", "cat /bin/true > calls"] {
        let ran = change_while_reading(change);
        assert!(ran.status.success() && ran.err.contains("calls was cut or rewritten"), "{ran:?}");
    }
    let ran = change_while_reading(": > x");
    assert!(ran.status.code() == Some(255) && ran.err.contains("x was cut"), "{ran:?}");
    let ran = change_while_reading("cp /bin/true new; mv new calls; mv x y");
    assert!(ran.status.success() && !ran.err.contains("cut"), "{ran:?}");
}

#[test]
fn a_program_that_is_cut_while_its_stacks_are_unwound_costs_no_sample() {
    needs!(Events);
    let scratch = with_calls();
    let workload =
        "sh -c './calls tree 400; ./calls outside 50; : > calls; cp other later; ./later tree 100'";
    scratch.ok(&format!("cp calls other; ferf record -e cpu-clock:u --call-graph unwind -o x {workload}"));
    let rows = json_rows(&scratch, "-s comm -i x");
    assert!(samples_of(&rows, "comm", "calls") > 800 && samples_of(&rows, "comm", "later") > 200, "{rows:?}");
}

#[test]
fn with_few_open_files_a_command_works_or_names_the_limit() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("ferf record -q -e cpu-clock:u -o x ./calls tree 20");
    let mut wrong = Vec::new();
    for line in [
        "stat ./calls tree 1",
        "record -o y ./calls tree 5",
        "report -i x",
        "script -i x",
        "inject -b -i x -o z",
        "flame --folded -i x -o folded",
    ] {
        for limit in 4..=16 {
            let ran = scratch.run(&format!("ulimit -n {limit}; exec ferf {line}"));
            let whole = ran.status.success() && (ran.out.is_empty() || ran.out.contains("leaf"));
            if ran.status.code().is_none_or(|code| code == 101) || !(whole || ran.err.contains("ulimit -n")) {
                wrong.push(format!("{line} with {limit}: {}: {}", ran.status, ran.err));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
