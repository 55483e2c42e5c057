//! `data convert` on a real kernel's tracepoints.

use ferf_testkit::converted::{perfetto, same_ctf};
use ferf_testkit::needs;
use ferf_testkit::output::cells;

use crate::recorded_for_host;

#[test]
#[ignore = "it needs Perfetto"]
fn switches_and_syscalls_reach_babeltrace2_and_perfetto() {
    needs!(Guest, OldPerf, Consumers, Program("babeltrace2"));
    let host = recorded_for_host("ferf sched record -k 1 -e 'raw_syscalls:*' ./demands naps 5");
    assert!(same_ctf(&host, "--all --tod").contains("next_comm = \"napper\""));
    let rows = perfetto(
        &host,
        "",
        &[
            "SELECT COUNT(*) FROM sched JOIN thread USING (utid) WHERE name = 'napper'",
            "SELECT COUNT(*) FROM slice s JOIN thread_track t ON t.id = track_id JOIN thread USING (utid)
             WHERE thread.name = 'napper' AND s.name = 'clock_nanosleep' AND dur >= 20e6",
        ],
    );
    assert_eq!(rows, [&cells(&host.out("ferf sched latency"), "napper:")[2], "5"]);
}
