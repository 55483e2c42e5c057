//! What the kernel's log says about counters.

use crate::Machine;

const TOPICS: [&str; 9] = [
    "Booting Linux on",
    "Performance Events:",
    "hw perfevents",
    "PMU",
    "-pmu",
    "perf: interrupt took",
    "NMI watchdog:",
    "RAPL",
    "KVM: hypervisor",
];

/// It lists how an oops or a warning starts, and how it then names the instruction.
const ALARMS: [&str; 8] = [
    "ndefined instruction",
    "Internal error",
    "Bad mode",
    "Unable to handle",
    "BUG:",
    "general protection",
    "Oops",
    "WARNING:",
];
const COUNTERS: [&str; 4] = ["pc : ", "PC is at ", "RIP: ", "unchecked MSR access"];
const DRIVERS: [&str; 6] = ["armv8pmu_", "armv7pmu_", "armpmu_", "x86_pmu_", "intel_pmu_", "amd_pmu_"];

/// This starts the line that stands for a fault of a PMU's driver.
pub(crate) const FAULT: &str = "fault: ";

/// A driver's function in a call trace proves nothing, since the watchdog's reports all come through it. So a fault is
/// an instruction of the driver's, together with the alarms before it.
fn relevant(log: &str) -> Vec<String> {
    const MAX: usize = 100;
    const OOPS_LINES: usize = 12;
    let has = |line: &str, words: &[&str]| words.iter().any(|word| line.contains(word));
    // A line starts with its level and its time.
    let lines: Vec<&str> =
        log.lines().map(|line| line.split_once("] ").map_or(line, |(_, text)| text).trim()).collect();
    let mut kept = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let line = if has(line, &COUNTERS) && has(line, &DRIVERS) {
            let alarms =
                lines[index.saturating_sub(OOPS_LINES)..index].iter().filter(|line| has(line, &ALARMS));
            let alarms: String = alarms.flat_map(|alarm| [alarm, " / "]).collect();
            (!alarms.is_empty() || line.contains("MSR")).then(|| format!("{FAULT}{alarms}{line}"))
        } else {
            has(line, &TOPICS).then(|| line.to_string())
        };
        kept.extend(line.filter(|line| !kept.contains(line)));
    }
    // The boot's lines come first, and a fault may be the last.
    if kept.len() > MAX {
        kept.drain(MAX / 2..kept.len() - MAX / 2);
    }
    kept
}

impl Machine {
    pub(super) fn kernel_log(&self) -> Option<Vec<String>> {
        const READ_ALL: i32 = 3;
        const SIZE: i32 = 10;
        if !self.is_live() {
            return None;
        }
        // SAFETY: this request uses no buffer.
        let size = unsafe { libc::klogctl(SIZE, std::ptr::null_mut(), 0) }.max(1 << 20);
        let mut bytes = vec![0u8; size as usize];
        // SAFETY: the kernel writes at most `size` bytes, which the buffer has. Reading all consumes nothing.
        let len =
            usize::try_from(unsafe { libc::klogctl(READ_ALL, bytes.as_mut_ptr().cast(), size) }).ok()?;
        Some(relevant(&String::from_utf8_lossy(&bytes[..len])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_instruction_of_the_driver_is_its_fault() {
        let log = "<6>[ 0.1] hw perfevents: enabled with armv8_pmuv3 PMU driver\n<6>[ 0.2] eth0: up\n\
                   <0>[ 5.0] BUG: soft lockup\n<4>[ 5.0] pc : spin+0x4/0x20\n<4>[ 5.0]  armv8pmu_handle_irq+0x8/0x90\n";
        assert_eq!(relevant(log), ["hw perfevents: enabled with armv8_pmuv3 PMU driver"]);
        let oops = "<0>[ 9.0] Internal error: Oops - undefined instruction: 0 [#1]\n<4>[ 9.0] CPU: 0\n\
                    <4>[ 9.0] PC is at armv8pmu_read_counter+0x60/0xb8\n";
        assert_eq!(
            relevant(oops),
            [
                "fault: Internal error: Oops - undefined instruction: 0 [#1] / PC is at armv8pmu_read_counter+0x60/0xb8"
            ]
        );
    }
}
