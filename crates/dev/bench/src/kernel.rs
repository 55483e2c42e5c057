//! `sched` and `kmem` beside perf, on recordings that perf makes in the guest.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use ferf_testkit::Scratch;

use crate::measure::best_of;
use crate::table::{Table, Target};
use crate::{Bench, Tool, multiply};

/// Each entry has a file, the line that records it, and what its samples are of.
const RECORDINGS: [(&str, &str, &str); 2] = [
    (
        "sched.data",
        "perf sched record -o sched.data -- sh -c 'for i in 1 2 3 4; do ./demands turns 90000 & done; wait'",
        "four pairs of threads that take turns",
    ),
    (
        "kmem.data",
        "perf kmem record -m 1024 -o kmem.data -- sh -c 'for i in $(seq 200); do ./demands objects 1000; done'",
        "200 processes that open and close 1,000 descriptors",
    ),
];

impl Bench {
    /// Recordings from an earlier run are kept, because the guest takes minutes over them.
    fn record_in_guest(&self) -> Result<()> {
        if RECORDINGS.iter().all(|(file, ..)| self.directory.join(file).exists()) {
            return Ok(());
        }
        let host = Scratch::new(self.ferf.to_str().context("the path of ferf is not UTF-8")?);
        host.compile("demands.c", "");
        let guest = host.guest();
        for (file, line, _) in RECORDINGS {
            eprintln!("recording {file} in the guest");
            guest.ok(&format!("{line} && gzip -1 {file}"));
            guest.fetch(&format!("{file}.gz"));
            guest.ok(&format!("rm {file}.gz"));
            host.ok(&format!("gunzip {file}.gz"));
            fs::copy(host.path(file), self.directory.join(file))?;
        }
        // Both tools find the guest's kallsyms in the build-id cache.
        guest.ok("tar cf cache.tar --exclude=elf --exclude=debug .debug");
        guest.fetch("cache.tar");
        host.ok(&format!("tar xf cache.tar -C '{}'", self.directory.display()));
        Ok(())
    }

    /// Checks that a line of the output, in which nothing should differ, is the same from both tools.
    fn agree_on(&self, line: &str, start: &str, words: usize) -> Result<()> {
        let mut found = Vec::new();
        for tool in [Tool::Perf, Tool::Ferf] {
            let text = String::from_utf8(self.command(tool, line).output()?.stdout)?;
            let total = text.lines().find(|line| line.trim_start().starts_with(start));
            let total = total.with_context(|| format!("`{line}` has no line {start}"))?;
            found.push(total.split_whitespace().take(words).collect::<Vec<_>>().join(" "));
        }
        ensure!(found[0] == found[1], "`{line}`: perf has `{}`, and ferf `{}`", found[0], found[1]);
        Ok(())
    }

    pub(crate) fn kernel(&self) -> Result<ExitCode> {
        self.record_in_guest()?;
        for (file, _, what) in RECORDINGS {
            println!("{file}: {} samples of {what}.", multiply::count_samples(&self.directory.join(file))?);
        }
        let mut table = Table::new("perf", "ferf");
        for (work, target) in [
            ("sched latency", Target::AtLeast(10.0)),
            ("sched timehist", Target::AtLeast(5.0)),
            ("sched map", Target::None),
            ("kmem stat", Target::AtLeast(10.0)),
            ("kmem stat --caller", Target::AtLeast(5.0)),
            ("kmem stat --alloc", Target::None),
        ] {
            eprintln!("timing {work}");
            // perf's `kmem` ignores an -i after `stat`.
            let (tool, rest) = work.split_once(' ').unwrap_or_default();
            let [perf, ferf] = best_of(7, self.both(&format!("{tool} -i {tool}.data {rest}")))?;
            table.time(&format!("`{work}`"), perf.seconds, ferf.seconds, target);
            table.memory("the same, peak memory", perf.peak_kb, ferf.peak_kb, Target::None);
        }
        println!("\n{table}");
        self.agree_on("sched timehist -s -i sched.data", "Total scheduling time", 5)?;
        self.agree_on("kmem -i kmem.data stat", "Total bytes allocated", 4)?;
        Ok(if table.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
