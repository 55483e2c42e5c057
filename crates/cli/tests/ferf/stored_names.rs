//! A finished recording has its own names, whatever becomes of the files.

use std::collections::BTreeSet;

use ferf_testkit::{Scratch, needs, until};

use crate::jit::{FAST, are_right, names, with_jit};
use crate::{DROP_NAMES, json_rows, same_output, samples_of, scratch, with_calls, with_stacks};

const RECORD: &str = "ferf record -q -N -e cpu-clock:u -o perf.data";
/// This flag stands in for another machine: no file is at its path, and there is no cache.
const ELSEWHERE: &str = "--symfs empty";

#[track_caller]
fn samples_in(scratch: &Scratch, flags: &str, function: &str) -> u64 {
    samples_of(&json_rows(scratch, flags), "symbol", function)
}

/// Makes a directory with the program `elusive` and its `plugin`.
pub fn with_elusive() -> Scratch {
    let scratch = scratch();
    scratch.compile("elusive.c", "-DPLUGIN -shared -fPIC -fno-toplevel-reorder");
    scratch.ok("mv elusive plugin; mkdir empty");
    scratch.compile("elusive.c", "-fno-toplevel-reorder");
    scratch
}

#[test]
fn every_kind_of_stack_reads_the_same_from_the_files_from_the_names_and_elsewhere() {
    needs!(Events);
    for (link, flags) in [
        ("", "-g"),
        ("", "-z --call-graph unwind"),
        ("", "--call-graph dwarf -F 1000"),
        ("-Wl,--build-id=none", "--call-graph unwind"),
        ("-Wl,--build-id=none", "--call-graph dwarf -F 1000"),
    ] {
        let scratch = with_stacks(link);
        scratch.ok(&format!(
            "ferf record -q -N -e cpu-clock {flags} -o perf.data ./stacks tree 60; mkdir empty"
        ));
        scratch.ok(&format!("cp -p perf.data bare; {DROP_NAMES} bare"));
        let read = |flags: &str| {
            ["script", "script --no-demangle", "report --stdio -q"]
                .map(|command| scratch.out(&format!("ferf {command} {flags}")))
        };
        let from_files = read("-i bare");
        assert!(from_files[0].contains(" spin+0x") && from_files[0].contains("(inlined)"), "{flags}");
        assert_eq!(read(""), from_files, "{link} {flags}");
        scratch.compile("stacks.c", &format!("-O1 {link} -Dspin=never_ran"));
        assert_eq!(read(""), from_files, "{link} {flags}");
        assert_eq!(read(ELSEWHERE), from_files, "{link} {flags}");
        assert!(!scratch.ok(&format!("ferf script {ELSEWHERE}")).err.contains("missing"), "{link} {flags}");
    }
}

#[test]
fn the_kernel_and_the_vdso_keep_their_names_on_a_machine_with_another_kernel() {
    needs!(Events, Root);
    let scratch = with_calls();
    // The first recording reads the kernel's own list, and the second the copy that the first has cached.
    for _ in 0..2 {
        scratch.ok(&format!("ferf record -q -g -o perf.data ./calls outside 100; cp perf.data bare; {DROP_NAMES} bare; mkdir -p empty"));
        let expected = scratch.out("ferf script -i bare");
        assert!(expected.contains("getppid+0x") && expected.contains("clock_gettime+0x"));
        let hidden = "touch nothing; unshare -m sh -c 'for file in /proc/kallsyms /sys/kernel/notes; do mount --bind nothing $file; done";
        assert_eq!(scratch.out(&format!("{hidden}; ferf script {ELSEWHERE}'")), expected);
        assert_ne!(scratch.out(&format!("{hidden}; ferf script {ELSEWHERE} -i bare'")), expected);
    }
}

#[test]
fn perf_passes_over_the_names_and_inject_keeps_them() {
    needs!(Perf);
    let scratch = with_calls();
    scratch.ok(&format!(
        "{RECORD} ./calls tree 50; perf inject -b -i perf.data -o perfs; ferf inject -b -i perf.data -o ours"
    ));
    same_output(&scratch, "script -F comm,tid,time,ip");
    assert!(scratch.out("perf report --stdio -i perfs").contains("[.] leaf"));
    scratch.ok("rm -rf calls .debug");
    assert!(samples_in(&scratch, "-i ours", "leaf") > 0);
}

#[test]
fn no_buildid_opts_out() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok(&format!("{RECORD} -B ./calls tree 50; rm calls"));
    assert_eq!(samples_in(&scratch, "", "leaf"), 0);
}

#[test]
fn each_switched_file_has_its_names_when_it_gets_its_own() {
    needs!(Events);
    let scratch = with_calls();
    let said = scratch
        .ok("ferf record -e cpu-clock:u -o perf.data --switch-output=100ms ./calls tree 450; rm calls")
        .err;
    let files: Vec<_> = said
        .lines()
        .filter_map(|line| line.strip_prefix("[ perf record: Dump ")?.strip_suffix(" ]"))
        .collect();
    assert_eq!(files.join("\n") + "\n", scratch.out("ls perf.data*"));
    let rows: Vec<_> = files
        .iter()
        .flat_map(|file| {
            let report = scratch.out(&format!("ferf script -i {file} -F ip,sym,dso"));
            Vec::from_iter(report.lines().filter(|line| line.ends_with("/calls)")).map(str::to_owned))
        })
        .collect();
    assert!(files.len() >= 4 && rows.len() > 100, "{said}");
    assert!(rows.iter().all(|row| !row.contains("[unknown]")), "{rows:?}");

    // Read together, the files share their objects, and each has brought other functions.
    let all = json_rows(&scratch, &format!("-i {}", files.join(" ")));
    assert_eq!(all.iter().filter(|row| row["symbol"] == "leaf").count(), 1);
    assert_eq!(samples_of(&all, "dso", "calls"), rows.len() as u64);
}

#[test]
fn recordings_of_one_build_that_are_read_together_pool_their_names() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok(&format!(
        "{RECORD} ./calls tree 50; mv perf.data a; {RECORD} ./calls outside 200; mv perf.data b; rm calls"
    ));
    for (file, function) in [("a", "leaf"), ("b", "outside")] {
        let alone = samples_in(&scratch, &format!("-i {file}"), function);
        assert!(
            alone > 0
                && ["-i a b", "-i b a"].iter().all(|both| samples_in(&scratch, both, function) == alone)
        );
    }
}

#[test]
fn two_builds_at_one_path_in_one_recording_each_have_their_own() {
    needs!(Events);
    for (first, second) in [("none", "none"), ("sha1", "none"), ("none", "sha1")] {
        let scratch = scratch();
        for (name, id) in [("first", first), ("second", second)] {
            scratch.compile("calls.c", &format!("-Dleaf={name}_leaf -Wl,--build-id={id}"));
            scratch.ok(&format!("mv calls {name}"));
        }
        scratch.ok(&format!(
            "{RECORD} sh -c 'for name in first second; do cp $name app; ./app tree 100; rm app; done'"
        ));
        let leaves = scratch.out("ferf script -F ip,sym | grep -o '[a-z]*_leaf' | uniq");
        assert_eq!(leaves, "first_leaf\nsecond_leaf\n", "{first} {second}");
    }
}

#[test]
fn a_file_without_a_build_id_that_is_overwritten_during_the_recording_gives_no_wrong_name() {
    needs!(Events);
    let scratch = scratch();
    scratch.compile("calls.c", "-Dleaf=never_ran -Wl,--build-id=none");
    scratch.ok("mv calls other");
    scratch.compile("calls.c", "-Wl,--build-id=none");
    let ran = scratch.ok(&format!("{RECORD} sh -c './calls tree 100; cp other calls'; ferf report"));
    assert!(!ran.out.contains("never_ran") && ran.err.contains("changed or replaced"), "{ran:?}");
}

#[test]
fn debug_symbols_that_are_installed_later_complete_the_names() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("objcopy --only-keep-debug calls calls.debug; strip calls; objcopy --add-gnu-debuglink=calls.debug calls; mv calls.debug away");
    let said = scratch.ok(&format!("{RECORD} ./calls tree 50; mkdir empty; ferf report")).err;
    assert!(said.contains("stripped"), "{said}");
    assert_eq!(scratch.ok(&format!("ferf report {ELSEWHERE}")).err, said);
    let ran = scratch.ok("mv away calls.debug; ferf report");
    assert!(ran.out.contains("[.] leaf") && !ran.err.contains("stripped"), "{ran:?}");
}

#[test]
fn what_needs_the_file_itself_says_that_it_is_gone() {
    needs!(Events);
    let scratch = with_stacks("");
    scratch.ok(&format!("{RECORD} ./stacks tree 50; mkdir -p root$PWD; mv stacks root$PWD"));
    let said = scratch.ok("ferf report -s sym,srcline").err;
    assert!(
        said.contains("stacks: no source lines, because the file is missing") && said.contains("--symfs"),
        "{said}"
    );
    assert!(scratch.out("ferf report -s sym,srcline --symfs root").contains("stacks.c:"));
}

#[test]
fn damaged_names_are_never_shown() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok(&format!("{RECORD} ./calls tree 50"));
    let (whole, expected) = (std::fs::read(scratch.path("perf.data")).unwrap(), scratch.out("ferf script"));
    for back in [10, 17, 25, 60] {
        let (mut damaged, at) = (whole.clone(), whole.len() - back);
        damaged[at] ^= 4;
        std::fs::write(scratch.path("perf.data"), damaged).unwrap();
        let ran = scratch.ok("ferf script");
        assert!(
            ran.out == expected && ran.err.contains("names that the recording holds are damaged"),
            "{back}: {}",
            ran.err
        );
    }
}

#[test]
fn a_short_process_keeps_its_names_after_its_file_or_its_container_is_gone() {
    needs!(Events, Root);
    let scratch = with_calls();
    scratch.ok("mkdir box");
    for command in [
        "sh -c 'cp calls app; ./app tree 30; rm app'",
        "unshare -mpf sh -c 'mount -t tmpfs none box; cp calls box/app; rm calls; exec box/app tree 30'",
    ] {
        // Under another id, no other file can stand in for it.
        scratch.compile("calls.c", "-Wl,--build-id=uuid");
        scratch.ok(&format!("{RECORD} {command}; rm -f calls"));
        assert!(samples_in(&scratch, "", "leaf") > 0, "{command}");
    }
}

#[test]
fn a_plugin_in_a_memfd_keeps_its_names_for_root_and_for_other_users() {
    needs!(Events, Root);
    let scratch = with_elusive();
    scratch.ok("cp bin/ferf own");
    // Without these capabilities, `/proc/PID/map_files` cannot be opened.
    for user in ["", "setpriv --bounding-set -sys_admin,-checkpoint_restore"] {
        scratch.ok(&format!("{user} ./own record -q -N -e cpu-clock:u -o perf.data ./elusive memfd"));
        assert!(samples_in(&scratch, ELSEWHERE, "plugin_spin") > 0, "{user}");
    }
}

#[test]
fn code_that_is_copied_onto_anonymous_memory_keeps_its_names_and_its_callers() {
    needs!(Events);
    let scratch = with_elusive();
    for (words, function) in [("copy", "spin"), ("library copy", "plugin_spin")] {
        scratch.ok(&format!("{RECORD} --call-graph unwind ./elusive {words}"));
        let script = scratch.out("ferf script -F ip,sym,dso");
        assert!(
            script.contains(&format!(" {function} (")) && !script.contains("/tmp/perf-"),
            "{words}: {script}"
        );
        let mut stacks = script.split("\n\n").filter(|stack| stack.contains(&format!(" {function} (")));
        assert!(stacks.all(|stack| stack.contains(" main (")), "{words}: {script}");
    }
    // Other code at a library's address is not the library's.
    scratch.ok(&format!("{RECORD} ./elusive library replace"));
    let rows = json_rows(&scratch, "");
    assert!(rows[0]["dso"].as_str().unwrap().starts_with("[JIT]") && rows[0]["symbol"].is_null(), "{rows:?}");
}

#[test]
fn code_that_was_copied_before_the_recording_keeps_its_names() {
    needs!(Events, Root);
    let scratch = with_elusive();
    for (words, function) in [("copy", "spin"), ("library copy", "plugin_spin")] {
        let mut process = scratch.start(&format!("./elusive {words} wait"));
        scratch.ok(&format!("{RECORD} -p {} sleep 0.3", process.id()));
        process.wait().unwrap();
        assert!(samples_in(&scratch, ELSEWHERE, function) > 0, "{words}");
    }
}

/// Checks that each sample has its function's name or one that lists it, and returns how many only list it.
#[track_caller]
fn ambiguous_samples(scratch: &Scratch, script: &str) -> usize {
    let text = scratch.out(&format!("{script} -G -F comm,ip,sym,dso"));
    let mut right = BTreeSet::new();
    let ambiguous = text.lines().filter(|line| line.contains("(/tmp/perf-")).filter(|line| {
        let words: Vec<_> = line.split_whitespace().collect();
        assert!(words[2..].contains(&words[0]) || line.contains(" more ("), "{line}");
        right.extend((words[0] == words[2]).then(|| words[0].to_owned()));
        words[2] == "[ambiguous]"
    });
    let count = ambiguous.count();
    assert!(right.len() > 8, "{text}");
    count
}

#[test]
fn a_map_that_reuses_addresses_gives_each_sample_the_code_of_its_time_even_once_it_is_gone() {
    needs!(Events);
    let scratch = with_jit();
    scratch
        .ok(&format!("ferf record -q -N {FAST} -o perf.data sh -c './jit map & wait; rm /tmp/perf-$!.map'"));
    assert!(ambiguous_samples(&scratch, "ferf script") < names(&scratch, "ferf script").len() / 2);
    assert_eq!(scratch.ok("ferf script").err, "");
}

#[test]
fn a_forked_child_has_the_names_of_its_own_map() {
    needs!(Events);
    let scratch = with_jit();
    scratch.ok(&format!("ferf record -q -N {FAST} -o perf.data ./jit map diverge"));
    let names = names(&scratch, "ferf script -c child,parent");
    scratch.ok("rm $(ferf script -F pid | sort -u | xargs printf '/tmp/perf-%s.map ')");
    are_right(&names, 2, 0);
}

#[test]
fn a_dump_that_is_gone_or_is_another_processs_is_not_needed() {
    needs!(Events);
    let scratch = with_jit();
    scratch.ok(&format!("ferf record -q -N {FAST} -o perf.data ./jit dump; echo jit-*.dump > name"));
    let expected = scratch.out("ferf script");
    are_right(&names(&scratch, "ferf script"), 15, 0);
    for change in ["truncate -s -10 $dump", "rm $dump", "./jit dump; mv jit-*.dump $dump"] {
        let ran = scratch.ok(&format!("dump=$(cat name); {change}; ferf script"));
        assert_eq!((&ran.out, &*ran.err), (&expected, ""), "{change}");
    }
}

#[test]
fn generated_code_keeps_its_names_after_its_container_has_exited() {
    needs!(Events, Root);
    let scratch = with_jit();
    let record = |words: &str| {
        let contained = "unshare --pid --fork --mount sh -c 'exec 3< jit; mount -t tmpfs none /tmp; cd /tmp; exec /proc/self/fd/3";
        scratch.ok(&format!("ferf record -q -N {FAST} -o perf.data {contained} {words}'"))
    };
    record("dump map");
    are_right(&names(&scratch, "ferf script"), 16, 0);
    record("map");
    ambiguous_samples(&scratch, "ferf script");
}

#[test]
fn a_map_that_is_written_after_the_recording_is_still_read() {
    needs!(Events);
    let scratch = with_elusive();
    scratch.ok(&format!("{RECORD} ./elusive library replace"));
    let ran = scratch.ok(
        "read -r pid address < <(ferf script -F pid,ip,dso | grep /tmp/perf- | tail -1 | awk '{ print $1, $2 }')
         echo $address 1 late > /tmp/perf-$pid.map; ferf report; rm /tmp/perf-$pid.map",
    );
    assert!(ran.out.contains("[.] late"), "{ran:?}");
}

#[test]
fn top_follows_a_map_as_it_grows() {
    needs!(Events);
    let scratch = with_jit();
    scratch.ok(&format!(
        "mkfifo go; ./jit map late stay < go > ready & pid=$!; exec 3> go; {}
         ferf top --stdio -d 1 -E 40 {FAST} -p $pid > shown & top=$!; {}; echo >&3; {}
         kill $top; exec 3>&-; wait; rm /tmp/perf-$pid.map",
        until("test -s ready"),
        until("test -s shown"),
        until("grep round shown")
    ));
    let shown = scratch.out("cat shown");
    let rounds = BTreeSet::from_iter(shown.match_indices("round").map(|(at, _)| &shown[at..at + 6]));
    assert!(shown.contains("stub") && rounds.len() > 3, "{shown}");
}

#[test]
fn samples_are_on_the_monotonic_clock_unless_the_kernels_own_is_asked_for() {
    needs!(Events);
    let scratch = scratch();
    let attr = |flags: &str| scratch.out(&format!("{RECORD} {flags} true; ferf evlist -v"));
    assert!(attr("").contains("clockid: 1"));
    assert!(!attr("--no-clockid").contains("clockid"));
}

#[test]
fn no_warning_names_a_descriptor_or_takes_a_growing_dump_for_a_changed_one() {
    needs!(Events);
    let scratch = with_jit();
    scratch.compile("calls.c", "");
    let said = scratch.ok(&format!("ferf record -N {FAST} --call-graph unwind -o perf.data sh -c './jit dump; ./calls tree 50; sleep 0.3; cp jit calls'")).err;
    let changed: Vec<_> = said.lines().filter(|line| line.contains("cut or rewritten")).collect();
    assert!(changed.len() == 1 && changed[0].contains(scratch.path("calls").to_str().unwrap()), "{said}");
}

#[test]
fn a_program_that_is_overwritten_after_its_debug_information_was_read_gives_no_wrong_name() {
    needs!(Events);
    let scratch = with_stacks("-Dspin=nips");
    scratch.ok("mv stacks other");
    scratch.compile("stacks.c", ferf_testkit::stacks::OPTIMIZED);
    scratch
        .ok(&format!("{RECORD} --call-graph unwind sh -c './stacks tree 300; sleep 0.3; cp other stacks'"));
    let ran = scratch.ok("ferf script");
    assert!(!ran.out.contains("nips") && ran.err.contains("stacks is another build"), "{}", ran.err);
}
