//! `buildid-cache`, and the cache's directory.

use ferf_testkit::{Scratch, needs};

use crate::build_ids::id_of;
use crate::{DROP_NAMES, PERF_RECORD, json_rows, same_output, samples_of, with_calls};

/// Builds `calls`, and another build of it named `other`.
fn with_two_builds() -> Scratch {
    let scratch = with_calls();
    scratch.ok("mv calls other");
    scratch.compile("calls.c", "-Wl,--build-id=md5");
    scratch
}

#[test]
fn each_action_leaves_the_files_and_says_the_words_that_perfs_does() {
    needs!(Perf);
    let scratch = with_two_builds();
    scratch.ok("ln -s calls link; cp calls first; cp calls copy; cp $(ldd calls | awk '/libc.so/ { print $3 }') libc");
    for (before, flags) in [
        ("", "-a libc,link,other"),
        ("", "-a calls"),
        ("", "-r other"),
        ("rm calls; cp other calls", "-a calls"),
        ("", "-p calls"),
        ("", "-a first"),
        ("", "-u copy"),
        ("", "-r libc -a other"),
        ("", "-r other -r other"),
        ("", "-P"),
    ] {
        scratch.ok(before);
        let [ferf, perf] = ["ferf", "perf"].map(|tool| {
            let said =
                scratch.ok(&format!("{tool} --buildid-dir $PWD/{tool}.d buildid-cache -v {flags}")).err;
            let files = format!(
                "cd {tool}.d; find . ! -type d ! -name probes ! -name '.ferf-*' -printf '%p %l %s\\n' | sort"
            );
            (
                said.lines().filter(|line| line.ends_with(": Ok")).collect::<Vec<_>>().join("\n"),
                scratch.out(&files),
            )
        });
        assert_eq!(ferf, perf, "{flags}");
        // perf does not list a build that has since been replaced.
        for cache in ["ferf.d", "perf.d"].into_iter().filter(|_| !ferf.1.is_empty() && before.is_empty()) {
            same_output(&scratch, &format!("--buildid-dir $PWD/{cache} buildid-cache -l | sort"));
        }
    }
    assert_eq!(scratch.out("find ferf.d -mindepth 1 -type d"), "");
}

#[test]
fn each_tool_reads_what_the_other_stored() {
    needs!(Perf);
    let scratch = with_calls();
    // perf misses the ids that are only in mmap records.
    scratch.ok(&format!("{PERF_RECORD} -N --no-buildid-mmap -e cpu-clock:u -o perf.data ./calls tree 50"));
    same_output(&scratch, "buildid-cache -M perf.data | sort");
    let id = id_of(&scratch, "calls");
    for (storer, reader) in [("ferf", "perf"), ("perf", "ferf")] {
        assert!(scratch.out("ferf buildid-cache -M perf.data").contains(&id));
        scratch.ok(&format!("{storer} buildid-cache -a calls && mv calls away"));
        assert!(!scratch.out("ferf buildid-cache -M perf.data").contains(&id));
        assert!(scratch.out(&format!("{reader} report --stdio")).contains("leaf"));
        scratch.ok(&format!("mv away calls && {reader} buildid-cache -r calls"));
    }
}

#[test]
fn a_copy_that_was_overwritten_is_missing_until_it_is_added_again() {
    needs!(Events);
    let scratch = with_two_builds();
    let id = id_of(&scratch, "calls");
    scratch.ok("cp calls saved; ferf record -o perf.data ./calls tree 50; cat other | tee calls > .debug$PWD/calls/*/elf");
    assert!(scratch.out("ferf buildid-cache -M perf.data").contains(&id));
    scratch.ok(&format!("ferf buildid-cache -a saved; rm saved; {DROP_NAMES} perf.data"));
    assert!(samples_of(&json_rows(&scratch, ""), "symbol", "leaf") > 0);
}

#[test]
fn lists_of_files_are_taken_as_typed_and_one_failure_does_not_stop_the_rest() {
    let scratch = with_two_builds();
    let listed = || scratch.out("ferf buildid-cache -l").lines().count();
    scratch.fails("ferf buildid-cache -a 'absent, calls,'", 255, "Couldn't add absent: No such file");
    assert_eq!(listed(), 1);
    scratch.ok("mv other 'a, b'; printf 'a, b\\r\\n\\r\\n' > list; ferf buildid-cache -a file://list");
    assert_eq!(listed(), 2);
    scratch.fails("rm calls; ferf buildid-cache -r calls", 255, "--purge");
    scratch.ok("ferf buildid-cache -p ./calls -r 'a, b'");
    assert_eq!(listed(), 0);
    scratch.fails("mkfifo fifo; ferf buildid-cache -a fifo,list,.", 255, "not an ELF file");
    scratch.fails("ferf buildid-cache", 129, "nothing to do");
    scratch.fails("ferf buildid-cache -l -P", 129, "exclusive");
    scratch.fails("ferf buildid-cache -k absent/kcore", 255, "absent/kcore");
}

#[test]
fn removing_never_follows_a_link_out_of_the_cache() {
    let scratch = with_calls();
    scratch.ok(
        "ferf buildid-cache -a calls; mkdir -p mine/{abcd,abce,abcf} .debug/.build-id/ab; touch mine/{abcd,abce,abcf}/elf
         ln -s ../mine .debug/door; cd .debug/.build-id/ab
         ln -s ../../../mine/abcd cd; ln -s ~/mine/abce ce; ln -s ../../door/abcf cf",
    );
    scratch.fails("ferf buildid-cache -P", 255, "leads out of the cache");
    scratch.ok("rm .debug/door; ferf buildid-cache -P; ls mine/{abcd,abce,abcf}/elf calls");
    assert_eq!(scratch.out("find .debug -name elf"), "");
}

#[test]
fn a_file_is_found_as_the_target_process_sees_it() {
    needs!(Root);
    let scratch = with_calls();
    scratch.ok("mkdir inside");
    let mut process = scratch.start(
        "unshare -m sh -c 'mount -t tmpfs none inside && cp calls inside && ln -s $PWD/inside/calls inside/link; echo; cat'",
    );
    scratch.fails("ferf buildid-cache -a $PWD/inside/link", 255, "No such file");
    scratch.ok(&format!("ferf buildid-cache --target-ns {} -a $PWD/inside/link", process.id()));
    process.wait().unwrap();
    assert_eq!(
        scratch.out("ferf buildid-cache -l"),
        format!("{} {}\n", id_of(&scratch, "calls"), scratch.path("inside/calls").display())
    );
}

#[test]
fn the_flag_overrides_the_environment_and_that_overrides_the_setting() {
    needs!(Events);
    let scratch = with_calls();
    let record = "record -e cpu-clock:u -o perf.data ./calls tree 20";
    let caches = || scratch.out("find . -name .build-id -printf '%h\\n' | sort | xargs");
    assert_eq!(
        scratch.ok(&format!("ferf config buildid.dir=/dev/null; ferf {record} 2>&1")).out.lines().count(),
        2
    );
    scratch.ok(&format!("ferf config 'buildid.dir=~/c'; PERF_BUILDID_DIR=b ferf --buildid-dir a {record}"));
    assert_eq!(caches(), "./a\n");
    scratch.ok(&format!("PERF_BUILDID_DIR=b ferf {record}"));
    assert_eq!(caches(), "./a ./b\n");
    scratch.ok(&format!("ferf {record}; {DROP_NAMES} perf.data; rm -r calls a b"));
    assert_eq!(caches(), "./c\n");
    assert!(scratch.out("ferf report").contains("leaf"));
    assert!(!scratch.out("ferf --buildid-dir=a report").contains("leaf"));
    scratch.fails("ferf --buildid-dir", 129, "No directory");
}

#[test]
fn a_stripped_copy_gives_way_to_a_whole_one_and_never_the_other_way_round() {
    needs!(Events);
    for store in ["ferf record -q -e cpu-clock:u -o perf.data", "ferf buildid-cache -a"] {
        let scratch = with_calls();
        scratch.ok("strip -o stripped calls; objcopy --only-keep-debug calls only.debug");
        let operands = if store.contains("record") { "tree 20" } else { "" };
        for (program, expected) in [("stripped", "stripped"), ("calls", "calls"), ("stripped", "calls")] {
            scratch.ok(&format!("{store} ./{program} {operands}; ferf buildid-cache -a only.debug"));
            scratch.ok(&format!("cmp {expected} .debug$PWD/stripped/*/elf"));
        }
    }
}

#[test]
fn storing_a_file_leaves_the_original_as_it_was() {
    needs!(Events);
    let scratch = with_calls();
    let status = "stat -c '%i %h %z' /usr/bin/tac";
    let before = scratch.out(status);
    scratch.ok("ferf record -q -e cpu-clock:u --buildid-all -o perf.data sh -c 'seq 1000000 | tac' > /dev/null; cmp /usr/bin/tac .debug/usr/bin/tac/*/elf");
    assert_eq!(scratch.out(status), before);
    assert_eq!(scratch.out("find .debug -type f -links +1"), "");
}
