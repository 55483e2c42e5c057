//! `sched stats` on a real kernel, whose sysctl it must put back.

use ferf_testkit::output::line_with;
use ferf_testkit::{needs, until};

use crate::{AS_USER, OWN, guest};

const SYSCTL: &str = "/proc/sys/kernel/sched_schedstats";

/// Returns whether two rows differ only by 0.01 in the mean at their ends. perf divides in `long double`, so it can round a
/// tie such as 119 / 40 the other way.
fn differ_by_rounding(ours: &str, theirs: &str) -> bool {
    let split = |row: &str| {
        let (start, mean) = row.trim_end_matches(" $").rsplit_once(' ')?;
        Some((start.trim_end().to_owned(), mean.parse::<f64>().ok()?))
    };
    split(ours).zip(split(theirs)).is_some_and(|(a, b)| a.0 == b.0 && (a.1 - b.1).abs() < 0.011)
}

#[test]
fn known_sleeps_are_counted_and_each_tool_reads_the_others_file() {
    needs!(Guest, Perf);
    let guest = guest(&["demands.c"]);
    for tool in ["ferf", "perf"] {
        guest.ok(&format!("{tool} sched stats record ./demands naps 20"));
        let report = guest.out("ferf sched stats report");
        let of_perf = guest.out("perf sched stats report");
        assert_eq!(report.lines().count(), of_perf.lines().count(), "{report}{of_perf}");
        for (ours, theirs) in report.lines().zip(of_perf.lines()) {
            assert!(ours == theirs || differ_by_rounding(ours, theirs), "\n{ours}\n{theirs}");
        }
        let counts = report.lines().filter(|line| line.starts_with("sched_count")).skip(1);
        assert!(
            counts.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum::<u64>() >= 40,
            "{report}"
        );
    }
    assert!(line_with(&guest.out("ferf sched stats -C 1 true"), "DOMAIN_CPUS").starts_with("CPU: 1 |"));
}

#[test]
fn the_sysctl_is_put_back_however_the_run_ends() {
    needs!(Guest);
    let guest = guest(&[]);
    let [is_off, is_on] = [0, 1].map(|value| until(&format!("grep -q {value} {SYSCTL}")));
    let states = guest.out(&format!(
        "ferf sched stats record -o perf.data cat {SYSCTL}; cat {SYSCTL}
         ferf sched stats record -o perf.data nonesuch; cat {SYSCTL}
         ferf sched stats record -o stopped & {is_on}; kill -TERM $!; wait $!; cat {SYSCTL}
         ferf sched stats sh -c 'kill -KILL $PPID'; {is_off}
         echo 1 > {SYSCTL}; ferf sched stats true > /dev/null; cat {SYSCTL}; echo 0 > {SYSCTL}"
    ));
    assert_eq!(states, "1\n0\n0\n0\n1\n");
    guest.ok("ferf sched stats diff perf.data stopped && test ! -e perf.data.old");
    guest.fails(&format!("{OWN} {AS_USER} ./own sched stats true"), 255, "sysctl kernel.sched_schedstats=1");
}
