//! `stat` and `list` on the emulated PMU.

use ferf_testkit::output::{bare_attrs, counts};
use ferf_testkit::{Board, Scratch, needs};

use crate::{INSTRUCTIONS, LOOP, assert_near, guest};

/// Returns each event's count, and its running share in percent.
#[track_caller]
fn counted(guest: &Scratch, tool: &str, arguments: &str) -> Vec<(f64, f64)> {
    let log = guest.ok(&format!("{tool} stat -x';' {arguments}")).err;
    let number = |field: &str| field.parse().unwrap_or_else(|_| panic!("{log}"));
    counts(&log).iter().filter(|row| !row[0].is_empty()).map(|row| (number(row[0]), number(row[4]))).collect()
}

/// Returns the event that any of the six general counters can count, `times` times.
fn instructions(times: usize) -> String {
    vec!["instructions:u"; times].join(",")
}

#[test]
fn instructions_and_cycles_are_exact_under_every_name() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    let events = "-e instructions:u,inst_retired:u,'armv8_*/inst_retired/u',r8:u,cycles:u,cpu_cycles:u";
    let [short, long] =
        [10_000_000, 35_000_001].map(|rounds| counted(&guest, "ferf", &format!("{events} ./loop {rounds}")));
    let differences: Vec<_> =
        short.iter().zip(&long).map(|(short, long)| (long.0 - short.0, long.1)).collect();
    assert_eq!(differences, [(50_000_002.0, 100.0); 6]);
    assert_eq!(counted(&guest, "perf", "-e instructions:u ./loop 10000000"), short[..1]);
}

#[test]
fn user_space_and_the_kernel_add_up_to_the_whole() {
    needs!(Arm64);
    let events = "-e '{instructions,instructions:u,instructions:k}'";
    let rows = counted(&guest(Board::Pmu), "ferf", &format!("{events} ./calls outside 20"));
    assert!(rows[1].0 > 0.0 && rows[2].0 > rows[1].0, "{rows:?}");
    assert_near(rows[1].0 + rows[2].0, rows[0].0, 0.01);
}

#[test]
fn the_default_table_has_counts_derived_values_and_a_reason_for_the_rest() {
    needs!(Arm64);
    let table = guest(Board::Pmu).ok(&format!("ferf stat {LOOP}")).err;
    let derived = |unit: &str| -> f64 {
        let (before, _) = table.split_once(unit).unwrap_or_else(|| panic!("{table}"));
        before.split_whitespace().last().unwrap().parse().unwrap()
    };
    assert_near(derived("GHz"), 1.0, 1.0);
    assert_eq!(derived("instructions  insn_per_cycle"), 1.0);
    assert_near(derived("msec task-clock"), INSTRUCTIONS / 1e6, 5.0);
    assert!(!table.contains("<not supported>"), "{table}");
    assert!(
        table.contains("# branch-misses") && table.contains(": not supported: this CPU has no counter"),
        "{table}"
    );
}

#[test]
fn a_group_of_seven_fits_and_an_eighth_event_is_told_why_it_does_not() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    let seven = format!("cycles:u,{}", instructions(6));
    let rows = counted(&guest, "ferf", &format!("-e '{{{seven}}}' {LOOP}"));
    assert_eq!(rows, [(rows[0].0, 100.0); 7]);
    assert_near(rows[0].0, INSTRUCTIONS, 0.001);
    let table = guest.ok(&format!("ferf stat -e '{{{seven},r8:u}}' {LOOP}")).err;
    assert_eq!(table.matches(&format!(" {} ", rows[0].0)).count(), 7, "{table}");
    let reason = "# r8:u: not supported: its group has more events than the PMU has counters";
    assert!(table.contains(reason), "{table}");
}

#[test]
fn a_weak_group_that_does_not_fit_takes_turns() {
    needs!(Arm64);
    let rows = counted(&guest(Board::Pmu), "ferf", &format!("-e '{{{}}}:W' {LOOP}", instructions(8)));
    assert_eq!(rows.len(), 8);
    for (count, share) in rows {
        assert_near(count, INSTRUCTIONS, 3.0);
        assert_near(share, 75.0, 15.0);
    }
}

#[test]
fn twelve_events_on_six_counters_are_estimated_and_software_events_are_not() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    let faults = counted(&guest, "ferf", &format!("-e faults:u {LOOP}"));
    let arguments = format!("-e faults:u,{} {LOOP}", instructions(12));
    for tool in ["ferf", "perf"] {
        let rows = counted(&guest, tool, &arguments);
        assert_eq!((rows.len(), rows[0]), (13, (faults[0].0, 100.0)), "{tool}");
        for &(count, share) in &rows[1..] {
            assert_near(count, INSTRUCTIONS, 3.0);
            assert_near(share, 50.0, 15.0);
        }
    }
    let raw = counted(&guest, "ferf", &format!("--no-scale {arguments}"));
    raw[1..].iter().for_each(|&(count, share)| assert_near(count, INSTRUCTIONS * share / 100.0, 3.0));
    // Six counters were busy at every moment.
    assert_near(raw[1..].iter().map(|row| row.0).sum(), 6.0 * INSTRUCTIONS, 0.001);
    let table = guest.ok(&format!("ferf stat {arguments}")).err;
    assert_eq!(table.lines().filter(|row| row.ends_with("%)")).count(), 12, "{table}");
    assert!(table.contains("# instructions:u: estimated: "), "{table}");
}

#[test]
fn groups_take_turns_whole_and_a_pinned_event_takes_none() {
    needs!(Arm64);
    let four = instructions(4);
    let events = format!("-e 'instructions:uD,{{{four}}},{{{four},faults:u}}'");
    let rows = counted(&guest(Board::Pmu), "ferf", &format!("{events} {LOOP}"));
    assert_near(rows[0].0, INSTRUCTIONS, 0.001);
    assert_eq!(rows[0].1, 100.0);
    for group in [&rows[1..5], &rows[5..9]] {
        assert_eq!(group, [group[0]; 4]);
        assert_near(group[0].0, INSTRUCTIONS, 3.0);
    }
    assert_near(rows[1].1 + rows[5].1, 100.0, 1.0);
    assert_eq!(rows[9].1, rows[5].1);
}

#[test]
fn a_group_that_pinned_events_leave_no_room_for_is_not_counted() {
    needs!(Arm64);
    let line = format!("ferf stat -e 'r8:uD,{{{}}}' {LOOP}", instructions(6));
    let table = guest(Board::Pmu).ok(&line).err;
    assert_eq!(table.matches("<not counted>").count(), 6, "{table}");
    assert!(table.contains("# instructions:u: not counted: other events held the counters"), "{table}");
}

#[test]
fn repeats_agree_and_intervals_add_up() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    let once = counted(&guest, "ferf", &format!("-e instructions:u {LOOP}"))[0].0;
    let log = |flags: &str| guest.ok(&format!("ferf stat -x';' -e instructions:u {flags} {LOOP}")).err;
    assert_eq!(counts(&log("-r 3"))[0][..4], [&once.to_string(), "", "instructions:u", "0.00%"]);
    let parts: Vec<f64> = counts(&log("-I 20")).iter().filter_map(|row| row[1].parse().ok()).collect();
    assert!(parts.len() >= 5 && parts.iter().sum::<f64>() == once, "{parts:?}");
}

#[test]
fn the_attrs_equal_perfs() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    let events =
        "-e 'cycles,instructions:k,r11,inst_retired,armv8_pmuv3/event=0x8/u,{cycles,instructions}:u'";
    let [ferf, perf] =
        ["ferf", "perf"].map(|tool| bare_attrs(&guest.ok(&format!("{tool} stat -vv {events} ./loop 1")).err));
    assert_eq!((ferf.len(), &ferf), (7, &perf));
}

#[test]
fn list_has_the_events_that_the_pmu_counts() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    let [ferf, perf] = ["ferf", "perf"].map(|tool| guest.out(&format!("{tool} list --no-desc hw cache")));
    assert!(ferf.contains("\n  cpu-cycles\n") && ferf.contains("instructions") && !ferf.contains("branch"));
    assert_eq!(ferf, perf);
    let listed = guest.out("ferf list --raw-dump pmu");
    let named = guest.out("ls /sys/bus/event_source/devices/armv8*/events");
    let own = listed.split_whitespace().filter_map(|name| name.strip_prefix("armv8")?.split('/').nth(1));
    assert!(own.eq(named.lines()) && named.contains("inst_retired"), "{listed}");
}
