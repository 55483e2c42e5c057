//! `archive`.

use ferf_testkit::needs;

use crate::{PERF_RECORD, with_calls};

#[test]
fn an_archive_makes_a_recording_readable_where_its_files_are_not() {
    needs!(Perf);
    // Longer than a tar header's own fields, and from the cache as well as from the file in place.
    let place = format!("'my {}'", "long".repeat(30));
    for (flags, before) in [("", format!("rm -r {place}")), ("-N", String::new())] {
        let scratch = with_calls();
        scratch.ok(&format!(
            "mkdir {place}; mv calls {place}; ferf record -g -e cpu-clock:u {flags} -o 'a b' {place}/calls tree 50"
        ));
        scratch.ok(&format!("{} 'a b'", crate::DROP_NAMES));
        let report = scratch.out("ferf report -i 'a b'");
        assert!(report.contains("leaf"));
        scratch.ok(&before);
        let said = scratch.ok("PATH=$PWD/bin ferf archive 'a b'");
        assert_eq!(said.err, "");
        let unpack = said.out.lines().find_map(|line| line.strip_prefix("$ ")).unwrap();
        scratch.ok(&format!("rm -rf .debug {place}; mkdir -p new/.debug"));
        assert!(!scratch.out("HOME=$PWD/new ferf report -i 'a b'").contains("leaf"));
        assert_eq!(scratch.out(&format!("HOME=$PWD/new; {unpack} >&2 && ferf report -i 'a b'")), report);
        assert!(scratch.out("HOME=$PWD/new perf report --stdio -i 'a b'").contains("leaf"));
    }
}

#[test]
fn it_has_the_members_and_the_words_of_perfs() {
    needs!(Perf);
    let scratch = with_calls();
    scratch.ok(&format!("{PERF_RECORD} -e cpu-clock:u -o perf.data ./calls tree 50"));
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        scratch.out(&format!(
            "{tool} archive && tar tvf perf.data.tar.bz2 | awk '!/probes$/ {{ print $3, $6, $8 }}' | sort && rm *.bz2"
        ))
    });
    assert!(ferf.contains("/elf"));
    assert_eq!(ferf, perf);
}

#[test]
fn what_cannot_be_packed_is_named_and_a_failure_keeps_the_old_archive() {
    needs!(Events);
    let scratch = with_calls();
    scratch.fails("ferf archive", 1, "failed to open perf.data");
    scratch.ok("ferf record -B --no-buildid-mmap -o bare ./calls tree 20; echo old > bare.tar.bz2");
    let ran = scratch.run("ferf archive bare");
    assert_eq!((ran.status.code(), &*ran.out), (Some(1), "perf archive: no build-ids found\n"));
    assert_eq!(scratch.out("cat bare.tar.bz2"), "old\n");
    scratch.ok("ferf record -N -g -e cpu-clock:u -o perf.data ./calls tree 20; rm calls");
    assert!(scratch.ok("ferf archive").err.contains("calls is left out"));
    scratch.fails("rm perf.data.tar.bz2; mkdir perf.data.tar.bz2; ferf archive", 1, "cannot write");
    assert_eq!(scratch.out("find . -name '.ferf-*'"), "");
    scratch.fails("ferf archive perf.data bare", 129, "one recording");
}
