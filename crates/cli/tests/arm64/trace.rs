//! `trace` with arm64's numbers and flags.

use ferf_testkit::syscalls::{LIST, listed};
use ferf_testkit::{Board, Scratch, needs};

#[test]
fn a_recording_from_arm64_reads_the_same_there_and_here() {
    needs!(Arm64);
    let guest = Scratch::new(env!("CARGO_BIN_EXE_ferf")).guest_on(Board::Pmu);
    guest.compile("syscalls.c", "");
    let there = guest
        .ok("ferf trace --string-limit 12 record -q -N -m 64 ./syscalls list && ferf trace -i perf.data")
        .err;
    guest.fetch("perf.data");
    let here = guest.host().ok("ferf trace -i perf.data").err;
    assert_eq!([listed(&there), listed(&here)], [LIST, LIST]);
}
