//! The flags that choose which PMUs count, and which rows are shown.

use ferf_testkit::needs;
use ferf_testkit::output::counts;

use super::{same_table, values};
use crate::with_machines;

#[test]
fn only_the_chosen_core_type_counts() {
    needs!(Perf);
    let scratch = with_machines();
    for flags in ["--cputype atom", "--cputype cpu_core", "--pmu-filter cpu_atom"] {
        same_table(
            &scratch,
            "on hybrid",
            &format!("{flags} -x, -e cycles,mem-stores,cpu_core/branches/ true"),
        );
    }
    let names = |flags: &str| {
        let log = scratch.ok(&format!("on hybrid ferf stat -x';' {flags} true")).err;
        counts(&log).iter().map(|row| row[2].to_owned()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        names("-e '{cycles,instructions}',cs --cputype atom"),
        "cpu_atom/cycles/ cpu_atom/instructions/ cs"
    );
    for flags in ["--cputype atom", "--cputype atom -M insn_per_cycle", "--cputype atom -C 0-3"] {
        let names = names(flags);
        assert!(names.contains("instructions") && !names.contains("cpu_core"), "{flags}: {names}");
    }
    scratch.fails("on hybrid ferf stat --cputype big true", 129, "use one of cpu_atom, cpu_core");
    scratch.fails("on hybrid ferf stat --cputype atom -e slots true", 129, "which --cputype atom leaves out");
}

#[test]
fn only_the_chosen_instances_of_a_pmu_count() {
    needs!(Perf);
    let scratch = with_machines();
    for events in ["cas_count_read", "imc/cas_count_write/", "uncore_imc_0/cas_count_write/"] {
        same_table(&scratch, "on intel", &format!("--pmu-filter imc_1 -x, -e {events} true"));
    }
    let count = |flags: &str| {
        let row = values(&scratch, &format!("on intel ferf stat -x';' {flags} true")).remove(0);
        row.split(' ').next().unwrap().to_owned()
    };
    assert_eq!(count("--pmu-filter 'imc_[1-9]' -e cas_count_read"), count("-e uncore_imc_1/cas_count_read/"));
    assert_ne!(count("--pmu-filter imc_1 -e cas_count_read"), count("-e cas_count_read"));
    scratch.fails("on intel ferf stat --pmu-filter imc_7 -e cs true", 129, "no PMU has that name");
    scratch.fails(
        "on intel ferf stat --pmu-filter imc_1 -e cycles true",
        129,
        "which --pmu-filter imc_1 leaves out",
    );
}

#[test]
fn a_zero_is_hidden_and_an_unknown_count_is_not() {
    let scratch = with_machines();
    let line = "ferf stat -x';' -e page-faults:u,emulation-faults:u";
    let names =
        |line: &str| counts(&scratch.ok(line).err).iter().map(|row| row[2].to_owned()).collect::<Vec<_>>();
    let unknown = "PMU_SHARE=0 on amd ferf stat -x';' --hide-zero-events -e cycles,bus-cycles true";
    assert_eq!(names(unknown), ["cycles", "bus-cycles"]);
    needs!(Events);
    assert_eq!(names(&format!("{line} record -o x true")), ["page-faults:u", "emulation-faults:u"]);
    assert_eq!(names(&format!("{line} --hide-zero-events true")), ["page-faults:u"]);
    assert_eq!(names("ferf stat report -x';' -i x --hide-zero-events"), ["page-faults:u"]);
}

#[test]
fn the_way_that_counters_are_read_does_not_change_the_counts() {
    let scratch = with_machines();
    let line = "on amd ferf stat -x';' -A -C 0-3 -e '{cycles,instructions}',cs";
    let plain = scratch.ok(&format!("{line} true")).err;
    for flags in ["--affinity", "--no-affinity", "--bpf-counters", "--bpf-counters --bpf-attr-map map"] {
        assert_eq!(scratch.ok(&format!("{line} {flags} true")).err, plain, "{flags}");
    }
    let named = |letters| scratch.ok(&format!("on amd ferf stat -x, -e cycles/name=a/{letters} true")).err;
    assert_eq!(named("bu"), named("u"));
    let allowed = "grep Cpus_allowed_list /proc/self/status";
    assert_eq!(scratch.out(&format!("{line} --affinity -r 2 {allowed}")), scratch.out(allowed).repeat(2));
}

#[test]
fn a_pipe_goes_by_that_name() {
    let scratch = with_machines();
    let title = scratch.ok("on amd ferf stat record -e cs -o - true | ferf stat report -i -").err;
    assert!(title.contains("stats for 'pipe':"), "{title}");
}
