//! What the machine says it is: by CPUID, DMI, its device tree or its ACPI tables.

use std::fs;

use serde::{Deserialize, Serialize};

use super::Cpu;
use crate::Machine;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Platform {
    /// This is its signature in CPUID, or `xen`.
    pub hypervisor: Option<String>,
    /// It comes from DMI.
    pub vendor: String,
    pub product: String,
    pub device_tree: Option<DeviceTree>,
    pub acpi: Option<Acpi>,
    /// It is true if the kernel has a driver for the PMUs that a device tree describes.
    pub pmu_driver: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceTree {
    pub model: String,
    pub compatible: Vec<String>,
    pub pmus: Vec<PmuNode>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PmuNode {
    pub path: String,
    pub compatible: String,
    pub interrupts: bool,
    pub disabled: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Acpi {
    /// It holds the maker in the MADT's header, and whether it gives an Arm CPU's PMU an interrupt. Only root can read
    /// them.
    pub maker: Option<String>,
    pub pmu_interrupt: Option<bool>,
    /// It holds the ids of the devices that only a hypervisor makes, which any user can read.
    pub virtual_devices: Vec<String>,
}

const VIRTUAL_DEVICES: [&str; 3] = ["QEMU0002", "FCVMGID", "VMGENCTR"];

const TREE: &str = "sys/firmware/devicetree/base";

#[cfg(target_arch = "x86_64")]
fn signature() -> String {
    let leaf = std::arch::x86_64::__cpuid(0x4000_0000);
    let bytes = [leaf.ebx, leaf.ecx, leaf.edx].map(u32::to_le_bytes);
    String::from_utf8_lossy(ferf_abi::until_nul(bytes.as_flattened())).trim().to_owned()
}

#[cfg(not(target_arch = "x86_64"))]
fn signature() -> String {
    String::new()
}

/// Returns whether the MADT has CPU interfaces of an Arm GIC, and all have a performance interrupt.
fn pmu_interrupt(madt: &[u8]) -> Option<bool> {
    const HEADER: usize = 44;
    const GIC_CPU_INTERFACE: u8 = 0xb;
    let (mut rest, mut all) = (madt.get(HEADER..)?, None);
    while let [kind, len @ 2..=255, ..] = *rest {
        let entry;
        (entry, rest) = rest.split_at_checked(len.into())?;
        if kind == GIC_CPU_INTERFACE {
            all = Some(all.unwrap_or(true) && entry.get(20..24)? != [0; 4]);
        }
    }
    all
}

/// Many SoCs have a power management unit of the same initials.
fn is_cpu_pmu(compatible: &str) -> bool {
    const CORES: [&str; 16] = [
        "arm,arm",
        "arm,cortex-",
        "arm,neoverse-",
        "arm,c1-",
        "arm,rainier",
        "apple,",
        "qcom,krait",
        "qcom,scorpion",
        "qcom,kryo",
        "qcom,oryon",
        "cavium,thunder",
        "brcm,vulcan",
        "nvidia,denver",
        "nvidia,carmel",
        "apm,potenza",
        "samsung,mongoose",
    ];
    (compatible.ends_with("-pmu") || compatible.ends_with("-pmuv3"))
        && CORES.iter().any(|core| compatible.starts_with(core))
}

impl Machine {
    fn strings(&self, property: &str) -> Vec<String> {
        let text = self.text(format!("{TREE}{property}")).unwrap_or_default();
        text.split('\0').filter(|string| !string.is_empty()).map(str::to_owned).collect()
    }

    /// A PMU has no registers on a bus, so its node lies near the root and its name has no address.
    fn pmu_nodes(&self, parent: &str, depth: usize, found: &mut Vec<PmuNode>) {
        for name in self.names(format!("{TREE}{parent}")) {
            let path = format!("{parent}/{name}");
            let has = |property| self.path(format!("{TREE}{path}/{property}")).exists();
            if name.contains('@') && !name.contains("pmu") && !name.starts_with("soc") {
                continue;
            }
            if let Some(compatible) =
                self.strings(&format!("{path}/compatible")).into_iter().find(|name| is_cpu_pmu(name))
            {
                let disabled = self
                    .strings(&format!("{path}/status"))
                    .first()
                    .is_some_and(|status| !status.starts_with("ok"));
                found.push(PmuNode {
                    interrupts: has("interrupts") || has("interrupts-extended"),
                    path,
                    compatible,
                    disabled,
                });
            } else if depth > 0 && !name.starts_with("__") {
                self.pmu_nodes(&path, depth - 1, found);
            }
        }
    }

    fn device_tree(&self) -> Option<DeviceTree> {
        // With ACPI, the boot loader's tree holds only the command line.
        let compatible = Some(self.strings("/compatible")).filter(|compatible| !compatible.is_empty())?;
        let mut pmus = Vec::new();
        self.pmu_nodes("", 1, &mut pmus);
        Some(DeviceTree { model: self.strings("/model").concat(), compatible, pmus })
    }

    pub(super) fn platform(&self, cpu: &Cpu) -> Platform {
        let dmi = |name| self.text(format!("sys/class/dmi/id/{name}")).unwrap_or_default();
        let acpi = || {
            let madt = fs::read(self.path("sys/firmware/acpi/tables/APIC")).unwrap_or_default();
            let maker = madt
                .get(10..16)
                .map(|maker| String::from_utf8_lossy(maker).trim_end_matches([' ', '\0']).to_owned());
            let exists = |id: &&str| self.path(format!("sys/bus/acpi/devices/{id}:00")).exists();
            let virtual_devices = VIRTUAL_DEVICES.into_iter().filter(exists).map(str::to_owned).collect();
            Acpi { maker, pmu_interrupt: pmu_interrupt(&madt), virtual_devices }
        };
        let device_tree = self.device_tree();
        let drivers = device_tree.as_ref().map(|_| self.names("sys/bus/platform/drivers"));
        Platform {
            hypervisor: cpu
                .flags
                .iter()
                .any(|flag| flag == "hypervisor")
                .then(signature)
                .or_else(|| self.text("sys/hypervisor/type")),
            vendor: dmi("sys_vendor"),
            product: dmi("product_name"),
            acpi: self.path("sys/firmware/acpi").exists().then(acpi),
            pmu_driver: drivers.map(|names| {
                names.iter().any(|name| {
                    (name.starts_with("arm") || name.starts_with("apple"))
                        && name.ends_with("-pmu")
                        && !name.contains("smmu")
                        && !name.contains("cspmu")
                })
            }),
            device_tree,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cpu_interface_needs_its_interrupt() {
        let cpu = |interrupt: u8| [&[0xb, 80][..], &[0; 18], &[interrupt], &[0; 59]].concat();
        let madt =
            |entries: &[&[u8]]| pmu_interrupt(&[&[0; 44][..], &[0xc, 4, 0, 0], &entries.concat()].concat());
        assert_eq!(
            [madt(&[&cpu(23), &cpu(23)]), madt(&[&cpu(23), &cpu(0)]), madt(&[])],
            [Some(true), Some(false), None]
        );
        assert_eq!([madt(&[&cpu(23)[..30]]), madt(&[&[0xb, 0]])], [None, None]);
    }

    #[test]
    fn a_power_management_unit_is_no_pmu() {
        assert!(["arm,armv8-pmuv3", "arm,cortex-a7-pmu", "qcom,krait-pmu"].into_iter().all(is_cpu_pmu));
        assert!(
            !["rockchip,rk3399-pmu", "samsung,exynos5420-pmu", "arm,cci-400-pmu", "arm,dsu-pmu"]
                .into_iter()
                .any(is_cpu_pmu)
        );
    }
}
