//! User call chains that the kernel writes after their samples: `--call-graph fp,defer`.

use ferf_abi::attr::{field, flag};
use ferf_abi::{CpuMode, Endian, Kind};
use ferf_testkit::output::words;
use ferf_testkit::{OneEvent, Scratch, needs};

use crate::{PERF_RECORD, same_rows, scratch, with_calls};

const IN_KERNEL: u64 = 0xffff_ffff_0000_0010;

fn deferring(scratch: &Scratch, endian: Endian, compression: Option<u32>) -> OneEvent {
    let mut attr = OneEvent::attr(field::CALLCHAIN | field::WEIGHT);
    attr.flags |= flag::DEFER_CALLCHAIN | flag::DEFER_OUTPUT;
    OneEvent::new(&scratch.path("perf.data"), "clock", attr, endian, compression)
}

/// Its weight, which follows its chain, is its cookie.
fn sample(file: &mut OneEvent, time: u64, tid: i32, cookie: u64) {
    file.sample(time, tid, |e| {
        e.words([4, -128i64 as u64, IN_KERNEL, CpuMode::DEFERRED_MARKER, cookie, cookie])
    });
}

fn chain(file: &mut OneEvent, time: u64, tid: i32, cookie: u64, frames: &[u64]) {
    let body = [&[cookie, frames.len() as u64], frames].concat();
    file.other(time, tid, Kind::CALLCHAIN_DEFERRED, CpuMode::User as u16, &body);
}

/// Returns each sample's thread, weight and user frames.
fn samples(text: &str) -> Vec<String> {
    let text = text.replace(&format!("{IN_KERNEL:x}"), "");
    words(&text.split("\n\n").map(|sample| sample.replace('\n', " ") + "\n").collect::<String>())
}

#[test]
fn each_sample_gets_the_frames_of_its_own_thread_and_cookie_in_time_order() {
    let scratch = scratch();
    for (endian, compression) in [(Endian::Native, None), (Endian::Swapped, None), (Endian::Native, Some(1))]
    {
        let mut file = deferring(&scratch, endian, compression);
        // Thread 1 has moved to a CPU whose ring is read first, and thread 2 sleeps through several rounds.
        chain(&mut file, 30, 1, 7, &[0xa1, 0xa2]);
        sample(&mut file, 10, 1, 7);
        sample(&mut file, 15, 2, 7);
        sample(&mut file, 20, 1, 7);
        // Thread 3 calls exec before it returns, so its chain is the new program's. Thread 4 never returns.
        sample(&mut file, 40, 3, 8);
        file.exec(41, 3, "next");
        sample(&mut file, 42, 3, 8);
        chain(&mut file, 43, 3, 8, &[0xc1]);
        sample(&mut file, 50, 4, 9);
        file.exit(51, 4);
        (0..3).for_each(|_| file.end_round());
        chain(&mut file, 900, 2, 7, &[CpuMode::USER_MARKER, 0xb1]);
        file.finish();
        let ran = scratch.ok("ferf script -F tid,weight,ip");
        assert_eq!(samples(&ran.out), ["1 7 a1 a2", "2 7 b1", "1 7 a1 a2", "3 8", "3 8 c1", "4 9"]);
        assert!(!ran.err.contains("user frames") && !ran.err.contains("unknown records"), "{}", ran.err);
    }
    let dump = scratch.out("ferf report -D");
    assert_eq!(
        [dump.matches("(deferred)").count(), dump.matches("PERF_RECORD_CALLCHAIN_DEFERRED").count()],
        [6, 3]
    );
}

#[test]
fn a_thread_that_sleeps_through_a_long_stream_still_gets_its_frames() {
    let scratch = scratch();
    let mut file = deferring(&scratch, Endian::Native, Some(1));
    sample(&mut file, 1, 2, 1);
    for number in 1..=60_000 {
        sample(&mut file, 10 * number, 1, number);
        chain(&mut file, 10 * number + 1, 1, number, &[number; 16]);
        if number % 100 == 0 {
            file.end_round();
        }
    }
    chain(&mut file, 1 << 30, 2, 1, &[0xb1]);
    file.finish();
    let found = samples(&scratch.out("ferf script --max-stack 2 -F tid,weight,ip"));
    let others = (1..=60_000).map(|number| format!("1 {number} {number:x}"));
    assert!(found.into_iter().eq(["2 1 b1".to_owned()].into_iter().chain(others)));
}

#[test]
fn frames_that_never_come_are_told_of() {
    let scratch = scratch();
    let mut file = deferring(&scratch, Endian::Native, None);
    sample(&mut file, 10, 1, 7);
    chain(&mut file, 20, 1, 8, &[0xa1]);
    file.finish();
    let ran = scratch.ok("ferf script -F tid,weight,ip");
    assert!(samples(&ran.out) == ["1 7"] && ran.err.contains("1 samples have no user frames"), "{ran:?}");
}

/// On a kernel that cannot defer, ferf records plain chains.
#[test]
fn a_live_recording_has_the_known_stacks_in_both_tools() {
    needs!(Perf);
    let scratch = with_calls();
    let can_defer = scratch
        .run(&format!("{PERF_RECORD} --call-graph fp,defer -e cpu-clock -o theirs ./calls tree 100"))
        .status
        .success();
    scratch.ok("ferf record --call-graph ' FP, defer' -e cpu-clock -o ours ./calls tree 100");
    for file in ["ours"].into_iter().chain(can_defer.then_some("theirs")) {
        let folded = scratch.out(&format!("ferf report --stdio -i {file} --no-children -g folded,0 -S leaf"));
        assert!(folded.contains("leaf;heavy;tree;repeat;main"), "{folded}");
        same_rows(&scratch, &format!("-i {file} --no-inline --no-children -g folded,0 --dsos calls"));
    }
    scratch.fails("ferf record --call-graph dwarf,defer true", 129, "only with `fp`");
}
