//! `ftrace` on a real kernel. `demands objects N` makes N calls of one system call, and `demands naps N` has a second
//! thread sleep N times for 20 ms.

use ferf_testkit::output::line_with;
use ferf_testkit::{Board, Scratch, needs, until};

use crate::guest;

const CALLED: &str = "__x64_sys_eventfd2";
const TRACEFS: &str = "/sys/kernel/tracing";

/// This command prints all of tracefs that ferf may change.
const STATE: &str = "(cd /sys/kernel/tracing; ls instances; \
    grep -s . current_tracer tracing_{on,thresh,cpumask} max_graph_depth set_{graph,ftrace}_* options/* || true)";

/// Returns a function's count in a profile.
fn calls(profile: &str, function: &str) -> u64 {
    let is_its = |line: &&str| line.split(' ').next_back() == Some(function);
    profile.lines().find(is_its).expect(profile).split_whitespace().nth(3).unwrap().parse().unwrap()
}

fn statistic(histogram: &str, name: &str) -> u64 {
    line_with(histogram, name).split_whitespace().last().unwrap().parse().unwrap()
}

/// Runs a line after which tracefs must be as it was before.
fn borrowing(guest: &Scratch, line: &str) -> ferf_testkit::Ran {
    guest.ok(&format!("{STATE} > before; {{ {line}\n}} && {STATE} | diff before - >&2"))
}

fn counts_are_exact(guest: &Scratch) {
    let text =
        borrowing(guest, &format!("ferf ftrace -T {CALLED} --func-opts call-graph ./demands objects 30")).out;
    assert!(text.starts_with("# tracer: function\n"), "{text}");
    assert_eq!(
        [format!("{CALLED} <-"), "<stack trace>".into()].map(|part| text.matches(&part).count()),
        [30, 30]
    );

    let twice = "--inherit sh -c './demands objects 300; ./demands objects 200'";
    let ran = borrowing(
        guest,
        &format!("ferf ftrace profile -T '*eventfd*' -G {CALLED} --graph-opts depth=2,noirqs -m 4M {twice}"),
    );
    assert_eq!((calls(&ran.out, CALLED), &*ran.err), (500, ""));

    let text = borrowing(guest, &format!("ferf ftrace latency -T {CALLED} -a ./demands objects 77")).out;
    assert_eq!(statistic(&text, "count:"), 77);

    let naps = "-e sys_enter_clock_nanosleep,syscalls:sys_exit_clock_nanosleep --inherit ./demands naps 7";
    let text = borrowing(guest, &format!("ferf ftrace latency {naps}")).out;
    assert!(statistic(&text, "count:") == 7 && statistic(&text, "min time:") >= 20_000, "{text}");
}

/// Returns a line that starts a trace with settings of its own, as the job `$!`. Without `-T`, the emulator would take ten
/// seconds to hook every function.
fn running_trace() -> String {
    let flags = format!("-T {CALLED} -G {CALLED} -g vfs_write --graph-opts depth=2,thresh=5,noirqs");
    format!(
        "rm -f up; ferf ftrace {flags} sh -c 'echo $$ > up; exec sleep 600' > /dev/null & {}",
        until("test -s up")
    )
}

fn a_killed_run_is_undone(guest: &Scratch) {
    let ran = guest.ok(&format!(
        "(cd {TRACEFS}; echo vfs_read > set_graph_function; echo 9 > max_graph_depth); {STATE} > before
         {}; ferf ftrace profile true; kill -KILL $! $(< up); wait $!
         {STATE} | cmp -s before - || ferf ftrace -F {CALLED}; {STATE} | diff before - >&2; status=$?
         (cd {TRACEFS}; echo > set_graph_function; echo 0 > max_graph_depth); exit $status",
        running_trace()
    ));
    assert!(ran.err.contains("another `ftrace` has set") && ran.err.contains("was killed"), "{}", ran.err);
}

/// `flags` make ferf need something that the other trace has.
fn another_trace_is_left_alone(guest: &Scratch, flags: &str, words: &str) {
    let ran = guest.ok(&format!(
        "(cd {TRACEFS}; echo {CALLED} > set_ftrace_filter; echo function_graph > current_tracer); {STATE} > before
         ./demands objects 3; ferf ftrace {flags} true; ferf ftrace -T {CALLED} ./demands objects 4 | grep -c '<-'
         {STATE} | diff before -; grep -c {CALLED} {TRACEFS}/trace
         cd {TRACEFS}; echo nop > current_tracer; echo > set_ftrace_filter"
    ));
    assert!(ran.out == "4\n7\n" && ran.err.contains(words), "{ran:?}");
}

#[test]
fn known_calls_are_counted_exactly_and_the_kernel_is_left_as_it_was() {
    needs!(Guest);
    counts_are_exact(&guest(&["demands.c"]));
}

#[test]
fn settings_come_back_after_a_kill_and_no_other_trace_is_disturbed() {
    needs!(Guest);
    let guest = guest(&["demands.c"]);
    a_killed_run_is_undone(&guest);
    another_trace_is_left_alone(&guest, "-G vfs_read", "would change a trace that is running");
}

#[test]
fn a_loss_is_said_and_accounts_for_the_missing_calls() {
    needs!(Guest);
    let guest = guest(&["demands.c"]);
    // ferf reads nothing while it is stopped, so the small buffer is sure to overflow.
    let flood = "--inherit -m 8K sh -c 'kill -STOP $PPID; ./demands objects 900; kill -CONT $PPID'";
    let ran = borrowing(&guest, &format!("ferf ftrace latency -T {CALLED} {flood} | cat"));
    let lost: u64 = line_with(&ran.err, "events were lost").split(' ').nth(1).unwrap().parse().unwrap();
    // A call has two events, and the loss can start and end between those of one.
    assert!(lost > 500 && statistic(&ran.out, "count:").abs_diff(900 - lost / 2) <= 1, "{ran:?}");
}

#[test]
#[ignore = "slow"]
fn layouts_are_perfs_and_mistakes_leave_nothing_behind() {
    needs!(Guest, Perf);
    let guest = guest(&["demands.c"]);
    let labels = "| sed -E 's/\\| +[0-9]+ \\|.*//; s/time: .*//'";
    for line in [
        format!("latency -T {CALLED} ./demands objects 9 {labels}"),
        format!("latency -n -T {CALLED} --bucket-range 500 --min-latency 700 ./demands objects 9 {labels}"),
        format!(
            "latency -T {CALLED} --bucket-range 5 --min-latency 3 --max-latency 30 ./demands objects 9 {labels}"
        ),
        format!("profile -T {CALLED} ./demands objects 9 | sed -E '2s/^[ 0-9.]{{34}}//'"),
        format!("-T {CALLED} -G {CALLED} ./demands objects 2 | sed -n 1,4p"),
    ] {
        assert_eq!(
            borrowing(&guest, &format!("ferf ftrace {line}")).out,
            guest.out(&format!("perf ftrace {line}"))
        );
    }
    for (flags, words) in [
        ("-G vfs_read -g no_such true", "matches `no_such`"),
        ("-T vfs_read:traceoff true", "neither a glob"),
        ("-T vfs_read -G vfs_read ./no_such", "cannot run"),
        ("-C 99 true", "not online"),
        ("--graph-opts depth true", "needs a number"),
        ("latency -e no_such,sched_switch true", "no tracepoint"),
        ("-T vfs_rename -a | head -1", ""),
    ] {
        assert!(borrowing(&guest, &format!("ferf ftrace {flags} || true")).err.contains(words), "{flags}");
    }
}

#[test]
#[ignore = "boots Linux 6.1"]
fn a_kernel_with_only_one_graph_tracer_lends_it() {
    needs!(OldGuest);
    let scratch = Scratch::new(env!("CARGO_BIN_EXE_ferf"));
    scratch.compile("demands.c", "");
    let guest = scratch.guest_on(Board::OldPc);
    counts_are_exact(&guest);
    a_killed_run_is_undone(&guest);
    another_trace_is_left_alone(&guest, "", "its buffer is in use");

    // Whoever has started a trace on top of a killed one keeps it.
    let ran = guest.ok(&format!(
        "{STATE} > before; {}; kill -KILL $! $(< up); wait $!; echo vfs_write > {TRACEFS}/set_ftrace_filter
         {STATE} > theirs; ferf ftrace -F {CALLED}; {STATE} | diff theirs - >&2 || exit
         (cd {TRACEFS}; echo nop > current_tracer; echo > set_ftrace_filter)
         ferf ftrace -F {CALLED}; {STATE} | diff before - >&2",
        running_trace()
    ));
    assert!(ran.err.contains("has taken over"), "{}", ran.err);
}
