//! How much reading its frames slows Python, beside py-spy.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use ferf_testkit::needs;

use crate::Bench;
use crate::table::{Table, Target};

/// Returns the seconds that the workload has measured under a profiler. py-spy prints lines of its own too.
fn seconds(mut profiler: Command) -> Result<f64> {
    let output =
        profiler.arg("/usr/bin/python3").arg(needs::checked_out("bench/service.py")).arg("12").output()?;
    let seconds = String::from_utf8(output.stdout)?.lines().find_map(|line| line.parse().ok());
    seconds.with_context(|| format!("{profiler:?} has failed: {}", String::from_utf8_lossy(&output.stderr)))
}

impl Bench {
    fn launcher_of(&self, line: &str) -> Command {
        let mut command = Command::new("env");
        command.args(
            line.split_whitespace()
                .map(|word| if word == "ferf" { self.ferf.as_os_str() } else { word.as_ref() }),
        );
        command.current_dir(&self.directory).env("HOME", &self.directory);
        command
    }

    /// A shared machine's speed drifts, so this returns the median of many pairs of runs, with and without the profiler.
    fn beside_plain_run(&self, profiler: &str, count: usize) -> Result<[f64; 2]> {
        let mut pairs = Vec::new();
        for number in 0..count {
            let mut pair = [0.0f64; 2];
            for side in [number % 2, 1 - number % 2] {
                pair[side] = seconds(self.launcher_of([profiler, ""][side]))?;
            }
            pairs.push(pair);
        }
        pairs.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
        Ok(pairs[count / 2])
    }

    pub(crate) fn runtimes(&self) -> Result<ExitCode> {
        let record = "ferf record -q -B -F 999 --call-graph unwind -o python.data --";
        let mut table = Table::new("profiled", "alone");
        let peer = self.beside_plain_run("py-spy record --native -r 999 -o python.svg --", 3)?;
        table.time("Python under `py-spy --native` at 999 Hz", peer[0], peer[1], Target::None);
        let [sampled, alone] = self.beside_plain_run("ferf record -q -B -F 999 -o python.data --", 61)?;
        table.time("Python under ferf, without stacks", sampled, alone, Target::None);
        for (work, prefix) in
            [("ferf, as root", ""), ("ferf, without BPF", "setpriv --bounding-set -bpf,-sys_admin")]
        {
            let [profiled, alone] = self.beside_plain_run(&format!("{prefix} {record}"), 61)?;
            table.time(
                &format!("Python under {work}"),
                profiled,
                alone,
                Target::AtMost((peer[0] / peer[1]).min(1.03)),
            );
        }
        println!("{table}");
        Ok(if table.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
