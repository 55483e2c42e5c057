//! Work whose counts are known, counted on this thread.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ferf_abi::attr::flag;
use ferf_capture::{Counters, Target, Tasks};
use ferf_diagnostic::Diagnostic;
use ferf_events::{Parser, Purpose};
use ferf_machine::{Fault, Machine};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub expected: u64,
    /// These are the counts that pass, from the least to the most.
    pub allowed: [u64; 2],
    pub measured: Option<u64>,
    /// It says why there is no count.
    pub skipped: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Right,
    /// The event opens, and counts nothing.
    Stuck,
    Wrong,
    Skipped,
}

impl Check {
    pub fn outcome(&self) -> Outcome {
        match self.measured {
            None => Outcome::Skipped,
            Some(count) if (self.allowed[0]..=self.allowed[1]).contains(&count) => Outcome::Right,
            Some(0) => Outcome::Stuck,
            Some(_) => Outcome::Wrong,
        }
    }
}

struct Work {
    name: &'static str,
    /// `{}` stands for the address of [`WATCHED`], and `{probe}` for the terms of a probe on [`probed`].
    event: &'static str,
    run: fn(u64),
    steps: u64,
    /// Each step causes this many events.
    each: u64,
    /// These are the counts that pass, in thousandths of the expected one.
    allowed: [u64; 2],
}

static WATCHED: AtomicU64 = AtomicU64::new(0);
const EXACT: [u64; 2] = [1000, 1000];
/// On many CPUs, each interrupt adds an instruction and a branch.
const NEARLY: [u64; 2] = [995, 1005];
const ROUNDS: u64 = 2_000_000;

const WORK: [Work; 8] = [
    Work {
        name: "page faults",
        event: "page-faults:u",
        run: touch_pages,
        steps: 1000,
        each: 1,
        allowed: EXACT,
    },
    // Being preempted adds to them.
    Work {
        name: "context switches",
        event: "context-switches",
        run: sleep,
        steps: 20,
        each: 1,
        allowed: [900, 2000],
    },
    Work {
        name: "breakpoint hits",
        event: "mem:{}/8:w:u",
        run: write_watched,
        steps: 1000,
        each: 1,
        allowed: EXACT,
    },
    Work {
        name: "syscalls",
        event: "syscalls:sys_enter_getppid",
        run: call,
        steps: 1000,
        each: 1,
        allowed: EXACT,
    },
    Work {
        name: "probe hits",
        event: "uprobe/{probe}/",
        run: call_probed,
        steps: 1000,
        each: 1,
        allowed: EXACT,
    },
    Work {
        name: "instructions",
        event: "instructions:u",
        run: spin,
        steps: ROUNDS,
        each: 2,
        allowed: NEARLY,
    },
    Work { name: "branches", event: "branches:u", run: spin, steps: ROUNDS, each: 1, allowed: NEARLY },
    // How many a round takes is the CPU's affair, but none does four in a cycle.
    Work { name: "cycles", event: "cycles:u", run: spin, steps: ROUNDS, each: 1, allowed: [250, 100_000] },
];

fn touch_pages(pages: u64) {
    let size = rustix::param::page_size();
    let Ok(mut memory) = memmap2::MmapMut::map_anon(size * pages as usize) else { return };
    let _ = memory.advise(memmap2::Advice::NoHugePage);
    memory.chunks_mut(size).for_each(|page| *black_box(&mut page[0]) = 1);
    black_box(&memory);
}

fn sleep(times: u64) {
    (0..times).for_each(|_| std::thread::sleep(Duration::from_millis(1)));
}

fn write_watched(times: u64) {
    (0..times).for_each(|value| black_box(&WATCHED).store(value, Ordering::Relaxed));
}

fn call(times: u64) {
    (0..times).for_each(|_| _ = black_box(rustix::process::getppid()));
}

#[inline(never)]
fn probed(value: u64) -> u64 {
    // No other function has this code, so the linker cannot fold it into one.
    black_box(value ^ 0x7072_6f62_6564)
}

fn call_probed(times: u64) {
    (0..times).for_each(|value| _ = black_box(probed as fn(u64) -> u64)(value));
}

/// The `uprobe` PMU takes the address of a path and an offset. Its probe is this process's alone, and needs no tracefs.
fn probe_terms(machine: &Machine) -> Result<String, Diagnostic> {
    machine.facts().explain_probes("uprobe").map_or(Ok(()), Err)?;
    let address = (probed as fn(u64) -> u64) as usize as u64;
    let regions = machine.regions(std::process::id() as i32);
    let region = regions
        .iter()
        .find(|region| (region.start..region.end).contains(&address))
        .ok_or("/proc does not show ferf's own code")?;
    Ok(format!("config1={:p},config2={}", c"/proc/self/exe".as_ptr(), address - region.start + region.offset))
}

/// Runs two instructions a round, of which one is a branch. There is at least one round.
fn spin(rounds: u64) {
    // SAFETY: the loop changes only its own register and the flags.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("2:", "dec {0}", "jnz 2b", inout(reg) rounds => _, options(nomem, nostack));
    }
    // SAFETY: the same.
    #[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
    unsafe {
        std::arch::asm!("2:", "subs {0}, {0}, #1", "bne 2b", inout(reg) rounds as usize => _, options(nomem, nostack));
    }
}

impl Work {
    fn open(&self, machine: &Machine, faults: &[Fault]) -> Result<Counters, Diagnostic> {
        let mut parser = Parser::new(machine, Purpose::Counting);
        let terms = if self.event.contains("{probe}") { probe_terms(machine)? } else { String::new() };
        parser
            .add(&self.event.replace("{probe}", &terms).replace("{}", &format!("{:p}", &WATCHED)))
            .map_err(|error| error.cause)?;
        let touches = |fault: &&Fault| {
            fault.dangerous && parser.set.events.iter().any(|event| (fault.touches)(&event.attr, ""))
        };
        if let Some(fault) = faults.iter().find(touches) {
            return Err(fault.cause.clone().context("not without --force"));
        }
        let target = Target {
            tasks: Tasks::Threads(vec![rustix::thread::gettid().as_raw_nonzero().get()]),
            cpus: None,
        };
        let counters =
            Counters::open(&parser.set, &target, false, false, machine).map_err(|error| match error {
                ferf_capture::Error::Refused { cause, .. } => *cause,
                error => Diagnostic::from(error),
            })?;
        let blinded =
            counters.set.events[0].attr.has(flag::EXCLUDE_KERNEL) && self.event == "context-switches";
        match counters.refusals.iter().flatten().next() {
            Some(cause) => Err(cause.clone()),
            None if blinded => Err("they happen in the kernel, which this user may not count".into()),
            None => Ok(counters),
        }
    }

    /// Returns the count of twice the steps less that of once, so that what surrounds them cancels.
    fn measure(&self, counters: &Counters) -> Result<u64, Diagnostic> {
        let total = || {
            counters.read().map(|cells| {
                cells.iter().fold([0, 0], |[value, missed], cell| {
                    [value + cell.value, missed + cell.enabled.saturating_sub(cell.running)]
                })
            })
        };
        let count = |steps| {
            let before = total()?;
            counters.set_enabled(true)?;
            (self.run)(steps);
            counters.set_enabled(false)?;
            total().map(|after| [0, 1].map(|part| after[part].saturating_sub(before[part])))
        };
        // The first run pays for what is used for the first time.
        let counts = count(self.steps)
            .and_then(|_| Ok([count(self.steps)?, count(2 * self.steps)?]))
            .map_err(|error| error.to_string())?;
        match counts {
            [[once, 0], [twice, 0]] => Ok(twice.saturating_sub(once)),
            _ if !counters.set.events[0].shares_counters => Ok(counts[1][0].saturating_sub(counts[0][0])),
            _ => Err("it had to take turns with other events".into()),
        }
    }

    fn check(&self, machine: &Machine, faults: &[Fault]) -> Check {
        const ATTEMPTS: usize = 3;
        let expected = self.steps * self.each;
        let allowed = self.allowed.map(|share| expected * share / 1000);
        // A busy machine can disturb one attempt, and a broken counter fails them all.
        let measured = self
            .open(machine, faults)
            .and_then(|counters| {
                let mut attempts = (1..ATTEMPTS).map(|_| self.measure(&counters));
                let passing = attempts.find(|count| {
                    count.as_ref().is_ok_and(|count| (allowed[0]..=allowed[1]).contains(count))
                });
                passing.unwrap_or_else(|| self.measure(&counters))
            })
            .map_err(|why| why.what);
        Check {
            name: self.name.to_owned(),
            expected,
            allowed,
            measured: measured.clone().ok(),
            skipped: measured.err(),
        }
    }
}

/// It starts no event that one of `faults` makes dangerous.
pub fn verify(machine: &Machine, faults: &[Fault]) -> Vec<Check> {
    WORK.iter().map(|work| work.check(machine, faults)).collect()
}

pub fn check_names() -> impl Iterator<Item = &'static str> {
    WORK.iter().map(|work| work.name)
}

/// Runs the check that has this place among the [`check_names`].
pub fn verify_one(index: usize, machine: &Machine, faults: &[Fault]) -> Check {
    WORK[index].check(machine, faults)
}
