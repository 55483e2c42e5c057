//! Stacks of 32-bit x86 programs.

use ferf_testkit::stacks::{WAYS, assert_callers, stacks};
use ferf_testkit::{Scratch, needs};

use super::{RECORD, SCRIPT};
use crate::{PERF_RECORD, scratch, with_stacks};

/// Debian keeps the kernel's headers for both widths in the directory of the 64-bit ones.
fn with_32_bit_stacks(flags: &str) -> Scratch {
    with_stacks(&format!("-m32 -idirafter /usr/include/x86_64-linux-gnu {flags}"))
}

#[track_caller]
fn check_way(scratch: &Scratch, record: &str, way: &str) {
    // Few of the samples fall into a stub.
    ferf_testkit::stacks::check_way(scratch, record, way, if way == "plt" { 300 } else { 100 });
}

const LIBC: &str = "/usr/lib32/libc.so.6";

#[test]
fn every_way_to_a_function_gives_its_callers() {
    needs!(Events, Program(LIBC));
    let scratch = with_32_bit_stacks("");
    for method in ["dwarf,16384", "unwind"] {
        WAYS.iter().for_each(|(way, ..)| check_way(&scratch, &format!("{RECORD} {method}"), way));
    }
}

#[test]
fn other_linkers_and_other_tables_give_the_same_stacks() {
    needs!(Events, Program(LIBC));
    let no_tables = "-fno-asynchronous-unwind-tables -fno-unwind-tables";
    for (flags, ways) in [
        ("-fuse-ld=lld".to_owned(), "tree plt"),
        ("-fuse-ld=mold".to_owned(), "tree plt"),
        ("-static".to_owned(), "thread signal"),
        (no_tables.to_owned(), "tree signal"),
        (format!("{no_tables} -O0 -g0 -fno-omit-frame-pointer -fno-pie -no-pie"), "thread"),
    ] {
        let scratch = with_32_bit_stacks(&flags);
        ways.split(' ').for_each(|way| check_way(&scratch, &format!("{RECORD} unwind"), way));
    }
}

#[test]
fn perfs_recording_is_unwound_and_ferfs_needs_no_file() {
    needs!(Perf, Program(LIBC));
    let scratch = with_32_bit_stacks("");
    check_way(
        &scratch,
        &format!("{PERF_RECORD} -N -e cpu-clock:u -o perf.data --call-graph dwarf,16384"),
        "signal",
    );
    scratch.ok(&format!("{RECORD} dwarf ./stacks tree 100; rm stacks"));
    assert_callers(&stacks(&scratch, SCRIPT), "spin", WAYS[0].2, 5);
}

#[test]
fn rules_that_an_earlier_version_stored_are_not_trusted() {
    needs!(Events, Program("zstd"));
    let scratch = scratch();
    scratch.compile("narrow.c", "-m32 -nostdlib -static");
    scratch.ok("ferf record -N -e cpu-clock:u -o perf.data --call-graph dwarf ./narrow");
    let bytes = std::fs::read(scratch.path("perf.data")).unwrap();
    let (before, size) = bytes.strip_suffix(b"ferfname").and_then(<[u8]>::split_last_chunk).unwrap();
    let (recording, packed) = before.split_at(before.len() - u64::from_le_bytes(*size) as usize);
    std::fs::write(scratch.path("names.zst"), packed).unwrap();
    // The names end with the flag of their only object that says that its rules can be trusted.
    scratch.ok("zstd -qd names.zst; truncate -s -1 names; truncate -s +1 names; zstd -qf names");
    let packed = std::fs::read(scratch.path("names.zst")).unwrap();
    let earlier = [recording, &packed, &(packed.len() as u64).to_le_bytes(), b"ferfname"].concat();
    std::fs::write(scratch.path("perf.data"), earlier).unwrap();
    assert_callers(&stacks(&scratch, SCRIPT), "spin", &["[cut]"], 5);
    assert!(scratch.ok("ferf report").err.contains("an earlier version recorded it"));
}

#[test]
fn frame_pointers_are_judged_by_the_programs_own_registers() {
    needs!(Events, Program(LIBC));
    for (flags, skips) in [("-O0 -fno-omit-frame-pointer", false), ("", true)] {
        let scratch = with_32_bit_stacks(flags);
        let said =
            scratch.ok("ferf record -q -N -e cpu-clock:u -g -o perf.data ./stacks tree 100; ferf report").err;
        assert_eq!(said.contains("skip a caller"), skips, "{flags}: {said}");
    }
}
