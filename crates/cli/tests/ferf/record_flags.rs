//! The less usual flags of `record` and `top`.

use ferf_testkit::output::attrs;
use ferf_testkit::{needs, until};

use crate::{count, json_rows, same_output, scratch, with_calls};

#[test]
fn the_kernel_is_asked_for_what_perf_asks() {
    needs!(Perf, Root);
    let scratch = scratch();
    for flags in ["--latency", "--all-cgroups", "--namespaces", "-n", "--proc-map-timeout 5"] {
        let [ferf, perf] = ["ferf record", "perf record --no-bpf-event"].map(|tool| {
            let attr = attrs(&scratch.ok(&format!("{tool} -vv -e cpu-clock {flags} -o x true")).err)
                .into_iter()
                .rfind(|attr| attr.contains(" comm 1"))
                .unwrap();
            let value = |field| attr.split(' ').skip_while(|word| *word != field).nth(1).map(str::to_owned);
            ["sample_type", "context_switch", "cgroup", "namespaces"].map(value)
        });
        assert_eq!(ferf, perf, "{flags}");
    }
    scratch.fails("ferf record --latency -C 0 true", 129, "without -a and -C");
    scratch.fails("ferf record --vmlinux absent true", 255, "--vmlinux absent");
}

#[test]
fn cgroups_and_namespaces_that_were_there_before_have_their_names() {
    needs!(Perf, Root);
    let scratch = with_calls();
    scratch.ok("ferf record -q -o perf.data --all-cgroups --namespaces -e cpu-clock:u ./calls tree 50");
    same_output(&scratch, "script -F comm,cgroup");
    let namespace =
        scratch.out("stat -L -c '%d/%i' /proc/self/ns/cgroup | awk -F/ '{ printf \"%d/0x%x\", $1, $2 }'");
    assert_eq!(json_rows(&scratch, "-s cgroup_id")[0]["cgroup_id"], namespace);
    let of_running = "ferf record -q -o perf.data --namespaces -e cpu-clock:u -p $$ true; ferf script --show-namespace-events | grep -c \"NAMESPACES $$/\"";
    assert_eq!(scratch.out(of_running), "1\n");
    scratch.ok("ferf record -q -o perf.data -n -e cpu-clock:u ./calls tree 50");
    assert!(
        count(&scratch, "perf", "perf.data") == 0
            && scratch.out("perf script --show-task-events").contains("COMM exec: calls")
    );
}

#[test]
fn a_filter_keeps_exactly_the_samples_that_pass_and_counts_the_others() {
    needs!(Perf);
    let scratch = scratch();
    let record = |flags: &str| {
        scratch.ok(&format!("ferf record -q -o perf.data -e page-faults:u -c 1 -d {flags} ls /"));
        Vec::from_iter(
            scratch
                .out("perf script -F addr")
                .lines()
                .map(|line| u64::from_str_radix(line.trim(), 16).unwrap()),
        )
    };
    let kept = record("--filter 'ADDR & 0x1000 || addr & 0x2000 , period==1' --filter 'pid > 0'");
    assert!(!kept.is_empty() && kept.iter().all(|address| address & 0x3000 != 0), "{kept:x?}");
    assert!(
        kept.iter().any(|address| address & 0x1000 == 0) && kept.iter().any(|address| address & 0x2000 == 0)
    );
    assert!(record("--filter 'mem_op == load'").is_empty());
    let ran = scratch.ok("ferf report --stats");
    assert!(ran.out.contains("LOST_SAMPLES (BPF)") && !ran.err.contains("lost"), "{ran:?}");
    for (filter, status, words) in [
        ("cpu > 0", 255, "add --sample-cpu"),
        ("uid == 0", 129, "with -u"),
        ("period", 129, "compares nothing"),
        ("mem_op == lod", 129, "load, store"),
        ("size > 1,", 129, "no field"),
    ] {
        scratch.fails(&format!("ferf record -e cpu-clock --filter '{filter}' true"), status, words);
    }
}

#[test]
fn an_event_ends_a_file() {
    needs!(Events);
    let scratch = scratch();
    // The shell's wait is full of page faults, and ends once they have ended a file.
    std::fs::write(scratch.path("wait"), until("ls out.2*")).unwrap();
    scratch.ok("ferf record -q -e cpu-clock:u --switch-output-event page-faults:u --switch-max-files 3 -o out bash wait");
    assert_eq!(scratch.out("for file in out.2*; do ferf evlist -i $file; done | sort -u"), "cpu-clock:u\n");
    scratch.ok(
        "rm out.*; ferf record -q -e cpu-clock:u --switch-output-event alignment-faults:u -o out sleep 0.3",
    );
    assert_eq!(scratch.out("ls out.* | wc -l"), "1\n");
}

#[test]
fn top_filters_annotates_and_lists_functions() {
    needs!(Events);
    let scratch = with_calls();
    let top = |flags: &str| {
        scratch.out(&format!("ferf top --stdio -e cpu-clock:u -c 500000 {flags} ./calls tree 300"))
    };
    assert!(
        top("-f 20 --overwrite --num-thread-synthesize 2").contains("[.] leaf")
            && !top("-f 100000").contains("[.]")
    );
    assert!(top("--sym-annotate leaf").contains("ret"));
    assert!(
        !top("--ignore-callees heavy -g --no-children -E 1").lines().any(|line| line.ends_with("[.] leaf"))
    );
    let start = scratch.out("nm calls | awk '$3 == \"leaf\" { sub(/^0*/, \"\", $1); printf \" %s-\", $1 }'");
    assert!(top("-D").lines().any(|line| line.starts_with(&start) && line.ends_with(" leaf")));
}
