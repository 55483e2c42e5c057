//! `annotate` on a million samples with call graphs.

use std::process::Stdio;

use anyhow::{Context, Result};

use crate::measure::best_of;
use crate::table::{Table, Target};
use crate::{Bench, Tool};

impl Bench {
    /// Returns the function of a program that has the most samples, of those whose name is one word.
    fn hottest_function(&self) -> Result<String> {
        let line = "report --json --no-children -g none -U -s sym -i stacks.data";
        let output = self.command(Tool::Ferf, line).stderr(Stdio::null()).output()?;
        let report: serde_json::Value = serde_json::from_slice(&output.stdout)?;
        let rows = report["tables"][0]["rows"].as_array().context("no rows")?;
        let mut names = rows.iter().filter(|row| row["mode"] == ".").filter_map(|row| row["symbol"].as_str());
        names.find(|name| !name.contains(' ')).map(str::to_owned).context("no function has a name")
    }

    /// perf runs objdump for each function, so it would take hours over all of them.
    pub(crate) fn annotating(&self, table: &mut Table) -> Result<()> {
        for (work, flags, runs) in [
            ("`annotate --stdio`, the hottest function", format!("-s {}", self.hottest_function()?), 5),
            ("`annotate --stdio`, functions of 0.5% or more", "--percent-limit 0.5".to_owned(), 2),
        ] {
            let line = format!("annotate --stdio -i stacks.data {flags}");
            eprintln!("timing {line}");
            let [perf, ferf] = best_of(runs, self.both(&line))?;
            table.time(work, perf.seconds, ferf.seconds, Target::AtLeast(5.0));
        }
        Ok(())
    }
}
