//! Counts by cache and by cluster.

use ferf_testkit::{Scratch, needs};

use super::{places, same_table};
use crate::with_machines;

/// On `intel`, the first level's caches are a core's, and the second's a socket's. Each core is a cluster, with an id
/// that is not its own.
pub fn with_caches_and_clusters() -> Scratch {
    let scratch = with_machines();
    scratch.ok("cd intel/sys/devices/system/cpu; for cpu in cpu?; do for pair in 1:thread 2:core; do
        index=$cpu/cache/index$((${pair%:*} - 1)); mkdir -p $index; echo ${pair%:*} > $index/level
        cp $cpu/topology/${pair#*:}_siblings_list $index/shared_cpu_list; echo Unified > $index/type; echo 64K > $index/size
        echo 64 | tee $index/{coherency_line_size,number_of_sets,ways_of_associativity}; done
        echo $((8 * $(cat $cpu/topology/core_id))) > $cpu/topology/cluster_id; done");
    scratch
}

#[test]
fn every_layout_by_cache_and_cluster_is_perfs() {
    needs!(Perf);
    let scratch = with_caches_and_clusters();
    for aggregation in ["--per-cache", "--per-cache=l1", "--per-cluster"] {
        for layout in [
            "-e cycles,cs true",
            "-e cycles,cs -x, true",
            "-e cycles,cs -j true",
            "-e cycles,cs -I 20 --interval-count 1",
            "-M insn_per_cycle --metric-only true",
            "-M insn_per_cycle --metric-only -x, true",
        ] {
            same_table(&scratch, "on intel", &format!("-C 0-7 {aggregation} {layout}"));
        }
    }
}

#[test]
fn a_cache_has_the_counts_of_the_cpus_that_share_it() {
    let scratch = with_caches_and_clusters();
    let line = "on intel ferf stat -x';' -C 0,1,4 -e cycles";
    // The CPUs count 1000014, 1000025 and 1000058.
    assert_eq!(places(&scratch, &format!("{line} --per-cache true")), ["S0-D0-L2-ID0 3 3000097"]);
    assert_eq!(
        places(&scratch, &format!("{line} --per-cache=L1 true")),
        ["S0-D0-L1-ID0 2 2000072", "S0-D0-L1-ID1 1 1000025"]
    );
    assert_eq!(
        places(&scratch, &format!("{line} --per-cluster true")),
        ["S0-D0-CLS0 2 2000072", "S0-D0-CLS8 1 1000025"]
    );
    scratch.fails("on intel ferf stat -C 0 -e cs --per-cache=L3 true", 0, "no caches of level 3");
    scratch.fails("on amd ferf stat -C 0 -e cs --per-cluster true", 0, "no clusters");
    scratch.fails("on intel ferf stat -C 0 --per-cache=L5 true", 129, "from L1 to L4");
    scratch.fails("on intel ferf stat --per-cache true", 129, "add -a or -C");
}

#[test]
fn a_recording_can_be_shown_by_any_level_of_cache() {
    needs!(Perf);
    let scratch = with_caches_and_clusters();
    scratch.ok("on intel perf stat record -o x -C 0-7 -e cs --per-cache=L1 true");
    for flag in ["--per-cache", "--per-cache=L1", "--per-cache=L2"] {
        let live = places(&scratch, &format!("on intel perf stat -x';' -C 0-7 -e cs {flag} true"));
        assert_eq!(places(&scratch, &format!("ferf stat report -x';' -i x {flag}")), live, "{flag}");
    }
}

#[test]
fn ferfs_recording_has_the_caches_for_either_tool_and_the_clusters_too() {
    needs!(Perf);
    let scratch = with_caches_and_clusters();
    let line = "on intel ferf stat -x';' -C 0-7 -e cs";
    for flag in ["--per-cache", "--per-cache=L1", "--per-cluster"] {
        let live = places(&scratch, &format!("{line} record -o x {flag} true"));
        assert_eq!(places(&scratch, "ferf stat report -x';' -i x"), live, "{flag}");
        // perf shows all of a die as one cluster, from its own recordings too.
        let by_perf = places(&scratch, "on intel perf stat -x';' report -i x");
        assert!(by_perf == live || (flag == "--per-cluster" && by_perf.len() == 2), "{flag}: {by_perf:?}");
        scratch.ok(&format!("{line} record -o x true"));
        assert_eq!(places(&scratch, &format!("ferf stat report -x';' -i x {flag}")), live, "{flag}");
    }
}
