//! `sched stats` on a real kernel, whose sysctl it must put back.

use ferf_testkit::output::line_with;
use ferf_testkit::{needs, until};

use crate::{AS_USER, OWN, guest};

const SYSCTL: &str = "/proc/sys/kernel/sched_schedstats";

#[test]
fn known_sleeps_are_counted_and_each_tool_reads_the_others_file() {
    needs!(Guest, Perf);
    let guest = guest(&["demands.c"]);
    for tool in ["ferf", "perf"] {
        guest.ok(&format!("{tool} sched stats record ./demands naps 20"));
        let report = guest.out("ferf sched stats report");
        assert_eq!(report, guest.out("perf sched stats report"));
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
