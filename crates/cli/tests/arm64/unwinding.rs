//! Stacks of arm64 programs without frame pointers.

use ferf_testkit::stacks::{OPTIMIZED, WAYS, assert_callers, check_way, stacks};
use ferf_testkit::{Board, needs};

use crate::guest;

const SCRIPT: &str = "ferf script --no-inline";
const EVENT: &str = "-e cycles:u -c 200003 -o perf.data";

#[test]
fn every_way_to_a_function_gives_its_callers() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    guest.compile("stacks.c", OPTIMIZED);
    for (way, ..) in WAYS {
        check_way(&guest, &format!("ferf record -N {EVENT} --call-graph unwind"), way, 25);
    }
}

#[test]
fn signed_return_addresses_and_code_without_tables_are_unwound() {
    needs!(Arm64);
    let framed = "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables -O0 -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer";
    for flags in ["-mbranch-protection=pac-ret+leaf", framed] {
        let guest = guest(Board::Pmu);
        guest.compile("stacks.c", &format!("{OPTIMIZED} {flags}"));
        guest.ok(&format!("ferf record -N {EVENT} --call-graph unwind ./stacks callback 25"));
        assert_callers(&stacks(&guest, SCRIPT), "spin", &["_start;*;main;*;compare;loop"], 5);
    }
}

#[test]
fn perfs_copies_are_unwound_here_and_on_another_architecture() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    guest.compile("stacks.c", OPTIMIZED);
    // With ids in mmap records, perf keeps no copy of the vDSO, which a signal handler returns to.
    guest.ok(&format!("perf record --no-bpf-event --no-buildid-mmap --buildid-all {EVENT} --call-graph dwarf,16384 ./stacks signal 20 && tar cf cache.tar .debug"));
    assert_callers(&stacks(&guest, SCRIPT), "spin", WAYS[2].2, 5);

    let host = guest.host();
    ["perf.data", "cache.tar"].into_iter().for_each(|file| guest.fetch(file));
    host.ok("tar xf cache.tar");
    assert_callers(&stacks(&host, "ferf script"), "spin;stir", WAYS[2].2, 5);
}

#[test]
#[ignore = "slow"]
fn python_has_its_functions_with_and_without_bpf() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    let program = "def work(n):\n for i in range(n): i * i\ndef outer(): list(map(work, [3000000]))\nouter()";
    // Only the kernel's copy has the callers of a function that returns at once.
    let brief =
        "def brief(n): return sum(range(n))\ndef outer():\n for i in range(30000): brief(200)\nouter()";
    // Samples on another clock get no such copy.
    // Their outermost caller is then `[unconfirmed]` until enough reads have agreed on it.
    for (flags, program, function, percent) in
        [("", brief, "brief", 95), ("--no-clockid", program, "work", 90)]
    {
        guest.ok(&format!(
            "ferf record {flags} -N -F 500 -o perf.data --call-graph unwind python3 -S -c '{program}'"
        ));
        let text = guest.out("ferf script -F ip,sym,dso | sed -n 's/.* \\(.*\\) (\\[python])/\\1/p; /^$/p'");
        let within = || text.split("\n\n").filter(|stack| stack.contains(function));
        let whole = within().filter(|stack| stack.trim() == format!("{function}\nouter\n<module>")).count();
        assert!(whole > 20 && 100 * whole >= percent * within().count(), "{flags}: {text}");
    }
}

#[test]
#[ignore = "slow"]
fn a_stripped_go_program_has_its_names_and_whole_stacks() {
    needs!(Arm64, Runtime("go"));
    let (guest, go) = (guest(Board::Pmu), needs::runtime("go"));
    let variables = format!("GOCACHE={}/go-cache CGO_ENABLED=0 GOARCH=arm64", env!("CARGO_TARGET_TMPDIR"));
    let source = needs::program("gophers.go");
    guest.host().ok(&format!("{variables} {}/go build -ldflags='-s -w' -o gophers {source}", go.display()));
    guest.ok("ferf record -N -F 999 -o perf.data --call-graph unwind ./gophers split 400");
    let text = guest.out("ferf flame -i perf.data --folded -o -");
    let spinning = Vec::from_iter(text.lines().filter(|stack| stack.contains(";main.spin ")));
    assert!(
        spinning.iter().all(|stack| stack.starts_with("gophers;runtime.goexit;runtime.main;main.main;")),
        "{text}"
    );
    for caller in [";main.heavy;main.inlined;", ";main.light;"] {
        assert!(spinning.iter().any(|stack| stack.contains(caller)), "{text}");
    }
}
