//! What the vendors' tables are chosen by, and what their metrics ask about a machine.

use crate::cpus::CPUS;
use crate::{Machine, field, leading_number, parse_cpu_list};

impl Machine {
    /// Returns the CPUs of a core PMU, as a mapfile spells them: `GenuineIntel-6-55-4`, or on Arm the MIDR.
    pub fn table_id(&self, pmu: &str) -> Option<String> {
        let cpus = self.pmu_detail(pmu, "cpus").and_then(|list| parse_cpu_list(&list));
        let cpu = cpus.and_then(|cpus| cpus.first().copied()).unwrap_or(0);
        self.text(format!("{CPUS}/cpu{cpu}/regs/identification/midr_el1")).or_else(|| {
            let info = self.first_cpu_info();
            let [family, model, stepping] =
                ["cpu family", "model", "stepping"].map(|key| leading_number::<u32>(&info, key));
            Some(format!("{}-{}-{:X}-{:X}", field(&info, "vendor_id")?, family?, model?, stepping?))
        })
    }

    /// Returns whether a core runs several threads.
    pub fn has_smt(&self) -> bool {
        self.text(format!("{CPUS}/smt/active")).map(|active| active == "1").unwrap_or_else(|| {
            let threads = self.text(format!("{CPUS}/cpu0/topology/thread_siblings_list"));
            threads.is_some_and(|list| list.contains([',', '-']))
        })
    }

    pub fn has_nmi_watchdog(&self) -> bool {
        self.number("proc/sys/kernel/nmi_watchdog") == Some(1)
    }

    pub fn has_persistent_memory(&self) -> bool {
        self.path("sys/firmware/acpi/tables/NFIT").exists()
    }

    /// Returns the frequency in ticks a second. Many CPUs do not say it, so it is measured, which takes 5 ms.
    #[cfg(target_arch = "x86_64")]
    pub fn tsc_frequency(&self) -> Option<f64> {
        use std::time::{Duration, Instant};
        // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
        let ticks = || unsafe { std::arch::x86_64::_rdtsc() };
        // The closest of a few pairs was not interrupted.
        let moment = || {
            let pairs = (0..8).map(|_| (ticks(), Instant::now(), ticks()));
            pairs.min_by_key(|(before, _, after)| after.wrapping_sub(*before))
        };
        let (first, start, _) = moment()?;
        std::thread::sleep(Duration::from_millis(5));
        let (last, end, _) = moment()?;
        Some(last.checked_sub(first)? as f64 / (end - start).as_secs_f64())
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn tsc_frequency(&self) -> Option<f64> {
        None
    }
}
