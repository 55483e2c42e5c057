//! The time and memory of a command.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// It includes the time of the children that the command has waited for.
    pub cpu_seconds: f64,
    pub peak_kb: u64,
}

/// Runs a command that must succeed, and discards its output.
pub fn run(command: &mut Command) -> Result<Cost> {
    let start = Instant::now();
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let pid = child.with_context(|| format!("cannot start {command:?}"))?.id() as i32;
    // SAFETY: all zeros is a valid `rusage`.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to values that live through the call.
    let waited = unsafe { libc::wait4(pid, &mut status, 0, &mut usage) };
    ensure!(waited == pid && status == 0, "{command:?} failed with wait status {status:#x}");
    let cpu_seconds = [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
        .sum();
    Ok(Cost { seconds: start.elapsed().as_secs_f64(), cpu_seconds, peak_kb: usage.ru_maxrss as u64 })
}

/// Runs the commands in turn, `runs` times. Each gets its shortest time and its highest peak.
pub fn best_of(runs: usize, mut commands: [Command; 2]) -> Result<[Cost; 2]> {
    let mut best = [Cost { seconds: f64::INFINITY, cpu_seconds: 0.0, peak_kb: 0 }; 2];
    for _ in 0..runs {
        for (command, best) in commands.iter_mut().zip(&mut best) {
            let cost = run(command)?;
            *best = Cost {
                peak_kb: best.peak_kb.max(cost.peak_kb),
                ..if cost.seconds < best.seconds { cost } else { *best }
            };
        }
    }
    Ok(best)
}
