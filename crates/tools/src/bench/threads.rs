//! Threads that start their work together, each on its own CPU.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{RwLock, mpsc};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use ferf_diagnostic::{Diagnostic, diagnostic};
use rustix::io::Errno;
use rustix::thread::{ClockId, CpuSet, Timespec, sched_getaffinity, sched_setaffinity};

use super::actions::natural;
use super::{Bench, bare_threads};
use crate::shared::failure::{Describe, Failure, Result, failure};

/// Each thread takes up to four mappings, and a process gets 65,530 of those by default.
pub const MAX_THREADS: u32 = 16_000;

/// Parses a number of threads. As in perf, 0 stands for the default.
pub fn count(text: &str) -> Result<u32, Diagnostic> {
    Some(natural(text)?)
        .filter(|&count| count <= MAX_THREADS)
        .ok_or(diagnostic!("expected at most {MAX_THREADS}"))
}

/// Returns the CPUs that a thread can be moved to. As in perf, `taskset` does not narrow them, but a cpuset does.
pub fn cpus() -> Result<Vec<usize>> {
    let widest = || {
        let (before, mut all) = (sched_getaffinity(None)?, CpuSet::new());
        (0..CpuSet::MAX_CPU).for_each(|cpu| all.set(cpu));
        sched_setaffinity(None, &all)?;
        let granted = sched_getaffinity(None)?;
        sched_setaffinity(None, &before).map(|()| granted)
    };
    let granted = widest().describe("cannot find the CPUs that ferf may run on")?;
    Ok((0..CpuSet::MAX_CPU).filter(|&cpu| granted.is_set(cpu)).collect())
}

pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, T>> {
    thread::Builder::new().spawn_scoped(scope, work).map_err(not_started)
}

pub fn not_started(cause: std::io::Error) -> Failure {
    failure!("cannot start a thread").because(cause).fix("start fewer, or raise `ulimit -u`")
}

pub fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The briefest sleep lasts as long as the timer's slack, so this mostly gives the CPU up.
pub fn pause(nanoseconds: i32) {
    let time = Timespec { tv_sec: 0, tv_nsec: nanoseconds.into() };
    let _ = rustix::thread::clock_nanosleep_relative(ClockId::Realtime, &time);
}

pub struct Threads {
    pub count: u32,
    /// The threads are bound to these in turn. With none, the scheduler places them.
    pub cpus: Vec<usize>,
}

impl Threads {
    /// Without a `count`, there is one for each CPU.
    pub fn on_each_cpu(count: Option<u32>) -> Result<Threads> {
        let cpus = cpus()?;
        Ok(Threads { count: count.filter(|&count| count > 0).unwrap_or(cpus.len() as u32), cpus })
    }

    pub fn unbound(count: u32) -> Threads {
        Threads { count, cpus: Vec::new() }
    }

    fn bind(&self, index: usize) -> Result<()> {
        let Some(cpu) = index.checked_rem(self.cpus.len()).map(|turn| self.cpus[turn]) else { return Ok(()) };
        let mut only = CpuSet::new();
        only.set(cpu);
        sched_setaffinity(None, &only).describe(format_args!("cannot move a thread to CPU {cpu}"))
    }

    /// Runs `work` on each thread, and `lead` on this one, which must make them end. If one cannot be started, neither runs.
    pub fn run<T: Send, R>(
        &self,
        work: impl Fn(usize) -> Result<T> + Sync,
        lead: impl FnOnce() -> R,
    ) -> Result<(Vec<T>, R)> {
        let (gate, work) = (&RwLock::new(false), &work);
        bare_threads::scope(|scope| {
            let mut is_open = gate.write().expect("no other thread has the lock yet");
            let (arrive, arrivals) = mpsc::channel();
            for index in 0..self.count as usize {
                let arrive = arrive.clone();
                scope.spawn(move || {
                    let _ = arrive.send(self.bind(index));
                    gate.read().is_ok_and(|is_open| *is_open).then(|| work(index))
                })?;
            }
            arrivals.iter().take(self.count as usize).collect::<Result<()>>()?;
            *is_open = true;
            drop(is_open);
            let led = lead();
            Ok((scope.join().into_iter().flatten().collect::<Result<_>>()?, led))
        })
    }

    /// Repeats `step` on each thread for some seconds, and returns their states and the time that they had.
    pub fn repeat<T: Send>(
        &self,
        bench: &Bench,
        seconds: u32,
        start: impl Fn(usize) -> T + Sync,
        step: impl Fn(usize, &mut T) -> Result<(), Errno> + Sync,
    ) -> Result<(Vec<T>, Duration)> {
        let is_over = AtomicBool::new(false);
        let work = |index| {
            let mut state = start(index);
            loop {
                step(index, &mut state)
                    .inspect_err(|_| is_over.store(true, Relaxed))
                    .describe(THREAD_FAILED)?;
                if is_over.load(Relaxed) {
                    return Ok(state);
                }
            }
        };
        self.run(work, || end_after(bench, seconds, &is_over))
    }
}

pub const THREAD_FAILED: &str = "a syscall of the benchmark failed";

/// Sets `is_over` after some seconds or at Ctrl-C, and returns how long that took.
pub fn end_after(bench: &Bench, seconds: u32, is_over: &AtomicBool) -> Duration {
    bench.catch_interrupt();
    let (start, limit) = (Instant::now(), Duration::from_secs(seconds.into()));
    while let Some(left) = limit.checked_sub(start.elapsed())
        && !bench.is_interrupted()
        && !is_over.load(Relaxed)
    {
        thread::sleep(left.min(Duration::from_millis(200)));
    }
    is_over.store(true, Relaxed);
    start.elapsed()
}
