//! A command that waits between fork and exec until its events are open.

use std::ffi::{CString, OsString};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Mutex;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal};

use crate::{Error, Signals};

/// `CpuTimes` holds the CPU time that a process has spent in user space and in the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuTimes {
    pub user: Duration,
    pub system: Duration,
}

pub struct Workload {
    pid: Pid,
    program: String,
    /// A byte lets the child go on. If this closes first, the child exits and the command never runs.
    gate: Option<PipeWriter>,
    /// This closes at a successful exec, and else brings the errno.
    verdict: PipeReader,
    status: Option<ExitStatus>,
    /// This is known once it has ended, and includes the children that it waited for.
    pub times: Option<CpuTimes>,
}

impl Workload {
    /// `output_to_stderr` keeps the command's output out of a recording that goes to standard output.
    pub fn prepare(
        command: &[OsString],
        signals: &Signals,
        output_to_stderr: bool,
    ) -> Result<Workload, Error> {
        // A waiting child that had a copy of another's end of `verdict` would keep that one's `start` waiting too.
        static FORKING: Mutex<()> = Mutex::new(());
        let program =
            command.first().map(|program| program.to_string_lossy().into_owned()).unwrap_or_default();
        let failed = |cause| Error::Workload { program: program.clone(), cause };
        let words: Vec<CString> = command
            .iter()
            .map(|word| CString::new(word.as_bytes()))
            .collect::<Result<_, _>>()
            .map_err(|nul| failed(nul.into()))?;
        let file = words.first().ok_or_else(|| failed(Errno::NOENT.into()))?;
        let argv: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
        let _forking = FORKING.lock();
        let (gate_reader, gate) = io::pipe().map_err(failed)?;
        let (verdict, verdict_writer) = io::pipe().map_err(failed)?;
        // SAFETY: the child makes only system calls, on values that were prepared above. It takes no lock and
        // allocates nothing, so it does not matter what other threads were in the middle of.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            drop(gate);
            if retry_on_intr(|| rustix::io::read(&gate_reader, &mut [0u8])) == Ok(1) {
                signals.release();
                crate::open_files::restore();
                if output_to_stderr {
                    // SAFETY: nothing in the child uses standard output before the exec.
                    unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
                }
                // SAFETY: `argv` is a null-terminated array of C strings that outlive the call. glibc and musl search
                // `PATH` in a buffer on the stack, which `std::process::Command` relies on after its own fork.
                unsafe { libc::execvp(file.as_ptr(), argv.as_ptr()) };
                let errno = io::Error::last_os_error().raw_os_error().unwrap_or(0);
                let _ = rustix::io::write(&verdict_writer, &errno.to_ne_bytes());
            }
            // SAFETY: `_exit` ends the child without running the parent's exit handlers a second time.
            unsafe { libc::_exit(127) };
        }
        let pid = Pid::from_raw(pid.max(0)).ok_or_else(|| failed(io::Error::last_os_error()))?;
        Ok(Workload { pid, program, gate: Some(gate), verdict, status: None, times: None })
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw_nonzero().get()
    }

    /// Returns once the command has replaced the child, or has failed to.
    pub fn start(&mut self) -> Result<(), Error> {
        let mut errno = [0; 4];
        let cause = match self.gate.take().map_or(Ok(()), |mut gate| gate.write_all(&[1])) {
            Err(cause) => cause,
            Ok(()) if self.verdict.read_exact(&mut errno).is_ok() => {
                io::Error::from_raw_os_error(i32::from_ne_bytes(errno))
            }
            Ok(()) => return Ok(()),
        };
        Err(Error::Workload { program: self.program.clone(), cause })
    }

    /// Returns how it ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        if self.status.is_some() {
            return self.status;
        }
        // SAFETY: all zeros is a valid `rusage`.
        let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
        // SAFETY: both pointers are to values that live through the call.
        if unsafe { libc::wait4(self.pid(), &mut status, libc::WNOHANG, &mut usage) } > 0 {
            let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, 1000 * time.tv_usec as u32);
            self.status = Some(ExitStatus::from_raw(status));
            self.times = Some(CpuTimes { user: time(usage.ru_utime), system: time(usage.ru_stime) });
        }
        self.status
    }

    /// Waits until it has ended, or a signal asks ferf to. That signal is the error.
    pub fn wait(&mut self, signals: &Signals) -> Result<ExitStatus, i32> {
        loop {
            if let Some(status) = self.status() {
                return Ok(status);
            }
            let _ = rustix::event::poll(&mut [PollFd::new(signals, PollFlags::IN)], None);
            if let Some(signal) = signals.take().filter(|&signal| Signals::asks_to_end(signal)) {
                self.terminate();
                return Err(signal);
            }
        }
    }

    /// Asks it to end, unless it has.
    pub fn terminate(&mut self) {
        if self.status().is_none() {
            let _ = rustix::process::kill_process(self.pid, Signal::TERM);
        }
    }
}
