//! What `--call-graph unwind` costs the recorder and the program.

use std::fs;
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use ferf_testkit::needs;

use crate::table::{Table, Target};
use crate::{Bench, Tool, measure, multiply};

impl Bench {
    /// Returns the recorder's CPU time and the program's, of the median of five runs.
    fn recorders_time(&self) -> Result<[f64; 2]> {
        let mut compiler = std::process::Command::new("gcc");
        measure::run(
            compiler.args(["-O2", &needs::program("deep.c"), "-o"]).arg(self.directory.join("deep")),
        )?;
        let mut runs = Vec::new();
        for _ in 0..5 {
            let mut command =
                self.command(Tool::Ferf, "record -q -B -F 20000 --call-graph unwind -o deep.data -- sh -c");
            let both = measure::run(command.arg("exec ./deep 4000 > deep.txt"))?.cpu_seconds;
            let program: f64 = fs::read_to_string(self.directory.join("deep.txt"))?.trim().parse()?;
            let samples = multiply::count_samples(&self.directory.join("deep.data"))?;
            ensure!(samples > 60_000, "there are only {samples} samples: is the sample rate limited?");
            runs.push([both - program, program]);
        }
        runs.sort_by(|a, b| a[0].total_cmp(&b[0]));
        Ok(runs[runs.len() / 2])
    }

    /// Returns the samples that were taken and lost while the compiler, Python and Node kept both cores busy.
    fn losses(&self) -> Result<[u64; 2]> {
        let line = "record -q -F 20000 --call-graph unwind -o losses.data --";
        measure::run(self.command(Tool::Ferf, line).arg(&self.own).arg("mix"))?;
        let output = self
            .command(Tool::Ferf, "report --json -g none --no-children -s comm -i losses.data")
            .stderr(Stdio::null())
            .output()?;
        let lost = serde_json::from_slice::<serde_json::Value>(&output.stdout)?["lost_samples"].as_u64();
        let path = self.directory.join("losses.data");
        let taken = multiply::count_samples(&path)?;
        fs::remove_file(path)?;
        Ok([taken, lost.context("no count of lost samples")?])
    }

    pub(crate) fn unwinding_cost(&self) -> Result<ExitCode> {
        let (mut own, mut slowdown) =
            (Table::new("the recorder", "the program"), Table::new("`unwind`", "`-g`"));
        let [recorder, program] = self.recorders_time()?;
        own.time("CPU time at 20 kHz, 50 frames", recorder, program, Target::AtMost(0.025));
        let line = |flags| format!("record -q {flags} -F 4000 -B -o slow.data --");
        let [unwound, plain] = self.median_pair(|| {
            ["--call-graph unwind", "-g"].map(|flags| self.command(Tool::Ferf, &line(flags)))
        })?;
        slowdown.time("a workload on both cores at 4 kHz", unwound, plain, Target::AtMost(1.03));
        let [taken, lost] = self.losses()?;
        println!(
            "{own}\n{slowdown}\nAt 20 kHz with both cores busy, {taken} samples were kept and {lost} lost."
        );
        Ok(if own.missed || slowdown.missed || lost > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
