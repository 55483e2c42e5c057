//! `bench futex requeue`, which times moving blocked threads from one futex to another.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Instant;

use rustix::io::{self, Errno};
use rustix::thread::futex;

use super::{Common, TIME_TO_BLOCK, block, mean_time, milliseconds, release, rounds};
use crate::bench::actions::positive;
use crate::bench::threads::THREAD_FAILED;
use crate::bench::{Bench, text};
use crate::shared::failure::{Describe, Result};
use crate::shared::flags::prelude::*;

flags! {
    pub struct Flags {
        common: Common = all(),
        broadcast: bool = switch("-B, --broadcast", "move all threads with one call"),
        pi: bool = switch("-p, --pi", "move them to a futex that inherits priorities"),
        at_once: Option<u32> = value("-q, --nrequeue <n>", "the threads that one call moves (default: 1)", positive),
    }
}

struct Futexes {
    from: AtomicU32,
    to: AtomicU32,
    kind: futex::Flags,
    pi: bool,
}

impl Futexes {
    fn wait(&self) -> Result<()> {
        if !self.pi {
            return block(&self.from, self.kind);
        }
        while self.from.load(SeqCst) == 0 {
            match futex::wait_requeue_pi(&self.from, self.kind, 0, None, &self.to) {
                Err(Errno::AGAIN | Errno::INTR) => {}
                // The thread returns as the owner of the second futex.
                result => {
                    return result
                        .and_then(|()| futex::unlock_pi(&self.to, self.kind))
                        .describe(THREAD_FAILED);
                }
            }
        }
        Ok(())
    }

    /// Moves `count` threads, and returns how many calls found any.
    fn requeue(&self, count: u32, at_once: u32) -> io::Result<u32> {
        let (mut moved, mut calls) = (0, 0);
        while moved < count as usize {
            let result = if self.pi {
                futex::cmp_requeue_pi(&self.from, self.kind, at_once, &self.to, 0)
            } else {
                futex::cmp_requeue(&self.from, self.kind, 0, at_once, &self.to, 0)
            };
            match result {
                Ok(0) | Err(Errno::AGAIN) => {}
                Ok(threads) => (moved, calls) = (moved + threads, calls + 1),
                Err(errno) => return Err(errno),
            }
        }
        Ok(calls)
    }
}

pub fn run(bench: &Bench, Flags { common, broadcast, pi, at_once }: &Flags) -> Result<()> {
    let (threads, mut times) = (common.prepare(bench)?, Vec::new());
    let futexes = Futexes { from: AtomicU32::new(0), to: AtomicU32::new(0), kind: common.kind(), pi: *pi };
    let (Futexes { from, to, kind, .. }, count) = (&futexes, threads.count);
    let at_once = if *broadcast { count } else { at_once.unwrap_or(1).min(count) };
    let (name, target) = (common.kind_name(), if *pi { "PI " } else { "" });
    text::summary(
        bench,
        format!("Requeuing {count} threads (from [{name}] {from:p} to {target}{to:p}), {at_once} at a time"),
    )?;
    for number in rounds(bench) {
        let lead = || {
            std::thread::sleep(TIME_TO_BLOCK);
            let start = Instant::now();
            let calls = futexes.requeue(count, at_once);
            let time = milliseconds(start.elapsed());
            if calls.is_err() {
                release(from, *kind);
            }
            if !pi {
                let _ = futex::wake(to, *kind, count);
            }
            calls.map(|calls| (calls, time))
        };
        let (calls, time) = threads.run(|_| futexes.wait(), lead)?.1.describe(THREAD_FAILED)?;
        // With priority inheritance, each call gives the futex to one of the threads that it moves.
        let moved = if *pi {
            format!("Awoke and Requeued ({calls}+{})", count - calls)
        } else {
            format!("Requeued {count}")
        };
        common.detail(bench, format!("[Run {number}]: {moved} of {count} threads in {time:.4} ms"))?;
        times.push(time);
    }
    common.finish(bench, format!("Requeued {count} of {count} threads in {}", mean_time(&times)))
}
