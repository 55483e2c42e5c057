//! Stacks of programs without frame pointers, by `--call-graph dwarf` and `--call-graph unwind`.

#[cfg(target_arch = "x86_64")]
mod i386;

use ferf_abi::Cut;
use ferf_testkit::stacks::{WAYS, assert_callers, stacks};
use ferf_testkit::{Scratch, needs};

use crate::{DROP_NAMES, PERF_RECORD, count, scratch, with_stacks};

const RECORD: &str = "ferf record -N -e cpu-clock -o perf.data --call-graph";
const IN_USER_SPACE: &str = "ferf record -N -e cpu-clock:u -o perf.data --call-graph unwind";
const SCRIPT: &str = "ferf script --no-inline";

#[track_caller]
fn check_way(scratch: &Scratch, record: &str, way: &str) {
    ferf_testkit::stacks::check_way(scratch, record, way, 100);
}

#[test]
fn every_way_to_a_function_gives_its_callers() {
    needs!(Events);
    let scratch = with_stacks("");
    for method in ["dwarf,16384", "unwind"] {
        WAYS.iter().for_each(|(way, ..)| check_way(&scratch, &format!("{RECORD} {method}"), way));
    }
}

#[test]
fn a_known_call_tree_has_its_shares() {
    needs!(Events);
    let scratch = with_stacks("");
    scratch.ok(&format!("{RECORD} unwind -z ./stacks tree 500"));
    let stacks = stacks(&scratch, SCRIPT);
    let [heavy, light] =
        ["heavy;spin", "light;spin"].map(|end| stacks.iter().filter(|stack| stack.ends_with(end)).count());
    assert!((2.0..4.5).contains(&(heavy as f64 / light as f64)), "{heavy} to {light}");
}

#[test]
fn other_linkers_and_other_tables_give_the_same_stacks() {
    needs!(Events);
    let no_tables = "-fno-asynchronous-unwind-tables -fno-unwind-tables";
    for (flags, ways) in [
        ("-fuse-ld=lld".to_owned(), "tree plt"),
        ("-fuse-ld=lld -no-pie -Wl,-z,now".to_owned(), "tree plt"),
        ("-fuse-ld=mold".to_owned(), "tree plt"),
        ("-static".to_owned(), "tree signal"),
        // Only `.debug_frame`, and then only frame pointers.
        (format!("{no_tables} -gz"), "tree signal"),
        (format!("{no_tables} -O0 -g0 -fno-omit-frame-pointer"), "tree callback"),
    ] {
        let scratch = with_stacks(&flags);
        ways.split(' ').for_each(|way| check_way(&scratch, &format!("{RECORD} unwind"), way));
    }
}

#[test]
fn a_program_with_only_sframe_is_unwound_by_that() {
    needs!(Events);
    let scratch = with_stacks("-g0 -Wa,--gsframe");
    // The sections keep their places, and hold nothing.
    let blank = |section: &str| {
        scratch.ok(&format!(
            "objcopy -O binary -j {section} stacks bytes && tr -c '' '\\0' < bytes > zeros
             objcopy --update-section {section}=zeros stacks"
        ))
    };
    blank(".eh_frame");
    blank(".eh_frame_hdr");
    ["tree", "callback", "plt"].iter().for_each(|way| check_way(&scratch, &format!("{RECORD} unwind"), way));
    blank(".sframe");
    scratch.ok(&format!("{RECORD} unwind ./stacks tree 100"));
    assert!(!stacks(&scratch, SCRIPT).iter().any(|stack| stack.ends_with("tree;heavy;spin")));
}

#[test]
fn a_program_without_section_headers_is_unwound_by_its_index() {
    needs!(Events);
    let scratch = with_stacks("");
    // `e_shoff`, `e_shnum` and `e_shstrndx`.
    scratch.ok("cp stacks whole; for at in 40:8 60:4; do dd if=/dev/zero of=stacks bs=1 seek=${at%:*} count=${at#*:} conv=notrunc; done");
    scratch.ok(&format!("{RECORD} unwind ./stacks tree 100 && rm stacks && mv whole stacks"));
    assert_callers(&stacks(&scratch, SCRIPT), "spin", WAYS[0].2, 5);
}

#[test]
fn lazy_binding_leads_back_to_the_caller() {
    needs!(Events);
    for linker in ["bfd", "lld", "mold"] {
        let scratch = with_stacks(&format!("-fuse-ld={linker} -Wl,-z,lazy"));
        scratch.ok(&format!("{IN_USER_SPACE} env LD_BIND_NOT=1 ./stacks plt 150"));
        let stacks = stacks(&scratch, SCRIPT);
        assert_callers(&stacks, "stubs;*", &["_start;*;main"], 50);
        let cut = stacks.iter().filter(|stack| stack.starts_with("[cut]")).count();
        assert!(cut * 50 < stacks.len(), "{linker}: {stacks:?}");
    }
}

#[test]
fn a_stack_that_is_deeper_than_its_copy_is_marked_and_explained() {
    needs!(Events);
    let scratch = with_stacks("");
    let whole = format!("_start;*;main{};loop", ";descend".repeat(200));
    scratch.ok(&format!("{RECORD} unwind ./stacks deep 50 200"));
    assert_callers(&stacks(&scratch, SCRIPT), "spin", &[&whole], 5);

    for (method, levels, words) in [
        (
            "dwarf",
            200,
            "deeper than the 8192 bytes that were copied\n   fix: record with --call-graph unwind",
        ),
        ("unwind,4096", 200, "deeper than the 4096 bytes"),
        ("unwind", 300, "deeper than the 64 KB"),
    ] {
        let recorded = scratch.ok(&format!("{RECORD} {method} ./stacks deep 50 {levels}"));
        assert_eq!(recorded.err.contains(words), method != "dwarf", "{recorded:?}");
        let report = scratch.ok("ferf report -g none");
        assert!(report.err.contains(words) && report.out.contains("[.] [cut]"), "{report:?}");
        let mut stacks = stacks(&scratch, SCRIPT);
        stacks.retain(|stack| stack.ends_with("spin"));
        assert!(
            !stacks.is_empty() && stacks.iter().all(|stack| stack.starts_with("[cut];descend;")),
            "{stacks:?}"
        );
    }
}

#[test]
fn code_with_neither_tables_nor_frame_pointers_and_a_missing_file_are_not_guessed_at() {
    needs!(Events);
    let scratch = with_stacks("-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables");
    let recorded = scratch.ok(&format!("{RECORD} unwind ./stacks thread 50"));
    assert!(recorded.err.contains("neither an unwind table nor a frame pointer"), "{recorded:?}");

    let scratch = with_stacks("");
    let report = scratch.ok(&format!(
        "{RECORD} dwarf ./stacks tree 50 && {DROP_NAMES} perf.data && rm stacks && ferf report"
    ));
    assert!(report.err.contains("they lead to a file that is missing"), "{report:?}");
}

#[test]
fn perfs_copies_give_perfs_frames() {
    needs!(Perf);
    let scratch = with_stacks("");
    for way in ["tree", "thread", "callback"] {
        scratch
            .ok(&format!("{PERF_RECORD} -e cpu-clock:u --call-graph dwarf -o perf.data ./stacks {way} 50"));
        let [ferf, perf] = ["ferf", "perf"].map(|tool| {
            let script = scratch.out(&format!("{tool} script --no-inline"));
            script.split_inclusive("\n\n").filter(|stack| stack.contains(" spin+")).collect::<String>()
        });
        assert!(!ferf.is_empty());
        assert_eq!(ferf, perf, "{way}");
    }
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        scratch.out(&format!("{tool} record -q -B -k 1 --no-bpf-event -e cpu-clock --call-graph dwarf -o x true; ferf evlist -v -i x | sed 's/ size: [0-9]*,//'"))
    });
    assert_eq!(ferf.replace(", ksymbol: 1", ""), perf.replace(", ksymbol: 1", ""));
}

#[test]
fn perf_reads_what_was_unwound_in_every_form() {
    needs!(Perf);
    let scratch = with_stacks("");
    for flags in [
        "",
        "-z",
        "-o - > perf.data",
        "--overwrite",
        "-e faults/call-graph=no/ -d -W",
        "-m 512",
        "--no-timestamp",
    ] {
        scratch.ok(&format!("{RECORD} unwind {flags} ./stacks tree 60"));
        for tool in ["ferf", "perf"] {
            assert_callers(&stacks(&scratch, &format!("{tool} script --no-inline")), "spin", WAYS[0].2, 5);
        }
        assert_eq!(count(&scratch, "ferf", "perf.data"), count(&scratch, "perf", "perf.data"), "{flags}");
    }
    scratch.ok(&format!("{RECORD} unwind ./stacks altstack 50"));
    assert_callers(&stacks(&scratch, "perf script"), "spin", &["*;handler;loop"], 5);
}

#[test]
fn a_running_process_a_forked_one_and_a_deleted_program_are_unwound() {
    needs!(Events);
    let scratch = with_stacks("");
    scratch.ok(&format!(
        "cp stacks gone; ./gone thread 20000 & trap 'kill $!' EXIT; {}; rm gone
         ferf record -e cpu-clock -o perf.data --call-graph unwind -p $! sleep 0.5",
        ferf_testkit::until("test $(ls /proc/$!/task | wc -l) = 2")
    ));
    assert_callers(&stacks(&scratch, SCRIPT), "spin", &["*;worker;loop"], 5);

    scratch.ok(&format!("{RECORD} unwind sh -c 'for n in $(seq 20); do ./stacks tree 10 & done; wait'"));
    assert_callers(&stacks(&scratch, SCRIPT), "spin", WAYS[0].2, 50);
}

#[test]
fn nearly_every_stack_of_the_compiler_and_of_a_rust_program_is_whole() {
    needs!(Events);
    let scratch = scratch();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../dev/testkit/programs/names.cpp");
    scratch.ok(&format!("{IN_USER_SPACE} -o compiler g++ -O2 -include map -c {source} -o /dev/null"));
    scratch.ok(&format!(
        "{IN_USER_SPACE} -o rust sh -c 'for n in 1 2 3 4 5 6; do ferf report -i compiler; done'"
    ));
    for file in ["compiler", "rust"] {
        let frames = scratch.out(&format!("{SCRIPT} -i {file} -F ip,sym"));
        let (all, cut) = (frames.matches("\n\n").count(), frames.matches(" [cut]").count());
        let too_deep = frames.matches(&format!("{:x} [cut]", Cut::TooDeep.address())).count();
        // A debug build of ferf has such large frames that its deepest stacks outgrow the 64 KB that the kernel copies.
        let excused = if file == "rust" { too_deep } else { 0 };
        assert!(
            all > 100 && (cut - excused) * 100 < all && excused * 5 < all,
            "{file}: {cut} of {all} are cut, and {too_deep} of those are too deep"
        );
    }
}

#[test]
fn report_says_when_frame_pointer_chains_are_not_to_be_trusted() {
    needs!(Events);
    let warnings = |flags: &str, way: &str| {
        let scratch = with_stacks(flags);
        let ran = scratch
            .ok(&format!("ferf record -q -N -g -e cpu-clock:u -o perf.data ./stacks {way}; ferf report"));
        assert_eq!(scratch.ok("ferf report -q").err, "");
        ["end early", "cap of 127 frames", "skip a caller"].map(|words| {
            let line = ran.err.lines().position(|line| line.contains(words));
            line.inspect(|&line| {
                assert!(ran.err.lines().nth(line + 1).unwrap().contains("--call-graph unwind"))
            })
            .is_some()
        })
    };
    let framed = "-O0 -fno-omit-frame-pointer";
    assert_eq!(warnings(framed, "tree 100"), [false; 3]);
    assert_eq!(warnings(framed, "thread 100"), [false; 3]);
    assert_eq!(warnings("", "thread 100"), [true, false, true]);
    assert_eq!(warnings(framed, "deep 100 200"), [false, true, false]);
    assert_eq!(
        warnings("-fno-omit-frame-pointer -momit-leaf-frame-pointer", "tree 100"),
        [false, false, true]
    );
}

#[test]
fn a_call_that_ends_its_function_is_not_blamed_on_the_next() {
    needs!(Events);
    let scratch = with_stacks("-O0 -fno-omit-frame-pointer");
    scratch.ok(&format!("{RECORD} fp ./stacks noreturn 100"));
    let mut stacks = stacks(&scratch, SCRIPT);
    stacks.retain(|stack| stack.ends_with("loop;spin"));
    assert_callers(&stacks, "spin", &["*;main;doomed;leave;loop"], 5);
}
