//! `kmem` on made-up recordings: other kernels, several nodes and lost events.

use ferf_recording::Feature;
use ferf_recording::feature::NumaNode;
use ferf_testkit::needs;
use ferf_testkit::output::{cells, line_with};

use crate::traces::{KERNEL, Trace, survive_damage};

const OBJECT: &str =
    "unsigned long call_site; const void * ptr; size_t bytes_req; size_t bytes_alloc; gfp_t gfp_flags";

/// Before Linux 6.1, the tracepoints that have a node are others than those without.
fn slab(old: bool) -> Trace {
    let (with_node, print) = (format!("{OBJECT}; int node"), r#""ptr=%p", REC->ptr"#);
    let mut layouts = vec![
        ("kmem:kmalloc", if old { OBJECT } else { &with_node }, print),
        ("kmem:kfree", "unsigned long call_site; const void * ptr", print),
    ];
    layouts.extend(old.then_some(("kmem:kmalloc_node", &*with_node, print)));
    Trace::new(if old { "4.19" } else { "6.12" }, 2, &layouts, &[])
}

/// Site 0x100 gets 64 bytes for 48 ten times, and CPU 1 frees four. Site 0x200 asks node 1 for 1000 bytes twice.
pub fn objects(old: bool) -> Trace {
    let mut trace = slab(old);
    for number in 0..10 {
        trace.hit(
            1_000_000 + 10 * number,
            0,
            5,
            "kmalloc",
            &format!("0x100 {} 48 64 0 -1", 0x1000 + number % 8 * 64),
        );
        trace.hit(
            1_000_005 + 10 * number,
            usize::from(number < 4),
            5,
            "kfree",
            &format!("0 {}", 0x1000 + number % 8 * 64),
        );
    }
    for cpu in 0..2 {
        trace.hit(
            2_000_000,
            cpu,
            5,
            if old { "kmalloc_node" } else { "kmalloc" },
            &format!("0x200 {} 1000 1024 0 1", 0x8000 << cpu),
        );
    }
    trace
}

#[test]
fn known_objects_give_their_fragmentation_and_their_frees_on_other_cpus() {
    for old in [true, false] {
        let mut trace = objects(old);
        let node = |number: u32| NumaNode { number, total_kb: 0, free_kb: 0, cpus: number.to_string() };
        trace.features.push(Feature::NumaNodes(vec![node(0), node(1)]));
        let scratch = trace.finish();
        let text = scratch.out("ferf kmem stat --caller --raw-ip");
        assert_eq!(cells(&text, "0x100")[1..], ["640/64", "480/48", "10", "4", "25.000%"]);
        assert_eq!(cells(&text, "0x200")[1..], ["2048/1024", "2000/1000", "2", "0", "2.344%"]);
        for line in
            ["Net total bytes allocated: 2048", "Cross CPU allocations: 1/12", "Cross CPU frees: 4/10"]
        {
            assert!(text.contains(line), "{text}");
        }
        assert!(scratch.out("ferf kmem stat --time 1.5,").contains("Total bytes requested: 2000\n"));
    }
}

#[test]
fn perf_prints_the_same_slab_tables() {
    needs!(Perf);
    let scratch = objects(true).finish();
    for flags in [
        "",
        "--caller --alloc",
        "--alloc -s ptr -l 3",
        "--caller -s bytes -l 1 --alloc -s pingpong,hit",
        "--caller --time 1,1.000042",
    ] {
        // perf takes the nodes from the machine that reads.
        let [ferf, perf] = ["ferf", "perf"]
            .map(|tool| scratch.out(&format!("{tool} kmem {flags} stat | grep -v '^Cross CPU'")));
        assert_eq!(ferf, perf, "{flags}");
    }
}

#[test]
fn a_free_is_matched_once_and_never_across_lost_events() {
    let mut trace = slab(false);
    trace.hit(1_000_000, 0, 5, "kmalloc", "0x100 0x1000 8 8 0 -1");
    trace.hit(1_000_001, 0, 5, "kfree", "0 0x1000");
    trace.hit(1_000_002, 1, 5, "kfree", "0 0x1000");
    trace.hit(1_000_003, 0, 5, "kmalloc", "0x100 0x2000 64 64 0 -1");
    trace.lost(1_000_009, 1, 2);
    trace.hit(1_000_010, 1, 5, "kfree", "0 0x2000");
    let scratch = trace.finish();
    for flags in ["", "--alloc"] {
        let ran = scratch.ok(&format!("ferf kmem stat {flags}"));
        assert_eq!(line_with(&ran.out, "freed"), "Total bytes freed: 8");
        assert!(
            ran.out.contains("Cross CPU frees: 0/1") && ran.err.contains("1 frees are not matched"),
            "{ran:?}"
        );
    }
}

/// perf has room for 32.
const FLAGS: &str = "GFP_TRANSHUGE GFP_TRANSHUGE_LIGHT GFP_HIGHUSER_MOVABLE GFP_HIGHUSER GFP_USER GFP_KERNEL_ACCOUNT \
    GFP_KERNEL GFP_ATOMIC GFP_NOWAIT __GFP_HIGHMEM GFP_DMA32 __GFP_HIGH GFP_DMA __GFP_IO \
    __GFP_FS __GFP_NOWARN __GFP_RETRY_MAYFAIL __GFP_NOFAIL __GFP_NORETRY __GFP_COMP __GFP_ZERO __GFP_NOMEMALLOC \
    __GFP_MEMALLOC __GFP_HARDWALL __GFP_THISNODE __GFP_RECLAIMABLE __GFP_MOVABLE __GFP_ACCOUNT __GFP_WRITE __GFP_RECLAIM \
    __GFP_DIRECT_RECLAIM __GFP_KSWAPD_RECLAIM";

/// Makes a trace with a page for each of [`FLAGS`] that is freed again, three blocks of type 1 that are kept, a failure
/// and a stray free.
fn pages(release: &str) -> Trace {
    let (page, failure) = if release < "4.1" { ("struct page * page", 0) } else { ("unsigned long pfn", -1) };
    let names: Vec<String> =
        FLAGS.split(' ').zip(0..).map(|(name, bit)| format!("{{ {}, \"{name}\" }}", 1u64 << bit)).collect();
    let print = format!(r#""gfp_flags=%s", __print_flags(REC->gfp_flags, "|", {})"#, names.join(", "));
    let layouts = [
        (
            "kmem:mm_page_alloc",
            &*format!("{page}; unsigned int order; unsigned long gfp_flags; int migratetype"),
            &*print,
        ),
        ("kmem:mm_page_free", &*format!("{page}; unsigned int order"), r#""order=%d", REC->order"#),
    ];
    let mut trace = Trace::new(release, 1, &layouts, &[KERNEL + 0x110, KERNEL + 0x210, KERNEL + 0x310]);
    for bit in 0..names.len() as u64 {
        trace.hit(1_000_000 + 2 * bit, 0, 5, "mm_page_alloc", &format!("{} 0 {} 0", 100 + bit, 1u64 << bit));
        trace.hit(1_000_001 + 2 * bit, 0, 5, "mm_page_free", &format!("{} 0", 100 + bit));
    }
    (1..=3).for_each(|block| trace.hit(2_000_000, 0, 5, "mm_page_alloc", &format!("{} 9 64 1", 512 * block)));
    trace.hit(2_000_001, 0, 5, "mm_page_alloc", &format!("{failure} 10 64 0"));
    trace.hit(2_000_002, 0, 5, "mm_page_free", "7 1");
    trace
}

const KALLSYMS: &str = "printf 'ffffffff81000%s00 T %s\\n' 0 _text 1 __alloc_pages 2 get_zeroed_page 3 wanter 4 _etext > kallsyms;";

#[test]
fn known_pages_have_their_caller_order_and_type_on_old_and_new_kernels() {
    for (release, kind, counts) in [
        ("3.10.0", "RECLAIM", "9 . 3 . . ."),
        ("4.3", "RECLAIM", "9 . 3 . . ."),
        ("6.12.1", "MOVABLE", "9 . . 3 . ."),
    ] {
        let scratch = pages(release).finish();
        let text =
            scratch.out(&format!("{KALLSYMS} ferf kmem stat --page --caller --live --kallsyms kallsyms"));
        assert_eq!(cells(&text, "wanter"), ["6144", "3", "9", kind, "K", "wanter"]);
        assert_eq!(text.matches("wanter").count(), 1, "the others were freed");
        assert_eq!(line_with(&text, "\n    9  "), counts);
        for (what, amount) in [
            ("alloc+freed", "32 [ 128"),
            ("alloc-only", "3 [ 6144"),
            ("free-only", "1 [ 8"),
            ("failures", "1 [ 4096"),
        ] {
            assert!(line_with(&text, what).ends_with(&format!(": {amount} KB ]")), "{text}");
        }
    }
}

#[test]
fn perf_prints_the_same_page_tables() {
    needs!(Perf);
    for release in ["3.10", "4.3"] {
        let scratch = pages(release).finish();
        for flags in ["--caller -s bytes,gfp", "--alloc -s page -l 5", "--live --alloc -s page --caller"] {
            // perf cannot be given the symbols, and counts the failure as allocated.
            let line =
                |tool| format!("{tool} kmem --page {flags} stat | sed 's/| ffff.*//' | grep -v alloc-only");
            assert_eq!(scratch.out(&line("ferf")), scratch.out(&line("perf")), "{flags}");
        }
    }
}

#[test]
fn digits_are_grouped_and_large_numbers_keep_the_columns_aligned() {
    let scratch = pages("6.1").finish();
    let text = scratch.out(
        "localedef -i en_US -f UTF-8 ./en_US; LOCPATH=$HOME LC_ALL=en_US ferf kmem stat --page --caller",
    );
    assert!(
        text.contains("\n            6,144 |         3 |") && text.contains("[            4,096 KB ]"),
        "{text}"
    );
    let mut trace = objects(false);
    trace.hit(3_000_000, 0, 5, "kmalloc", "0x300 0x100000 5000000000 8589934592 0 -1");
    let text = trace.finish().out("ferf kmem stat --caller --raw-ip");
    let bars = |line: &str| line.match_indices('|').map(|(at, _)| at).collect::<Vec<_>>();
    let rows: Vec<_> = text.lines().map(bars).filter(|bars| !bars.is_empty()).collect();
    assert!(rows.len() == 4 && rows.iter().all(|row| *row == rows[0]), "{text}");
}

#[test]
fn flags_count_wherever_they_stand_and_mistakes_and_damage_are_named() {
    let scratch = pages("6.1").finish();
    let plain = scratch.out("ferf kmem --page --alloc -s order -l 2 stat");
    assert_eq!(scratch.out("ferf kmem stat -l2 -s ORDER --alloc --page"), plain);
    assert_eq!(scratch.out("ferf config kmem.default=page; ferf kmem --alloc stat -s order -l 2"), plain);
    scratch.fails("ferf kmem stat --page --alloc -s frag", 129, "'frag' is not one of page");
    scratch.fails("ferf kmem stat --slab --live", 129, "add --page");
    scratch.fails("ferf kmem stat -l 3", 129, "add --caller or --alloc");
    scratch.fails("ferf sched latency", 255, "ferf sched record");
    survive_damage(&scratch, &["kmem stat --page --caller --alloc"]);
    survive_damage(&objects(true).finish(), &["kmem stat --caller --alloc"]);
}
