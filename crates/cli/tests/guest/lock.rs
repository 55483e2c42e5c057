//! `lock` on a real kernel.

use ferf_testkit::needs::{program, rustc};
use ferf_testkit::{needs, until};

use crate::{AS_USER, INSIDE, guest, paranoid, recorded_for_host};

#[test]
fn threads_that_map_memory_wait_for_one_lock_and_perf_reads_the_same() {
    needs!(Guest, Perf);
    let host = recorded_for_host("ferf lock record ./demands locks 100");
    let table = host.ok("ferf lock contention --stack-skip 0").err;
    assert!(table.lines().any(|line| line.contains("rwsem:W") && line.contains("mmap")), "{table}");
    let threads = host.ok("ferf lock info -t").err;
    assert!((2..=5).contains(&threads.matches(": demands").count()), "{threads}");
    for line in ["contention", "report -k wait_total"] {
        let [ours, theirs] =
            ["ferf", "perf"].map(|tool| host.ok(&format!("{tool} lock --kallsyms kallsyms {line}")).err);
        let theirs = theirs.lines().skip_while(|line| line.starts_with("Failed to load map"));
        assert_eq!(Vec::from_iter(ours.lines()), Vec::from_iter(theirs), "{line}");
    }
}

#[test]
fn contention_watches_a_command_a_process_or_the_machine_without_a_file() {
    needs!(Guest);
    let guest = guest(&["demands.c"]);
    let table = guest.ok("ferf lock contention -b -Y rwsem:W ./demands locks 100 && test ! -e perf.data").err;
    assert!(table.lines().any(|line| line.contains("rwsem:W") && line.contains("mmap")), "{table}");
    assert!(!table.contains("rwsem:R"), "{table}");
    let locks =
        guest.out("ferf lock contention -q -l -L mmap_lock --output table ./demands locks 100; cat table");
    assert!(locks.lines().count() == 1 && locks.ends_with(" mmap_lock (rwsem)\n"), "{locks}");
    let line =
        "ferf lock contention -a -q --lock-cgroup -G locking -x, -- inside locking ./demands locks 100";
    let cgroups = guest.ok(&format!("{INSIDE} {line}")).err;
    assert!(cgroups.lines().count() == 1 && cgroups.ends_with(", /locking\n"), "{cgroups}");
    // The command lets the process go on, and the watch lasts until that has ended.
    let threads = guest.ok("mkfifo go done; (read < go; ./demands locks 100; echo > done) &
         ferf lock contention -q -t -p $! -- sh -c 'echo > go; read word < done'");
    assert!(threads.err.contains(" demands\n"), "{}", threads.err);
}

/// Checks that `table`, from `-o -x, -F contended`, charges each holder with its 50 ms of a wait for its lock.
#[track_caller]
fn assert_holders(table: &str, holders: &[(&str, &str, &str)]) {
    for &(kind, lock, holder) in holders {
        let is_it = |cells: Vec<&str>| {
            matches!(cells[..], [_, time, _, found_kind, _, _, found_lock, found_holder]
                if found_kind == kind && found_lock.starts_with(lock) && found_holder.contains(holder)
                    && time.parse::<u64>().unwrap() >= 50_000_000)
        };
        assert!(table.lines().any(|line| is_it(line.split(", ").collect())), "{lock}, {holder}: {table}");
    }
}

#[test]
fn the_locks_of_c_cpp_and_rust_programs_have_their_names_and_holders() {
    needs!(Guest);
    let host = ferf_testkit::Scratch::new(env!("CARGO_BIN_EXE_ferf"));
    host.compile("locks.c", "");
    host.compile("guards.cpp", "");
    host.ok(&format!("{} --edition 2021 -O {} -o rust", rustc(), program("guards.rs")));
    let (guest, holders) = (host.guest(), "ferf lock contention --user -q -o -x, -F contended");
    let of_c = [
        ("mutex", "table_lock", "hold_table"),
        ("mutex", "cache+0x10000", "hold_cache"),
        ("mutex", "0x", "hold_heap"),
        ("mutex", "0x", "hold_shared"),
        ("mutex", "timed_lock", "hold_too_long"),
        ("mutex", "queue_lock", "hold_queue"),
        ("pi-mutex", "priority_lock", "hold_priority"),
        ("rwlock", "index_lock", "hold_against"),
        ("unknown", "own_word", "hold_own"),
        ("condvar", "", "want_work"),
        ("semaphore", "", "want_ticket"),
    ];
    // This hides the C library's debug symbols, if they are installed.
    let stripped = format!("unshare -m sh -c 'mount -t tmpfs none /usr/lib/debug; {holders} ./locks'");
    assert_holders(&guest.ok(&stripped).err, &of_c);
    let attached = format!(
        "mkfifo go done; (./locks wait < go; echo > done) & exec 3> go
         {holders} -p $!,$(until pgrep -P $! -x locks; do sleep 0.1; done) -- sh -c 'echo >&3; read word < done'"
    );
    assert_holders(&guest.ok(&attached).err, &of_c);
    let of_cpp = [
        ("mutex", "store::table", "hold_table"),
        ("rwlock", "store::index", "hold_index"),
        ("condvar", "", "want_work"),
    ];
    assert_holders(&guest.ok(&format!("ferf lock record --user -q ./guards && {holders}")).err, &of_cpp);
    let of_rust = [
        ("mutex", "guards::TABLE", "hold_table"),
        ("rwlock", "guards::INDEX", "hold_index"),
        ("condvar", "", "want_work"),
    ];
    let table = guest.ok(&format!("{holders} ./rust")).err;
    assert_holders(&table, &of_rust);
    assert!(!table.contains("INDEX+"), "{table}");
    let refused = guest.run(&format!("{} {AS_USER} ./own lock contention --user true", paranoid(2)));
    assert!(!refused.status.success() && refused.err.contains("run as root"), "{}", refused.err);
}

#[test]
fn waits_that_began_before_the_watch_have_their_locks_and_their_stacks() {
    needs!(Guest, Perf);
    let guest = guest(&["deadlock.c"]);
    // These are the arguments of a wait for a mutex.
    let all_wait = until("test $(grep -h '^202 0x[0-9a-f]* 0x80 0x2 ' /proc/$!/task/*/syscall | wc -l) = 3");
    let opened = until("test $(ls /proc/$pid/task | wc -l) = 3");
    guest.ok(&format!(
        "mkfifo go; ./deadlock <> go & {all_wait}; lock='ferf lock contention --user'
         $lock -p $! --output attached sleep 0.2 2> said && $lock -a --call-graph fp -l --output all sleep 0.2 &&
         pid=$! ferf lock record --user -q -p $! sh -c 'sleep 0.1; echo > go; {opened}'; status=$?; kill $!; exit $status"
    ));
    let [attached, all, said] = ["attached", "all", "said"].map(|name| guest.out(&format!("cat {name}")));
    for (lock, waiter) in [("left_lock", "right_first"), ("right_lock", "left_first")] {
        let stack = attached.split("\n\n").find(|part| part.starts_with(&format!("{lock}: mutex")));
        assert!(stack.is_some_and(|stack| stack.contains(waiter)) && all.contains(lock), "{attached}{all}");
    }
    assert!(said.contains("3 waits for locks began before the watch"), "{said}");

    let holders = guest.ok("ferf lock contention --user -q -o -x, -F contended").err;
    assert_holders(
        &holders,
        &[("mutex", "gate_lock", "hold_gate"), ("mutex", "left_lock", "no release seen")],
    );
    assert!(guest.out("perf script -F event,trace,ip,sym").contains("left_first"));
}

#[test]
fn a_deadlock_of_threads_that_start_during_the_watch_counts_until_its_end() {
    needs!(Guest);
    let guest = guest(&["deadlock.c"]);
    let all_wait =
        until("test $(grep -h \"^202 0x[0-9a-f]* 0x80 0x2 \" /proc/$pid/task/*/syscall | wc -l) = 3");
    guest.ok(&format!(
        "mkfifo start go; (read < start; exec ./deadlock <> go) &
         pid=$! ferf lock record --user -q -p $! sh -c 'echo > start; {all_wait}; sleep 0.5'; status=$?; kill $!; exit $status"
    ));
    let table = guest.ok("ferf lock contention --user -l -x, -F wait_total").err;
    for lock in ["left_lock", "right_lock", "gate_lock"] {
        let total = table.lines().find(|line| line.contains(lock)).and_then(|line| line.split(", ").next());
        assert!(total.is_some_and(|total| total.parse::<u64>().unwrap() >= 500_000_000), "{lock}: {table}");
    }
    assert!(
        table.contains("3 waits for locks had not ended, and count only up to the end of the watch"),
        "{table}"
    );
    guest.fails("ferf lock contention --user -C 0 true", 129, "can end on another CPU");
}
