//! `kmem` on a real kernel.

use ferf_testkit::needs;
use ferf_testkit::output::{cells, line_with};

use crate::recorded_for_host;

#[test]
fn known_allocations_show_in_ferfs_recording_and_perf_reads_the_same_from_it() {
    needs!(Guest, Perf);
    let host = recorded_for_host(
        "ferf kmem record --slab -m 1024 --page sh -c './demands objects 200; ./demands pages 4000'",
    );
    let text = host.out("ferf kmem stat --caller");
    assert_eq!(cells(&text, "do_eventfd+")[1..], ["12800/64", "9600/48", "200", "200", "25.000%"]);
    // The recorder and the starts of programs take some more pages of the same kind.
    let pages = host.out("ferf kmem stat --page --caller");
    assert!(line_with(&pages, "| HUM|Z|C ").ends_with("| do_anonymous_page"), "{pages}");
    let zeroed: u64 = cells(&pages, "| HUM|Z|C ")[1].parse().unwrap();
    assert!(
        (4000..6000).contains(&zeroed) && line_with(&pages, "| HUM|Z|C ").contains("| MOVABLE |"),
        "{pages}"
    );

    // Each leaves out what perf gets wrong: frees that it counts twice, and its names of migration types.
    let slab = "--caller --raw-ip --alloc stat | cut -d'|' -f1-4,6 | grep -v 'freed:\\|^Net\\|CPU frees'";
    let page = "--page --alloc -s page,order,gfp stat | cut -d'|' -f1-4 | sed '/^Order/,$d'";
    for line in [slab, page] {
        assert_eq!(host.out(&format!("ferf kmem {line}")), host.out(&format!("perf kmem {line}")), "{line}");
    }
}
