//! A stack is called cut only if it is, and has no caller that was not there.
#![cfg(target_arch = "x86_64")]

use ferf_abi::record::misc;
use ferf_abi::{CpuMode, Endian, Kind, Record};
use ferf_testkit::stacks::{OPTIMIZED, WAYS, assert_callers, stacks};
use ferf_testkit::{Fabricator, Scratch, needs};

use crate::{data_range, scratch, with_machines, with_stacks};

const RECORD: &str = "ferf record -q -N -e cpu-clock:u -o perf.data";
const SCRIPT: &str = "ferf script --no-inline";

/// `callers` are those of `spin`, with `*` for the functions that `stacks.c` lacks.
#[track_caller]
fn check(scratch: &Scratch, way: &str, callers: &str) {
    for method in ["dwarf,32768", "unwind"] {
        scratch.ok(&format!("{RECORD} -F 999 --call-graph {method} ./starts {way}"));
        assert_callers(&stacks(scratch, SCRIPT), "spin", &[callers], 5);
    }
}

fn with_starts(flags: &str) -> Scratch {
    let scratch = scratch();
    scratch.compile("starts.c", flags);
    scratch
}

#[test]
fn a_fibers_stack_is_whole() {
    needs!(Events);
    for linking in ["", "-static"] {
        let scratch = with_starts(&format!("{OPTIMIZED} {linking}"));
        check(&scratch, "fiber", "*;loop;*");
        let script = scratch.out("ferf script -F ip,sym");
        let mut in_fiber = script.split("\n\n").filter(|stack| stack.contains(" fiber\n"));
        assert!(linking.is_empty() || in_fiber.all(|stack| stack.ends_with(" __start_context")), "{script}");
    }
}

#[test]
fn stacks_that_start_in_musl_are_whole() {
    needs!(Events, Program("musl-gcc"));
    let scratch = scratch();
    for linking in ["", "-static", "-static -no-pie"] {
        scratch.ok(&format!("musl-gcc {OPTIMIZED} {linking} {} -o starts", needs::program("starts.c")));
        check(&scratch, "main", "_start;*;main;loop;*");
        check(&scratch, "thread", "*;worker;loop;*");
        check(&scratch, "bare", "[cut];*;loop;*");
        scratch.ok(&format!("{RECORD} --call-graph dwarf,32768 ./starts main; rm starts"));
        assert_callers(&stacks(&scratch, SCRIPT), "spin", &["_start;*;main;loop;*"], 5);
    }
}

#[test]
fn entry_code_that_leaves_no_return_address_ends_a_whole_stack() {
    needs!(Events);
    check(&with_starts(&format!("{OPTIMIZED} -Wl,-e,jump_in")), "", "*;loop;*");
}

#[test]
fn a_function_without_a_table_just_below_main_still_cuts_the_stack() {
    needs!(Events);
    check(&with_starts(OPTIMIZED), "bare", "[cut];*;loop;*");
}

#[test]
fn a_32_bit_program_without_a_c_library_has_whole_stacks() {
    needs!(Events);
    let scratch = scratch();
    scratch.compile("narrow.c", "-m32 -nostdlib -static");
    for method in ["dwarf", "unwind"] {
        scratch.ok(&format!("{RECORD} --call-graph {method} ./narrow"));
        assert_callers(&stacks(&scratch, SCRIPT), "spin", &["_start;loop"], 5);
    }
    scratch.ok(&format!("{RECORD} -g ./narrow"));
    assert!(stacks(&scratch, SCRIPT).iter().any(|stack| stack.ends_with("_start;loop;spin")));
}

#[test]
fn code_from_a_dump_that_names_no_machine_is_unwound() {
    needs!(Events);
    let scratch = crate::jit::with_jit();
    scratch.ok(&format!(
        "{RECORD} -k 1 -F 500 --call-graph dwarf ./jit dump
         dd if=/dev/zero of=$(echo jit-*.dump) bs=4 seek=3 count=1 conv=notrunc; ferf inject -j -i perf.data -o injected"
    ));
    for file in ["perf.data", "injected"] {
        let script = scratch.out(&format!("{SCRIPT} -i {file} -F ip,sym"));
        let stacks =
            script.split("\n\n").map(|stack| stack.split_whitespace().skip(1).step_by(2).collect::<Vec<_>>());
        let generated: Vec<_> =
            stacks.filter(|stack| stack.first().is_some_and(|name| name.starts_with("round"))).collect();
        let is_whole = |stack: &Vec<&str>| stack[1] == "run" && stack.last() == Some(&"_start");
        assert!(generated.len() > 5 && generated.iter().all(is_whole), "{file}: {generated:?}");
    }
}

#[test]
#[ignore = "slow"]
fn stacks_go_through_the_trampolines_of_python_3_13_0() {
    let python: &str = needs::installed("python-3.13.0/bin/python3.13").display().to_string().leak();
    needs!(Events, Program(python));
    let scratch = scratch();
    let program = "import os\nprint(os.getpid())\ndef inner(): sum(n for n in range(3000000))\ndef outer(): inner()\nouter()";
    std::fs::write(scratch.path("work.py"), program).unwrap();
    scratch.ok(&format!(
        "pid=$({RECORD} -k 1 -F 999 --call-graph dwarf,32768 {python} -X perf_jit work.py)
         trap 'rm -f /tmp/jit-$pid.dump /tmp/jitted-$pid-*.so' EXIT
         {SCRIPT} > direct && ferf inject -j -i perf.data -o x && {SCRIPT} -i x > injected"
    ));
    for file in ["direct", "injected"] {
        let script = std::fs::read_to_string(scratch.path(file)).unwrap();
        let inner: Vec<_> = script.split("\n\n").filter(|stack| stack.contains("py::inner")).collect();
        let whole =
            inner.iter().filter(|stack| stack.contains("py::outer") && stack.contains(" _start+")).count();
        assert!(inner.len() > 20 && whole * 100 >= inner.len() * 95, "{file}: {whole} of {}", inner.len());
    }
}

#[test]
fn a_frameless_leaf_is_told_of_whichever_table_describes_it() {
    needs!(Events);
    let scratch = with_starts("-O2 -g -fno-asynchronous-unwind-tables -fno-unwind-tables");
    assert!(scratch.out("readelf -S starts").contains(".debug_frame"));
    for (way, skips) in [("main", true), ("go-leaf", true), ("go-framed", false)] {
        let said = scratch.ok(&format!("{RECORD} -g ./starts {way}; ferf report")).err;
        assert_eq!(said.contains("skip a caller"), skips, "{way}: {said}");
    }
    // This is the fix that the warning gives.
    check(&scratch, "main", "_start;*;main;loop;*");
}

#[test]
fn a_warnings_share_is_of_all_the_chains_of_its_event() {
    const KERNEL_MARKER: u64 = -128i64 as u64;
    const IN_KERNEL: u64 = 0xffff_ffff_8100_0000;
    let scratch = scratch();
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    for time in 1..=45 {
        file.sample(time, 1, 0, 1, &[0x1000, 0x2000]);
    }
    // The first event also has 55 chains of a kernel thread, and the second has 900.
    for id in [1; 55].into_iter().chain([2; 900]) {
        file.records.record(Kind::SAMPLE, CpuMode::Kernel as u16, |e| {
            e.words([IN_KERNEL, 2 << 32 | 2, 100_000, id, 0, 1, 2, KERNEL_MARKER, IN_KERNEL]);
        });
    }
    file.finish();
    let said = scratch.ok("ferf report").err;
    assert!(said.contains("about 45% of the call chains of `first` end early"), "{said}");
}

#[test]
fn the_default_event_is_precise_only_if_no_stack_is_copied() {
    let scratch = with_machines();
    for (flags, precise) in
        [("", true), ("-g", true), ("--call-graph dwarf", false), ("--call-graph unwind", false)]
    {
        let attr =
            scratch.out(&format!("on amd ferf record -q -N -m 64 -o x {flags} true; ferf evlist -v -i x"));
        assert_eq!(attr.contains("precise_ip"), precise, "{flags}: {attr}");
    }
}

/// Records `stacks` on a machine whose `ibs_op` has the type of the kernel's software events.
fn record_with_ibs(scratch: &Scratch, method: &str) -> String {
    scratch.model("amd");
    let line = format!(
        "echo 1 > amd/sys/bus/event_source/devices/ibs_op/type; cp /sys/devices/system/cpu/online amd/sys/devices/system/cpu
         SYSFS_PATH=amd/sys ferf record -vv -N -e cpu-clock:u -F 999 -o perf.data --call-graph {method} ./stacks tree 100"
    );
    scratch.ok(&line).err
}

#[test]
fn unwind_has_the_kernel_say_where_the_interrupt_of_ibs_came() {
    needs!(Events);
    let scratch = with_stacks("");
    let attr = record_with_ibs(&scratch, "unwind");
    assert!(attr.contains("sample_stack_user") && !attr.contains("exclude_callchain_user"), "{attr}");
    assert_callers(&stacks(&scratch, SCRIPT), "spin", WAYS[0].2, 20);
}

#[test]
fn an_address_from_before_its_stack_was_copied_gets_no_callers() {
    needs!(Events);
    let scratch = with_stacks("-no-pie");
    record_with_ibs(&scratch, "dwarf");
    let earlier = scratch.out("nm stacks | awk '$3 == \"doomed\" { print $1 }'");
    let earlier = u64::from_str_radix(earlier.trim(), 16).unwrap().to_ne_bytes();
    // As IBS would, mark every sample as exact, and replace the address and the program counter in every other.
    let mut bytes = std::fs::read(scratch.path("perf.data")).unwrap();
    let data = data_range(&bytes);
    let (mut at, mut skids) = (data.start, false);
    while let Some(record) = Record::first(&bytes[at..data.end], Endian::Native) {
        let (kind, flags, size) = (record.kind, record.misc | misc::EXACT_IP, record.size());
        if kind == Kind::SAMPLE {
            bytes[at + 4..at + 6].copy_from_slice(&flags.to_ne_bytes());
            let (words, _) = bytes[at..at + size.min(200)].as_chunks_mut::<8>();
            let ip = words[1];
            words.iter_mut().filter(|word| skids && **word == ip).for_each(|word| *word = earlier);
            skids = !skids;
        }
        at += size;
    }
    std::fs::write(scratch.path("perf.data"), bytes).unwrap();
    let stacks = stacks(&scratch, SCRIPT);
    assert_callers(&stacks, "doomed", &["[cut]"], 10);
    assert_callers(&stacks, "spin", WAYS[0].2, 10);
    assert!(scratch.ok("ferf report").err.contains("AMD's IBS copies a stack some time after"));
}
