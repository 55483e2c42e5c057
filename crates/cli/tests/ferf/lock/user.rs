//! `lock contention --user` on made-up futex calls of a real program. Times are in microseconds.

use ferf_abi::sideband::protection::{MAP_PRIVATE, MAP_SHARED};
use ferf_testkit::Scratch;

use crate::traces::{KERNEL, Trace, survive_damage};

const WAIT: u64 = 128;
const WAKE: u64 = 129;
const MUTEX: &str = "pthread_mutex_lock";
const UNLOCK: &str = "pthread_mutex_unlock";

/// A `Program` is process 10 with the threads 11 and 12, and process 20. Both run `locks.c`.
struct Program {
    trace: Trace,
    symbols: String,
    built: Scratch,
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

impl Program {
    fn new() -> Program {
        let built = crate::scratch();
        built.compile("locks.c", "-static -no-pie");
        let arguments = "u32 * uaddr; u64 op; u64 val; u32 * uaddr2";
        let layouts = [
            ("syscalls:sys_enter_futex", arguments, r#""%p", REC->uaddr"#),
            ("syscalls:sys_exit_futex", "long ret", r#""%ld", REC->ret"#),
        ];
        let (mut trace, path) = (Trace::new("6.1", 1, &layouts, &[KERNEL]), built.path("locks"));
        let segments = built.out("readelf -lW locks | grep LOAD");
        for pid in [10, 20] {
            trace.process(pid, "locks");
            for line in segments.lines() {
                let words: Vec<&str> = line.split_whitespace().collect();
                let [offset, start, in_file, in_memory] = [1, 2, 4, 5].map(|index| hex(words[index]));
                let [file_end, end] = [in_file, in_memory].map(|size| (start + size).next_multiple_of(4096));
                trace.map(pid, start & !4095..file_end, path.to_str().unwrap(), offset & !4095, MAP_PRIVATE);
                if end > file_end {
                    trace.map(pid, file_end..end, "//anon", 0, MAP_PRIVATE);
                }
            }
        }
        trace.thread(10, 11, "first");
        trace.thread(10, 12, "second");
        Program { trace, symbols: built.out("nm -g locks"), built }
    }

    fn at(&self, name: &str) -> u64 {
        let line = self.symbols.lines().find(|line| line.ends_with(&format!(" {name}"))).unwrap();
        hex(line.split(' ').next().unwrap())
    }

    fn enter(&mut self, time: u64, tid: i32, [word, op, value]: [u64; 3], stack: [&str; 2]) {
        const USER: u64 = -512i64 as u64;
        self.trace.stack = vec![USER, self.at(stack[0]) + 4, self.at(stack[1]) + 4];
        self.trace.pid = Some(tid / 10 * 10);
        self.trace.hit(time, 0, tid, "sys_enter_futex", &format!("{word} {op} {value} 0"));
    }

    fn exit(&mut self, time: u64, tid: i32, result: i64) {
        self.trace.pid = Some(tid / 10 * 10);
        self.trace.hit(time, 0, tid, "sys_exit_futex", &result.to_string());
    }

    fn wake(&mut self, time: u64, tid: i32, [word, op]: [u64; 2], stack: [&str; 2]) {
        self.enter(time, tid, [word, op, 1], stack);
        self.exit(time + 1, tid, 1);
    }

    fn finish(self) -> Scratch {
        std::fs::copy(self.trace.finish().path("perf.data"), self.built.path("perf.data")).unwrap();
        self.built
    }
}

/// Returns the count, the microseconds, the type, the lock and the function or thread of each row.
fn rows(scratch: &Scratch, flags: &str) -> Vec<String> {
    let table = scratch.ok(&format!("ferf lock contention --user -q -x, -F contended {flags}")).err;
    let row = |line: &str| {
        let cells: Vec<&str> = line.split(", ").collect();
        let (time, who) = (cells[1].parse::<u64>().unwrap() / 1000, cells[7].split('+').next().unwrap());
        format!("{} {time} {} {} {who}", cells[0], cells[3], cells[6])
    };
    table.lines().map(row).collect()
}

#[test]
fn a_wait_is_divided_among_those_that_released_the_lock_meanwhile() {
    let mut program = Program::new();
    let table = program.at("table_lock");
    program.enter(1000, 11, [table, WAIT, 2], [MUTEX, "want_table"]);
    program.enter(1100, 12, [table, WAIT, 2], [MUTEX, "want_table"]);
    // Another process has its own lock at this address.
    program.wake(1200, 20, [table, WAKE], [UNLOCK, "hold_heap"]);
    program.wake(1500, 10, [table, WAKE], [UNLOCK, "hold_table"]);
    program.exit(1510, 11, 0);
    program.wake(1700, 11, [table, WAKE], [UNLOCK, "want_table"]);
    program.exit(1720, 12, 0);
    // The word has changed, so this call does not sleep.
    program.enter(1800, 12, [table, WAIT, 2], [MUTEX, "want_table"]);
    program.exit(1805, 12, -11);
    let scratch = program.finish();
    assert_eq!(rows(&scratch, ""), ["2 1130 mutex table_lock want_table"]);
    assert_eq!(rows(&scratch, "-t"), ["1 620 mutex table_lock 12 second", "1 510 mutex table_lock 11 first"]);
    let holders = [
        "2 900 mutex table_lock hold_table",
        "1 200 mutex table_lock want_table",
        "2 30 mutex table_lock (waking up)",
    ];
    assert_eq!(rows(&scratch, "-o"), holders);
    assert_eq!(rows(&scratch, "-o -t -E 1"), ["2 900 mutex table_lock 10 locks"]);
    let text = scratch.ok("ferf lock contention --user").err;
    assert!(text.contains("900.00 us  79.6%  held until  hold_table+0x4\n"), "{text}");
    for (flags, message) in
        [("", "--user"), ("--user -Y mutex", "-Y is for"), ("--user -m 8", "watching live")]
    {
        let refused = scratch.run(&format!("ferf lock contention {flags}"));
        assert!(!refused.status.success() && refused.err.contains(message), "{}", refused.err);
    }
    survive_damage(&scratch, &["lock contention --user"]);
}

#[test]
fn each_word_belongs_to_its_variable_and_idle_waits_are_apart() {
    let mut program = Program::new();
    let [index, cache, filled, own] =
        ["index_lock", "cache", "queue_filled", "own_word"].map(|name| program.at(name));
    program.trace.map(10, 0x7000_0000..0x7000_2000, "/dev/shm/pool", 0, MAP_SHARED);
    program.trace.map(20, 0x7100_0000..0x7100_1000, "/dev/shm/pool", 0x1000, MAP_SHARED);
    // Only the writer is woken at first, and the reader waits for the same release.
    program.enter(1000, 11, [index + 8, WAIT, 3], ["pthread_rwlock_rdlock", "want_to_read"]);
    program.enter(1000, 12, [index + 12, WAIT, 3], ["pthread_rwlock_wrlock", "want_to_write"]);
    program.wake(1400, 10, [index + 12, WAKE], ["pthread_rwlock_unlock", "hold_against"]);
    program.exit(1410, 12, 0);
    program.exit(1420, 11, 0);
    // This wait times out before the holder lets go.
    program.enter(2000, 11, [cache + 0x10000, WAIT, 2], [MUTEX, "want_cache"]);
    program.exit(2300, 11, -110);
    program.wake(2900, 10, [cache + 0x10000, WAKE], [UNLOCK, "hold_cache"]);
    program.enter(3000, 20, [0x7100_0040, 0, 2], [MUTEX, "want_shared"]);
    program.wake(3200, 10, [0x7000_1040, 1], [UNLOCK, "hold_shared"]);
    program.exit(3205, 20, 0);
    program.enter(4000, 11, [filled, WAIT, 0], ["pthread_cond_wait", "want_work"]);
    program.enter(4000, 12, [own, WAIT, 2], ["syscall", "want_own"]);
    program.exit(8000, 12, 0);
    program.exit(9000, 11, 0);
    let scratch = program.finish();
    let expected = [
        "2 830 rwlock index_lock want_to_read",
        "1 300 mutex cache+0x10000 want_cache",
        "1 205 mutex 0x71000040 want_shared",
        "1 4000 unknown own_word want_own",
        "1 5000 condvar  want_work",
    ];
    assert_eq!(rows(&scratch, ""), expected);
    let holders = [
        "2 800 rwlock index_lock hold_against",
        "1 300 mutex cache+0x10000 hold_cache",
        "1 200 mutex 0x71000040 hold_shared",
    ];
    assert_eq!(rows(&scratch, "-o")[..3], holders);
    assert_eq!(rows(&scratch, "-L cache"), expected[1..2]);
    assert_eq!(rows(&scratch, "-S to_write"), ["1 410 rwlock index_lock want_to_write"]);
}

#[test]
fn waits_that_were_recorded_in_part_are_marked() {
    let mut program = Program::new();
    let table = program.at("table_lock");
    program.exit(500, 12, 0);
    program.enter(1000, 11, [table, WAIT, 2], [MUTEX, "want_table"]);
    program.trace.lost(2000, 0, 2);
    program.exit(3000, 11, 0);
    program.enter(4000, 11, [table, WAIT, 2], [MUTEX, "want_table"]);
    program.wake(4699, 10, [table + 4, WAKE], [UNLOCK, "hold_heap"]);
    let scratch = program.finish();
    assert_eq!(rows(&scratch, "-o"), ["1 700 mutex table_lock (no release seen)"]);
    let text = scratch.ok("ferf lock contention --user").err;
    for warning in
        ["1 waits for locks had not ended", "because they began before", "because events were lost"]
    {
        assert!(text.contains(warning), "{text}");
    }
}
