//! How soon the browser opens, and `top`'s memory through a fork storm.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::table::{Table, Target};
use crate::{Bench, Tool};

/// `STORM` has a loop of processes with names of their own, and a line in which each process starts the next and exits.
const STORM: &str = r#": > storm.on; trap 'rm storm.on; exit' TERM
    line='[ -e storm.on ] && { sh -c "$0" "$0" & }'; sh -c "$line" "$line"
    while :; do (echo "n$RANDOM$RANDOM" > /proc/self/comm; exec ls / > /dev/null); done"#;

/// Returns how many forks the machine has made since it was booted.
fn forks() -> Result<u64> {
    let counts = std::fs::read_to_string("/proc/stat")?;
    Ok(counts
        .lines()
        .find_map(|line| line.strip_prefix("processes "))
        .context("no count of forks")?
        .parse()?)
}

impl Bench {
    /// Returns the seconds until the first row is drawn, in a terminal that `script` provides.
    fn first_screen(&self, tool: Tool) -> Result<f64> {
        let program = self.command(tool, "").get_program().to_owned();
        let line = format!("stty cols 160 rows 50; exec '{}' report -i stacks.data", program.display());
        let mut command = Command::new("script");
        command.args(["-qfc", &line, "/dev/null"]).current_dir(&self.directory).env("HOME", &self.directory);
        command.env("PERF_CONFIG", "/dev/null").env("TERM", "xterm").env_remove("DEBUGINFOD_URLS");
        let start = Instant::now();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (mut screen, mut drawn) = (child.stdout.take().context("no pipe")?, Vec::new());
        while !String::from_utf8_lossy(&drawn).contains("[.] ") {
            let mut piece = [0; 4096];
            let len = screen.read(&mut piece)?;
            ensure!(len > 0, "`{line}` drew no row: {}", String::from_utf8_lossy(&drawn));
            drawn = [&drawn[drawn.len().saturating_sub(200)..], &piece[..len]].concat();
        }
        let seconds = start.elapsed().as_secs_f64();
        // That hangs up the terminal.
        child.kill()?;
        child.wait()?;
        Ok(seconds)
    }

    pub(crate) fn browser(&self, table: &mut Table) -> Result<()> {
        eprintln!("timing the browser");
        let best = |tool, runs| {
            (0..runs).try_fold(f64::INFINITY, |best, _| self.first_screen(tool).map(|time| time.min(best)))
        };
        let ferf = best(Tool::Ferf, 3)?;
        table.time("the browser's first screen", best(Tool::Perf, 1)?, ferf, Target::AtLeast(10.0));
        Ok(())
    }

    pub(crate) fn storm(&self) -> Result<ExitCode> {
        const MINUTES: u64 = 10;
        let mut command = self.command(Tool::Ferf, "top --call-graph unwind -- bash -c");
        let mut top =
            command.arg(STORM).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (start, pid, before) = (Instant::now(), top.id(), forks()?);
        let (mut tables, mut peaks) =
            (BufReader::new(top.stdout.take().context("no pipe")?).lines(), Vec::new());
        while start.elapsed() < Duration::from_secs(60 * MINUTES) {
            if tables.next().context("top has ended")??.contains("PerfTop") {
                let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
                let kb =
                    status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
                peaks.resize(start.elapsed().as_secs() as usize / 60 + 1, 0);
                let (kb, last) = (kb.context("no VmRSS")?.parse()?, peaks.len() - 1);
                peaks[last] = u64::max(peaks[last], kb);
            }
        }
        Command::new("kill").arg(pid.to_string()).status()?;
        tables.for_each(drop);
        top.wait()?;
        let mut table = Table::new("tenth minute", "second minute");
        table.memory(
            "`top` in a fork storm, peak memory",
            peaks[MINUTES as usize - 1],
            peaks[1],
            Target::AtMost(1.2),
        );
        println!("{} forks. KiB by minute: {peaks:?}\n\n{table}", forks()? - before);
        Ok(if table.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
