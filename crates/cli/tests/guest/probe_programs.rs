//! Probes in programs, and what they count and fetch.

use ferf_testkit::needs::{program, rustc};
use ferf_testkit::output::counts;
use ferf_testkit::{Scratch, needs, until};

use crate::guest;

/// This prefix starts a script that leaves no probe behind.
pub const TIDY: &str = "trap 'ferf probe -q -d \"*\" 2>/dev/null' EXIT; set -e;";
pub const TABLES: &str = "cat /sys/kernel/tracing/[ku]probe_events";

/// Returns the fields of each sample of a run, a line each.
fn fetched(guest: &Scratch, events: &str, command: &str) -> String {
    guest.out(&format!("ferf record -q -o x {events} {command} > /dev/null && ferf script -i x -F trace | sed 's/^([^)]*) *//'"))
}

#[test]
fn counts_and_samples_are_exactly_the_calls() {
    needs!(Guest, Clang);
    let guest = guest(&["exact.c"]);
    let ran = guest.ok(&format!(
        "{TIDY} ferf probe -q -x exact 'f_*x'
         for flags in '' -a --no-scale '-a --no-scale'; do ferf stat -x';' $flags -e 'probe_exact:*' ./exact; done
         ferf record -m 2048 -o x -e 'probe_exact:*' ./exact 2>&1; ferf report -i x -n --stdio"
    ));
    let calls = ["103", "1", "2", "3", "65535", "997"];
    let expected: Vec<_> =
        calls.iter().map(|calls| format!("{calls} probe_exact:f_{calls}x 100.00")).collect();
    let rows: Vec<_> =
        counts(&ran.err).iter().map(|row| format!("{} {} {}", row[0], row[2], row[4])).collect();
    assert_eq!(rows, [&expected[..]; 4].concat());
    assert!(ran.out.contains("(66641 samples)"), "{}", ran.out);
    for calls in calls {
        let is_row = |line: &str| line.split_whitespace().take(2).eq(["100.00%", calls]);
        assert!(ran.out.lines().any(is_row), "{calls}: {}", ran.out);
    }
}

#[test]
fn perf_uses_and_lists_the_probes_and_says_the_same_of_adding_them() {
    needs!(Guest, Clang);
    let guest = guest(&[]);
    guest.compile("probed.c", "-g -O2");
    let adding =
        "-x probed -a 'isprime a' -a twice -a 'walk%return $retval' -a 'walk:4 name:string' -a 'walk+4'";
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        guest.out(&format!("{TIDY} {tool} probe -f {adding} 2>&1; {TABLES}; {tool} probe -l 'twice|walk_L4'; {tool} probe -d 'probe_probed:isp*' 2>&1"))
    });
    assert_eq!(ferf, perf);
    let values = guest.out(&format!(
        "{TIDY} ferf probe -q -x probed --add 'isprime a'
         for tool in ferf perf; do $tool record -q -B -o x -e probe_probed:isprime ./probed primes 20 > /dev/null; $tool script -i x | sed 's/.*a=//'; done"
    ));
    assert_eq!(values, (1..=20).map(|a| format!("{a}\n")).collect::<String>().repeat(2));
}

#[test]
fn fetched_values_are_the_programs_for_each_compiler() {
    needs!(Guest, Clang);
    let builds = ["gcc -O0", "gcc -O2 -no-pie", "clang -O0", "clang -O2 -gdwarf-4"];
    let guest = guest(&[]);
    for (index, compiler) in builds.iter().enumerate() {
        guest.host().ok(&format!("{compiler} -g {} -o c{index}", program("probed.c")));
    }
    guest.host().ok(&format!(
        "set -e; {0} -g {1} -o r0; {0} -g -O {1} -o r2; g++ -g {2} -o 'c++ #1'",
        rustc(),
        program("probed.rs"),
        program("probed.cpp")
    ));
    let wanted = "a->b.c[2] a->first a->second a->b.low a->b.high a->b.label:string a->b.tag:string a->next->numbers[1] step:u total outer.c[1] far=outer.tag:string";
    for (index, compiler) in builds.iter().enumerate() {
        assert_eq!(
            fetched(&guest, &format!("-e 'uprobe:c{index}:walk {wanted}'"), &format!("./c{index}")),
            "c=-3 first=77 second=0xc8 low=5 high=300 label=\"label\" tag=\"tag\" numbers=20 step_u=3 total=41 c_1=8 far=\"far\"\n",
            "{compiler}"
        );
    }
    // At -O0, perf reads these before they are stored.
    for binary in ["r0", "r2"] {
        let events = format!(
            "-e 'uprobe:{binary}:geometry::area point.x scale:u' -e 'uretprobe:{binary}:triple n=$retval:u32'"
        );
        assert_eq!(fetched(&guest, &events, &format!("./{binary}")), "n=21\nx=-4 scale_u=21\n", "{binary}");
    }
    let events = "-e 'uprobe:c++ #1:Box::grown this->id by,uprobe:c++ #1:area side'";
    assert_eq!(fetched(&guest, events, "'./c++ #1'"), "id=3 by=1\nside=2\nside=3\n");
    assert_eq!(guest.out(TABLES), "");
}

#[test]
fn a_marker_is_switched_on_by_its_semaphore() {
    needs!(Guest, Clang);
    assert_eq!(
        fetched(&guest(&["exact.c"]), "-e uprobe:exact:%guarded", "./exact short").replace('\n', " "),
        "arg1=0 arg1=-1 arg1=-2 arg1=-3 arg1=-4 "
    );
}

#[test]
fn a_command_that_fails_leaves_none_of_its_probes() {
    needs!(Guest, Clang);
    let guest = guest(&["exact.c"]);
    guest.fails(
        "ferf probe -x exact -a f_1x -a 'f_2x %nonesuch'",
        234,
        "Invalid register name, at `%nonesuch`",
    );
    guest.fails("ferf probe -x exact -a f_1x -a nonesuch", 254, "not found");
    guest.fails("ferf probe -x exact -a f_1x -a f_1x", 239, "already exists");
    guest.fails("ferf stat -e uprobe:exact:f_1x -e nonesuch true", 129, "unknown event");
    guest.fails("ferf probe -d nonesuch", 254, "does not hit any event");
    guest.fails(&format!("{} {} ./own probe -x exact f_1x", crate::OWN, crate::AS_USER), 243, "fix:");
    assert!(guest.ok("ferf probe -n -x exact f_1x").err.contains("probe_exact:f_1x"));
    assert_eq!(guest.out(TABLES), "");
    let names = guest.out(&format!("{TIDY} cp exact twin; ferf probe -q -x exact main -x twin main; ferf probe -qf $PWD/exact main; ferf probe -n -d '*' 2>/dev/null; ferf probe -l"));
    assert_eq!(
        names.lines().map(|line| line.split_whitespace().next().unwrap()).collect::<Vec<_>>(),
        ["probe_exact:main", "probe_exact:main_1", "probe_twin:main"]
    );
}

#[test]
fn a_probe_in_e_lives_as_long_as_its_command_even_after_a_kill() {
    needs!(Guest, Clang);
    let guest = guest(&["exact.c"]);
    let log = guest.ok("ferf stat -x';' -r 2 -e 'uprobe:./exact:f_103x,{uprobe:exact:f_[12]x,cs}, URETPROBE : exact : f_3x /name=three/' ./exact short").err;
    let rows: Vec<_> = counts(&log)
        .iter()
        .filter(|row| row[2] != "cs")
        .map(|row| format!("{} {}", row[0], row[2]))
        .collect();
    assert_eq!(rows, ["103 uprobe:./exact:f_103x", "1 uprobe:exact:f_1x", "2 uprobe:exact:f_2x", "3 three"]);
    let traced = guest.ok("ferf trace -e uprobe:./exact:f_2x,exit_group ./exact short").err;
    assert_eq!(
        ["uprobe:./exact:f_2x", "exit_group("].map(|name| traced.matches(name).count()),
        [2, 1],
        "{traced}"
    );
    let waiting = "-e uprobe:exact:f_1x sh -c 'echo > on; read _ < off'";
    let sizes = guest.out(&format!(
        "mkfifo on off; size() {{ {TABLES} | wc -l; }}; size
         for tool in stat 'record -o x'; do ferf $tool -e uprobe:exact:f_1x sh -c 'kill $$'; size; done
         ferf stat {waiting} & read _ < on; ferf stat true; size
         kill -9 $!; echo > off; wait; {}; size; ferf stat true; size",
        until("! pgrep -x sh")
    ));
    assert_eq!(sizes, "0\n0\n0\n1\n1\n0\n");
}

#[test]
fn either_tool_adds_the_others_cached_probes_without_debug_information() {
    needs!(Guest);
    let guest = guest(&[]);
    guest.compile("probed.c", "-g -O0");
    // The cache's copy of the program is stripped too, so only the cached probes can serve.
    for (writer, reader) in [("ferf", "perf"), ("perf", "ferf"), ("ferf", "ferf")] {
        let ran = guest.out(&format!(
            "{TIDY} rm -rf .debug; cp probed app
             {writer} probe -q --cache -x app -a 'isprime:3 a' -a probed.c:48 -a 'named=isprime%return got=$retval'; {TABLES} | sort
             ferf probe -q -d '*'; echo ---; strip -o bare app; mv bare app; cp -f app .debug/.build-id/*/*/elf
             {reader} probe -q -x app -a 'isprime:3 a' -a probed.c:48 -a 'named=isprime%return got=$retval'; {TABLES} | sort
             echo ---; perf probe --cache -l; echo ---; ferf probe --cache -l"
        ));
        let parts: Vec<_> = ran.split("---\n").collect();
        let places = |table: &str| {
            table.lines().map(|line| line.split_once(' ').unwrap().1.to_owned()).collect::<Vec<_>>()
        };
        assert_eq!((places(parts[0]).len(), places(parts[0])), (4, places(parts[1])), "{writer} to {reader}");
        assert!(parts[2] == parts[3] && parts[3].contains("\nprobe_app:isprime_L3=isprime:3 a\n"), "{ran}");
    }
    let by_name = guest.out(&format!("{TIDY} ferf probe -q %probe_app:named; {TABLES}"));
    assert!(by_name.starts_with("r:probe_app/named__return "), "{by_name}");
    guest.fails("ferf probe -n --cache -d 'isprime*'", 0, "dry run");
    guest.fails(
        "ferf probe --cache -d 'isprime*'",
        0,
        "Removed cached event: probe_app:isprime_L3=isprime:3 a",
    );
    guest.fails("ferf probe -x app -D 'isprime:3 a'", 254, "isprime");
    assert!(guest.out("perf probe --cache -l").ends_with("\nprobe_app:named=isprime%return got=$retval\n"));
}

#[test]
fn a_probe_in_the_kernel_is_cached_with_the_kernels_build() {
    needs!(Guest);
    let listed = guest(&[]).out(&format!(
        "{TIDY} ferf probe -q --cache -a own=vfs_read; ferf probe -q -d '*'
        ferf probe -q %own; ferf probe -l; perf probe --cache -l"
    ));
    assert!(listed.contains("probe:own ") && listed.ends_with("):\nprobe:own=vfs_read\n"), "{listed}");
}
