//! `bench futex`.

pub mod requeue;
pub mod throughput;
pub mod waking;

use std::io;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use rustix::io::Errno;
use rustix::thread::futex;

use super::threads::{self, THREAD_FAILED, Threads};
use super::{Bench, text};
use crate::shared::failure::{Describe, Result, failure};
use crate::shared::flags::prelude::*;
use crate::shared::values;

flags! {
    pub struct Common {
        buckets: Option<i32> = value(
            "-b, --buckets <n>",
            "the size of the process's own hash table: a power of two, or 0 for the global table",
            values::integer,
        ),
        mlockall: bool = switch("-m, --mlockall", "lock all memory, so that no page is faulted in meanwhile"),
        shared: bool = switch("-S, --shared", "use futexes that processes could share, and not private ones"),
        silent: bool = switch("-s, --silent", "leave out the line of each thread or round"),
        threads: Option<u32> =
            value("-t, --threads <n>", "how many threads to run (default: one for each CPU)", threads::count),
    }
}

const PR_FUTEX_HASH: libc::c_int = 78;
const SET_SLOTS: libc::c_ulong = 1;
const GET_SLOTS: libc::c_ulong = 2;

fn hash_table(operation: libc::c_ulong, slots: u32) -> io::Result<u32> {
    const UNUSED: libc::c_ulong = 0;
    // SAFETY: it takes only integers.
    let result = unsafe { libc::prctl(PR_FUTEX_HASH, operation, libc::c_ulong::from(slots), UNUSED, UNUSED) };
    u32::try_from(result).map_err(|_| io::Error::last_os_error())
}

impl Common {
    fn kind(&self) -> futex::Flags {
        if self.shared { futex::Flags::empty() } else { futex::Flags::PRIVATE }
    }

    fn kind_name(&self) -> &'static str {
        if self.shared { "shared" } else { "private" }
    }

    /// As in perf, a negative number leaves the size to the kernel.
    fn buckets(&self) -> Option<u32> {
        self.buckets?.try_into().ok()
    }

    fn prepare(&self, bench: &Bench) -> Result<Threads> {
        bench.catch_interrupt();
        // SAFETY: it takes an integer, and changes no memory's content.
        if self.mlockall && unsafe { libc::mlockall(libc::MCL_CURRENT | libc::MCL_FUTURE) } != 0 {
            let refused = failure!("cannot lock ferf's memory").because(io::Error::last_os_error());
            return Err(refused.fix("raise `ulimit -l`, or leave out -m").with_status(1));
        }
        if let Some(buckets) = self.buckets() {
            hash_table(SET_SLOTS, buckets).map_err(|cause| {
                failure!("cannot have {buckets} hash buckets")
                    .because(cause)
                    .fix("give 0 or a power of two from 2, on Linux 6.17 or later")
                    .with_status(1)
            })?;
        }
        Threads::on_each_cpu(self.threads)
    }

    fn detail(&self, bench: &Bench, line: String) -> Result<()> {
        if self.silent { Ok(()) } else { bench.line(line) }
    }

    /// Prints the result, and which table the kernel kept the futexes in.
    fn finish(&self, bench: &Bench, result: String) -> Result<()> {
        let table = match (hash_table(GET_SLOTS, 0).unwrap_or(0), self.buckets()) {
            (0, _) => "global hash".to_owned(),
            (buckets, None) => format!("auto resized to {buckets} buckets"),
            (buckets, Some(_)) => format!("{buckets} hash buckets"),
        };
        bench.line(format!("{result}\nFutex hashing: {table}"))
    }
}

/// Returns the numbers of the rounds. Ctrl-C ends them, but not before there is one to report.
fn rounds(bench: &Bench) -> impl Iterator<Item = u32> {
    (1..=bench.rounds).take_while(|&round| round == 1 || !bench.is_interrupted())
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// Returns the mean of some milliseconds, with its error.
fn mean_time(times: &[f64]) -> String {
    let (mean, error) = text::mean(times);
    format!("{mean:.4} ms (+-{error:.2}%)")
}

/// Blocks until the futex is woken or is no longer 0.
fn block(word: &AtomicU32, kind: futex::Flags) -> Result<()> {
    match rustix::io::retry_on_intr(|| futex::wait(word, kind, 0, None)) {
        Err(Errno::AGAIN) => Ok(()),
        result => result.describe(THREAD_FAILED),
    }
}

/// Ends every [`block`], also those that have not begun.
fn release(word: &AtomicU32, kind: futex::Flags) {
    word.store(1, SeqCst);
    let _ = futex::wake(word, kind, i32::MAX as u32);
}

/// This is the time that threads get to block in, before the clock starts.
const TIME_TO_BLOCK: Duration = Duration::from_millis(100);
