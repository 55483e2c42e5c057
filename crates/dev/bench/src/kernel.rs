//! The analyses of tracepoints beside perf, on recordings that perf makes in the guest.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use ferf_testkit::{Scratch, WITH_KVM};

use crate::measure::best_of;
use crate::table::{Table, Target};
use crate::{Bench, Tool, multiply};

struct Recording {
    file: &'static str,
    /// It is what the samples are of.
    subject: &'static str,
    /// This command makes the file in the guest.
    line: &'static str,
    /// Each has a command, in which `{}` stands for the flag that names the file.
    analyses: &'static [(&'static str, Target)],
}

/// These are the symbols of the code that `exits.c` runs in its virtual machine.
const GUEST_SYMBOLS: &str = "1000 T _text\n1000 T spin\n1006 T round\n1100 T _etext\n";

const FIVEFOLD: Target = Target::AtLeast(5.0);

const RECORDINGS: [Recording; 8] = [
    Recording {
        file: "sched.data",
        subject: "four pairs of threads that take turns",
        line: "perf sched record -o sched.data -- sh -c 'for i in 1 2 3 4; do ./demands turns 90000 & done; wait'",
        analyses: &[
            ("sched {} latency", Target::AtLeast(10.0)),
            ("sched {} timehist", FIVEFOLD),
            ("sched {} map", Target::None),
        ],
    },
    Recording {
        file: "kmem.data",
        subject: "200 processes that open and close 1,000 descriptors",
        line: "perf kmem record -m 1024 -o kmem.data -- sh -c 'for i in $(seq 200); do ./demands objects 1000; done'",
        // perf's `kmem` ignores an -i after `stat`.
        analyses: &[
            ("kmem {} stat", Target::AtLeast(10.0)),
            ("kmem {} stat --caller", FIVEFOLD),
            ("kmem {} stat --alloc", Target::None),
        ],
    },
    Recording {
        file: "kwork.data",
        subject: "packets on the loopback device, work items, and two threads that take turns",
        line: "ip link set lo up; perf kwork -k irq,softirq,workqueue,sched record -o kwork.data -- bash -c '
            for i in {1..300000}; do echo > /dev/udp/127.0.0.1/9; done 2> /dev/null &
            for i in {1..40000}; do echo 1 > /proc/sys/vm/stat_refresh; done; ./demands turns 300000; wait'",
        analyses: &[
            ("kwork report {}", FIVEFOLD),
            ("kwork latency {}", FIVEFOLD),
            ("kwork timehist {}", FIVEFOLD),
            ("kwork top {}", FIVEFOLD),
        ],
    },
    Recording {
        file: "turns.data",
        subject: "two threads that take turns",
        line: "perf timechart record -o turns.data -- -m 4096 ./demands turns 200000",
        analyses: &[("timechart {} -o turns.svg", FIVEFOLD)],
    },
    Recording {
        file: "io.data",
        subject: "`dd`",
        line: "perf timechart record -I -o io.data -- -m 8192 dd if=/dev/zero of=/dev/null bs=512 count=500000",
        analyses: &[("timechart {} -o io.svg", FIVEFOLD)],
    },
    Recording {
        file: "kvm.data",
        subject: "a virtual machine with two CPUs that exit all the time",
        line: "perf kvm stat record -o kvm.data ./exits 20000 2",
        analyses: &[
            ("kvm {} stat report --stdio", FIVEFOLD),
            ("kvm {} stat report --stdio --event mmio", FIVEFOLD),
            ("kvm {} stat report --stdio --event ioport", FIVEFOLD),
        ],
    },
    Recording {
        file: "guest.data",
        subject: "a virtual machine that spins",
        line: "perf kvm --guestkallsyms symbols record -e cpu-clock -F 10000 -o guest.data ./exits 1 2 2000000000",
        analyses: &[
            ("kvm --guestkallsyms symbols {} report --stdio", Target::None),
            ("kvm --guestkallsyms symbols -i guest-15.data report --stdio", FIVEFOLD),
        ],
    },
    Recording {
        file: "counters.data",
        subject: "the scheduler's counters, which are not samples",
        line: "perf sched stats record -o counters.data sleep 1",
        analyses: &[("sched stats report {}", FIVEFOLD)],
    },
];

impl Bench {
    /// Recordings from an earlier run are kept, because the guest takes minutes over them.
    fn record_in_guest(&self) -> Result<()> {
        let missing =
            Vec::from_iter(RECORDINGS.iter().filter(|each| !self.directory.join(each.file).exists()));
        if missing.is_empty() {
            return Ok(());
        }
        let host = Scratch::new(self.ferf.to_str().context("the path of ferf is not UTF-8")?);
        ["demands.c", "exits.c"].iter().for_each(|program| host.compile(program, "-no-pie"));
        for path in [host.path("symbols"), self.directory.join("symbols")] {
            fs::write(path, GUEST_SYMBOLS)?;
        }
        let guest = host.guest();
        for Recording { file, line, .. } in missing {
            eprintln!("recording {file} in the guest");
            guest.ok(&format!("{WITH_KVM} {line} && gzip -1 {file}"));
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
        // The emulator is too slow to give a million samples of a guest.
        multiply::write(&self.directory.join("guest.data"), &self.directory.join("guest-15.data"), 15)?;
        let mut table = Table::new("perf", "ferf");
        for Recording { file, subject, analyses, .. } in RECORDINGS {
            println!(
                "{file}: {} samples of {subject}.",
                multiply::count_samples(&self.directory.join(file))?
            );
            for &(line, target) in analyses {
                let work = line.replace(" {}", "");
                eprintln!("timing {work}");
                let [perf, ferf] = best_of(7, self.both(&line.replace("{}", &format!("-i {file}"))))?;
                table.time(&format!("`{work}`"), perf.seconds, ferf.seconds, target);
                table.memory("the same, peak memory", perf.peak_kb, ferf.peak_kb, Target::None);
            }
        }
        println!("\n{table}");
        self.agree_on("sched timehist -s -i sched.data", "Total scheduling time", 5)?;
        self.agree_on("kmem -i kmem.data stat", "Total bytes allocated", 4)?;
        self.agree_on("kwork report -i kwork.data -k softirq -S", "Total count", 4)?;
        Ok(if table.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
