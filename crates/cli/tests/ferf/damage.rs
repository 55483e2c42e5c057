//! Files that are cut, damaged, foreign or someone else's.

use std::fs;

use ferf_abi::{Endian, Kind};
use ferf_testkit::{Fabricator, Scratch, needs};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::formats::fabricate;
use crate::{PERF_RECORD, count, scratch, until, with_calls};

const READERS: [&str; 3] = ["report --stdio", "script", "evlist"];

/// Writes a hundred samples of 80 bytes each. Returns the file and the offset of the first.
fn hundred(scratch: &Scratch) -> (Vec<u8>, usize) {
    let mut file = Fabricator::new(&scratch.path("x"), Endian::Native, false, None);
    (1..=100).for_each(|time| file.sample(time, 1, 0, 1, &[0x1000]));
    assert_eq!(file.records.out.len(), 100 * 80);
    file.finish();
    let bytes = fs::read(scratch.path("x")).unwrap();
    let start = crate::data_range(&bytes).start;
    (bytes, start)
}

#[test]
fn a_cut_file_gives_the_samples_before_the_cut() {
    let scratch = scratch();
    let (bytes, start) = hundred(&scratch);
    for (len, samples) in [(start + 40 * 80 + 13, 40), (start + 80, 1), (bytes.len() - 10, 100)] {
        fs::write(scratch.path("cut"), &bytes[..len]).unwrap();
        assert_eq!(count(&scratch, "ferf", "cut"), samples);
        assert!(scratch.ok("ferf report -i cut").err.contains("cut short"));
    }
}

#[test]
fn a_damaged_record_is_an_error_with_its_offset() {
    let scratch = scratch();
    let (bytes, start) = hundred(&scratch);
    let offset = start + 30 * 80;
    // A size of zero, a type that is none, and a call chain that is longer than its record.
    for (at, value) in [(6..8, 0), (0..4, 0xee), (56..64, 0x7f)] {
        let mut damaged = bytes.clone();
        damaged[offset..][at].fill(value);
        fs::write(scratch.path("bad"), damaged).unwrap();
        for reader in ["report", "script"] {
            scratch.fails(&format!("ferf {reader} -i bad"), 255, &format!("damaged at offset {offset:#x}"));
        }
    }
}

#[test]
fn a_file_of_another_kind_is_named() {
    let scratch = scratch();
    hundred(&scratch);
    scratch.ok("gzip -k x; echo some text > text; : > nothing");
    for (file, words) in [
        ("x.gz", "gzip"),
        ("text", "is text"),
        ("nothing", "is empty"),
        ("bin/ferf -f", "ELF"),
        ("bin", "a directory"),
        ("absent", "No such file"),
    ] {
        READERS.iter().for_each(|reader| scratch.fails(&format!("ferf {reader} -i {file}"), 255, words));
    }
}

#[test]
fn unknown_records_are_counted_and_passed() {
    let scratch = scratch();
    let mut file = Fabricator::new(&scratch.path("x"), Endian::Native, false, None);
    for kind in [60, 120, 120] {
        file.records.record(Kind(kind), 0, |e| _ = e.u64(1));
        file.sample(5, 1, 0, 1, &[0x1000]);
    }
    file.finish();
    assert_eq!(count(&scratch, "ferf", "x"), 3);
    assert!(scratch.ok("ferf report -i x").err.contains("3 unknown records (type 60, 120)"));
}

#[test]
fn another_users_file_needs_force() {
    needs!(Root);
    let scratch = scratch();
    hundred(&scratch);
    scratch.ok("chown 1234 x");
    for reader in READERS {
        scratch.fails(
            &format!("ferf {reader} -i x"),
            255,
            "File x not owned by current user or root (use -f to override)",
        );
        assert!(scratch.out(&format!("ferf {reader} -f -i x")).contains("first"));
    }
}

#[test]
fn a_file_that_a_killed_perf_left_is_read() {
    needs!(Perf);
    let scratch = with_calls();
    let grown = until("test $(stat -c %s x) -gt 50000");
    scratch.ok(&format!("{PERF_RECORD} -m 2 -o x ./calls tree 1500 >/dev/null 2>&1 & {grown}; kill -9 $!"));
    let ran = scratch.ok("ferf report -i x");
    assert!(ran.out.contains("[.] leaf") && ran.err.contains("did not finish"), "{ran:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn flipped_bytes_give_a_result_or_an_error(pipe_form: bool, packed: bool, flips in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6)) {
        let scratch = scratch();
        fabricate(&scratch, "x", Endian::Native, pipe_form, packed.then_some(1));
        let mut bytes = fs::read(scratch.path("x")).unwrap();
        flips.iter().for_each(|(at, value)| *at.get_mut(&mut bytes) = *value);
        fs::write(scratch.path("x"), bytes).unwrap();
        for line in ["report --header -I", "report -D", "script --show-mmap-events"] {
            let ran = scratch.run(&format!("ferf {line} -i x"));
            prop_assert!(ran.status.success() || (ran.status.code() == Some(255) && !ran.err.is_empty()), "{}: {:?}", line, ran);
        }
    }
}
