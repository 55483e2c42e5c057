//! Probes with arm64's registers.

use ferf_testkit::{Board, needs};

use crate::guest;

#[test]
fn variables_are_fetched_from_a_program_and_from_the_kernel() {
    needs!(Arm64, Clang);
    let guest = guest(Board::PmuOff);
    // The markers' header is the same for every processor.
    guest.host().ok("mkdir sys; cp /usr/include/*/sys/sdt*.h sys/");
    guest.compile("probed.c", "-g -O2 -I.");
    let out = guest.out(
        "ferf record -q -o x -e 'uprobe:probed:walk a->b.c[2] step:u total,uprobe:probed:%walked,kprobe:do_group_exit exit_code' ./probed > /dev/null
         ferf script -i x -F trace | sed 's/^([^)]*) //'",
    );
    assert_eq!(out, "c=-3 step_u=3 total=41\narg1=552 arg2=1\nexit_code=0\n");
}
