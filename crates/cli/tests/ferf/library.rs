//! The `ferf` crate, beside the command.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

use ferf::{Count, Recording, Sample};
use ferf_abi::Endian;
use ferf_testkit::needs;

use crate::formats::fabricate;
use crate::{json_rows, samples_of, scratch, with_stacks};

#[test]
fn only_the_closure_and_the_threads_that_it_starts_are_counted() {
    needs!(Events);
    static WATCHED: AtomicU64 = AtomicU64::new(0);
    let write = |times| (0..times).for_each(|value| black_box(&WATCHED).store(value, Ordering::Relaxed));
    write(50);
    let events = format!("mem:{:p}/8:w:u, task-clock, instructions:u", &WATCHED);
    let (result, counts) = ferf::count(&events, || {
        write(300);
        std::thread::spawn(move || write(21)).join().is_ok()
    })
    .unwrap();
    assert!(result && counts.len() == 3 && counts[1].event.starts_with("task-clock"), "{counts:?}");
    assert_eq!(counts[0].count, Count::Exact(321));
    match &counts[2].count {
        Count::Unsupported(why) => assert!(why.contains("fix: "), "{why}"),
        counted => assert!(counted.value() > Some(321) || *counted == Count::NeverScheduled),
    }
}

#[test]
fn a_mistake_is_named_before_the_closure_runs() {
    for (events, words) in
        [("cycels", "did you mean `cycles`?"), ("duration_time", "no counter"), ("", "event")]
    {
        let error = ferf::count(events, || panic!("it ran")).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert!(Recording::open("/absent").unwrap_err().to_string().contains("/absent"));
}

#[test]
fn samples_come_in_time_order_from_every_form() {
    let scratch = scratch();
    for (pipe_form, compression) in [(false, None), (true, Some(1))] {
        fabricate(&scratch, "x", Endian::Swapped, pipe_form, compression);
        let mut recording = Recording::open(scratch.path("x")).unwrap();
        let line = |Sample { time, command, event, period, frames, .. }| {
            format!("{} {command} {event} {period} {:?} {}", time.unwrap(), frames[0].object, frames.len())
        };
        assert_eq!(
            (&mut recording).map(|sample| line(sample.unwrap())).collect::<Vec<_>>(),
            [
                r#"50000 parent first 5 Some("/absent/first") 2"#,
                r#"75000 parent first 3 Some("/absent/first") 1"#,
                r#"80000 child second 7 Some("/absent/second") 2"#
            ]
        );
        assert!(recording.next().is_none());
        assert!(
            recording.warnings().iter().any(|text| text.starts_with("/absent/first: no symbols")),
            "{:?}",
            recording.warnings()
        );
    }
}

#[test]
fn functions_and_their_callers_are_those_of_the_report() {
    needs!(Events);
    let scratch = with_stacks("");
    scratch.ok("ferf record -q -e cpu-clock:u --call-graph dwarf -o perf.data sh -c 'for i in $(seq 30000); do :; done; ./stacks tree 100'");
    let samples: Vec<Sample> =
        Recording::open(scratch.path("perf.data")).unwrap().map(Result::unwrap).collect();
    let rows = json_rows(&scratch, "--no-inline -g none -s sym");
    let named: Vec<_> = rows.iter().filter_map(|row| Some((row["symbol"].as_str()?, row))).collect();
    assert!(named.len() > 3);
    for (name, row) in named {
        let is_it = |frame: &ferf::Frame| frame.function.as_deref() == Some(name);
        assert_eq!(
            samples.iter().filter(|sample| is_it(&sample.frames[0])).count() as u64,
            samples_of(&rows, "symbol", name)
        );
        if name == "main" {
            let under = samples.iter().filter(|sample| sample.frames.iter().any(is_it));
            assert!(
                under.map(|sample| sample.period).sum::<u64>()
                    >= row["counts"][0]["children_period"].as_u64().unwrap()
            );
        }
    }
}
