//! `mem report`, `report --mem-mode`, and the keys and fields of data and latencies.

use ferf_testkit::accesses::{AMD, ARM, HEAP, INTEL, REMOTE, load};
use ferf_testkit::output::{SEPARATOR, rows, words};
use ferf_testkit::{Scratch, needs};

use crate::c2c::{record, same_words, with_sharing};
use crate::{WRITES, json_rows, same_output, samples_of, scratch, with_counted};

const DATA_KEYS: &str = "mem snoop tlb locked blocked symbol_daddr dso_daddr dcacheline symbol_iaddr \
    local_weight weight local_ins_lat ins_lat";

/// perf adds this column whenever a key of its command line starts with `sym`.
const EMPTY_IPC: &str = " | -      -";

/// Rows of equal weight can be in any order.
#[track_caller]
fn same_rows(scratch: &Scratch, line: &str) {
    let reports = ["ferf", "perf"]
        .map(|tool| scratch.out(&format!("{tool} {line} --stdio --field-separator {SEPARATOR}")));
    let [ferf, perf] = reports.each_ref().map(|report| {
        let mut rows: Vec<String> =
            rows(report).iter().map(|row| row.join(" | ").replace(EMPTY_IPC, "")).collect();
        rows.sort();
        rows.join("\n")
    });
    assert!(!ferf.is_empty() && ferf == perf, "`{line}`:\n{ferf}\n\nperf:\n{perf}");
}

/// Without this, perf names the recorded kernel's addresses by the symbols of the running one.
const NO_KERNEL: &str = "--kallsyms /dev/null";

fn with_real_recording() -> Scratch {
    let scratch = scratch();
    std::fs::copy(needs::recordings().join("perf.data.weight_struct"), scratch.path("perf.data")).unwrap();
    scratch
}

#[test]
fn a_real_recording_prints_as_in_perf() {
    needs!(Perf, Recordings);
    let scratch = with_real_recording();
    for line in ["mem report", "report --mem-mode"] {
        same_output(&scratch, &format!("{line} {NO_KERNEL} --stdio | sort"));
    }
    same_rows(&scratch, &format!("mem -t store report {NO_KERNEL}"));
    same_words(&scratch, "mem report -D -x, | cut -d, -f-6");
    same_output(&scratch, "script -F tid,addr,data_src,weight,ins_lat,ip");
}

#[test]
fn each_key_gives_perfs_rows_for_a_real_recording() {
    needs!(Perf, Recordings);
    let scratch = with_real_recording();
    DATA_KEYS
        .split(' ')
        .for_each(|key| same_rows(&scratch, &format!("report --mem-mode {NO_KERNEL} -n -s {key}")));
    same_rows(&scratch, "report -n -s comm,local_weight");
}

#[test]
fn each_vendors_accesses_give_perfs_rows() {
    needs!(Perf);
    let scratch = with_sharing();
    for vendor in [AMD, ARM, INTEL] {
        record(&scratch, &vendor, false, |accesses| accesses.rounds(&vendor, 2));
        same_rows(&scratch, "mem report -p --data-page-size");
    }
    for keys in
        ["symbol_daddr,dso_daddr", "mem,snoop", "sym,locked", "sym,weight", "phys_daddr,data_page_size"]
    {
        same_rows(&scratch, &format!("mem report -s {keys}"));
    }
    for flags in ["report -D -x,", "report -D -x ';' -p --data-page-size -U"] {
        same_words(&scratch, &format!("mem {flags}"));
    }
}

#[test]
fn every_part_of_a_source_and_each_latency_is_spelled_as_in_perf() {
    needs!(Perf);
    let scratch = with_sharing();
    let bits = (0..33).chain(38..43).map(|bit| 1 << bit);
    let numbers = (1..5).chain(9..16).map(|number| load(0, number, 2));
    let hops = (1..5).map(|hops| load(0x400, 11, 2) | REMOTE | hops << 43);
    let tlbs = [0x1a, 0x14, 0x22].map(|tlb| load(8, 1, 2) | tlb << 26);
    record(&scratch, &INTEL, false, |accesses| {
        for (source, step) in bits.chain(numbers).chain(hops).chain(tlbs).zip(1..) {
            accesses.access(10, "reader", HEAP, source, step * (1 | 2 << 32 | 3 << 48));
        }
    });
    // perf cuts a long source.
    same_output(&scratch, "script -F data_src | cut -c -99");
    same_output(&scratch, "script -F weight,ins_lat,phys_addr,data_page_size");
    same_rows(&scratch, "report --mem-mode -s local_weight,ins_lat,mem,snoop,tlb,locked,blocked");
    assert!(
        words(&scratch.out("ferf report -q -s local_weight,p_stage_cyc"))
            .contains(&"1.79% 56 168".to_owned())
    );
}

#[test]
fn data_symbols_have_the_samples_and_latencies_that_were_built() {
    let scratch = with_sharing();
    record(&scratch, &INTEL, false, |accesses| accesses.rounds(&INTEL, 1000));
    let rows = words(&scratch.out("ferf mem report -q -s symbol_daddr --show-total-period | grep -v ' 0x'"));
    let rows: Vec<&str> = rows.iter().map(|row| row.split_once(' ').unwrap().1).collect();
    // A store without a latency weighs 1.
    assert_eq!(
        rows,
        ["10000 1548000 [.] counters+0x0", "5000 963000 [.] turn+0x0", "3000 8000 [.] counters+0x8"]
    );
    assert!(scratch.out("ferf mem report -s symbol_iaddr").contains("[.] reader+0x4"));
    let line = words(&scratch.out("ferf mem report -q -s dcacheline | grep counters"));
    assert!(line.len() == 1 && line[0].ends_with("% 13000 [.] counters+0x0"), "{line:?}");
    assert_eq!(samples_of(&json_rows(&scratch, "-s snoop"), "snoop", "HitM"), 11_000);
    // Thread 12 has three loads in a round, and a quarter of those on the heap.
    assert_eq!(scratch.out("ferf mem report -D -C 2 | awk 'NR > 1 { print $2 }'"), "12\n".repeat(5500));
}

#[test]
fn a_running_programs_data_is_named() {
    let scratch = with_counted();
    scratch.ok(&format!("ferf record -q -d -c 1 -e {WRITES} -o perf.data ./counted write 50"));
    assert_eq!(words(&scratch.out("ferf mem report -q -s symbol_daddr")), ["100.00% 50 [.] watched+0x0"]);
}

#[test]
fn a_recording_without_accesses_is_explained() {
    let scratch = scratch();
    scratch.ok("ferf record -q -e cpu-clock -o perf.data true");
    for line in ["mem report", "mem report -D", "report --mem-mode"] {
        scratch.fails(&format!("ferf {line}"), 255, "`ferf mem record`");
    }
    scratch.fails("ferf report -s tlb", 255, "record with -d");
    scratch.fails("ferf mem report -D -s sym", 129, "--sort has no effect with -D");
}

#[test]
fn shares_by_class_and_mean_weights_are_perfs() {
    needs!(Perf, Recordings);
    let scratch = with_real_recording();
    for flags in ["--mem-mode -F overhead,op,cache,memory,snoop,dtlb,comm", "-F period,weight1,ins_lat,comm"]
    {
        let [ferf, perf] = ["ferf", "perf"].map(|tool| {
            let mut lines = words(
                &scratch.out(&format!("{tool} report --stdio {flags} | grep -v -e Tip -e 'Sort order'")),
            );
            lines.sort();
            lines
        });
        assert_eq!(ferf, perf);
    }
    assert!(scratch.out("ferf mem report --stdio -T").contains("Data Type"));
}
