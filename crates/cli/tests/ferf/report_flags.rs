//! The less usual flags, keys and fields of `report` and `script`.

use ferf_testkit::output::words;
use ferf_testkit::{Scratch, needs};

use crate::report::untied;
use crate::{PERF_RECORD, json_rows, same_output, samples_of, scratch, with_calls};

fn with_build() -> Scratch {
    let scratch = scratch();
    ferf_testkit::parallel::write(&scratch.path("perf.data"));
    scratch
}

/// Returns the words of each row of a report.
fn rows(scratch: &Scratch, flags: &str) -> Vec<String> {
    words(&scratch.out(&format!("ferf report --stdio -q {flags}")))
        .into_iter()
        .filter(|line| !line.is_empty())
        .collect()
}

#[test]
fn latency_divides_each_period_among_the_threads_that_ran() {
    let scratch = with_build();
    assert_eq!(
        rows(&scratch, "--latency -s comm")[..3],
        ["41.67% 50.00% cc1", "33.33% 20.00% make", "25.00% 30.00% cc22"]
    );
    assert_eq!(rows(&scratch, "-s parallelism")[..2], ["80.00% 66.67% 2", "20.00% 33.33% 1"]);
    assert_eq!(
        rows(&scratch, "--parallelism 2-8 --percentage relative -s comm")[..2],
        ["62.50% 62.50% cc1", "37.50% 37.50% cc22"]
    );
    assert_eq!(json_rows(&scratch, "--latency -s comm")[2]["counts"][0]["latency"], 25.0);
    // The column is left out where it would say nothing new.
    assert_eq!(rows(&scratch, "-s comm --time 0,0.001008"), ["100.00% make"]);
    untied().fails("ferf report --latency", 255, "record with --latency");
}

#[test]
fn columns_and_filters_of_the_machines_state_are_perfs() {
    needs!(Perf);
    let scratch = with_build();
    for flags in [
        "-s comm",
        "--latency -s comm",
        "-s latency,comm",
        "-s parallelism",
        "--parallelism 1 -s comm",
        "-H --latency -s parallelism,comm",
        "--show-cpu-utilization -n -s comm",
        "--showcpuutilization -s comm",
        "-F overhead,overhead_sys,overhead_us,overhead_guest_sys,overhead_guest_us,comm",
        "-s comm_nodigit",
        "-s socket",
        "--socket-filter 0 -s comm",
        "-s cgroup_id,comm -t ,",
        "-F overhead,weight1,weight3,comm",
        "-s comm --stdio-color always",
        "-s comm --switch-on begin --switch-off end",
        "-s comm --switch-on begin --switch-off end --show-on-off-events",
        "--tasks",
    ] {
        let [ferf, perf] = ["ferf", "perf"].map(|tool| {
            let text = scratch.out(&format!("{tool} report --stdio {flags}"));
            Vec::from_iter(
                words(&text)
                    .into_iter()
                    .filter(|line| !line.starts_with("# (Tip") && !line.starts_with("# ..")),
            )
        });
        assert_eq!(ferf, perf, "{flags}");
    }
    same_output(
        &scratch,
        "report --stdio --latency --show-cpu-utilization -s socket,parallelism,comm_nodigit",
    );
    assert_eq!(rows(&scratch, "-F sample,cgroup")[..2], ["14 /", "6 /jobs/b"]);
    for flags in [
        "-F comm,cgroup",
        "-L -F comm,cpu,time",
        "-F comm,event --switch-on begin",
        "-F event --switch-on end --switch-off begin --show-on-off-events",
    ] {
        same_output(&scratch, &format!("script {flags}"));
    }
    assert_eq!(scratch.out("ferf script --switch-off begin").lines().count(), 3);
    assert!(scratch.out("ferf report --header --stats").contains("# arch : x86_64"));
    scratch.fails("ferf script --switch-on absent", 255, "give one of work, begin");
}

#[test]
fn flags_about_functions_and_colours_act_as_in_perf() {
    needs!(Perf);
    let scratch = untied();
    for flags in [
        "--symbol-filter a -g none",
        "ars",
        "--stdio-color always --no-children",
        "-s dso_size -g none --no-children",
    ] {
        same_output(&scratch, &format!("report --stdio --symfs root {flags}"));
    }
    let gathered =
        rows(&scratch, "--symfs root --ignore-callees 'parse|emit' --no-children -g none -F period,symbol");
    assert_eq!(gathered, ["5547 [.] parse", "3001 [.] leaf", "2376 [.] emit", "198 [.] main"]);
    let flags = "--symfs root -g none --no-children -F sample,symbol_size,symoff";
    assert_eq!(rows(&scratch, flags)[0], "4 256 [.] leaf+0x10");
    let pickers = "--objdump /absent --addr2line-style llvm --unwind-style libdw";
    assert_eq!(rows(&scratch, &format!("{flags} {pickers}")), rows(&scratch, flags));
    assert!(scratch.out("ferf config color.ui=always; ferf report --stdio").contains("\x1b[31m"));
    scratch.fails("ferf report perf.data", 129, "name it with -i");
    same_output(&scratch, "script --symfs root -F ip,sym,dsoff --no-inline -G");
    let leaf = scratch.out("ferf script --symfs root -G -F ip -S leaf | head -1");
    let leaf = u64::from_str_radix(leaf.trim(), 16).unwrap();
    for (range, lines) in [(16, 0), (17, 4), (273, 5)] {
        let line = format!("script --symfs root -G -F ip -S {:#x} --addr-range {range}", leaf - 16);
        assert_eq!(
            ["ferf", "perf"].map(|tool| scratch.out(&format!("{tool} {line}")).lines().count()),
            [lines; 2]
        );
    }
}

#[test]
fn each_event_gets_a_file_as_in_perf_and_records_keep_their_stored_order() {
    needs!(Perf);
    let scratch = with_build();
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        let ran = scratch.ok(&format!(
            "{tool} script --per-event-dump -F comm,time &> said; tail -n 99 *.dump; rm *.dump"
        ));
        (ran.out, scratch.out("grep Wrote said | sed 's/Wrote .* MB//'"))
    });
    assert!(ferf == perf && ferf.1.contains("perf.data.work.dump (20 samples)"), "{ferf:?}\n{perf:?}");
    assert_eq!(scratch.ok("ferf script -d").err.lines().next(), Some("Misordered timestamps: 0"));

    let mut file =
        ferf_testkit::Fabricator::new(&scratch.path("perf.data"), ferf_abi::Endian::Native, false, None);
    [30, 10, 20].into_iter().for_each(|time| file.sample(time, 10, 0, time, &[0x1000]));
    file.finish();
    let periods = |line: &str| scratch.out(&format!("{line} | grep -o 'period: [0-9]*' | cut -c9- | xargs"));
    for tool in ["ferf", "perf"] {
        assert_eq!(periods(&format!("{tool} report -D")), "10 20 30\n");
        assert_eq!(periods(&format!("{tool} report -D --disable-order")), "30 10 20\n");
        assert_eq!(periods(&format!("{tool} script --dump-unsorted-raw-trace")), "30 10 20\n");
    }
    assert_eq!(periods("ferf diff -D perf.data perf.data"), "10 20 30 10 20 30\n");
}

#[test]
fn a_real_recording_has_its_threads_counts_its_mappings_and_its_source() {
    needs!(Perf);
    let scratch = scratch();
    scratch.compile("calls.c", "-g -no-pie");
    scratch.ok(&format!("{PERF_RECORD} -o perf.data -s -e cpu-clock:u ./calls threads 30"));
    let [ferf, perf] = ["ferf", "perf"]
        .map(|tool| scratch.out(&format!("{tool} report --stdio -T | sed -n '/PID *TID/,$p' | sort")));
    assert!(ferf == perf && ferf.lines().count() > 2, "{ferf}\n{perf}");
    assert_eq!(
        scratch.out("ferf report -T --pretty raw | sed '1,/PID *TID/d' | grep -c cpu-clock"),
        format!("{}\n", ferf.lines().count() - 1)
    );
    // perf calls every mapping shared.
    let [ferf, perf] =
        ["ferf", "perf"].map(|tool| scratch.out(&format!("{tool} report --mmaps")).replace("r-xs", "r-xp"));
    assert!(ferf == perf && ferf.contains("/calls\n"), "{ferf}\n{perf}");
    same_output(&scratch, "script -F tid,ip,srccode -S leaf");
    assert!(scratch.out("ferf script -F ip,srccode -S leaf").contains("sink"));
    for flags in ["-F ip,disasm", "-F ip,insn --xed"] {
        let listing = words(&scratch.out("objdump --no-show-raw-insn --disassemble=leaf calls"));
        for line in words(&scratch.out(&format!("ferf script -S leaf {flags}"))) {
            let start = Vec::from_iter(line.split(' ').take(2)).join(": ");
            assert!(listing.iter().any(|known| known.starts_with(&start)), "{line}");
        }
    }
}

#[test]
fn a_group_is_sorted_by_any_of_its_events_and_one_can_lend_its_call_chains() {
    needs!(Perf);
    let scratch = with_build();
    for (index, first) in [(0, "cc1"), (1, "make"), (7, "cc1")] {
        for tool in ["ferf", "perf"] {
            let text = scratch
                .out(&format!("{tool} report --stdio -q --group --group-sort-idx {index} -F overhead,comm"));
            assert_eq!(text.split_whitespace().nth(3), Some(first), "{tool} {index}");
        }
    }
    let scratch = with_calls();
    scratch.ok("ferf record -q -o perf.data -e cpu-clock/call-graph=no,period=300000/u,cpu-clock/call-graph=fp,period=200000/u ./calls tree 100");
    let with_main = |flags| json_rows(&scratch, flags).iter().any(|row| row["symbol"] == "main");
    assert!(
        with_main("--show-ref-call-graph -g none")
            && samples_of(&json_rows(&scratch, ""), "symbol", "leaf") > 0
    );
    assert!(
        !json_rows(&scratch, "-g none")
            .iter()
            .any(|row| row["symbol"] == "tree" && row["counts"][0]["children_percent"].as_f64() > Some(20.0))
    );
}

#[test]
fn the_browser_shows_what_happened_around_a_sample() {
    needs!(Tmux);
    let scratch = untied();
    let terminal = scratch.terminal("ferf report --symfs root --no-children --samples 5", 120, 24);
    terminal.shows("leaf");
    terminal.press("r").shows("0.060000000 on CPU 0 in thread 10");
    assert!(!terminal.press("Enter").shows("0.060000000:").contains("0.120000000"));
}

#[test]
fn the_kernels_names_are_demangled_on_request() {
    let scratch = with_build();
    scratch
        .ok("printf 'fffff00000000000 T _RNvCs1234_6kernel5print\nfffff00000001000 T _etext\n' > kallsyms");
    let name = |flags: &str| {
        scratch.out(&format!(
            "ferf script --kallsyms kallsyms -G -F sym,ip {flags} | awk 'NR == 1 {{ print $2 }}'"
        ))
    };
    assert_eq!([name(""), name("--demangle-kernel")], ["_RNvCs1234_6kernel5print\n", "kernel::print\n"]);
}
