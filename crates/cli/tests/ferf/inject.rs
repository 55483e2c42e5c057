//! `inject`: what it adds, and that it loses nothing.

mod aslr;
mod callchains;
mod kernel;
mod mappings;

use ferf_abi::Endian;
use ferf_testkit::{Fabricator, needs};

use crate::jit::{FAST, WITH_MAP, are_right, names, with_jit};
use crate::{PERF_RECORD, scratch, with_calls};

#[test]
fn perf_and_ferf_name_injected_code_without_its_dump() {
    needs!(Perf);
    for (record, inject, percent) in [
        (format!("{PERF_RECORD} -k 1"), "ferf inject --jit -i perf.data -o injected", 0),
        ("ferf record -z".into(), "ferf inject -j -b -i perf.data > injected", 5),
        (PERF_RECORD.into(), "ferf inject -i perf.data | ferf inject -j -o injected", 5),
    ] {
        let scratch = with_jit();
        scratch.ok(&format!("{record} -N -o perf.data {FAST} ./jit dump fork slow"));
        let direct = names(&scratch, "ferf script");
        are_right(&direct, 15, percent);
        assert_eq!(scratch.ok(inject).err, "");
        scratch.ok("ferf inject --jit -i injected -o twice; rm jit-*.dump");
        assert_eq!(scratch.out("ls jitted-*.so | wc -l").trim(), "15");
        for script in ["ferf script -i injected", "cat injected | ferf script", "perf script -i twice"] {
            assert_eq!(names(&scratch, script), direct, "{inject}; {script}");
        }
        assert_eq!(scratch.ok("ferf report -i injected").err, "");
        assert!(!scratch.ok("perf report --stdio -i twice").err.contains("out of order"));
    }
}

#[test]
fn a_map_still_names_what_an_injected_dump_does_not() {
    needs!(Events);
    let scratch = with_jit();
    scratch.ok(&format!(
        "ferf record -N -o perf.data -k 1 {FAST} {WITH_MAP} dump; ferf inject -j -i perf.data -o injected"
    ));
    scratch.ok("mkdir -p root$PWD; mv jitted-* root$PWD");
    are_right(&names(&scratch, "ferf script --symfs root -i injected"), 16, 0);
}

#[test]
fn injected_files_have_build_ids_lines_and_unwind_tables_that_perf_uses() {
    needs!(Perf);
    let scratch = with_jit();
    scratch.ok(&format!(
        "{PERF_RECORD} -N -o perf.data -k 1 -e cpu-clock:u -F 500 --call-graph dwarf,1024 ./jit dump"
    ));
    scratch.ok("ferf inject --jit -i perf.data -o injected");
    assert_eq!(scratch.ok("readelf -aw jitted-*-3.so").err, "");
    let id = scratch.out("readelf -n jitted-*-3.so | sed -n 's/.*Build ID: //p'");
    assert!(
        scratch.out("perf buildid-list -i injected | grep -e -3.so").starts_with(id.trim()) && id.len() == 41
    );
    scratch.ok(crate::PERF_WITH_BINUTILS);
    let lines = scratch.out("timeout 100 perf script -i injected --comms gamma -G -F ip,sym,srcline");
    assert!(lines.contains("made.up:103"), "{lines}");
    let stacks = scratch.out("perf script -i injected --no-inline -F ip,sym");
    let frames: Vec<&str> = stacks.lines().filter_map(|line| line.split_whitespace().nth(1)).collect();
    let callers: Vec<_> = frames.windows(2).filter(|pair| pair[0] == "round5").map(|pair| pair[1]).collect();
    assert!(!callers.is_empty() && callers.iter().all(|caller| *caller == "run"), "{callers:?}");
}

#[test]
fn build_ids_are_those_that_perf_adds() {
    needs!(Perf);
    let scratch = with_calls();
    scratch.ok(&format!(
        "record='{PERF_RECORD} -B --no-buildid-mmap'; $record -g -o - ./calls tree 100 > piped; $record -o perf.data ./calls tree 100"
    ));
    let listed =
        |line: &str| scratch.out(&format!("{line} && perf buildid-list -i copy | grep '^\\w.* /' | sort"));
    let perfs = listed("perf inject -b -i perf.data -o copy");
    assert_eq!(listed("ferf inject -b -i perf.data -o copy"), perfs);
    let all = listed("ferf inject --buildid-all -i perf.data -o copy");
    assert!(
        perfs.contains("/calls") && ["/calls", "/libc.so", "/ld-linux"].iter().all(|file| all.contains(file))
    );
    assert!(listed("cat piped | ferf inject -b -o copy").contains("/calls"));
    scratch.ok("cat piped | ferf inject -b | cat > stamped; rm -r .debug; mv calls first");
    scratch.compile("calls.c", "-O1");
    assert!(scratch.ok("ferf report -i stamped").err.contains("calls is another build"));
    assert!(scratch.ok("ferf inject -b -i perf.data -o copy").err.contains("calls gets no build id"));
}

#[test]
fn a_copy_keeps_every_sample_and_the_whole_header_in_either_form() {
    needs!(Perf);
    let scratch = with_calls();
    for flags in ["", "-z", "-e cpu-clock,task-clock", "--threads"] {
        scratch.ok(&format!("rm -rf perf.data*; {PERF_RECORD} -o perf.data -g {flags} ./calls tree 30"));
        scratch.ok("ferf inject -i perf.data -o file; ferf inject < file | ferf inject -o back");
        let samples = scratch.out("ferf script");
        assert!(samples.contains("leaf"));
        for script in ["ferf script -i file", "ferf inject -i file | ferf script", "ferf script -i back"] {
            assert_eq!(scratch.out(script), samples, "{flags}: {script}");
        }
        let described = |file: &str| {
            let changes = "captured on|offset|data size|compressed|directory|missing features";
            let header = format!("perf report --header-only -I -i {file} | grep -Ev '{changes}'");
            scratch.out(&format!(
                "{header}; perf buildid-list -i {file} | sed /vdso/d | sort; perf script -F time,ip -i {file}"
            ))
        };
        assert_eq!(described("file"), described("perf.data"), "{flags}");
        assert_eq!(described("back"), described("perf.data"), "{flags}");
    }
}

#[test]
fn the_input_is_never_destroyed_and_a_failure_leaves_no_output() {
    let scratch = scratch();
    let mut file = Fabricator::new(&scratch.path("a"), Endian::Swapped, false, None);
    file.sample(1, 1, 1, 1, &[0x1234]);
    file.finish();
    scratch.ok("cp a whole; ln a link; cp a b; cp a b.old");
    for flags in ["-i a -o a", "-i a -o link", "-i a >> a", "-o a < a", "-i b.old -o b"] {
        scratch.fails(&format!("ferf inject {flags}"), 255, "would destroy the input");
    }
    scratch.ok("cmp a whole && cmp b.old whole");
    scratch.ok("echo earlier > c; ferf inject -i a -o c; grep earlier c.old");
    assert_eq!(scratch.out("ferf script -i c"), scratch.out("ferf script -i a"));
    scratch.ok("ln -s c alias; ferf inject -i a -o alias; test -L alias");
    scratch.fails("ferf inject -i a -o absent/d", 255, "cannot write absent/d");
    scratch.fails("{ ferf inject -i a; head -c 8 /dev/zero; } | ferf inject -o d", 255, "a size of 0 bytes");
    scratch.fails("ferf inject -i a -s -o d", 255, "--sched-stat needs sched:sched_switch");
    scratch.fails("ferf inject -i a --strip -o d", 255, "requires --itrace");
    scratch.fails("ferf inject -i a --strip --itrace -o d", 255, "no hardware trace");
    scratch.fails("ferf inject -i a --guest-data -o d", 129, "guest-data");
    scratch.ok("test ! -e d && ! ls .ferf*");
}
