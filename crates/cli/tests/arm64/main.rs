//! ferf built for arm64, beside perf, on emulated machines with and without a PMU. See `ferf_testkit::Board`.

mod annotate;
mod doctor;
mod probe;
mod record;
mod stat;
mod trace;
mod unwinding;
mod without_pmu;

use ferf_testkit::{Board, Scratch};

/// Makes a directory on `board`, with the programs `loop` and `calls`.
fn guest(board: Board) -> Scratch {
    let guest = Scratch::new(env!("CARGO_BIN_EXE_ferf")).guest_on(board);
    guest.compile("loop.S", "-nostdlib -static");
    guest.compile("calls.c", "");
    guest
}

/// `LOOP` is a command of [`INSTRUCTIONS`] and about fifty more, each of which takes a cycle and a nanosecond on
/// `Board::Pmu`.
const LOOP: &str = "./loop 50000000";
const INSTRUCTIONS: f64 = 100e6;

#[track_caller]
fn assert_near(found: f64, expected: f64, percent: f64) {
    assert!(
        (found / expected - 1.0).abs() * 100.0 <= percent,
        "{found} is not within {percent}% of {expected}"
    );
}
