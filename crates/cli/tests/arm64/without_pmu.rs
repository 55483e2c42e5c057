//! Machines whose kernel found no PMU.

use ferf_testkit::output::counts;
use ferf_testkit::{Board, needs};

use crate::guest;

fn software_events_stand_in(board: Board) {
    let guest = guest(board);
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        guest.ok(&format!("{tool} stat -x';' -e task-clock,faults:u,cycles,instructions ./loop 1000000")).err
    });
    let (ferf, perf) = (counts(&ferf), counts(&perf));
    assert!(
        ferf[..2].iter().all(|row| row[0].parse::<f64>().unwrap() > 0.0 && row[4] == "100.00"),
        "{ferf:?}"
    );
    assert_eq!([ferf[1][0], ferf[2][0], ferf[3][0]], [perf[1][0], "<not supported>", "<not supported>"]);
    let table = guest.ok("ferf stat true").err;
    let reason =
        table.lines().find(|line| line.starts_with("# branch-misses, branches, cpu-cycles, instructions"));
    assert!(reason.is_some_and(|reason| reason.contains("Fix: ")), "{table}");
    assert!(!guest.out("ferf list --raw-dump hw sw").contains("cycles"));

    guest.ok("ferf record -N -o x ./calls tree 200");
    assert_eq!(guest.out("ferf evlist -i x"), "cpu-clock\n");
    assert!(guest.out("ferf script -i x -F ip,sym").contains(" leaf\n"));
    guest.fails("ferf record -e instructions -o y true", 255, "instructions");
}

#[test]
fn software_events_stand_in_where_the_pmu_is_off() {
    needs!(Arm64);
    software_events_stand_in(Board::PmuOff);
}

#[test]
fn software_events_stand_in_on_a_board_whose_tree_lacks_the_pmu() {
    needs!(Arm64);
    software_events_stand_in(Board::NoPmuNode);
}
