//! Each `hold_*` function keeps a lock for 50 ms after a thread in a `want_*` function has gone to sleep on it.

use std::sync::{Condvar, Mutex, OnceLock, RwLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

static TABLE: Mutex<u32> = Mutex::new(0);
static INDEX: RwLock<u32> = RwLock::new(0);
static QUEUE: Mutex<()> = Mutex::new(());
static FILLED: Condvar = Condvar::new();

const FUTEX: &str = if cfg!(target_arch = "x86_64") { "202 " } else { "98 " };

fn contend(want: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    let path: &OnceLock<_> = Box::leak(Box::default());
    let thread = thread::spawn(move || {
        path.get_or_init(|| std::fs::canonicalize("/proc/thread-self/syscall").unwrap());
        want();
    });
    while !path.get().is_some_and(|path| std::fs::read_to_string(path).unwrap().starts_with(FUTEX)) {
        thread::sleep(Duration::from_millis(1));
    }
    thread::sleep(Duration::from_millis(50));
    thread
}

#[inline(never)]
fn want_table() {
    *TABLE.lock().unwrap() += 1;
}

#[inline(never)]
fn want_to_read() {
    std::hint::black_box(*INDEX.read().unwrap());
}

#[inline(never)]
fn want_to_write() {
    *INDEX.write().unwrap() += 1;
}

#[inline(never)]
fn want_work() {
    drop(FILLED.wait(QUEUE.lock().unwrap()));
}

#[inline(never)]
fn hold_table() -> JoinHandle<()> {
    let _guard = TABLE.lock();
    contend(want_table)
}

#[inline(never)]
fn hold_index(want: fn()) -> JoinHandle<()> {
    let _guard = INDEX.write();
    contend(want)
}

fn main() {
    hold_table().join().unwrap();
    hold_index(want_to_read).join().unwrap();
    hold_index(want_to_write).join().unwrap();
    let idle = contend(want_work);
    FILLED.notify_one();
    idle.join().unwrap();
    let (sender, receiver) = mpsc::channel();
    let idle = contend(move || receiver.recv().unwrap());
    sender.send(()).unwrap();
    idle.join().unwrap();
}
