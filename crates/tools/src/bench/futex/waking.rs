//! `bench futex wake` and `wake-parallel`, which time the calls that wake threads, and not the threads' return.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Instant;

use ferf_diagnostic::Diagnostic;
use rustix::thread::futex;

use super::{Common, TIME_TO_BLOCK, block, mean_time, milliseconds, release, rounds};
use crate::bench::actions::positive;
use crate::bench::threads::{self, THREAD_FAILED, Threads};
use crate::bench::{Bench, bare_threads, text};
use crate::shared::failure::{Describe, Result, failure};
use crate::shared::flags::prelude::*;

flags! {
    pub struct Flags {
        common: Common = all(),
        at_once: Option<u32> = value("-w, --nwakes <n>", "the threads that one call wakes (default: 1)", positive),
    }
}

flags! {
    pub struct ParallelFlags {
        common: Common = all(),
        wakers: Option<u32> =
            value("-w, --nwakers <n>", "the threads that wake the others (default: as many)", threads::count),
    }
}

fn blocking(common: &Common, count: u32, word: &AtomicU32) -> String {
    format!("blocking on {count} threads (at [{}] futex {word:p})", common.kind_name())
}

/// Blocks the threads on `word`, and then runs `wake`.
fn round<T>(
    threads: &Threads,
    word: &AtomicU32,
    kind: futex::Flags,
    wake: impl FnOnce() -> Result<T>,
) -> Result<T> {
    word.store(0, SeqCst);
    let lead = || {
        sleep(TIME_TO_BLOCK);
        let result = wake();
        release(word, kind);
        result
    };
    threads.run(|_| block(word, kind), lead)?.1
}

pub fn wake(bench: &Bench, Flags { common, at_once }: &Flags) -> Result<()> {
    let (threads, word, kind) = (common.prepare(bench)?, &AtomicU32::new(0), common.kind());
    let (count, at_once, mut times) = (threads.count, at_once.unwrap_or(1), Vec::new());
    text::summary(bench, format!("{}, waking up {at_once} at a time", blocking(common, count, word)))?;
    for number in rounds(bench) {
        let time = round(&threads, word, kind, || {
            let (start, mut woken) = (Instant::now(), 0);
            while woken < count as usize {
                woken += futex::wake(word, kind, at_once).describe(THREAD_FAILED)?;
            }
            Ok(milliseconds(start.elapsed()))
        })?;
        common.detail(bench, format!("[Run {number}]: Wokeup {count} of {count} threads in {time:.4} ms"))?;
        times.push(time);
    }
    common.finish(bench, format!("Wokeup {count} of {count} threads in {}", mean_time(&times)))
}

/// A `Call` is what one waker did in one round.
struct Call {
    woken: usize,
    milliseconds: f64,
}

fn latency(calls: &[Call], blocked: u32) -> String {
    let woken = calls.iter().map(|call| call.woken).sum::<usize>() / calls.len();
    let time = mean_time(&Vec::from_iter(calls.iter().map(|call| call.milliseconds)));
    format!("Avg per-thread latency (waking {woken}/{blocked} threads) in {time}")
}

/// Makes a `call` on each of `count` new threads. As in perf, they and this thread meet at one barrier, and the last to
/// arrive releases the others. How they start decides which CPUs they share, and that changes their times severalfold.
fn together(count: u32, call: impl Fn() -> Result<Call> + Sync) -> Result<Vec<Call>> {
    let (missing, barrier, kind) = (AtomicU32::new(count + 1), AtomicU32::new(0), futex::Flags::PRIVATE);
    let meet = || {
        if missing.fetch_sub(1, SeqCst) == 1 {
            release(&barrier, kind);
            return Ok(());
        }
        block(&barrier, kind)
    };
    bare_threads::scope(|scope| {
        let started = (0..count).try_for_each(|_| scope.spawn(|| meet().and_then(|()| call())));
        started.and_then(|()| meet()).inspect_err(|_| release(&barrier, kind))?;
        scope.join().into_iter().collect()
    })
}

pub fn wake_parallel(bench: &Bench, ParallelFlags { common, wakers }: &ParallelFlags) -> Result<()> {
    let (threads, word, kind) = (common.prepare(bench)?, &AtomicU32::new(0), common.kind());
    let count = threads.count;
    let wakers = wakers.filter(|wakers| (1..count).contains(wakers)).unwrap_or(count);
    if !count.is_multiple_of(wakers) {
        let uneven = failure!("{count} threads cannot be divided evenly among {wakers} wakers");
        return Err(uneven.fix("make -t a multiple of -w").with_status(1));
    }
    let (at_once, mut all) = (count / wakers, Vec::new());
    let blocking = blocking(common, count, word);
    text::summary(bench, format!("{blocking}, {wakers} threads waking up {at_once} at a time"))?;
    let call = || {
        let start = Instant::now();
        let woken = futex::wake(word, kind, at_once).describe(THREAD_FAILED)?;
        Ok(Call { woken, milliseconds: milliseconds(start.elapsed()) })
    };
    for number in rounds(bench) {
        let calls = round(&threads, word, kind, || {
            // Each waker has one call, so the threads get twice the time to block.
            sleep(TIME_TO_BLOCK);
            together(wakers, call)
        })?;
        common.detail(bench, format!("[Run {number}]: {}", latency(&calls, count)))?;
        all.extend(calls);
    }
    if all.iter().any(|call| call.woken < at_once as usize) {
        let late = "some threads had not blocked yet when they were to be woken, so the times are too low";
        bench.cx.warn(Diagnostic::new(late, "run this on a quiet machine"));
    }
    common.finish(bench, latency(&all, count))
}
