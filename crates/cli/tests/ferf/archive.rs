//! `archive`.

use ferf_testkit::needs;

use crate::{PERF_RECORD, with_calls};

/// Returns the setting that makes perf use the script of its own release.
fn own_scripts() -> &'static str {
    "PERF_EXEC_PATH=$(dirname $(command -v perf))/../root/usr/lib/perf-core"
}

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
            "{} {tool} archive | sed s/ferf/perf/ && tar tvf perf.data.tar.bz2 | awk '!/probes$/ {{ print $3, $6, $8 }}' | sort && rm *.bz2",
            own_scripts()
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

#[test]
fn either_tool_unpacks_what_the_other_has_packed_with_its_recording() {
    needs!(Perf);
    let scratch = with_calls();
    scratch.ok(&format!("{PERF_RECORD} -e cpu-clock:u -o perf.data ./calls tree 50; rm calls"));
    let scripts = own_scripts();
    for (packer, unpacker) in [("ferf", "perf"), ("perf", "ferf"), ("ferf", "ferf")] {
        let report = scratch.out(&format!(
            "set -e; export {scripts}; rm -rf new; mkdir -p new/.debug; {packer} archive --all >&2
             mv perf.all-$(uname -n)-*.tar.bz2 new; cd new; HOME=$PWD; {unpacker} archive --unpack >&2; ferf report"
        ));
        assert!(report.contains("leaf"), "{packer} to {unpacker}: {report}");
    }
    let again = "cd new; HOME=$PWD; echo mine > perf.data";
    scratch.fails(&format!("{again}; ferf archive --unpack"), 1, "nothing was unpacked");
    assert_eq!(scratch.out("cat new/perf.data"), "mine\n");
    for line in ["echo y | ferf archive --unpack", "ferf archive --unpack -f"] {
        scratch.ok(&format!("{again}; {line} && cmp perf.data ../perf.data"));
    }
    scratch.fails("cd new; touch perf.tar.bz2; ferf archive --unpack", 1, "2 archives");
    scratch.fails("ferf archive --unpack", 1, "no perf*.tar.bz2");
}

#[test]
fn the_builds_of_a_list_are_left_out() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("ferf record -g -e cpu-clock:u -o perf.data ./calls tree 20");
    let members = |list: &str| {
        scratch.out(&format!(
            "{list} > list; ferf archive perf.data --exclude-buildids list >&2 && tar tf *.bz2"
        ))
    };
    assert!(members("true").contains("/calls/"));
    for list in
        ["ferf buildid-list -i calls", "ferf buildid-list | grep /calls$ | sed 's/ .*/ elsewhere\\r/'"]
    {
        let members = members(list);
        assert!(!members.contains("/calls/") && members.contains("libc"), "{members}");
    }
    scratch.fails("ferf buildid-list > list; ferf archive --exclude-buildids list", 1, "lists every build");
    scratch.fails("ferf archive --exclude-buildids absent", 1, "cannot read absent");
}

#[test]
fn an_archive_cannot_write_outside_the_cache() {
    let scratch = crate::scratch();
    scratch.ok("mkdir -p in/.build-id/ab; ln -s $PWD in/.build-id/ab/cd; tar cjf link.tar.bz2 -C in .build-id
        touch in/x; tar cjPf up.tar.bz2 -C in --transform s,x,../escaped, x
        cp up.tar.bz2 in/perf.symbols.tar.bz2; tar cjPf all.tar.bz2 -C in --transform s,^x,../escaped, x perf.symbols.tar.bz2
        head -c 60 up.tar.bz2 > cut.tar.bz2");
    for (name, words) in
        [("link", "no part of"), ("up", "no part of"), ("all", "not a plain file"), ("cut", "cannot unpack")]
    {
        scratch.fails(&format!("cd in; ferf archive --unpack ../{name}.tar.bz2"), 1, words);
    }
    assert_eq!(scratch.out("find . -name escaped; find .debug -type l"), "");
}
