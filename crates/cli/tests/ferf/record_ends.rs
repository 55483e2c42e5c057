//! `record`: every way that it can end.

use std::os::unix::process::ExitStatusExt;

use ferf_testkit::{Scratch, needs};

use crate::{count, scratch, until, with_calls};

#[test]
fn the_workloads_status_or_signal_passes_through() {
    needs!(Events);
    let scratch = scratch();
    assert_eq!(scratch.run("ferf record -o x sh -c 'exit 42'").status.code(), Some(42));
    assert_eq!(
        scratch.run("ulimit -c 0; exec ferf record -o x sh -c 'kill -SEGV $$'").status.signal(),
        Some(libc::SIGSEGV)
    );
    assert_eq!(scratch.ok("ferf evlist -i x").err, "");
}

#[test]
fn the_workload_starts_as_it_would_without_ferf() {
    needs!(Events);
    let (scratch, show) =
        (scratch(), "sh -c 'grep -E \"^Sig(Blk|Ign)\" /proc/self/status; ulimit -n; ls /proc/self/fd'");
    assert_eq!(
        scratch.out(&format!("ulimit -Sn 200; ferf record -o x {show}")),
        scratch.out(&format!("ulimit -Sn 200; {show}"))
    );
}

#[test]
fn a_signal_finishes_the_file_and_then_ends_ferf() {
    needs!(Perf);
    let scratch = with_calls();
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let ran = scratch.run(&format!(
            "exec ferf record -o x sh -c './calls tree 50; kill -{signal} $PPID; exec sleep 60'"
        ));
        assert_eq!(ran.status.signal(), Some(signal));
        assert!(count(&scratch, "perf", "x") > 50);
        assert!(scratch.out("perf report --header-only -i x").contains("time of last sample"));
    }
}

#[test]
fn under_nohup_a_hang_up_changes_nothing() {
    needs!(Events);
    assert_eq!(
        scratch().run("nohup ferf record -o x sh -c 'kill -HUP $PPID; sleep 0.3; exit 7'").status.code(),
        Some(7)
    );
}

#[test]
fn a_mistyped_command_destroys_nothing() {
    needs!(Events);
    let scratch = scratch();
    scratch.ok("echo newer > x; echo older > x.old");
    scratch.fails("ferf record -o x no-such-program", 255, "cannot run `no-such-program`");
    scratch.fails("ferf record -o absent/x touch ran", 255, "cannot create absent/x");
    assert_eq!(scratch.out("ls -A; cat x x.old"), "bin\nx\nx.old\nnewer\nolder\n");
    assert_eq!(scratch.out("ferf record -N -o x true; cat x.old; stat -c %a x"), "newer\n600\n");
}

/// Both tools open `x` and find the same samples, and ferf says that it is unfinished. Returns their times.
#[track_caller]
fn unfinished_times(scratch: &Scratch) -> Vec<f64> {
    let ran = scratch.ok("ferf script -G -F time -i x");
    assert!(ran.err.contains("did not finish"), "{}", ran.err);
    assert_eq!(ran.out, scratch.out("perf script -G -F time -i x"));
    assert!(scratch.out("perf report --stdio -i x").contains("[.] leaf"));
    ran.out.lines().map(|line| line.trim().trim_end_matches(':').parse().unwrap()).collect()
}

const FORMS: [&str; 4] =
    ["-e cpu-clock", "-e cpu-clock -F 99", "-e cpu-clock -z -F 99", "-z -g -e cpu-clock,faults,cs"];

#[test]
fn kill_9_loses_less_than_the_last_second() {
    needs!(Perf);
    let scratch = with_calls();
    let _alone = crate::CPUS.lock();
    for flags in FORMS {
        let grown = until("ferf script -i x | grep leaf");
        let killed_at = scratch.out(&format!(
            "rm -f x enough; ferf record -k realtime {flags} -o x sh -c 'until test -e enough; do ./calls tree 30; done' > /dev/null 2>&1 &
             {grown}; sleep 1.2; date +%s.%N; kill -9 $!; touch enough; sleep 0.5"
        ));
        assert!(!unfinished_times(&scratch).is_empty());
        // On a busy machine the kernel can go a second without a sample at 99 Hz. Forks share the samples' ring.
        let last = scratch.out("ferf script -G -F time --show-task-events -i x | tail -n 1");
        let last: f64 = last.split(':').next().unwrap().trim().parse().unwrap();
        assert!(killed_at.trim().parse::<f64>().unwrap() - last < 1.0, "{flags}");
    }
}

#[test]
fn a_file_size_limit_leaves_a_readable_file_and_a_living_workload() {
    needs!(Perf);
    let scratch = with_calls();
    for (flags, kb) in [("-m 2", 40), ("-m 2 -z -g -e cpu-clock,faults", 12), ("-m 2 --aio", 40)] {
        let line = format!(
            "rm -f ended; ulimit -Sf {kb}; ferf record {flags} -o x sh -c './calls tree 800; touch ended'"
        );
        scratch.fails(&line, 255, "raise `ulimit -f`");
        assert!(unfinished_times(&scratch).len() > 100 && scratch.path("ended").exists());
    }
}

#[test]
fn a_full_disk_leaves_a_readable_file() {
    needs!(Perf, Root);
    let scratch = with_calls();
    // The small file system exists only in the test's own mount namespace.
    let inside = "mount -t tmpfs -o size=64k none small && ferf record -o small/x ./calls tree 1000; status=$?; cp small/x x; exit $status";
    scratch.fails(&format!("mkdir small; unshare -m sh -c '{inside}'"), 255, "No space left on device");
    assert!(unfinished_times(&scratch).len() > 500);
}
