//! `record` beyond one's own processes, and the kernel's symbols.

use std::collections::BTreeSet;

use ferf_testkit::spread::{self, EVERY_FAULT};
use ferf_testkit::{Board, Scratch, needs, until};

use crate::{AS_USER, INSIDE, guest, paranoid};

/// Returns which of the three busy programs perf finds in the recording, once ferf has been seen to agree on it.
fn sampled(guest: &Scratch, file: &str) -> BTreeSet<String> {
    let [ferf, perf] =
        ["ferf", "perf"].map(|tool| guest.out(&format!("{tool} script -i {file} -F comm,tid,ip,sym,dso")));
    assert_eq!(ferf.lines().count(), perf.lines().count());
    let busy = |text: &str| -> Vec<String> {
        text.lines().filter(|line| line.contains(" leaf (")).map(str::to_owned).collect()
    };
    assert_eq!(busy(&ferf), busy(&perf));
    busy(&perf).iter().map(|line| line.split_whitespace().next().unwrap().to_owned()).collect()
}

#[test]
fn cpus_cgroups_and_users_choose_what_is_sampled() {
    needs!(Guest);
    let guest = guest(&["calls.c"]);
    let targets = [
        ("-a", "first grouped second users"),
        ("-C 0", "first users"),
        ("-a -G sampled", "grouped"),
        ("-C 1 -e cpu-clock,task-clock -G sampled,", "grouped second"),
        ("-u 1234", "users"),
    ];
    let recordings: String = targets
        .iter()
        .zip(0..)
        .map(|((flags, _), file)| format!("ferf record -F 500 -o {file} {flags} sleep 0.5 &&"))
        .collect();
    guest.ok(&format!(
        "{INSIDE} trap 'kill $(jobs -p); wait' EXIT; for name in first second grouped users; do cp calls $name; done
         taskset -c 0 ./first tree 600000 & taskset -c 1 ./second tree 600000 &
         inside sampled taskset -c 1 ./grouped tree 600000 & taskset -c 0 {AS_USER} ./users tree 600000 &
         {}; {recordings} true",
        until("test $(grep -lxE 'first|second|grouped|users' /proc/[0-9]*/comm | wc -l) = 4")
    ));
    for ((flags, expected), file) in targets.iter().zip(0..) {
        assert_eq!(
            sampled(&guest, &file.to_string()),
            expected.split(' ').map(str::to_owned).collect(),
            "{flags}"
        );
    }
    guest.fails("ferf record -o x -a -G nonesuch true", 255, "cannot open the cgroup");
}

#[test]
fn a_weak_group_that_the_kernel_refuses_is_dissolved() {
    needs!(Guest);
    let guest = guest(&[]);
    // One group cannot be in two cgroups.
    let line = |modifier| {
        format!(
            "mkdir -p /sys/fs/cgroup/weak; ferf record -o x -a -e '{{cs,faults}}{modifier}' -G /,weak true"
        )
    };
    guest.fails(&line(""), 255, "split the group");
    assert_eq!(guest.out(&format!("{} && ferf evlist -g -i x", line(":W"))), "cs\nfaults\ndummy:u\n");
}

#[test]
fn the_kernel_and_its_modules_have_perfs_names() {
    needs!(Guest);
    let guest = guest(&[]);
    guest.ok(&format!("ferf record -o x -g -F 999 {}", crate::IN_MODULE));
    let [ferf, perf] =
        ["ferf", "perf"].map(|tool| guest.out(&format!("{tool} script -i x -F ip,sym | grep ffffffff")));
    assert!(ferf.contains(" brd_submit_bio\n") && ferf.contains(" vfs_write\n"), "{ferf}");
    let differing = ferf.lines().zip(perf.lines()).filter(|(ferf, perf)| ferf != perf).collect::<Vec<_>>();
    assert!(ferf.lines().count() == perf.lines().count() && differing.is_empty(), "{differing:?}");
    assert!(
        guest
            .out("ferf report -i x -g none -s dso,sym")
            .lines()
            .any(|line| line.contains("[brd]") && line.contains("brd_submit_bio"))
    );
    guest.fetch("x");
    assert!(std::fs::read(guest.path("x")).unwrap().starts_with(b"PERFILE2"));
}

#[test]
fn a_user_gets_what_the_kernel_allows_and_is_told_the_rest() {
    needs!(Guest);
    let guest = guest(&["calls.c"]);
    let record = |level, flags: &str| {
        format!("{} {AS_USER} ./own record -N -o x {flags} ./calls outside 100", paranoid(level))
    };
    guest.fails(&record(3, ""), 255, "kernel.perf_event_paranoid=2");
    guest.fails(&record(2, "-a"), 255, "kernel.perf_event_paranoid=0");
    guest.fails(&record(2, "-e sched:sched_switch"), 129, "no permission to read the tracepoints");
    assert!(guest.ok(&record(2, "")).err.contains("sampling user space only"));
    assert_eq!(
        guest.out("ferf evlist -f -i x; ferf script -f -i x -F ip | grep -c ffffffff || true"),
        "cpu-clock:u\n0\n"
    );
    guest.ok(&record(1, ""));
    assert!(guest.out("ferf script -f -i x -F ip").contains("ffffffff"));
}

#[test]
fn a_group_that_reads_its_counters_samples_new_processes_and_whole_cpus() {
    needs!(Guest);
    let guest = guest(&["calls.c"]);
    for flags in ["", "-a"] {
        guest.ok(&format!(
            "ferf record {flags} -e '{{cpu-clock,task-clock}}:S' -c 2000000 -o x sh -c './calls tree 300 & ./calls tree 300; wait'"
        ));
        let milliseconds = |script: &str| {
            let sum = "awk '/cpu-clock/ { sum += $1 } END { print int(sum / 1e6) }'";
            guest.out(&format!("{script} -i x -F event,period | {sum}")).trim().parse::<u64>().unwrap()
        };
        assert_eq!(milliseconds("ferf script"), milliseconds("perf script"), "{flags}");
        // Each process spins for 300 ms of CPU time.
        assert!(milliseconds("ferf script --comms calls") >= 550, "{flags}");
        // Counting all of a CPU's time for each thread would give more than the two CPUs had.
        let duration =
            guest.out("ferf report -i x --header-only | awk '/sample duration/ { print int($5) }'");
        assert!(
            milliseconds("ferf script") < duration.trim().parse::<u64>().unwrap() * 5 / 2,
            "{flags}: {duration}"
        );
    }
}

#[test]
fn on_sixteen_cpus_each_sample_is_recorded_once_with_its_names() {
    needs!(Guest);
    const PAGES: usize = 60;
    let host = guest(&["spread.c"]).host();
    let guest = host.guest_on(Board::WidePc);
    for (file, flags) in [
        ("one", "-m 4M --call-graph unwind,4096 -z"),
        ("many", "-m 4M --call-graph unwind,4096 -z --threads=numa"),
    ] {
        guest.ok(&format!("ferf record -q -N {EVERY_FAULT} {flags} -o {file} ./spread {PAGES} > children"));
        assert_eq!(guest.out("cat children"), "16\n");
        spread::check(&guest, "ferf", file, PAGES);
    }
    assert_eq!(guest.out("find many -name 'data.*' -size +0 | wc -l"), "16\n");
    spread::check(&guest, "perf", "many", PAGES);

    // The workload looks at the recorder's threads, and at itself.
    let threads = "ps -L -o cls=,rtprio=,tid= -p $PPID,$$ | while read class priority tid; do \
                   echo $class $priority $(taskset -pc $tid | cut -d: -f2); done | sort | uniq -c | xargs -L1";
    assert_eq!(
        guest.out(&format!("ferf record -q -B -r 7 --threads=numa -o x sh -c '{threads}'")),
        "1 FF 7 0-15\n1 FF 7 0-7\n1 FF 7 8-15\n1 TS - 0-15\n"
    );
    guest.fails(&format!("{AS_USER} ferf record -r 7 -o /dev/null true"), 255, "`ulimit -r` at 7");
}
