//! What `record` takes before and after its workload.

use std::process::{ExitCode, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use crate::measure::best_of;
use crate::table::{Table, Target};
use crate::{Bench, Tool, workload};

impl Bench {
    pub fn recording(&self) -> Result<ExitCode> {
        let (mut table, mut ends) = (Table::new("perf", "ferf"), Table::new("ferf", "allowed"));
        self.start_up(&mut table)?;
        self.slowdown(&mut table)?;
        // With `dwarf`, all stacks are unwound at the end, so the time follows their number.
        let within = Target::AtMost(1.0);
        for (flags, target) in
            [("-g", within), ("--call-graph unwind", within), ("--call-graph dwarf", Target::None)]
        {
            eprintln!("timing the end of record {flags}");
            let added = self.ending(flags)? - self.ending(&format!("-B {flags}"))?;
            ends.time(&format!("`record {flags}`"), added, 0.1, target);
        }
        println!("{table}\nWhat storing names adds to the end of a compiler's recording:\n\n{ends}");
        Ok(if table.missed || ends.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    pub fn start_up(&self, table: &mut Table) -> Result<()> {
        eprintln!("timing record");
        for (work, flags, faster) in [
            ("`record -- true`", "", 30.0),
            ("the same, perf with `-N -B --no-bpf-event`", "-N -B --no-bpf-event ", 3.0),
        ] {
            let line = |flags| format!("record {flags}-o true.data -- true");
            let [perf, ferf] =
                best_of(9, [self.command(Tool::Perf, &line(flags)), self.command(Tool::Ferf, &line(""))])?;
            table.time(work, perf.seconds, ferf.seconds, Target::AtLeast(faster));
        }
        Ok(())
    }

    /// Returns the shortest of five times from the compiler's exit to the recorder's.
    fn ending(&self, flags: &str) -> Result<f64> {
        let mut shortest = f64::INFINITY;
        for _ in 0..5 {
            let mut command = self.command(Tool::Ferf, &format!("record -q {flags} -o ending.data -- sh -c"));
            command.args(["g++ -O2 -c \"$0\" -o /dev/null && exec date +%s%N", workload::SOURCE]);
            let (output, ended) = (command.stderr(Stdio::null()).output()?, SystemTime::now());
            ensure!(output.status.success(), "{command:?} failed");
            let compiled = SystemTime::UNIX_EPOCH
                + Duration::from_nanos(String::from_utf8(output.stdout)?.trim().parse()?);
            shortest = shortest.min(ended.duration_since(compiled)?.as_secs_f64());
        }
        Ok(shortest)
    }
}
