//! Programs without frame pointers: `--call-graph dwarf` beside perf, and `--call-graph unwind`.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;

use anyhow::{Context, Result};

use crate::measure;
use crate::table::{Table, Target};
use crate::{Bench, Tool, multiply};

/// This time gives about 19,000 samples.
const SHORT_MS: u64 = 2800;
const LONG_MS: u64 = 20_000;

impl Bench {
    /// Returns the file's size and its number of samples.
    fn record_stacks(&self, tool: Tool, flags: &str, file: &str, milliseconds: u64) -> Result<(u64, u64)> {
        let line = format!("record -q -e cpu-clock -F 4000 --no-bpf-event --call-graph {flags} -o {file} --");
        measure::run(
            self.command(tool, &line).arg(&self.own).args(["optimized", &milliseconds.to_string()]),
        )?;
        let path = self.directory.join(file);
        Ok((fs::metadata(&path)?.len(), multiply::count_samples(&path)?))
    }

    pub(crate) fn unwinding(&self, table: &mut Table) -> Result<()> {
        eprintln!("recording dwarf.data");
        let (bytes, samples) = self.record_stacks(Tool::Perf, "dwarf", "dwarf.data", SHORT_MS)?;
        println!("{samples} samples with --call-graph dwarf.");
        let by_line = "report --stdio --no-inline --no-children -g none -s srcline";
        for (work, line, faster) in [
            ("`report --stdio --no-inline`", "report --stdio --no-inline", 10.0),
            ("`script --no-inline`", "script --no-inline", 10.0),
            ("`report --stdio`, inlined frames", "report --stdio", 9.0),
            ("`script`, inlined frames", "script", 9.0),
            ("`report --stdio -s srcline`, no call graphs", by_line, 5.0),
        ] {
            eprintln!("timing {line}");
            let [perf, ferf] = measure::best_of(3, self.both(&format!("{line} -i dwarf.data")))?;
            table.time(work, perf.seconds, ferf.seconds, Target::AtLeast(faster));
        }
        for (flags, target) in [("unwind", Target::None), ("unwind -z", Target::AtLeast(30.0))] {
            let (own_bytes, own_samples) = self.record_stacks(Tool::Ferf, flags, "unwind.data", SHORT_MS)?;
            let work = format!("bytes a sample, `dwarf` against `{flags}`");
            table.amount(&work, bytes as f64 / samples as f64, own_bytes as f64 / own_samples as f64, target);
        }
        Ok(())
    }

    /// Prints how many user stacks of each program are whole, and how many samples were lost. Returns whether
    /// that is 99% or more, and none.
    pub(crate) fn wholeness(&self) -> Result<bool> {
        eprintln!("recording unwind.data");
        let (_, samples) = self.record_stacks(Tool::Ferf, "unwind", "unwind.data", LONG_MS)?;
        let line = "report --json --no-inline --children -g none -s comm,sym -i unwind.data";
        let output = self.command(Tool::Ferf, line).stderr(Stdio::null()).output()?;
        let report: serde_json::Value = serde_json::from_slice(&output.stdout)?;
        // Every sample has the same period.
        let mut periods = BTreeMap::<&str, [u64; 2]>::new();
        for row in report["tables"][0]["rows"].as_array().context("no rows")? {
            let ([all, cut], counts) =
                (periods.entry(row["comm"].as_str().unwrap_or_default()).or_default(), &row["counts"][0]);
            *all += counts["period"].as_u64().unwrap_or(0);
            *cut += counts["children_period"].as_u64().filter(|_| row["symbol"] == "[cut]").unwrap_or(0);
        }
        let (lost, mut met) = (report["lost_samples"].as_u64().context("no count of lost samples")?, true);
        println!(
            "{samples} samples with --call-graph unwind, and {lost} lost.\n\n| program | whole stacks |\n|---|--:|"
        );
        for (command, what) in crate::workload::OPTIMIZED {
            let [all, cut] = *periods.get(command).with_context(|| format!("{command} has no samples"))?;
            let whole = 100.0 - 100.0 * cut as f64 / all as f64;
            met &= whole >= 99.0;
            println!("| {what} | {whole:.2}%{} |", if whole >= 99.0 { "" } else { ": MISSED" });
        }
        Ok(met && lost == 0)
    }
}
