//! Recordings at the limits of `docs/reference/limits.md`, and past them.

use std::fs;

use ferf_abi::{Attr, Encoder, Endian, Kind};
use ferf_testkit::{Fabricator, Scratch};

use crate::{count, scratch};

/// Writes `x` in the pipe form: two events, and then what `more` adds.
fn piped(scratch: &Scratch, more: impl FnOnce(&mut Encoder)) {
    Fabricator::new(&scratch.path("x"), Endian::Native, true, None).finish();
    let mut e = Encoder::default();
    more(e.bytes(&fs::read(scratch.path("x")).unwrap()));
    fs::write(scratch.path("x"), e.out).unwrap();
}

#[test]
fn one_event_too_many_is_refused() {
    let scratch = scratch();
    let with = |events: u64| {
        piped(&scratch, |e| {
            (2..events).for_each(|config| _ = e.record(Kind::ATTR, 0, |e| Attr::new(4, config).encode(e)))
        });
    };
    with(16_384);
    assert_eq!(scratch.out("ferf evlist -i x").lines().count(), 16_384);
    with(16_385);
    scratch.fails("ferf report -i x", 255, "more than 16384 events");
}

/// Writes compressed records that each unpack to `blocks` records of 32 KiB. No round ever ends, so all of them are
/// held.
fn bomb(scratch: &Scratch, records: usize, blocks: usize) {
    // zstd's frame header. Each record is a block with its header, and one that repeats a zero.
    const FRAME: &[u8] = b"\x28\xb5\x2f\xfd\x00\x38";
    const SIZE: u32 = 0x8000;
    let header = |size: u32, repeats: bool| (size << 3 | u32::from(repeats) << 1).to_le_bytes();
    let mut round = Encoder::default();
    round.bytes(&header(8, false)[..3]).u32(Kind::FINISHED_INIT.0).u16(0).u16(SIZE as u16);
    round.bytes(&header(SIZE - 8, true)[..3]).u8(0);
    piped(scratch, |e| {
        for start in [FRAME].into_iter().chain(std::iter::repeat(&[][..])).take(records) {
            e.record(Kind::COMPRESSED, 0, |e| _ = e.bytes(start).bytes(&round.out.repeat(blocks)));
        }
    });
}

#[test]
fn what_unpacks_past_the_memory_is_refused() {
    let (scratch, line) =
        (scratch(), "ulimit -v 1000000; MALLOC_ARENA_MAX=1 RAYON_NUM_THREADS=1 ferf script -i x");
    bomb(&scratch, 4, 500);
    scratch.ok(line);
    bomb(&scratch, 100, 500);
    scratch.fails(line, 255, "more than 488 MiB of it would be unpacked at once");
}

#[test]
fn the_deepest_stacks_that_records_hold_are_read_whole() {
    let scratch = scratch();
    let mut file = Fabricator::new(&scratch.path("x"), Endian::Native, false, None);
    let stack = Vec::from_iter((1..=8180).map(|frame| 0x1000 * frame));
    file.sample(1, 1, 0, 1, &stack);
    file.sample(2, 1, 0, 1, &stack[1..]);
    file.finish();
    assert_eq!(scratch.out("ferf script -F ip -i x").split_whitespace().count(), 2 * 8180 - 1);
    assert_eq!(count(&scratch, "ferf", "x"), 2);
    for line in
        ["report --no-children", "flame -o -", "data convert --to-firefox -", "data convert --to-pprof -"]
    {
        assert!(!scratch.out(&format!("ferf {line} -i x")).is_empty());
    }
}

#[test]
fn script_says_that_a_recording_has_no_samples() {
    let scratch = scratch();
    piped(&scratch, |_| {});
    assert_eq!(scratch.ok("ferf script -i x").err, "warning: the recording has no samples\n");
}
