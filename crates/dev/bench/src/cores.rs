//! How much of the reader's work only one thread can do, and what 16 workers take in memory.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use ferf_abi::SampleId;
use ferf_abi::sideband::Sideband;
use ferf_recording::Scanned;

use crate::measure::{self, best_of};
use crate::table::{Table, Target};
use crate::{Bench, Tool, multiply};

const WORKERS: &str = "16";
const MAX_SERIAL_SHARE: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Running,
    Preempted,
    Asleep,
}

/// `changes` are times with a thread and its new state, in order. Returns the share of all threads' time on a CPU in which
/// no other thread was running or waiting for a CPU.
fn serial_share(changes: &[(u64, i32, State)]) -> f64 {
    let (mut awake, mut serial, mut all) = (HashMap::new(), 0, 0);
    for (&(time, tid, state), &(next_time, ..)) in changes.iter().zip(changes.iter().skip(1)) {
        if state == State::Asleep {
            awake.remove(&tid);
        } else {
            awake.insert(tid, state);
        }
        let busy =
            awake.values().filter(|&&state| state == State::Running).count() as u64 * (next_time - time);
        all += busy;
        serial += if awake.len() == 1 { busy } else { 0 };
    }
    serial as f64 / all as f64
}

/// Reads a recording of context switches.
fn changes(path: &Path) -> Result<Vec<(u64, i32, State)>> {
    let (mut recording, mut changes, mut lost) = (multiply::open(path)?, Vec::new(), false);
    let mut visit = |metadata: &ferf_recording::Metadata, entry: ferf_recording::Entry| {
        let state = match Sideband::parse(&entry.record) {
            Ok(Sideband::Switch { out: false, .. } | Sideband::Comm { exec: true, .. }) => State::Running,
            Ok(Sideband::Switch { preempted: true, .. }) => State::Preempted,
            Ok(Sideband::Switch { .. } | Sideband::Exit(_)) => State::Asleep,
            other => {
                lost |= matches!(other, Ok(Sideband::Lost { .. }));
                return Ok(());
            }
        };
        let who = SampleId::parse(&entry.record, &metadata.events[0].attr);
        changes.extend(who.map(|who| (who.time, who.tid, state)));
        Ok(())
    };
    while recording.scan(&mut visit)? != Scanned::End {}
    ensure!(!lost, "context switches were lost");
    changes.sort_by_key(|&(time, ..)| time);
    Ok(changes)
}

impl Bench {
    fn with_workers(&self, workers: &str, line: &str) -> Command {
        let mut command = self.command(Tool::Ferf, line);
        command.env("RAYON_NUM_THREADS", workers);
        command
    }

    /// Returns the median of five runs.
    fn serial_share_of(&self, line: &str) -> Result<f64> {
        let mut shares = Vec::new();
        for _ in 0..5 {
            let mut command =
                self.with_workers(WORKERS, "record -q -B -T -e dummy --switch-events -o switches.data --");
            measure::run(command.arg(&self.ferf).args(line.split(' ')))?;
            shares.push(serial_share(&changes(&self.directory.join("switches.data"))?));
        }
        shares.sort_by(f64::total_cmp);
        shares.get(shares.len() / 2).copied().context("nothing was measured")
    }

    pub(crate) fn cores(&self) -> Result<ExitCode> {
        self.recordings(true)?;
        self.record("packed.data", "-g -z ", true)?;
        self.record("directory.data", "-g --threads ", true)?;
        self.record("packed-directory.data", "-g --threads -z ", true)?;
        let (mut memory, mut missed) = (Table::new("16 workers", "2 workers"), false);
        println!(
            "| work | recording | on one thread | target | model: 16 cores | model: 64 cores |\n|---|---|--:|---|--:|--:|"
        );
        let (report, script) = ("report --stdio --no-inline", "script --no-inline");
        let files = [
            ("flat", "no call graphs"),
            ("stacks", "call graphs"),
            ("packed", "`-z`"),
            ("directory", "`--threads`"),
            ("packed-directory", "`--threads -z`"),
        ];
        for (work, (file, what)) in
            [report, script].into_iter().flat_map(|work| files.map(|file| (work, file)))
        {
            let line = format!("{work} -i {file}.data");
            let share = self.serial_share_of(&line)?;
            let [on_16, on_64] = [16.0, 64.0].map(|cores| 1.0 / (share + (1.0 - share) / cores));
            let verdict = if share > MAX_SERIAL_SHARE { ": MISSED" } else { "" };
            missed |= share > MAX_SERIAL_SHARE;
            let [share, target] = [share, MAX_SERIAL_SHARE].map(|share| 100.0 * share);
            println!(
                "| `{work}` | {what} | {share:.1}% | at most {target}%{verdict} | {on_16:.1} | {on_64:.1} |"
            );
            let [many, two] = best_of(3, [WORKERS, "2"].map(|workers| self.with_workers(workers, &line)))?;
            memory.memory(&format!("`{work}`, {what}"), many.peak_kb, two.peak_kb, Target::AtMost(2.0));
        }
        println!("\nPeak memory:\n\n{memory}");
        Ok(if missed || memory.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

#[cfg(test)]
mod tests {
    use super::State::{Asleep, Preempted, Running};
    use super::*;

    #[test]
    fn a_thread_is_not_alone_while_another_waits_for_a_cpu() {
        let changes = [
            (0, 1, Running),
            (10, 2, Running),
            (20, 2, Preempted),
            (30, 1, Asleep),
            (35, 2, Running),
            (45, 2, Asleep),
        ];
        assert_eq!(serial_share(&changes), 20.0 / 50.0);
    }
}
