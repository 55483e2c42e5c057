//! Processes that are forked to run a function, and that never outlive their owner.

use std::io;

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::shared::failure::{Describe, Result, failure};

pub struct Children(Vec<Pid>);

impl Default for Children {
    fn default() -> Children {
        // SAFETY: the default action runs no code of ours. While SIGCHLD is ignored, which a parent can pass down,
        // children leave no status.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        Children(Vec::new())
    }
}

impl Children {
    /// Starts a process that runs `work` and exits. The parent drops `work`, and so closes the descriptors that it owns.
    ///
    /// # Safety
    ///
    /// `work` must not allocate or take a lock, which another thread could have held at the fork.
    pub unsafe fn fork(&mut self, work: impl FnOnce() -> Result<(), Errno>) -> Result<()> {
        // SAFETY: the caller vouches for `work`, and the child runs nothing else before `_exit`.
        let pid = unsafe {
            let pid = libc::fork();
            if pid == 0 {
                libc::_exit(work().err().map_or(0, Errno::raw_os_error));
            }
            pid
        };
        if pid < 0 {
            let refused = failure!("cannot start a process").because(io::Error::last_os_error());
            return Err(refused.fix("start fewer, or raise `ulimit -u`"));
        }
        self.0.extend(Pid::from_raw(pid));
        Ok(())
    }

    /// Does what [`Self::fork`] does, for a process that could block for good if ferf were killed.
    ///
    /// # Safety
    ///
    /// It is that of [`Self::fork`].
    pub unsafe fn fork_bound(&mut self, work: impl FnOnce() -> Result<(), Errno>) -> Result<()> {
        let parent = process::getpid();
        let bound = || {
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if process::getppid() == Some(parent) { work() } else { Err(Errno::SRCH) }
        };
        // SAFETY: the caller vouches for `work`, and the rest is syscalls.
        unsafe { self.fork(bound) }
    }

    /// Waits until all have ended, or one has failed.
    pub fn wait(&mut self) -> Result<()> {
        while !self.0.is_empty() {
            let ended = retry_on_intr(|| process::wait(WaitOptions::empty()));
            let Some((pid, status)) = ended.describe("cannot wait for a process")? else { continue };
            // A pager is a child too.
            let Some(index) = self.0.iter().position(|&own| own == pid) else { continue };
            self.0.swap_remove(index);
            match (status.exit_status(), status.terminating_signal()) {
                (_, Some(signal)) => return Err(failure!("a child process was killed by signal {signal}")),
                (Some(errno @ 1..), _) => {
                    return Err(
                        failure!("a child process failed").because(io::Error::from_raw_os_error(errno))
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        for &pid in &self.0 {
            let _ = process::kill_process(pid, Signal::KILL);
        }
        for &pid in &self.0 {
            let _ = retry_on_intr(|| process::waitpid(Some(pid), WaitOptions::empty()));
        }
    }
}
