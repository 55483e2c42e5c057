//! `record --wall`, on a program that measures its own threads.

mod report;

use ferf_testkit::{Scratch, needs, until};
use serde_json::Value;

use crate::scratch;

/// Wakers are traced on whole CPUs, which only the guest's tests may do.
const RECORD: &str = "record -N --wall --no-wakers -o x";
/// This defines `as_user`, which runs a ferf without privileges in a directory that it may write to.
const AS_USER: &str = r#"cp -L bin/ferf own; chmod 777 .
    as_user() { if [ $(id -u) = 0 ]; then setpriv --reuid 1234 --regid 1234 --clear-groups "$@"; else "$@"; fi; };"#;

fn with_stalls(flags: &str) -> Scratch {
    let scratch = scratch();
    scratch.compile("stalls.c", flags);
    scratch
}

fn waits(scratch: &Scratch, flags: &str) -> Value {
    let all: Value =
        serde_json::from_str(&scratch.out(&format!("ferf report -f -i x --waits=100 --json {flags}")))
            .unwrap();
    all["recordings"][0].clone()
}

fn list<'a>(waits: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    waits[name].as_array().unwrap().iter()
}

/// Returns a thread's running, runnable, blocked and unknown time.
fn times(waits: &Value, name: &str) -> [u64; 4] {
    let thread = list(waits, "threads")
        .find(|thread| thread["comm"] == name)
        .unwrap_or_else(|| panic!("no {name}: {waits}"));
    ["running_ns", "runnable_ns", "blocked_ns", "unknown_ns"].map(|state| thread[state].as_u64().unwrap())
}

fn blocked_in<'a>(waits: &'a Value, caller: &str) -> &'a Value {
    let row = list(waits, "waits").find(|row| row["caller"] == caller && row["state"] == "blocked");
    row.unwrap_or_else(|| panic!("nothing is blocked in {caller}: {waits}"))
}

/// Checks each thread's time against what `stalls` has printed. A thread is born after its first figure starts and before
/// its second does, and exits after it has printed both and before the whole program does.
fn check_lifetimes(waits: &Value, printed: &str, threads: usize) {
    assert_eq!(printed.lines().count(), threads, "{printed}");
    let program = waits["end_ns"].as_u64().unwrap() - waits["start_ns"].as_u64().unwrap();
    assert!(times(waits, "stalls").iter().sum::<u64>().abs_diff(program) <= program / 1000, "{waits}");
    for line in printed.lines() {
        let words: Vec<&str> = line.split(' ').collect();
        let (by_state, [_, lived, ran]) =
            (times(waits, words[0]), [1, 2, 3].map(|word| words[word].parse::<u64>().unwrap()));
        assert!((lived * 98 / 100..=program).contains(&by_state.iter().sum()), "{line}: {by_state:?}");
        // The kernel's own figure also has the time of switching, and lacks what a virtual machine's host has taken.
        assert!(words[0] != "holder" || by_state[0] + by_state[3] >= ran * 3 / 4, "{line}: {by_state:?}");
    }
}

#[test]
fn each_threads_states_add_up_to_its_lifetime_and_perf_reads_the_same_periods() {
    needs!(Root, Events, Perf);
    let scratch = with_stalls("");
    let ran = scratch.ok(&format!("ferf {RECORD} ./stalls"));
    let waits = waits(&scratch, "");
    check_lifetimes(&waits, &ran.out, 3);
    for (caller, syscall) in [("await_orders", "read"), ("holder", "clock_nanosleep")] {
        assert!(
            list(&waits, "waits").any(|row| row["caller"] == caller && row["syscall"] == syscall),
            "{waits}"
        );
    }
    assert!(blocked_in(&waits, "await_orders")["longest_ns"].as_u64() >= Some(200_000_000), "{waits}");
    let periods = |tool| scratch.out(&format!("{tool} script -i x -G -F tid,period,event | sort"));
    assert_eq!(periods("ferf"), periods("perf"));
    assert!(ran.err.contains(&format!("({} samples)", periods("ferf").lines().count())), "{}", ran.err);
}

#[test]
fn an_ordinary_user_gets_the_totals_and_the_stacks_of_long_waits_and_hears_what_is_missing() {
    needs!(Root, Events);
    let scratch = with_stalls("");
    let ran = scratch.ok(&format!("{AS_USER} as_user ./own {RECORD} ./stalls"));
    let waits = waits(&scratch, "");
    check_lifetimes(&waits, &ran.out, 3);
    assert_eq!(blocked_in(&waits, "await_orders")["syscall"], "read");
    if ran.err.contains("sampling user space only") {
        scratch
            .ok(&format!("{AS_USER} as_user ./own {RECORD} dd if=/dev/zero of=/dev/null bs=1M count=2000"));
        let told = scratch.ok("ferf report -f -i x --waits").err;
        assert!(told.contains("of the time has no stack") && told.contains("record as root"), "{told}");
    }
}

#[test]
fn threads_that_were_already_blocked_have_whole_stacks_with_and_without_frame_pointers() {
    needs!(Events);
    for flags in ["-O0", "-O2 -fno-omit-frame-pointer", "-O2 -fomit-frame-pointer"] {
        let scratch = with_stalls(flags);
        let are_blocked = until("[ $(cat /proc/$!/task/*/wchan | grep -o pipe | wc -l) = 2 ]");
        let ran = scratch.ok(&format!(
            "mkfifo input; ./stalls linger < input > /dev/null & exec 3> input; {are_blocked}; ferf {RECORD} -p $! sleep 0.1 3>&-"
        ));
        let waits = waits(&scratch, "");
        let whole = waits["end_ns"].as_u64().unwrap() - waits["start_ns"].as_u64().unwrap();
        assert!(whole >= 100_000_000 && times(&waits, "idle") == [0, 0, whole, 0], "{waits}");
        let idle = list(&waits, "longest").find(|wait| wait["comm"] == "idle").unwrap();
        let stack = Vec::from_iter(list(idle, "stack").map(|name| name.as_str().unwrap())).join(" ");
        let is_whole = stack.contains("await_orders idle run start_thread") && !stack.contains("[cut]");
        assert!(
            is_whole || ran.err.contains("the right to debug it") || cfg!(target_arch = "aarch64"),
            "{flags}: {stack}"
        );
        assert!(idle["began_earlier"] == true && idle["ended_later"] == true, "{idle}");
    }
}

#[test]
fn time_in_the_run_queue_is_runnable() {
    needs!(Events);
    let scratch = with_stalls("");
    let ran = scratch.ok(&format!(
        "cpu=$(taskset -cp $$ | sed 's/.*[ ,-]//'); taskset -c $cpu sh -c 'while :; do :; done' & trap \"kill $!\" EXIT
         ferf {RECORD} taskset -c $cpu nice -n 3 ./stalls"
    ));
    let waits = waits(&scratch, "");
    check_lifetimes(&waits, &ran.out, 3);
    // The loop has the higher priority, so the holder waits for it for longer than its own 240 ms.
    assert!(times(&waits, "holder")[1] >= 100_000_000, "{waits}");
}

#[test]
fn threads_that_switch_often_keep_exact_totals_by_any_method_of_unwinding() {
    needs!(Root, Events);
    let scratch = with_stalls("-fno-omit-frame-pointer");
    // The last has rings so small that they are likely to lose records, which can be those of a birth or an exit.
    for flags in ["", "-g -R --sample-cpu -d", "--call-graph dwarf,4096", "-g --all-waits -m 2"] {
        let ran = scratch.ok(&format!("ferf {RECORD} {flags} ./stalls chatter"));
        let waits = waits(&scratch, "");
        if ran.err.contains("were lost") {
            let program = waits["end_ns"].as_u64().unwrap() - waits["start_ns"].as_u64().unwrap();
            assert!(times(&waits, "stalls").iter().sum::<u64>() <= program, "{flags}: {waits}");
            continue;
        }
        check_lifetimes(&waits, &ran.out, 5);
        assert!(list(&waits, "waits").any(|row| row["syscall"] == "read"), "{flags}: {waits}");
    }
}

#[test]
fn only_the_time_while_events_are_on_counts() {
    needs!(Events);
    let scratch = scratch();
    scratch.ok(&format!(
        "mkfifo control acknowledged never; exec 3<> control 4<> acknowledged 5<> never
         ferf {RECORD} -D -1 --control fd:3,4 sh -c 'touch started; read _ <&5' &
         ask() {{ echo $1 >&3; read _ <&4; }}
         {}; sleep 0.2; date +%s%N > before; ask enable; sleep 0.1; ask disable; date +%s%N > after; sleep 0.2; echo >&5; wait",
        until("[ -e started ]")
    ));
    let most: u64 = scratch.out("echo $(($(cat after) - $(cat before)))").trim().parse().unwrap();
    let counted: u64 = times(&waits(&scratch, ""), "sh").iter().sum();
    assert!((100_000_000..=most).contains(&counted), "{counted} of at most {most}");
}

#[test]
fn what_cannot_go_with_it_is_refused_with_the_reason() {
    let scratch = scratch();
    for (flags, words) in [
        ("--wall --off-cpu", "has the time off the CPU too"),
        ("--wall --overwrite", "several records"),
        ("--wall -C 0", "would seem to wait"),
        ("--all-waits", "needs --wall"),
        ("--wakers", "needs --wall"),
    ] {
        scratch.fails(&format!("ferf record --no-wakers {flags} -o x true"), 129, words);
    }
}
