//! Which hypervisor this is, and how it is told to pass a PMU through.

use crate::Facts;

pub struct Hypervisor {
    pub name: &'static str,
    /// Each is a word that any of the machine's descriptions of itself has.
    marks: &'static [&'static str],
    pub(super) fix: &'static str,
}

const QEMU: &str = "start QEMU with `-cpu host,pmu=on`, or give libvirt `<cpu mode='host-passthrough'/>` and `<pmu state='on'/>`";

/// The products come before the hypervisors that they are built on, or pass themselves off as.
const KNOWN: &[Hypervisor] = &[
    Hypervisor {
        name: "Amazon EC2",
        marks: &["Amazon EC2"],
        fix: "use an instance type that has the PMU, as every `.metal` one does",
    },
    Hypervisor {
        name: "Google Compute Engine",
        marks: &["Google Compute Engine"],
        fix: "create the instance with `--performance-monitoring-unit=standard`, on a machine type that has it",
    },
    Hypervisor {
        name: "Firecracker",
        marks: &["FIRECK", "FCVMGID", "VMGENCTR"],
        fix: "Firecracker passes none through: measure on the host, or under QEMU with `-cpu host`",
    },
    Hypervisor {
        name: "VirtualBox",
        marks: &["VirtualBox", "VBoxVBoxVBox"],
        fix: "VirtualBox passes none through: measure on the host, or under KVM or VMware",
    },
    Hypervisor {
        name: "Parallels",
        marks: &["Parallels", "prl hyperv", "lrpepyh"],
        fix: "on the host, `prlctl set NAME --pmu-virt on`",
    },
    Hypervisor {
        name: "Apple's Virtualization",
        marks: &["Apple Virtualization"],
        fix: "it passes none through: measure on a real machine",
    },
    Hypervisor {
        name: "WSL 2",
        marks: &["microsoft-standard"],
        fix: "set `hardwarePerformanceCounters=true` under `[wsl2]` in .wslconfig, and `wsl --update`",
    },
    Hypervisor {
        name: "VMware",
        marks: &["VMware"],
        fix: "set `vpmc.enable = \"TRUE\"` in the .vmx file: \"Virtualize CPU performance counters\"",
    },
    Hypervisor {
        name: "Xen",
        marks: &["XenVMMXenVMM", "xen,xenvm", "Xen"],
        fix: "boot Xen itself with `vpmu=on`",
    },
    Hypervisor {
        name: "QEMU's emulator",
        marks: &["TCGTCGTCGTCG"],
        fix: "it emulates none on x86: start QEMU with `-accel kvm -cpu host`",
    },
    Hypervisor { name: "KVM", marks: &["QEMU", "Red Hat KVM", "KVM Virtual Machine"], fix: QEMU },
    // QEMU is only one of the programs that run a machine on KVM.
    Hypervisor {
        name: "KVM",
        marks: &["KVM"],
        fix: "measure on the host, or turn on the PMU in the program that runs this machine: if that is QEMU, with `-cpu host,pmu=on`",
    },
    Hypervisor {
        name: "Hyper-V",
        marks: &["Microsoft Hv", "Microsoft Corporation Virtual Machine"],
        fix: "on the host, `Set-VMProcessor NAME -Perfmon @(\"pmu\", \"lbr\", \"pebs\")`",
    },
    Hypervisor {
        name: "QEMU or KVM",
        marks: &["linux,dummy-virt"],
        fix: "start QEMU with `pmu=on` in `-cpu`, as in `-cpu host,pmu=on`; under KVM, the host needs a PMU itself",
    },
];

const OTHER: Hypervisor = Hypervisor {
    name: "an unknown hypervisor",
    marks: &[],
    fix: "turn on the hypervisor's virtual PMU, or measure on the host",
};

impl Facts {
    /// Returns the hypervisor, with the description that gave it away.
    pub fn hypervisor(&self) -> Option<(&'static Hypervisor, String)> {
        let platform = &self.platform;
        let tree = platform.device_tree.iter().flat_map(|tree| &tree.compatible);
        let signature = platform.hypervisor.as_ref().map(|name| if name == "xen" { "Xen" } else { name });
        // `VMGENCTR` is no maker's own id, but Firecracker is the one that has it and no DMI.
        let devices = platform.acpi.iter().flat_map(|acpi| &acpi.virtual_devices);
        let devices = devices.filter(|id| *id != "VMGENCTR" || platform.vendor.is_empty());
        let descriptions: Vec<(&str, String)> = [
            ("the hypervisor's signature is", signature.map(str::to_owned)),
            ("DMI says", Some(format!("{} {}", platform.vendor, platform.product))),
            ("the ACPI tables are by", platform.acpi.as_ref().and_then(|acpi| acpi.maker.clone())),
            (
                "the kernel is",
                Some(self.kernel.release.clone()).filter(|release| release.contains("microsoft")),
            ),
            ("the kernel's log says", self.logged(&["KVM: hypervisor"]).map(str::to_owned)),
        ]
        .into_iter()
        .filter_map(|(source, text)| Some((source, text?)))
        .chain(devices.map(|id| ("ACPI has the device", id.clone())))
        .chain(tree.map(|name| ("the device tree's root is", name.clone())))
        .collect();
        // An x86 CPU always says so, and the clouds' bare machines have their names in DMI too.
        if (self.is_x86() && signature.is_none()) || platform.product.contains(".metal") {
            return None;
        }
        let recognize = |hypervisor: &'static Hypervisor| {
            let (source, text) = descriptions
                .iter()
                .find(|(_, text)| hypervisor.marks.iter().any(|mark| text.contains(mark)))?;
            Some((hypervisor, format!("{source} `{}`", text.trim())))
        };
        KNOWN
            .iter()
            .find_map(recognize)
            .or_else(|| Some((&OTHER, format!("the hypervisor's signature is `{}`", signature?))))
    }
}
