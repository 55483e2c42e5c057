//! `flame` of wall-clock time and of waits. The page's cases are in `crates/tools/src/flame/page/tests/waits.test.js`.

use ferf_abi::attr::{field, software};
use ferf_abi::sample::MADE_UP_TIMES;
use ferf_abi::span::{Span, State, Waker};
use ferf_abi::{Attr, CpuMode, Endian};
use ferf_testkit::spans::{self, PID, turn};
use ferf_testkit::{Fabricator, OneEvent, Scratch, needs};

use crate::flame::MARKUP;

const MS: u64 = 1_000_000;

/// Writes `long.data`, which lasts a minute. 197 threads are blocked throughout. `victim` is blocked in `serve` for 80 ms
/// from second 30.01 on, and else runs. `chatty` is blocked for 6 s and runs for 2, in sums over the first 8 s. Then it
/// has a wait of 1 s with an estimated stack, and a second that was lost. `quiet` sleeps, but for 1 ms that wakes `victim`.
fn write_long(scratch: &Scratch) {
    let names: Vec<&str> = ["idle"; 197].into_iter().chain(["victim", "chatty", "quiet"]).collect();
    let (victim, chatty, quiet) = (PID + 197, PID + 198, PID + 199);
    let mut file = Fabricator::wall(&scratch.path("long.data"), &names);
    let at = |state, start: u64, end: u64| turn(state, 1000 + start, 1000 + end);
    (PID..victim).for_each(|tid| file.span(tid, at(State::Blocked, 0, 60_000), "read", &["await_orders"]));
    let waker = Waker::Thread { pid: PID, tid: quiet };
    file.span(victim, at(State::Running, 0, 30_010), "", &["parse"]);
    file.span(victim, Span { waker, ..at(State::Blocked, 30_010, 30_090) }, "futex", &["serve"]);
    file.span(victim, at(State::Running, 30_090, 60_000), "", &["parse"]);
    for (state, length) in [(State::Running, 2000 * MS), (State::Blocked, 6000 * MS)] {
        let sum = Span { length, count: 10_000, longest: MS, ..at(state, 0, 8000) };
        file.span(chatty, Span { start: sum.start + state as u64, ..sum }, "", &["chat"]);
    }
    file.span(chatty, Span { is_estimate: true, ..at(State::Blocked, 8000, 9000) }, MARKUP, &[MARKUP]);
    file.span(chatty, at(State::Unknown, 9000, 10_000), "", &[]);
    file.span(quiet, at(State::Blocked, 0, 30_089), "poll", &["doze"]);
    file.span(quiet, at(State::Running, 30_089, 30_090), "", &["release"]);
    file.finish();
}

/// Writes `off.data`. `sleeper` waits from second 1 to 3, and from 4 to 5. Sums without times add `untimed` nanoseconds.
pub fn write_off_cpu(scratch: &Scratch, untimed: Option<u64>) {
    let attr = Attr { config: software::BPF_OUTPUT, ..OneEvent::attr(field::RAW) };
    let mut file = OneEvent::new(&scratch.path("off.data"), "offcpu-time", attr, Endian::Native, None);
    file.exec(1, 7, "sleeper");
    let waits = [(3000 * MS, 2000 * MS), (5000 * MS, 1000 * MS)];
    for (time, wait) in waits.into_iter().chain(untimed.map(|wait| (MADE_UP_TIMES, wait))) {
        file.sample(time, 0, |e| {
            e.u32(60).i32(7).i32(7).words([wait, 3, CpuMode::USER_MARKER, 0xa1, 0xa2, 0]).u32(0)
        });
    }
    file.finish();
}

#[test]
fn folded_stacks_and_the_picture_tell_states_apart_and_weigh_by_time() {
    let scratch = crate::scratch();
    spans::stall(&scratch.path("perf.data"));
    let folded = |flags: &str| scratch.out(&format!("ferf flame --folded -o - {flags} | sed 's/000000$//'"));
    let serve = "victim;handle;serve;[blocked] 70\nvictim;handle;serve;[runnable] 10\n";
    assert_eq!(
        folded("-e WALL-TIME"),
        "holder;maintain;compact 80\nholder;maintain;pause;[blocked] 120\nidle;await_orders;[blocked] 200\n\
         victim;[no stack] 10\nvictim;handle;parse 110\n"
            .to_owned()
            + serve
    );
    assert!(folded("-S handle").ends_with(serve));
    let ran = scratch.ok("ferf flame --svg && cat flame.svg");
    assert!(
        ran.out.contains("<title>serve (80.000 ms, 13.33%)") && ran.out.contains(">600.000 ms of wall-time<")
    );
    assert!(ran.err.contains("(200.000 ms running, 10.000 ms runnable, 390.000 ms blocked)"), "{}", ran.err);
}

#[test]
fn what_spans_cannot_tell_is_said() {
    let scratch = crate::scratch();
    spans::stall(&scratch.path("stall.data"));
    let mut file = Fabricator::wall(&scratch.path("unwoken.data"), &["sleeper"]);
    file.span(PID, turn(State::Blocked, 1000, 1010), "read", &["doze"]);
    file.finish();
    write_off_cpu(&scratch, Some(MS));
    let doubts = ["1.7% of the time has no stack", "no waker was recorded", "summed without their times"];
    for (name, expected) in ["stall", "unwoken", "off"].into_iter().zip(doubts) {
        let ran = scratch.ok(&format!("ferf flame -i {name}.data -o -"));
        for doubt in doubts {
            assert_eq!(
                [ran.err.contains(doubt), ran.out.contains(doubt)],
                [doubt == expected; 2],
                "{name}: {doubt}"
            );
        }
    }
}

#[test]
fn a_span_takes_a_few_bytes_of_the_page() {
    let scratch = crate::scratch();
    let size = |rounds| {
        spans::server(&scratch.path("perf.data"), 10, rounds, &[vec!["main", "serve"]]);
        let page = scratch.out("ferf flame -o -").len();
        std::fs::remove_file(scratch.path("perf.data")).unwrap();
        page
    };
    assert!(size(1001) - size(1) < 10 * 30_000);
}

#[test]
fn lanes_lead_from_a_stall_to_its_waker_in_chromium() {
    needs!(Chromium);
    let scratch = crate::scratch();
    spans::stall(&scratch.path("stall.data"));
    write_long(&scratch);
    write_off_cpu(&scratch, None);
    for (file, flags) in [
        ("stall", "-i stall.data --source"),
        ("compared", "-i stall.data --diff stall.data"),
        ("long", "-i long.data"),
        ("off", "-i off.data"),
    ] {
        scratch.ok(&format!("ferf flame {flags} -o {file}.html"));
    }
    crate::flame_page::run_cases(&scratch, "waits");
}
