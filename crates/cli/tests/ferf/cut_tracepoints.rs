//! A recording of tracepoints whose end is cut off still has their formats, before its data.

use ferf_testkit::Scratch;

use crate::data_range;
use crate::traces::Trace;

/// Writes the file `cut`: `perf.data` without its features, and without `more` bytes of its data.
fn cut(scratch: &Scratch, more: usize) {
    let bytes = std::fs::read(scratch.path("perf.data")).unwrap();
    std::fs::write(scratch.path("cut"), &bytes[..data_range(&bytes).end - more]).unwrap();
}

#[test]
fn every_reader_gives_what_it_gives_for_the_whole_file() {
    for (scratch, readers) in [
        (crate::sched::with_known_delays(), &["sched latency", "sched timehist", "script", "evlist"][..]),
        (crate::kmem::objects(false).finish(), &["kmem stat --slab"]),
        (crate::lock::every_kind(), &["lock contention --kallsyms kallsyms --output -"]),
        (crate::trace::three_calls(), &["trace -o -"]),
    ] {
        // The last record only ends a round.
        for more in [0, 3] {
            cut(&scratch, more);
            for reader in readers {
                let (whole, ran) = (
                    scratch.out(&format!("ferf {reader} -i perf.data")),
                    scratch.ok(&format!("ferf {reader} -i cut")),
                );
                assert!(!whole.is_empty() && ran.err.contains("cut short"), "{reader}: {}", ran.err);
                assert_eq!(ran.out, whole, "{reader}");
            }
        }
    }
}

/// The first release put the tracing data right after the attrs, so the header covers its start.
#[test]
fn formats_are_found_when_the_header_has_overwritten_the_start_of_the_tracing_data() {
    let mut trace = Trace::new("6.1", 1, &[("demo:tick", "int n", r#""n is %d", REC->n"#)], &[]);
    trace.hit(10, 0, 7, "tick", "5");
    let scratch = trace.finish();
    let whole = std::fs::read(scratch.path("perf.data")).unwrap();
    let find = |text: &[u8]| whole.windows(text.len()).position(|window| window == text).unwrap();
    for end in [find(b"header_page") + 4, find(b"header_event") + 4] {
        let mut bytes = whole[..data_range(&whole).end].to_vec();
        bytes[find(b"\x17\x08\x44tracing") - 16..end].fill(0xee);
        std::fs::write(scratch.path("cut"), bytes).unwrap();
        assert_eq!(scratch.out("ferf script -F event,trace -i cut"), "demo:tick: n is 5\n");
    }
}

#[test]
fn a_released_recording_that_is_cut_keeps_its_calls_and_their_strings() {
    ferf_testkit::needs!(Released);
    let scratch = crate::scratch();
    scratch.ok(&format!("cp '{}/4dc5d7b/trace.data' perf.data", ferf_testkit::needs::released().display()));
    cut(&scratch, 3);
    assert_eq!(scratch.out("ferf trace -o - -i cut"), scratch.out("ferf trace -o - -i perf.data"));
}

#[test]
fn a_file_whose_only_formats_were_at_its_end_is_not_said_to_lack_the_events() {
    let scratch = crate::sched::with_known_delays();
    let mut bytes = std::fs::read(scratch.path("perf.data")).unwrap();
    let (data, [attrs, size]) =
        (data_range(&bytes), [24, 32].map(|at| u64::from_ne_bytes(bytes[at..at + 8].try_into().unwrap())));
    // As in perf's files, nothing is left between the attrs and the data.
    bytes[(attrs + size) as usize..data.start].fill(0);
    std::fs::write(scratch.path("cut"), &bytes[..data.end - 3]).unwrap();
    for reader in ["sched latency", "kmem stat", "lock contention", "trace"] {
        scratch.fails(&format!("ferf {reader} -i cut"), 255, "their formats were to be at its end");
    }
}
