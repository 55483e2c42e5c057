//! Decoding hardware traces, which are made up from a single-stepped run of a program.

use std::fs;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use ferf_testkit::needs::program;
use ferf_testkit::stepped::Stepped;
use ferf_testkit::traced::Tracing;

use crate::table::{Table, Target};
use crate::{Bench, measure};

/// The run is repeated until there are about this many, unless the next argument says otherwise.
const INSTRUCTIONS: usize = 40_000_000;

impl Bench {
    fn write_traces(&self, instructions: usize) -> Result<()> {
        let (stepper, flow) = (program("stepper.c"), program("flow.c"));
        let line =
            format!("gcc '{stepper}' -o stepper && gcc -O1 '{flow}' -o flow && ./stepper ./flow 500 > steps");
        measure::run(Command::new("bash").args(["-c", &line]).current_dir(&self.directory))?;
        let run = Stepped::parse(&fs::read_to_string(self.directory.join("steps"))?);
        let how = Tracing { sync_every: 16 << 10, interrupt_every: 100_003, ..Tracing::default() };
        for (file, steps) in [("pt.data", instructions), ("short.data", instructions / 20)] {
            run.write_trace(&self.directory.join(file), Some(&how), &[(0, 0, run.pt(0..steps, &how))]);
        }
        let records = run.bts().repeat((instructions / 4).div_ceil(run.steps.len()));
        run.write_trace(&self.directory.join("bts.data"), None, &[(0, 0, records)]);
        Ok(())
    }

    pub(crate) fn auxtrace(&self) -> Result<ExitCode> {
        eprintln!("making traces");
        let instructions = std::env::args()
            .nth(2)
            .map_or(Ok(INSTRUCTIONS), |count| count.parse())
            .context("--aux takes a number of instructions")?;
        self.write_traces(instructions)?;
        let mut table = Table::new("perf", "ferf");
        for (work, line, file) in [
            ("PT", "report --stdio", "pt"),
            ("PT", "report --stdio --itrace=i100ig", "pt"),
            ("PT", "script", "pt"),
            ("PT", "script --itrace=b", "pt"),
            ("PT", "script --call-trace", "pt"),
            ("PT", "report -D", "pt"),
            ("a twentieth of it", "script --insn-trace", "short"),
            ("BTS", "report --stdio", "bts"),
        ] {
            eprintln!("timing {line}");
            let [perf, ferf] = measure::best_of(2, self.both(&format!("{line} -i {file}.data")))?;
            table.time(&format!("{work}, `{line}`"), perf.seconds, ferf.seconds, Target::AtLeast(2.0));
        }
        println!("{instructions} instructions in PT, and a quarter of them in BTS.\n\n{table}");
        let [perf, ferf] = self
            .both("script --itrace=be -F flags,ip,addr -i short.data")
            .map(|mut command| command.stderr(Stdio::null()).output().map(|output| output.stdout));
        let ferf = ferf?;
        ensure!(!ferf.is_empty() && ferf == perf?, "the branches differ");
        Ok(if table.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
