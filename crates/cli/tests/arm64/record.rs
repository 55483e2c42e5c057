//! `record` on the emulated PMU, and reading what it wrote.

use ferf_testkit::output::{SEPARATOR, compare_reports, compare_scripts, counts};
use ferf_testkit::{Board, Scratch, needs};

use crate::{INSTRUCTIONS, LOOP, assert_near, guest};

/// Returns the period of each sample in the file `x`.
fn periods(guest: &Scratch) -> Vec<f64> {
    guest.out("ferf script -i x -F period").split_whitespace().map(|period| period.parse().unwrap()).collect()
}

/// Returns the functions of each sample under `main` in the file `x`, from the innermost outwards, once perf has been
/// seen to agree. In the dynamic loader, perf adds callers that are not there.
#[track_caller]
fn stacks(scratch: &Scratch) -> Vec<String> {
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        let script = scratch.out(&format!("{tool} script -i x -F ip,sym"));
        script.split_inclusive("\n\n").filter(|stack| stack.contains(" main\n")).collect::<String>()
    });
    compare_scripts(ferf.as_bytes(), perf.as_bytes()).unwrap_or_else(|difference| panic!("{difference}"));
    let names = |stack: &str| stack.split_whitespace().skip(1).step_by(2).collect::<Vec<_>>().join(" ");
    ferf.split("\n\n").map(names).filter(|stack| !stack.is_empty()).collect()
}

fn starting_with(stacks: &[String], start: &str) -> f64 {
    stacks.iter().filter(|stack| stack.starts_with(start)).count() as f64
}

#[test]
fn the_default_event_is_cycles_and_needs_no_fallback() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    let log = guest.ok(&format!("ferf record -N -o x {LOOP}")).err;
    assert!(log.lines().all(|line| line.starts_with("[ perf record: ")), "{log}");
    assert_eq!(guest.out("ferf evlist -F -i x"), "cycles: sample_freq=4000\n");
    assert!(periods(&guest).len() > 300);
}

#[test]
fn a_period_gives_one_sample_for_that_many_events() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    // QEMU sees the instruction counter overflow only at the next exception, which here is a tick 4 ms later.
    for (event, period) in [("cycles:u", 1e6), ("cpu_cycles:u", 250e3), ("instructions:u", 10e6)] {
        guest.ok(&format!("ferf record -N -o x -e {event} -c {period} ./loop 52560000"));
        assert_eq!(periods(&guest), vec![period; (105.12e6 / period) as usize], "{event}");
    }
}

#[test]
fn a_frequency_gives_that_many_samples_a_second() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    guest.ok("ferf record -N -o x -e cycles:u -F 500 ./loop 200000000");
    // The kernel starts with a period of one, and takes some ticks to settle.
    let periods = periods(&guest);
    assert_near(periods[periods.len() - 50..].iter().sum::<f64>() / 50.0, 1e9 / 500.0, 5.0);
    assert_near(periods.iter().sum(), 400e6, 5.0);
}

#[test]
fn a_sampling_leader_reads_its_groups_counters() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    guest.ok(&format!("ferf record -N -o x -e '{{cycles:u,instructions:u}}:S' -c 1000000 {LOOP}"));
    let [ferf, perf] = ["ferf", "perf"].map(|tool| guest.out(&format!("{tool} script -i x -F event,period")));
    assert_eq!(ferf, perf);
    for event in ["cycles:u", "instructions:u"] {
        let rows = ferf.lines().filter(|row| row.contains(event));
        assert_near(
            rows.map(|row| row.split_whitespace().next().unwrap().parse::<f64>().unwrap()).sum(),
            INSTRUCTIONS,
            1.01,
        );
    }
}

#[test]
fn call_chains_have_the_caller_of_a_leaf_with_or_without_a_frame() {
    needs!(Arm64);
    for flags in ["", "-mno-omit-leaf-frame-pointer", "-static", "-mbranch-protection=pac-ret+leaf"] {
        let guest = guest(Board::Pmu);
        guest.compile("calls.c", flags);
        guest.ok("ferf record -N -g -o x -e cycles:u -c 100003 ./calls tree 40");
        let stacks = stacks(&guest);
        let [heavy, light] = ["heavy", "light"]
            .map(|caller| starting_with(&stacks, &format!("leaf {caller} tree repeat main ")));
        assert_near(heavy / light, 3.0, 5.0);
        assert_eq!(heavy + light, starting_with(&stacks, "leaf "), "{flags}");
    }
}

#[test]
fn plt_stubs_libc_and_the_vdso_have_names_and_callers() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    guest.ok("ferf record -g -o x -e cycles:u -c 1009 ./calls outside 60");
    let stacks = stacks(&guest);
    for start in ["getppid@plt", "clock_gettime@plt", "getppid", "__kernel_clock_gettime clock_gettime"] {
        assert!(starting_with(&stacks, &format!("{start} outside repeat main ")) > 0.0, "{start}");
    }
}

#[test]
fn a_recording_has_the_kernels_names_here_and_on_another_architecture() {
    needs!(Arm64, Perf);
    let guest = guest(Board::Pmu);
    guest.ok("ferf record -g -o x -c 20011 ./calls outside 20 && tar cf cache.tar .debug");
    assert!(stacks(&guest).iter().any(|stack| stack.contains(" el0t_64_sync getppid outside repeat main ")));

    let host = guest.host();
    ["x", "cache.tar"].into_iter().for_each(|file| guest.fetch(file));
    host.ok("tar xf cache.tar");
    let script = "ferf script -i x -F comm,tid,period,event,ip,sym,symoff";
    assert_eq!(host.out(script), guest.out(script));
    let flags = format!("-i x --stdio --no-children -g none -n -t {SEPARATOR}");
    // Unless it is given the kernel's symbols, perf takes this machine's.
    let [ferf, perf] = [("ferf", ""), ("perf", "--kallsyms .debug/*kallsyms*/*/kallsyms")]
        .map(|(tool, kernel)| host.out(&format!("{tool} report {flags} {kernel}")));
    assert!(perf.contains("[k] el0_svc") && perf.contains("[.] getppid"), "{perf}");
    compare_reports(&ferf, &perf).unwrap_or_else(|difference| panic!("{difference}"));
}

#[test]
fn the_attrs_equal_perfs() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    for flags in
        ["-e cycles -g", "-e '{cycles,inst_retired}:S' -c 100000", "-e cycles:P,armv8_pmuv3/event=0x8/u"]
    {
        let [ferf, perf] = ["ferf record --no-clockid", "perf record"].map(|record| {
            guest.out(&format!("{record} -B -N --no-bpf-event {flags} -o x ./loop 1 && ferf evlist -v -i x"))
        });
        assert_eq!(ferf, perf.replace("size: 144", "size: 128"), "{flags}");
    }
}

#[test]
fn a_pmu_without_an_interrupt_counts_cycles_and_leaves_sampling_to_the_clock() {
    needs!(Arm64);
    let guest = guest(Board::NoPmuInterrupt);
    let log = guest.ok("ferf stat -x';' -e cycles ./loop 1000").err;
    assert!(counts(&log)[0][0].parse::<u64>().is_ok_and(|cycles| cycles > 0), "{log}");
    assert_eq!(guest.out("ferf record -N -o x ./loop 1000 && ferf evlist -i x"), "cpu-clock\n");
}

#[test]
fn a_static_build_says_why_it_cannot_load_a_filter() {
    needs!(Arm64);
    let line = "ferf record -N -o perf.data true && touch keep.so && ferf script --dlfilter ./keep.so";
    guest(Board::Pmu).fails(line, 255, "linked statically");
}
