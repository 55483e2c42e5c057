//! Stripped Go programs. The quick tests use a program in assembly that has Go's table.

use std::collections::BTreeSet;

use ferf_abi::Endian;
use ferf_elf::{Elf, LinkAddress, Segment};
use ferf_testkit::{Fabricator, Scratch, needs};

use super::{AS_USER, Stacks, line_ending_with, open_to_all};
use crate::scratch;

#[cfg(target_arch = "x86_64")]
fn assemble(scratch: &Scratch, flags: &str) {
    scratch.ok(&format!("cc -nostdlib -static -s {flags} {} -o program", needs::program("go_table.S")));
}

/// Returns the distinct stacks that end in `main.spin`.
#[cfg(target_arch = "x86_64")]
fn folded(scratch: &Scratch) -> BTreeSet<String> {
    let text = scratch.out("ferf flame -i perf.data --folded -o -");
    let stacks = text.lines().filter_map(|line| line.rsplit_once(' ')).map(|(stack, _)| stack.to_owned());
    stacks.filter(|stack| stack.ends_with("main.spin")).collect()
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_stripped_program_has_names_lines_inlined_frames_and_stacks_that_are_whole_or_marked() {
    needs!(Events);
    let expected = [
        "program;runtime.rt0_go;main.main;lib.outer;lib.inner;main.spin",
        "program;[cut];runtime.systemstack;main.spin",
    ];
    let expected = BTreeSet::from(expected.map(str::to_owned));
    for method in ["unwind", "dwarf"] {
        let scratch = scratch();
        assemble(&scratch, "");
        scratch
            .ok(&format!("ferf record -o perf.data -e cpu-clock:u -F 499 --call-graph {method} ./program"));
        assert_eq!(folded(&scratch), expected, "{method}");
        let lines = scratch.out("ferf script -F ip,sym,srcline");
        for line in ["main.go:30", "lib.go:7", "lib.go:3", "main.go:11"] {
            assert!(lines.contains(line), "{line} in {lines}");
        }
        scratch.ok("rm -rf program .debug");
        assert_eq!(folded(&scratch), expected, "{method}, from the stored names");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_table_of_an_unknown_kind_gives_a_warning_and_no_names() {
    needs!(Events);
    let scratch = scratch();
    assemble(&scratch, "-DMAGIC=0xfffffff2");
    let ran = scratch.ok("ferf record -o perf.data -e cpu-clock:u ./program && ferf report --stdio");
    assert!(!ran.out.contains("main.spin") && ran.err.contains("magic number 0xfffffff2"), "{}", ran.err);
}

/// Builds `gophers.go`, with its C code if `flags` ask for the system's linker.
fn build(scratch: &Scratch, variables: &str, flags: &str, name: &str) {
    let (go, has_c) = (needs::runtime("go"), flags.contains("external"));
    let sources = needs::program(if has_c { "gophers*.go" } else { "gophers.go" });
    // Compiling the standard library takes longer than all the rest, so the tests share that.
    let cache = format!("GOCACHE={}/go-cache", env!("CARGO_TARGET_TMPDIR"));
    let variables = format!("{cache} CC=gcc CGO_ENABLED={} {variables}", u8::from(has_c));
    scratch.ok(&format!("{variables} {}/go build {flags} -o {name} {sources}", go.display()));
}

const STRIPPED: &str = "-ldflags='-s -w'";
const WITH_C: &str = "-buildmode=pie -ldflags='-s -w -linkmode=external'";

#[track_caller]
fn check_split(scratch: &Scratch, case: &str) {
    let stacks = Stacks::read(scratch, "");
    assert!(stacks.share_whole() >= 99.0, "{case}: {}% are whole", stacks.share_whole());
    let spinning = stacks.with("main.spin");
    let heavy = spinning.share_with("main.heavy");
    assert!((heavy - 75.0).abs() < 2.0, "{case}: {heavy}%");
    assert!(heavy + spinning.share_with("main.light") > 99.0, "{case}");
    assert!(
        spinning.share_with("runtime.goexit") + spinning.share_with("runtime.goexit.abi0") > 99.0,
        "{case}"
    );
    let wanted = format!(
        "main.heavy gophers.go:{};main.inlined",
        line_ending_with("gophers.go", "The line of inlined.")
    );
    let paths = spinning.paths(|frame| frame.name.starts_with("main."));
    assert!(paths.iter().any(|path| path.contains(&wanted)), "{case}: {wanted} in {:?}", paths[0]);
}

#[test]
#[ignore = "slow"]
fn every_kind_of_build_has_its_call_tree_and_its_split_of_time() {
    needs!(Events, Runtime("go"));
    let scratch = scratch();
    for flags in
        ["", STRIPPED, "-buildmode=pie -ldflags='-s -w'", "-ldflags='-s -w -linkmode=external'", WITH_C]
    {
        build(&scratch, "", flags, "gophers");
        scratch.ok("ferf record -o perf.data -F 1999 --call-graph unwind ./gophers split 2000");
        check_split(&scratch, flags);
    }
}

#[test]
#[ignore = "slow"]
fn it_works_for_an_ordinary_user_for_a_running_process_and_in_perfs_recordings() {
    needs!(Root, Perf, Runtime("go"));
    let scratch = scratch();
    build(&scratch, "", STRIPPED, "gophers");
    open_to_all(&scratch);
    let attached = |user: &str| {
        format!(
            "{user} bash -c './gophers split 3000 & sleep 0.2; ./own record -o perf.data -F 1999 --call-graph unwind -p $!'"
        )
    };
    for line in [
        format!("{AS_USER} ./own record -o perf.data -F 1999 --call-graph unwind ./gophers split 2000"),
        attached(AS_USER),
        attached(""),
        "perf record -o perf.data -F 1999 --call-graph dwarf,2048 ./gophers split 2000".to_owned(),
    ] {
        scratch.ok(&format!("rm -f perf.data*; {line}"));
        check_split(&scratch, &line);
    }
    // The frame pointers skip the caller of `spin`, which has no frame.
    scratch.ok("perf record -o perf.data -g ./gophers split 300");
    assert!(Stacks::read(&scratch, "").with("main.spin").share_with("main.main") > 99.0);
}

#[test]
#[ignore = "slow"]
fn each_stack_starts_where_the_runtime_has_started_it_or_is_marked_as_cut() {
    needs!(Events, Runtime("go"));
    let is_root =
        |name: &str| ["goexit", "mstart", "rt0_go", "mcall"].contains(&name.trim_start_matches("runtime."));
    let scratch = scratch();
    build(&scratch, "", STRIPPED, "pure");
    build(&scratch, "", WITH_C, "mixed");
    for (scene, function, root) in [
        ("pure churn", "runtime.newstack", "[cut]"),
        ("pure churn", "runtime.park_m", "runtime.mcall"),
        ("pure clock", "main.clock", "runtime.goexit"),
        ("pure interrupt", "runtime.sighandler", "[cut]"),
        ("mixed cgo", "main.light", "runtime.goexit"),
    ] {
        scratch.ok(&format!("ferf record -o perf.data -F 1999 --call-graph unwind ./{scene} 1500"));
        let stacks = Stacks::read(&scratch, "");
        let is_wrong = |name: &&str| name.contains('.') && !name.starts_with('[') && !is_root(name);
        assert_eq!(stacks.0.iter().map(|frames| frames[0].name.as_str()).find(is_wrong), None, "{scene}");
        // A signal can interrupt the function.
        let stacks = stacks.with(function).0;
        let rooted = stacks.iter().filter(|frames| frames[0].name == root).count();
        assert!(100 * rooted > 99 * stacks.len(), "{scene}: {rooted} of {}", stacks.len());
    }
}

#[test]
#[ignore = "slow"]
fn names_lines_and_inlined_frames_are_those_of_the_symbols_and_dwarf() {
    needs!(Runtime("go"), Program("llvm-strip-14"));
    for architecture in ["amd64", "arm64"] {
        let scratch = scratch();
        build(&scratch, &format!("GOARCH={architecture}"), "", "whole");
        scratch.ok("llvm-strip-14 whole -o stripped");
        let elf = Elf::open(&scratch.path("whole")).unwrap();
        let (text, segments) = (elf.section(".text").unwrap(), elf.segments());
        let start = Segment::unlink(&segments, LinkAddress(text.address)).unwrap().0;
        let [whole, stripped] = ["whole", "stripped"].map(|name| {
            let mut recording = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
            recording.mmap_sized(1, 7, 0x10_0000, 1 << 24, scratch.path(name).to_str().unwrap());
            for offset in (start..start + text.len() as u64).step_by(28) {
                recording.sample(2, 7, 0, 1, &[0x10_0000 + offset]);
            }
            recording.finish();
            Stacks::read(&scratch, "").0
        });
        assert_eq!(whole.len(), stripped.len());
        let mut compared = 0;
        // Padding between functions has a name in the symbol table only.
        for (whole, stripped) in whole.iter().zip(&stripped).filter(|(whole, _)| whole[0].line.contains('.'))
        {
            let [whole, stripped] = [whole, stripped].map(|frames| {
                Vec::from_iter(
                    frames
                        .iter()
                        .map(|frame| (frame.name.replace(".abi0", "").replace('·', "."), &frame.line)),
                )
            });
            assert_eq!(whole, stripped, "{architecture}");
            compared += 1;
        }
        assert!(10 * compared > 9 * whole.len(), "{architecture}: {compared} of {}", whole.len());
    }
}
