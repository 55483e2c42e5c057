//! `bench futex hash` and `lock-pi`, whose threads count their operations for some seconds.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

use rustix::io::Errno;
use rustix::thread::futex;

use super::Common;
use crate::bench::actions::{natural, positive};
use crate::bench::{Bench, text, threads};
use crate::shared::failure::{Result, failure};
use crate::shared::flags::prelude::*;

flags! {
    pub struct Timed {
        common: Common = all(),
        runtime: Option<u32> = value("-r, --runtime <n>", "how many seconds to run (default: 10)", natural),
    }
}

flags! {
    pub struct HashFlags {
        timed: Timed = all(),
        futexes: Option<u32> = value("-f, --futexes <n>", "the futexes of each thread (default: 1024)", positive),
    }
}

flags! {
    pub struct LockFlags {
        timed: Timed = all(),
        multi: bool = switch("-M, --multi", "give each thread a futex of its own"),
    }
}

impl Timed {
    fn seconds(&self) -> u32 {
        self.runtime.unwrap_or(10)
    }

    fn report(
        &self,
        bench: &Bench,
        (operations, elapsed): (Vec<u64>, Duration),
        label: impl Fn(usize) -> String,
    ) -> Result<()> {
        for (index, &own) in operations.iter().enumerate() {
            self.common
                .detail(bench, format!("{} [ {} ops/sec ]", label(index), text::rate(own, elapsed)))?;
        }
        self.common.detail(bench, String::new())?;
        self.common.finish(bench, text::average_rate(&operations, elapsed))
    }
}

/// No futex has the value, so the kernel finds the bucket and returns. The call goes through the C library as perf's does,
/// which is a twentieth of so short a time.
#[inline]
fn wait_for_other_value(word: &AtomicU32, kind: futex::Flags) -> Result<(), Errno> {
    const NONE: usize = 0;
    let operation = libc::FUTEX_WAIT as usize | kind.bits() as usize;
    // SAFETY: the kernel only reads the word, which outlives the call, and there is no timeout.
    match unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, 1234usize, NONE, NONE, NONE) } {
        0.. => Ok(()),
        _ => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::INVAL)),
    }
}

pub fn hash(bench: &Bench, HashFlags { timed, futexes }: &HashFlags) -> Result<()> {
    let (threads, each, kind) =
        (timed.common.prepare(bench)?, futexes.unwrap_or(1024) as usize, timed.common.kind());
    let (mut words, total) = (Vec::new(), each.saturating_mul(threads.count as usize));
    words
        .try_reserve_exact(total)
        .map_err(|_| failure!("there is no memory for {total} futexes").fix("lower -f"))?;
    words.resize_with(total, AtomicU32::default);
    let own = |index: usize| &words[index * each..][..each];
    let (count, name, seconds) = (threads.count, timed.common.kind_name(), timed.seconds());
    text::summary(
        bench,
        format!("{count} threads, each operating on {each} [{name}] futexes for {seconds} secs"),
    )?;
    let look_up = |index, operations: &mut u64| {
        for word in own(index) {
            match wait_for_other_value(word, kind) {
                Ok(()) | Err(Errno::AGAIN | Errno::INTR) => *operations += 1,
                Err(errno) => return Err(errno),
            }
        }
        Ok(())
    };
    let noun = if each == 1 { "futex" } else { "futexes" };
    timed.report(bench, threads.repeat(bench, seconds, |_| 0, look_up)?, |index| {
        format!("[thread {index:2}] {noun}: {}", text::address_range(own(index)))
    })
}

/// Futexes of different threads share no cache line.
#[derive(Default)]
#[repr(align(128))]
struct Lock(AtomicU32);

pub fn lock_pi(bench: &Bench, LockFlags { timed, multi }: &LockFlags) -> Result<()> {
    let (threads, kind, seconds) = (timed.common.prepare(bench)?, timed.common.kind(), timed.seconds());
    let locks = Vec::from_iter((0..if *multi { threads.count } else { 1 }).map(|_| Lock::default()));
    let own = |index: usize| &locks[index % locks.len()].0;
    text::summary(
        bench,
        format!("{} threads doing pi lock/unlock pairing for {seconds} secs", threads.count),
    )?;
    let hold = |index, operations: &mut u64| match futex::lock_pi(own(index), kind, None) {
        Err(Errno::AGAIN | Errno::INTR) => Ok(()),
        locked => locked.and_then(|()| {
            threads::pause(1000);
            *operations += 1;
            futex::unlock_pi(own(index), kind)
        }),
    };
    timed.report(bench, threads.repeat(bench, seconds, |_| 0, hold)?, |index| {
        format!("[thread {index:3}] futex: {:p}", own(index))
    })
}
