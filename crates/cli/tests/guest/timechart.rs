//! `timechart record` on a real kernel.

use ferf_testkit::needs;

use crate::{guest, recorded_for_host};

#[test]
fn known_sleeps_are_drawn_with_their_stacks_and_perf_reads_the_recording() {
    needs!(Guest, Perf);
    let host = recorded_for_host("ferf timechart record -g ./demands naps 5");
    let svg = host.out("ferf timechart -p napper -o -");
    assert!(svg.matches(" napper running ").count() >= 5, "{svg}");
    assert!(svg.contains("..... [hidden] do_nanosleep\n") && svg.contains("Wakeup from interrupt"), "{svg}");
    assert!(host.out("perf timechart -n 1000 && cat output.svg").contains(" napper running "));
}

#[test]
fn known_bytes_are_counted_by_both_tools() {
    needs!(Guest, Perf);
    let guest = guest(&[]);
    guest.ok("ferf timechart record -I dd if=/dev/zero of=/dev/null bs=1M count=8");
    for tool in ["ferf", "perf"] {
        let svg = guest.out(&format!("{tool} timechart -p dd && cat output.svg"));
        assert!(svg.contains(" (16.0 Mbytes)<") && svg.contains("<title>fd=1 error=0 merges="), "{svg}");
    }
}
