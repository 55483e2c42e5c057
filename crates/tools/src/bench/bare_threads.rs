//! Scoped threads without Rust's runtime.
//!
//! A thread of the standard library unmaps its signal stack as it ends, which interrupts the process's other CPUs. Where
//! threads end while a benchmark's clock runs, that would be measured too. perf's threads end by `pthread_exit`, which
//! takes longer than a return. These cannot, because its unwinding aborts a release build.

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;

use super::threads::not_started;
use crate::shared::failure::Result;

struct Job<'env, T> {
    work: Box<dyn FnMut() -> T + Send + 'env>,
    result: Option<T>,
}

pub struct Scope<'env, T> {
    running: Vec<libc::pthread_t>,
    /// Each is its thread's alone until that has been joined, and is freed with the scope.
    jobs: Vec<*mut Job<'env, T>>,
}

/// Runs `body`, and then waits for the threads that it has left running.
pub fn scope<'env, T, R>(body: impl FnOnce(&mut Scope<'env, T>) -> R) -> R {
    body(&mut Scope { running: Vec::new(), jobs: Vec::new() })
}

extern "C" fn enter<T>(job: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` passes a job that nothing else touches until this thread has been joined.
    let job = unsafe { &mut *job.cast::<Job<T>>() };
    job.result = Some((job.work)());
    std::ptr::null_mut()
}

impl<'env, T> Scope<'env, T> {
    pub fn spawn(&mut self, work: impl FnMut() -> T + Send + 'env) -> Result<()>
    where
        T: Send,
    {
        let job = Box::into_raw(Box::new(Job { work: Box::new(work), result: None }));
        self.jobs.push(job);
        let mut thread = MaybeUninit::uninit();
        // SAFETY: the job can be sent, and what it borrows outlives the scope, which is only ever lent out and joins its
        // threads when it is dropped. A call that succeeds fills `thread` in.
        unsafe {
            match libc::pthread_create(thread.as_mut_ptr(), std::ptr::null(), enter::<T>, job.cast()) {
                0 => self.running.push(thread.assume_init()),
                errno => return Err(not_started(io::Error::from_raw_os_error(errno))),
            }
        }
        Ok(())
    }

    /// Waits for the threads, and returns their results in the order that they were started in.
    pub fn join(&mut self) -> Vec<T> {
        for thread in self.running.drain(..) {
            // SAFETY: each thread is joined once.
            unsafe { libc::pthread_join(thread, std::ptr::null_mut()) };
        }
        // SAFETY: no thread is left to use a job.
        self.jobs.iter().filter_map(|&job| unsafe { (*job).result.take() }).collect()
    }
}

impl<T> Drop for Scope<'_, T> {
    fn drop(&mut self) {
        self.join();
        for &job in &self.jobs {
            // SAFETY: it came from a box, and its thread has ended.
            drop(unsafe { Box::from_raw(job) });
        }
    }
}
