//! `data convert`: beside samply, beside perf where that has the format, and on ten times the samples.

use std::fs;
use std::process::{Command, ExitCode};

use anyhow::Result;

use crate::measure::best_of;
use crate::table::{Table, Target};
use crate::{Bench, Tool, multiply};

impl Bench {
    fn against_samply(&self) -> Result<Table> {
        let (samples, mut table) = (self.record_briefly("--call-graph dwarf")?, Table::new("samply", "ferf"));
        let mut samply = Command::new("samply");
        samply.args("import --save-only --unstable-presymbolicate -o samply.json short.data".split(' '));
        samply.current_dir(&self.directory).env("HOME", &self.directory);
        let ferf = self.command(Tool::Ferf, "data convert -f --to-firefox ferf.json -i short.data");
        let [samply, ferf] = best_of(9, [samply, ferf])?;
        let work = format!("`data convert --to-firefox`, {samples} samples of `--call-graph dwarf`");
        table.time(&work, samply.seconds, ferf.seconds, Target::AtLeast(3.0));
        table.memory("the same, peak memory", samply.peak_kb, ferf.peak_kb, Target::AtLeast(1.0));
        Ok(table)
    }

    pub(crate) fn converting(&self) -> Result<ExitCode> {
        let (samples, results) = (self.record("stacks.data", "-g ", true)?, self.directory.join("converted"));
        let (mut against_perf, mut tenfold) =
            (Table::new("perf", "ferf"), Table::new("ten times the samples", "once"));
        let against_samply = self.against_samply()?;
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
        println!("{samples} samples with call graphs.\n\n{against_perf}\n{tenfold}\n{against_samply}");
        Ok(if tenfold.missed || against_samply.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
