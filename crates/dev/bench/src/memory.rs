//! `c2c report` and `mem report`, on accesses that are made to order, because sampling them takes hardware.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use ferf_testkit::Scratch;
use ferf_testkit::accesses::{Accesses, INTEL};
use ferf_testkit::output::words;

use crate::table::{Table, Target};
use crate::{Bench, measure};

const ROUNDS: u64 = 36_000;

impl Bench {
    pub(crate) fn memory(&self) -> Result<ExitCode> {
        let (scratch, mut table) = (Scratch::new(&self.ferf.to_string_lossy()), Table::new("perf", "ferf"));
        scratch.compile("sharing.c", "-g -no-pie");
        for (file, call_chains) in [("accesses.data", false), ("chained.data", true)] {
            let mut accesses = Accesses::new(&scratch, &self.directory.join(file), &INTEL, call_chains);
            accesses.rounds(&INTEL, ROUNDS);
            accesses.finish();
        }
        let lines = [
            ("`c2c report`", "c2c report --stdio -i accesses.data", Target::AtLeast(10.0)),
            ("`c2c report`, call graphs", "c2c report --stdio -i chained.data", Target::AtLeast(10.0)),
            ("`mem report -s mem,sym`", "mem report --stdio -s mem,sym -i accesses.data", Target::None),
        ];
        for (work, line, target) in lines {
            eprintln!("timing {line}");
            let [perf, ferf] = measure::best_of(3, self.both(line))?;
            table.time(work, perf.seconds, ferf.seconds, target);
            table.memory("the same, peak memory", perf.peak_kb, ferf.peak_kb, Target::None);
        }
        println!("{} samples, of which 10 in 28 are spread over 128 MiB.\n\n{table}", 28 * ROUNDS);
        let [perf, ferf] =
            self.both("c2c report --stats -i accesses.data").map(|mut command| command.output());
        let [perf, ferf] = [perf?, ferf?].map(|output| words(&String::from_utf8_lossy(&output.stdout)));
        ensure!(!perf.is_empty() && perf == ferf, "the totals differ");
        Ok(if table.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
