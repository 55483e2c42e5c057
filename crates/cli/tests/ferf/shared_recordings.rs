//! Real recordings from other machines, kernels and perfs.

use ferf_testkit::needs;

use crate::{count, same_output, same_rows, scratch};

/// perf gives up on these, at their start or half way.
const UNREADABLE_BY_PERF: [&str; 3] =
    ["piped.intel_pt-4.14", "piped.header_features-4.16", "piped.target-3.8"];

/// Without it, perf takes names from this machine's kernel and libraries.
const NO_FILES: &str = "--kallsyms /dev/null --symfs .";

/// perf names an event's PMU after the one that has its type on this machine.
const WITHOUT_PMUS: &str =
    r"| sed -E 's/(type(:| =) ([46-9]|[0-9]{2,})) \([^)]*\)/\1/; s/\(cpu[a-z_]*.(PERF_[A-Z_]+).\)/(\1)/'";

/// Returns each recording's name, and the flags that read it.
fn readable_by_perf() -> Vec<(String, String)> {
    let entries = needs::recordings()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names = entries.filter_map(|name| Some(name.strip_prefix("perf.data.")?.to_owned()));
    let all: Vec<_> = names
        .filter(|name| !UNREADABLE_BY_PERF.contains(&&**name))
        .map(|name| (name.clone(), format!("-f -i {}", path(&name))))
        .collect();
    assert!(all.len() >= 23);
    all
}

fn path(name: &str) -> String {
    format!("'{}/perf.data.{name}'", needs::recordings().display())
}

#[test]
fn samples_and_periods_by_event_command_and_object_equal_perfs() {
    needs!(Perf, Recordings);
    let scratch = scratch();
    for (_, input) in readable_by_perf() {
        same_rows(&scratch, &format!("{input} --no-branch-stack --no-itrace -g none --sort comm,dso"));
    }
}

#[test]
fn script_prints_perfs_bytes() {
    needs!(Perf, Recordings);
    let scratch = scratch();
    for (name, input) in readable_by_perf() {
        // perf shows every sample on CPU 0 if a recording does not say how many CPUs there were.
        let fields = if name == "piped.hw_and_sw-3.4" { "-F -cpu" } else { "" };
        same_output(&scratch, &format!("script {input} --no-itrace {NO_FILES} {fields}"));
    }
}

#[test]
fn headers_events_and_counts_of_records_equal_perfs() {
    needs!(Perf, Recordings);
    let scratch = scratch();
    // perf reads past the end of a piped attr, and gives up on one file's topology.
    for (name, input) in readable_by_perf().into_iter().filter(|(name, _)| !name.starts_with("piped")) {
        let topology = if name == "weight_struct" { "" } else { "-I" };
        for line in [
            &format!("report --header-only {topology}"),
            "report --stats",
            "evlist -v",
            "evlist -F",
            "evlist -g",
        ] {
            same_output(&scratch, &format!("{line} {input} {WITHOUT_PMUS}"));
        }
    }
}

#[test]
fn side_band_records_and_branches_print_as_in_perf() {
    needs!(Perf, Recordings);
    let scratch = scratch();
    for (name, flags) in [
        ("ctx_switch_namespaces-4.14", "--show-switch-events --show-namespace-events"),
        ("intel_pt-4.14", "--no-itrace --show-switch-events"),
        ("forkexit-3.8", "--show-task-events --show-mmap-events"),
        ("branch-4.14", "-F pid,ip,brstack"),
        ("branch-4.14", "-F ip,brstacksym,dso"),
        ("branch_stack_hw_index", "-F ip,brstack"),
        ("callgraph_and_branch-3.8", "-F ip,brstack"),
    ] {
        same_output(&scratch, &format!("script -f -i {} {flags} {NO_FILES}", path(name)));
    }
}

#[test]
fn the_piped_trace_that_perf_cannot_read_is_read() {
    needs!(Recordings);
    let (scratch, file) = (scratch(), path(UNREADABLE_BY_PERF[0]));
    let ran = scratch.ok(&format!("ferf report -f --stats -i {file}"));
    assert!(ran.out.contains("AUXTRACE events:          2") && ran.err.is_empty(), "{ran:?}");
    assert_eq!(
        count(&scratch, "ferf", &format!("{file} -f")),
        count(&scratch, &format!("cat {file} | ferf"), "-")
    );
    assert!(scratch.ok(&format!("ferf report -f -i {file}")).err.contains("the code is missing"));
}

#[test]
fn another_kernels_samples_get_no_names_from_this_one() {
    needs!(Recordings);
    let ran = scratch().ok(&format!("ferf script -f -F ip,sym,dso -i {}", path("piped.hw_and_sw-3.4")));
    let kernel: Vec<_> = ran.out.lines().filter(|line| line.ends_with("([kernel.kallsyms])")).collect();
    assert!(kernel.len() > 1000 && kernel.iter().all(|line| line.contains("[unknown]")));
    assert!(ran.err.contains("another kernel"));
}

#[test]
fn branches_are_counted_as_in_perf() {
    needs!(Perf, Recordings);
    let scratch = scratch();
    let (ends, flags) = ("comm,dso_from,dso_to", "dso_from,mispredict,abort,in_tx");
    // perf's order of flags is no order, so with many rows it shows some twice.
    for (name, keys) in [
        ("branch-4.14", &[ends, flags][..]),
        ("branch_stack_hw_index", &[ends, flags, "cycles"]),
        ("callgraph_and_branch-3.8", &[ends]),
    ] {
        for keys in keys {
            same_rows(&scratch, &format!("-f -i {} -b -w 0,0,0,60,60,60 --sort {keys}", path(name)));
        }
    }
}
