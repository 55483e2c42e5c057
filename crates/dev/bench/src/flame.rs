//! `flame` beside `perf script` and inferno's programs, and the page's frame times in Chromium.

use std::collections::{HashMap, HashSet};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use ferf_testkit::Named;

use crate::agreement::PLAIN;
use crate::measure::{self, best_of};
use crate::table::{Table, Target};
use crate::{Bench, Tool};

const STACKS: usize = 100_000;
const THREADS: i32 = 200;
const COLLAPSE: &str = "perf script -i stacks.data | inferno-collapse-perf";

/// Returns each stack's period. inferno cuts names at a `(`, leaves out those that start with one, and calls a JIT's
/// map by its file's name.
fn periods(command: &mut Command) -> Result<HashMap<String, u64>> {
    let output = command.stderr(Stdio::null()).output()?;
    ensure!(output.status.success(), "{command:?} failed");
    let mut periods = HashMap::new();
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let (stack, period) = line.rsplit_once(' ').context("a line has no period")?;
        let frames = stack.split(';').map(|frame| match frame.split('(').next().unwrap_or_default() {
            name if name.starts_with("[perf-") => "[JIT]",
            name => name,
        });
        *periods.entry(frames.filter(|name| !name.is_empty()).collect::<Vec<_>>().join(";")).or_default() +=
            period.parse::<u64>()?;
    }
    Ok(periods)
}

impl Bench {
    /// Returns a shell line with inferno's programs, which `bench/run` has installed beside this one.
    fn pipeline(&self, line: &str) -> Command {
        let (mut shell, plain) = (Command::new("bash"), self.command(Tool::Perf, ""));
        shell.args(["-o", "pipefail", "-c", &format!("PATH=$0:$PATH; {line}")]);
        shell.arg(self.own.with_file_name("inferno/bin")).current_dir(&self.directory);
        shell.envs(plain.get_envs().map(|(name, value)| (name, value.unwrap_or_default())));
        shell
    }

    /// Each stack is a part of an earlier one with up to twelve more calls, and is sampled ten times in a minute.
    /// A wall-clock profile has the same stacks in 480,000 spans.
    fn write_many_stacks(&self) {
        let mut state = 1u64;
        let mut below = |limit: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) as usize % limit
        };
        let names: Vec<String> = (0..10_000).map(|number| format!("module::function_{number}")).collect();
        let (mut stacks, mut seen) = (vec![vec!["main"]], HashSet::new());
        while stacks.len() < STACKS {
            let mut stack = stacks[below(stacks.len())].clone();
            stack.truncate(stack.len().saturating_sub(below(8)).max(1));
            stack.extend((0..=below(12)).map(|_| &*names[below(names.len())]));
            stacks.extend(seen.insert(stack.clone()).then_some(stack));
        }
        let threads: Vec<(i32, &str)> = (100..100 + THREADS).map(|pid| (pid, "worker")).collect();
        let mut file = Named::new(&self.directory.join("many.data"), &threads);
        for tick in 0..10 * STACKS {
            file.sample(
                10 + 60 * tick as u64,
                threads[below(threads.len())].0,
                0,
                60_000,
                &stacks[tick % STACKS],
            );
        }
        file.finish();
        ferf_testkit::spans::server(&self.directory.join("spans.data"), THREADS, 800, &stacks);
    }

    pub(crate) fn flame(&self, table: &mut Table) -> Result<()> {
        let picture = format!("{COLLAPSE} | inferno-flamegraph > inferno.svg");
        eprintln!("timing {picture}");
        let theirs = measure::run(&mut self.pipeline(&picture))?;
        let ours = best_of(
            7,
            ["", " --svg"].map(|flag| self.command(Tool::Ferf, &format!("flame -i stacks.data{flag}"))),
        )?;
        table.time(
            "`flame`, against `perf script` and inferno",
            theirs.seconds,
            ours[0].seconds,
            Target::AtLeast(20.0),
        );
        table.time("`flame --svg`", theirs.seconds, ours[1].seconds, Target::AtLeast(20.0));
        Ok(())
    }

    pub(crate) fn flame_agrees(&self) -> Result<bool> {
        let theirs = periods(&mut self.pipeline(&COLLAPSE.replace("-i", &format!("{PLAIN} -i"))))?;
        let ours =
            periods(&mut self.command(Tool::Ferf, &format!("flame {PLAIN} -i stacks.data --folded -o -")))?;
        let [all, own] = [&theirs, &ours].map(|periods| periods.values().sum::<u64>());
        let equal: u64 =
            theirs.iter().map(|(stack, &period)| period.min(*ours.get(stack).unwrap_or(&0))).sum();
        let agreed = 100.0 * equal as f64 / all.max(own) as f64;
        println!(
            "{agreed:.2}% of the period is in the same stacks as inferno's, of which there are {}.",
            theirs.len()
        );
        Ok(agreed >= 99.0)
    }

    /// Prints the page's frame times.
    pub(crate) fn page(&self) -> Result<()> {
        self.write_many_stacks();
        for (name, what) in [("many", "the page"), ("spans", "the page of `--wall`")] {
            let flame = format!("flame -i {name}.data --symfs root -o {name}.html");
            measure::run(&mut self.command(Tool::Ferf, &flame))?;
            std::fs::remove_file(self.directory.join(format!("{name}.data")))?;
            println!(
                "\n| {what} with {STACKS} stacks and {THREADS} threads | median | longest | CPU time a frame |\n|---|--:|--:|--:|"
            );
            let mut node = Command::new("node");
            node.arg(ferf_testkit::needs::page().join("tests/frames.js"));
            node.arg(self.directory.join(format!("{name}.html")));
            ensure!(node.status()?.success(), "the page failed in Chromium");
        }
        Ok(())
    }
}
