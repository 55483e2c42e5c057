//! Recordings of wall-clock time. The expected values are those of `spans::stall`.

use ferf_testkit::converted::perfetto;
use ferf_testkit::{Scratch, needs, spans};

use super::{CONVERT, json, list};

fn with_stall() -> Scratch {
    let scratch = crate::scratch();
    spans::stall(&scratch.path("perf.data"));
    scratch
}

#[test]
fn a_firefox_track_has_its_threads_time_also_inside_a_wait() {
    for (flags, expected) in [("", 200.0), ("--time 1.07,1.1", 30.0)] {
        let profile = json(&with_stall(), &format!("{CONVERT} --to-firefox - {flags}"));
        assert_eq!(list(&profile["threads"]).len(), 3);
        for thread in list(&profile["threads"]) {
            let total: f64 = list(&thread["samples"]["weight"]).iter().map(|ms| ms.as_f64().unwrap()).sum();
            assert!((total - expected).abs() < 0.01, "{total}");
        }
    }
}

#[test]
fn a_firefox_wait_shares_its_flow_with_a_marker_of_its_waker() {
    let profile = json(&with_stall(), &format!("{CONVERT} --to-firefox -"));
    let markers = |name: &str| {
        let thread = list(&profile["threads"]).iter().find(|thread| thread["name"] == name).unwrap();
        list(&thread["markers"]["data"])
    };
    let (wait, wakeup) = (&markers("victim")[0], markers("holder").last().unwrap());
    assert_eq!([&wait["syscall"], &wait["waker"], &wakeup["woken"]], ["futex", "100:holder", "101:victim"]);
    assert!(wait["flow"].is_u64() && wait["flow"] == wakeup["flow"]);
}

#[test]
#[ignore = "it needs Perfetto"]
fn perfetto_leads_from_a_wait_to_its_waker() {
    needs!(Consumers);
    let queries = [
        "SELECT w.ts / 1000000, s.name, s.dur / 1000000, EXTRACT_ARG(s.arg_set_id, 'debug.syscall'),
            EXTRACT_ARG(s.arg_set_id, 'debug.stack') FROM flow JOIN slice w ON w.id = slice_in JOIN slice s ON s.id = slice_out",
        "SELECT name, COUNT(callsite_id) FROM perf_sample JOIN thread USING (utid) GROUP BY 1 ORDER BY 1",
    ];
    assert_eq!(
        perfetto(&with_stall(), "", &queries),
        ["1130|blocked|70|futex|serve < handle", "holder|200", "idle|200", "victim|200"]
    );
}
