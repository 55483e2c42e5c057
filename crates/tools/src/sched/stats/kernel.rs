//! The kernel's file of counters, and the sysctl that makes it count.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use ferf_diagnostic::Diagnostic;

use crate::shared::failure::{Result, failure};

const COUNTERS: &str = "/proc/schedstat";
const SYSCTL: &str = "/proc/sys/kernel/sched_schedstats";

pub fn read() -> Result<String> {
    fs::read_to_string(COUNTERS).map_err(|cause| {
        let is_absent = cause.kind() == ErrorKind::NotFound;
        let fix = if is_absent { "use a kernel built with CONFIG_SCHEDSTATS" } else { "run as root" };
        failure!("cannot read {COUNTERS}").because(cause).fix(fix)
    })
}

/// A kernel without the sysctl always counts.
fn is_off() -> bool {
    fs::read_to_string(SYSCTL).is_ok_and(|value| value.trim() == "0")
}

/// The kernel counts for as long as a `Counting` lives. Then the sysctl is as it was.
pub struct Counting {
    was_off: bool,
    /// This shell turns the sysctl off if its input ends without a line, which happens when ferf is killed.
    watchdog: Option<Child>,
}

impl Counting {
    pub fn turn_on() -> Result<Counting> {
        if !is_off() {
            return Ok(Counting { was_off: false, watchdog: None });
        }
        fs::write(SYSCTL, "1").map_err(|cause| {
            failure!("cannot turn kernel.sched_schedstats on").because(cause).fix(
                "run as root outside a container, or have root run `sysctl kernel.sched_schedstats=1` first",
            )
        })?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read -r done || echo 0 > \"$0\"", SYSCTL]).process_group(0);
        let watchdog = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
        Ok(Counting { was_off: true, watchdog })
    }

    /// Returns a warning if something else has stopped the counting.
    pub fn interference(&self) -> Option<Diagnostic> {
        is_off().then(|| {
            Diagnostic::new(
                "another program turned kernel.sched_schedstats off meanwhile, so most counts are too low",
                "run `sysctl kernel.sched_schedstats=1` before measurements that overlap",
            )
        })
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        let is_restored = !self.was_off || fs::write(SYSCTL, "0").is_ok();
        if let Some(watchdog) = &mut self.watchdog {
            if let Some(mut input) = watchdog.stdin.take().filter(|_| is_restored) {
                let _ = input.write_all(b"\n");
            }
            let _ = watchdog.wait();
        }
    }
}
