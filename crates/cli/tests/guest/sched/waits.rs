//! `inject --sched-stat`.

use ferf_testkit::needs;

use crate::recorded_for_host;

#[test]
fn each_sleep_weighs_the_switch_that_began_it_as_in_perf() {
    needs!(Guest, Perf);
    let host = recorded_for_host(
        "sysctl -q kernel.sched_schedstats=1
         ferf record -a -g -e sched:sched_stat_sleep,sched:sched_switch,sched:sched_process_exit ./demands naps 5
         sysctl -q kernel.sched_schedstats=0",
    );
    host.ok("for tool in ferf perf; do $tool inject -s -i perf.data -o by-$tool; done");
    let naps = |file: &str| {
        host.out(&format!("ferf script -i {file} --comms napper --ns -F tid,time,period,event,ip,sym"))
    };
    let merged = naps("by-ferf");
    assert_eq!(merged, naps("by-perf"));
    let sleeps = merged.split("\n\n").filter(|sample| sample.contains("do_nanosleep"));
    let lengths = Vec::from_iter(sleeps.map(|sample| sample.split_whitespace().nth(2).unwrap()));
    let reported = host.out("ferf script -G -F trace:trace | grep 'comm=napper .*delay='");
    assert!(!lengths.is_empty(), "{merged}");
    assert!(
        lengths.iter().all(|length| reported.contains(&format!("delay={length} "))),
        "{lengths:?}: {reported}"
    );
    let events = host.out("perf script -i by-ferf -G -F event | sort -u");
    assert_eq!(events.trim(), "sched:sched_switch:");
}
