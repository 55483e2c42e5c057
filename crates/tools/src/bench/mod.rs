//! `ferf bench`. Each benchmark makes the syscalls that perf's makes while its clock runs, so their results compare.

mod actions;
mod bare_threads;
pub mod children;
mod epoll;
mod futex;
mod mem;
mod random;
mod sched;
mod syscall;
mod text;
pub mod threads;

use actions::{All, Bench, Listing, Single};

use crate::shared::command::Command;
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::{Grammar, Operands, Parsed};

/// A benchmark's name is spelled out, because some are the start of others.
const LEVEL: Command = Command { min_letters: usize::MAX, ..Command::USUAL };

/// Declares a collection. Its last child is `all`.
macro_rules! collection {
    ($name:literal, $summary:literal, $($word:literal => $run:path, $what:literal;)*) => {
        Command {
            name: concat!("bench ", $name),
            summary: $summary,
            action: &Listing(concat!("bench ", $name)),
            operands: Operands::Words("<benchmark> [<options>]"),
            regroup: Some(check_name),
            children: &[
                $(&Command {
                    name: concat!("bench ", $name, " ", $word),
                    summary: $what,
                    action: &Single(concat!($name, "/", $word), $run),
                    ..LEVEL
                },)*
                &Command {
                    name: concat!("bench ", $name, " all"),
                    summary: "Run each of these with its defaults",
                    action: &All(&[$((concat!($name, "/", $word), |bench| $run(bench, &Default::default())),)*]),
                    ..LEVEL
                },
            ],
            ..LEVEL
        }
    };
}

const SCHED: Command = collection! {
    "sched", "Time the scheduler",
    "messaging" => sched::messaging::run, "Pass messages within groups of 40 tasks";
    "pipe" => sched::pipe::run, "Pass messages between two tasks through pipes";
    "seccomp-notify" => sched::seccomp::run, "Answer a process's syscalls from its seccomp supervisor";
};

const SYSCALL: Command = collection! {
    "syscall", "Time single syscalls",
    "basic" => syscall::basic, "Call getppid()";
    "getpgid" => syscall::getpgid, "Call getpgid()";
    "fork" => syscall::fork, "Start a process that exits at once";
    "execve" => syscall::execve, "Start a process that runs /bin/true";
};

const MEM: Command = collection! {
    "mem", "Time the copying, filling and mapping of memory",
    "memcpy" => mem::memcpy, "Copy a buffer";
    "memset" => mem::memset, "Fill a buffer";
    "mmap" => mem::mmap, "Map memory and touch each page";
};

const FUTEX: Command = collection! {
    "futex", "Time operations on futexes",
    "hash" => futex::throughput::hash, "Look futexes up in the kernel's hash table";
    "wake" => futex::waking::wake, "Wake blocked threads from one thread";
    "wake-parallel" => futex::waking::wake_parallel, "Wake blocked threads from several threads at once";
    "requeue" => futex::requeue::run, "Move blocked threads to another futex";
    "lock-pi" => futex::throughput::lock_pi, "Take and release a futex that inherits priorities";
};

const EPOLL: Command = collection! {
    "epoll", "Time operations on epoll instances",
    "wait" => epoll::wait::run, "Wait for events from several threads";
    "ctl" => epoll::ctl::run, "Add, change and remove descriptors from several threads";
};

const COLLECTIONS: [&Command; 5] = [&SCHED, &SYSCALL, &MEM, &FUTEX, &EPOLL];

pub const COMMAND: Command = Command {
    name: "bench",
    summary: "Time the kernel's scheduler, syscalls, memory, futexes and epoll",
    action: &Listing("bench"),
    operands: Operands::Words("<collection> <benchmark> [<options>]"),
    regroup: Some(check_name),
    children: &[
        &SCHED,
        &SYSCALL,
        &MEM,
        &FUTEX,
        &EPOLL,
        &Command {
            name: "bench all",
            summary: "Run every benchmark with its defaults",
            action: &actions::Everything,
            ..LEVEL
        },
    ],
    examples: &[
        ("Time a switch between two processes", "bench sched pipe"),
        ("Print only the seconds that 800 threads take", "bench -f simple sched messaging -t -g 20"),
        ("Copy a gigabyte five times", "bench mem memcpy -s 1GB -l 5"),
        ("Wake 64 threads, in 20 rounds", "bench -r 20 futex wake -t 64"),
    ],
    ..LEVEL
};

/// These are the collections and benchmarks of perf's that ferf lacks, each with the reason.
const REFUSED: [(&str, &str); 5] = [
    ("bench breakpoint", "ferf has no benchmark of hardware breakpoints yet"),
    ("bench internals", "it times perf's own code"),
    ("bench mem find_bit", "it times perf's copy of the kernel's code for bitmaps"),
    ("bench numa", "ferf has no benchmark of NUMA placement yet"),
    ("bench uprobe", "it times BPF programs that are built into perf"),
];

/// Returns the children of `bench` or of a collection.
fn children_of(name: &str) -> &'static [&'static Command] {
    COLLECTIONS.into_iter().find(|collection| collection.name == name).unwrap_or(&COMMAND).children
}

/// Refuses a word that names no child. As in perf, the status for an unknown one is 1.
fn check_name(grammar: &Grammar, parsed: Parsed) -> Result<Option<Parsed>> {
    let Some(word) = parsed.operands.first() else { return Ok(Some(parsed)) };
    let word = word.to_string_lossy().trim().to_ascii_lowercase();
    let known = Vec::from_iter(children_of(grammar.command).iter().map(|child| child.word()));
    if known.contains(&&*word) {
        return Ok(Some(parsed));
    }
    let asked = format!("{} {word}", grammar.command);
    if let Some((_, reason)) = REFUSED.iter().find(|(name, _)| *name == asked) {
        return Err(
            usage!("`{asked}` is perf's, and ferf does not have it: {reason}").fix("use perf for this")
        );
    }
    let unknown = match grammar.command.strip_prefix("bench ") {
        Some(collection) => failure!("Unknown benchmark: '{word}' for collection '{collection}'"),
        None => failure!("Unknown collection: '{word}'"),
    };
    Err(unknown.fix(format!("give one of {}", known.join(", "))).with_status(1))
}
