//! `data convert`: beside perf where that has the format, and on ten times the samples.

use std::fs;
use std::process::ExitCode;

use anyhow::Result;

use crate::measure::best_of;
use crate::table::{Table, Target};
use crate::{Bench, Tool, multiply};

impl Bench {
    pub(crate) fn converting(&self) -> Result<ExitCode> {
        let (samples, results) = (self.record("stacks.data", "-g ", true)?, self.directory.join("converted"));
        let (mut against_perf, mut tenfold) =
            (Table::new("perf", "ferf"), Table::new("ten times the samples", "once"));
        multiply::write(&self.directory.join("stacks.data"), &self.directory.join("tenfold.data"), 10)?;
        for format in ["ctf", "json", "pprof", "firefox", "perfetto", "parquet"] {
            eprintln!("timing --to-{format}");
            fs::create_dir_all(&results)?;
            let work = format!("`data convert --to-{format}`");
            let command = |(tool, file, result): (Tool, &str, &str)| {
                // Ten times the JSON would be tens of gigabytes.
                let result =
                    if format == "json" { "/dev/null".to_owned() } else { format!("converted/{result}") };
                self.command(tool, &format!("data convert -f --to-{format} {result} -i {file}.data"))
            };
            let once = (Tool::Ferf, "stacks", "once");
            // Debian builds perf without a writer for CTF.
            if format == "json" {
                let [perf, ferf] = best_of(2, [(Tool::Perf, "stacks", "perfs"), once].map(command))?;
                against_perf.time(&work, perf.seconds, ferf.seconds, Target::None);
                against_perf.memory("the same, peak memory", perf.peak_kb, ferf.peak_kb, Target::None);
            }
            let [ten, one] = best_of(2, [(Tool::Ferf, "tenfold", "ten"), once].map(command))?;
            tenfold.time(&work, ten.seconds, one.seconds, Target::None);
            tenfold.memory("the same, peak memory", ten.peak_kb, one.peak_kb, Target::AtMost(2.0));
            fs::remove_dir_all(&results)?;
        }
        fs::remove_file(self.directory.join("tenfold.data"))?;
        println!("{samples} samples with call graphs.\n\n{against_perf}\n{tenfold}");
        Ok(if tenfold.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
