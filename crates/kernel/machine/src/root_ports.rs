//! The PCIe root ports of an Intel server. See the kernel's `Documentation/ABI/testing/sysfs-devices-mapping`.

use std::fmt;

use crate::{Machine, Reach};

/// A `RootPort` is one I/O stack of one die, with the devices below it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RootPort {
    /// It is the PMU that counts the stack's traffic, on every die.
    pub pmu: String,
    pub die: usize,
    /// It is the CPU that stands for the die in that PMU.
    pub cpu: u32,
    pub domain: u32,
    pub bus: u8,
}

impl RootPort {
    /// Reads a domain and a bus in hexadecimal, such as `0000:3d`.
    pub fn parse_address(text: &str) -> Option<(u32, u8)> {
        let (domain, bus) = text.split_once(':')?;
        Some((u32::from_str_radix(domain, 16).ok()?, u8::from_str_radix(bus, 16).ok()?))
    }
}

impl fmt::Display for RootPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}", self.domain, self.bus)
    }
}

impl Machine {
    /// Returns the ports by stack, and then by die.
    pub fn root_ports(&self) -> Vec<RootPort> {
        let number = |name: &str| name.strip_prefix("uncore_iio_")?.parse::<u32>().ok();
        let mut stacks = self.pmu_names();
        stacks.retain(|name| number(name).is_some());
        stacks.sort_by_key(|name| number(name));
        let mut ports = Vec::new();
        for pmu in stacks.iter().filter_map(|name| self.pmu(name)) {
            let Reach::Uncore(cpus) = &pmu.reach else { continue };
            ports.extend(cpus.iter().enumerate().filter_map(|(die, &cpu)| {
                let (domain, bus) =
                    RootPort::parse_address(&self.pmu_detail(&pmu.name, &format!("die{die}"))?)?;
                Some(RootPort { pmu: pmu.name.clone(), die, cpu, domain, bus })
            }));
        }
        ports
    }
}
