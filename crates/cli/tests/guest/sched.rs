//! `sched` on a real kernel.

mod stats;
mod waits;

use ferf_testkit::needs;
use ferf_testkit::output::{cells, line_with};

use crate::recorded_for_host;

#[test]
fn known_sleeps_show_in_ferfs_recording_and_perf_reads_the_same_from_it() {
    needs!(Guest, Perf);
    let host = recorded_for_host("ferf sched record -g ./demands naps 5");
    let ours = host.out("ferf sched timehist --state");
    // Its first turns can be under the name of its process.
    let ids = &ours[ours.find("napper[").unwrap() + "napper".len()..];
    let ids = &ids[..=ids.find(']').unwrap()];
    let naps: Vec<Vec<&str>> = ours
        .lines()
        .filter(|line| line.contains(ids))
        .map(|line| line.split_whitespace().collect())
        .collect();
    let sleeps = naps.windows(2).filter(|turns| turns[0][6..8] == ["S", "do_nanosleep"]);
    let sleeps: Vec<f64> = sleeps.map(|turns| turns[1][3].parse().unwrap()).collect();
    // The timer starts before the switch, and a busy host can stop the guest in between.
    assert!(sleeps.len() <= 5 && sleeps.iter().filter(|&&ms| ms > 19.0).count() >= 3, "{ours}");
    let latency = host.out("ferf sched latency");
    assert_eq!(cells(&latency, "napper:")[2], naps.len().to_string());

    // perf forgets a thread once it starts to exit, and the long name of a kworker widens its column.
    let [ours, theirs] =
        ["ferf", "perf"].map(|tool| host.out(&format!("{tool} sched timehist -wMVn --no-call-graph")));
    assert_eq!(ours.lines().count(), theirs.lines().count());
    let is_comparable = |line: &str| [" :", "[-1", "kworker/"].iter().all(|sign| !line.contains(sign));
    let (mut compared, mut has_early_wakeup) = (0, false);
    for lines in ours.lines().zip(theirs.lines()).filter(|(_, line)| is_comparable(line)) {
        let [ours, theirs] = [lines.0, lines.1].map(|line| Vec::from_iter(line.split_whitespace()));
        match (&ours[..], &theirs[..]) {
            _ if ours == theirs => compared += 1,
            // perf has no wait for a thread's last turn, and no delay if it was woken just before it left its CPU.
            (
                [_, _, "s", task, wait, delay, rest @ ..],
                [_, _, "s", _, their_wait, "0.000", their_rest @ ..],
            ) => {
                assert!(
                    rest == their_rest && (*their_wait == "0.000" || [wait, delay] == [their_wait; 2]),
                    "{lines:?}"
                );
                has_early_wakeup |= task.ends_with(ids) && *their_wait != "0.000";
            }
            _ => panic!("{lines:?}"),
        }
    }
    assert!(2 * compared > ours.lines().count(), "{ours}");
    assert_eq!(host.out("ferf sched map --compact"), host.out("perf sched map --compact"));

    let theirs = host.out("perf sched latency");
    assert_eq!(cells(&latency, "napper:")[1], cells(&theirs, "napper:")[1]);
    assert!(
        has_early_wakeup || line_with(&latency, "napper:").starts_with(&line_with(&theirs, "napper:")),
        "{latency}{theirs}"
    );
    assert!(host.out("timeout 100 ferf sched replay -r 1").contains(" napper:"));
}

#[test]
fn a_ring_that_overflows_is_reported() {
    needs!(Guest);
    // The recorder stands still, so its rings of one page fill up.
    let guest = crate::guest(&["demands.c"]);
    guest.ok("ferf sched record -m 1 sh -c 'kill -STOP $PPID; ./demands turns 200; kill -CONT $PPID; ./demands naps 5'");
    let err = guest.ok("ferf sched latency").err;
    assert!(
        err.contains("samples were lost") && err.contains("because events were lost or not recorded"),
        "{err}"
    );
}

#[test]
#[ignore = "perf starts slowly in the guest"]
fn ferf_records_the_events_that_perf_does() {
    needs!(Guest);
    let guest = crate::guest(&[]);
    for line in [
        "sched record",
        "kmem record",
        "kmem --page record",
        "kmem --slab --page record",
        "lock record",
        "kwork record",
        "kwork -k sched,irq record",
    ] {
        let [ours, theirs] = ["ferf", "perf"]
            .map(|tool| guest.out(&format!("{tool} {line} true && ferf evlist | grep -v dummy")));
        assert_eq!(ours, theirs, "{line}");
    }
}
