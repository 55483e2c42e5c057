//! The reasons that `doctor` and the other subcommands give on Arm.

use ferf_testkit::output::diagnoses;
use ferf_testkit::{Board, Scratch, needs};

use crate::guest;

/// Returns the findings without the topics that none of these machines has the hardware for.
fn found(guest: &Scratch, before: &str) -> Vec<String> {
    let mut all = diagnoses(&guest.out(&format!("{before} ferf doctor --json")));
    let absent = ["energy: ", "memory_sampling: ", "cache_monitoring: ", "hardware_tracing: "];
    all.retain(|diagnosis| !absent.iter().any(|topic| diagnosis.starts_with(topic)));
    all
}

const OF_COUNTERS: [&str; 4] = ["counting", "sampling", "precise_sampling", "branch_stacks"];

fn each(topics: &[&str], code: &str) -> Vec<String> {
    topics.iter().map(|topic| format!("{topic}: {code}")).collect()
}

#[test]
fn a_virtual_machine_and_a_board_without_a_pmu_are_told_apart() {
    needs!(Arm64);
    for (board, code, words, fix) in [
        (Board::PmuOff, "vm-no-pmu", "no PMU in this virtual machine", "pmu=on"),
        (Board::NoPmuNode, "dt-no-pmu", "the device tree has no PMU node", "add a `pmu` node"),
    ] {
        let guest = guest(board);
        assert_eq!(found(&guest, ""), each(&OF_COUNTERS, code));
        let table = guest.ok("ferf stat true").err;
        assert!(table.contains(words) && table.contains(fix) && table.contains("CPUs_utilized"), "{table}");
        assert!(guest.ok("ferf record -N -o x true").err.contains(words));
        guest.fails("ferf record -e instructions -o x true", 255, words);
    }
}

#[test]
fn a_node_that_yields_no_pmu_is_told_by_what_is_wrong_with_it() {
    needs!(Arm64);
    for (board, code) in [
        (Board::PmuNodeDisabled, "dt-pmu-disabled"),
        (Board::UnknownPmu, "no-pmu-driver"),
        (Board::MiswiredPmu, "pmu-probe-failed"),
    ] {
        assert_eq!(found(&guest(board), ""), each(&OF_COUNTERS, code));
    }
}

#[test]
fn a_pmu_without_an_interrupt_counts_and_cannot_sample() {
    needs!(Arm64);
    let guest = guest(Board::NoPmuInterrupt);
    assert_eq!(found(&guest, ""), each(&OF_COUNTERS[1..], "dt-pmu-no-interrupt"));
    assert!(guest.ok("ferf record -N -o x true").err.contains("the device tree gives the PMU no interrupt"));
}

#[test]
fn a_working_pmu_passes_its_checks() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    assert_eq!(found(&guest, ""), ["precise_sampling: no-precise", "branch_stacks: no-branch-stacks"]);
    let text = guest.out("ferf doctor --verify");
    assert!(text.contains("instructions         4000000   4000000  right"), "{text}");
    assert!(
        text.contains("cycles               2000000   4000000  right") && text.contains("1000  right"),
        "{text}"
    );
}

#[test]
fn a_program_that_holds_the_counters_is_named() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    let pinned = ["instructions:D"; 6].join(",");
    let held = format!(
        "rm -f on off; mkfifo on off; ferf stat --quiet -a -e {pinned} sh -c 'echo > on; read _ < off' &
         trap 'echo > off; wait' EXIT; read _ < on;"
    );
    assert_eq!(found(&guest, &held).last().unwrap(), "free_counters: counters-held");
    let table = guest.ok(&format!("{held} ferf stat -e instructions true")).err;
    assert!(table.contains("<not counted>") && table.contains("counters may be held by ferf ("), "{table}");
}

#[test]
fn after_the_hosts_fault_no_counter_is_started_unasked() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    let crashed =
        "trap 'dmesg -c > /dev/null' EXIT; echo 'Internal error: Oops - undefined instruction: 0' > /dev/kmsg
                   echo 'PC is at armv8pmu_read_counter+0x60/0xb8' > /dev/kmsg;";
    assert_eq!(found(&guest, crashed), each(&[&OF_COUNTERS[..], &["fault_free"]].concat(), "kvm-pmselr"));
    for command in ["stat", "record -o x", "top"] {
        guest.fails(
            &format!("{crashed} ferf {command} -e cycles true"),
            255,
            "21cbe3cc8a48 (Linux 4.10), or start the guest with `pmu=off`",
        );
    }
    let table = guest.ok(&format!("{crashed} ferf stat true")).err;
    assert!(
        table.contains("task-clock")
            && table.contains("hardware events are left out")
            && !table.contains("cycles"),
        "{table}"
    );
    assert_eq!(guest.out(&format!("{crashed} ferf record -N -o x true; ferf evlist -i x")), "cpu-clock\n");
    assert!(guest.out(&format!("{crashed} ferf doctor --verify")).contains("skipped: not without --force"));
    assert!(
        guest
            .ok(&format!("{crashed} ferf stat --force -M insn_per_cycle true"))
            .err
            .contains("insn_per_cycle")
    );
}
