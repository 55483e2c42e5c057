//! Why the CPUs' counters are missing, or can do less than others.

use ferf_abi::attr::branch;
use ferf_diagnostic::Diagnostic;

use crate::Facts;
use crate::facts::{Acpi, DeviceTree};

const NO_PMU: &str = "no CPU PMU under /sys/bus/event_source/devices";

impl Facts {
    /// `lacks` is what the hypervisor does not pass through.
    pub(super) fn explain_virtual(
        &self,
        code: &'static str,
        lacks: &str,
        seen: &str,
        fix: Option<&str>,
    ) -> Option<Diagnostic> {
        let (hypervisor, evidence) = self.hypervisor()?;
        let what = format!("there is no {lacks} in this virtual machine ({})", hypervisor.name);
        Some(Diagnostic::diagnosed(code, what, format!("{evidence}; {seen}"), fix.unwrap_or(hypervisor.fix)))
    }

    /// A driver can register a PMU, and say so in the log, and only then find that there is none to use.
    pub fn explain_no_pmu(&self) -> Diagnostic {
        let seen = match (self.core_pmu(), self.logged(&["unable to reserve pmu", "no irqs for PMUs"])) {
            (None, _) => NO_PMU.to_owned(),
            (Some(_), Some(line)) => format!("the kernel's log says `{line}`"),
            (Some(name), None) => format!("the kernel has registered `{name}`, but answers ENODEV"),
        };
        let in_machine = || self.explain_virtual("vm-no-pmu", "PMU", &seen, None);
        match (&self.platform.device_tree, &self.platform.acpi) {
            _ if !self.is_arm() => in_machine().unwrap_or_else(|| self.explain_unknown_cpu()),
            (Some(tree), _) if tree.pmus.is_empty() => in_machine().unwrap_or_else(|| no_node(tree, &seen)),
            (Some(tree), _) => self.explain_unused_node(tree, &seen),
            (None, Some(Acpi { pmu_interrupt: Some(true), .. })) => {
                self.explain_driver(&format!("the MADT gives the PMU an interrupt; {seen}"))
            }
            (None, Some(acpi)) => in_machine().unwrap_or_else(|| self.explain_tables(acpi, &seen)),
            (None, None) => Diagnostic::diagnosed(
                "board-no-pmu",
                "the kernel's code for this board describes no PMU",
                format!("no device tree and no ACPI tables; {seen}"),
                "use a kernel that boots this board from a device tree, or add an `arm-pmu` platform device with its interrupt",
            ),
        }
    }

    fn explain_tables(&self, acpi: &Acpi, seen: &str) -> Diagnostic {
        let evidence = match acpi.pmu_interrupt {
            Some(_) => "the MADT's performance interrupt is 0",
            None => "only root can read the MADT, which would tell which",
        };
        let tables = Diagnostic::diagnosed(
            "acpi-no-pmu",
            "the ACPI tables give the PMU no interrupt, which is how they describe one",
            format!("{evidence}; {seen}"),
            "update the firmware, or boot from a device tree with `acpi=off`",
        );
        match acpi.pmu_interrupt {
            _ if self.built_without("ARM_PMU") => self.explain_driver(seen),
            Some(_) => tables,
            None => tables.or(self.explain_driver("")),
        }
    }

    fn explain_unused_node(&self, tree: &DeviceTree, seen: &str) -> Diagnostic {
        let node = tree.pmus.iter().find(|node| !node.disabled).unwrap_or(&tree.pmus[0]);
        let seen = |state| format!("{} ({}) {state}; {seen}", node.path, node.compatible);
        match () {
            _ if node.disabled => Diagnostic::diagnosed(
                "dt-pmu-disabled",
                "the device tree turns its PMU node off",
                seen("has a `status` other than `okay`"),
                "set `status = \"okay\"` on that node, in the board's tree or an overlay",
            ),
            _ if !node.interrupts && self.platform.pmu_driver != Some(false) => {
                no_interrupt(seen("has no `interrupts`"))
            }
            _ => self.explain_driver(&seen("is in the device tree")),
        }
    }

    fn explain_driver(&self, seen: &str) -> Diagnostic {
        let absent = self.built_without("HW_PERF_EVENTS")
            || self.built_without("ARM_PMU")
            || self.platform.pmu_driver == Some(false);
        let missing = Diagnostic::diagnosed(
            "no-pmu-driver",
            "the kernel lacks the PMU's driver",
            seen,
            "use a kernel with CONFIG_ARM_PMU and CONFIG_HW_PERF_EVENTS (and from 6.4, CONFIG_ARM_PMUV3) that knows this core",
        );
        let failed = |seen: String| {
            Diagnostic::diagnosed(
                "pmu-probe-failed",
                "the PMU's driver failed to start",
                seen,
                "see `dmesg | grep -i pmu`, and check the PMU's interrupts and their affinity against the SoC's manual",
            )
        };
        let complains = |line: &&String| {
            let has = |words: [&str; 2]| words.iter().any(|word| line.contains(word));
            has(["hw perfevents", "armv"]) && has(["fail", "unable"])
        };
        match self.kernel.log.iter().flatten().find(complains) {
            _ if absent || seen.is_empty() => missing,
            Some(line) => failed(format!("the kernel's log says `{line}`; {seen}")),
            None if self.logged(&["Booting Linux on"]).is_some() => missing,
            None => missing
                .or(failed("the log of the boot would tell which, but is gone or only for root".to_owned())),
        }
    }

    fn explain_unknown_cpu(&self) -> Diagnostic {
        let said = |line: &str| format!("the kernel's log says `{line}`; {NO_PMU}");
        let firmware = |seen| {
            Diagnostic::diagnosed(
                "firmware-holds-pmu",
                "the firmware has locked or broken the counters",
                seen,
                "update the firmware, and turn off its own monitoring of the CPUs",
            )
        };
        let driver = |seen| {
            Diagnostic::diagnosed(
                "no-pmu-driver",
                "the kernel has no driver for this CPU's PMU",
                seen,
                "use a newer kernel",
            )
        };
        match (
            self.logged(&["Broken PMU hardware", "corrupted hw-PMU"]),
            self.logged(&["Performance Events:"]),
        ) {
            (Some(line), _) => firmware(said(line)),
            (None, Some(line)) => driver(said(line)),
            (None, None) if self.is_x86() => {
                driver(format!("no hypervisor; {NO_PMU}")).or(firmware(String::new()))
            }
            (None, None) => driver(NO_PMU.to_owned()),
        }
    }

    pub(super) fn lacks_pmu_interrupt(&self) -> bool {
        self.platform
            .device_tree
            .iter()
            .flat_map(|tree| &tree.pmus)
            .any(|node| !node.interrupts && !node.disabled)
    }

    pub(super) fn explain_no_sampling(&self) -> Diagnostic {
        let what = "the PMU counts but cannot sample";
        if self.lacks_pmu_interrupt() {
            return no_interrupt("its node has no `interrupts`".to_owned()).context(what);
        }
        let seen = self
            .logged(&["sampling events not supported", "no APIC", "no hardware sampling"])
            .unwrap_or("the kernel answers EOPNOTSUPP");
        Diagnostic::diagnosed(
            "pmu-no-interrupt",
            format!("{what}: it has no interrupt"),
            seen,
            "use `-e cpu-clock`; on x86, boot with `lapic`",
        )
    }

    pub fn explain_imprecision(&self) -> Diagnostic {
        let (what, fix) = ("this CPU cannot sample it that precisely", "use fewer `p` modifiers, or `:P`");
        let offered = self.cpu.flags.iter().any(|flag| flag == "pebs" || flag == "ibs");
        match self.explain_virtual(
            "vm-no-precise",
            "PEBS or IBS",
            "the CPU has neither flag",
            Some(&format!("{fix}; or measure on the host")),
        ) {
            _ if self.is_arm() => Diagnostic::diagnosed(
                "no-precise",
                what,
                "Arm's counters have no precise mode, and the kernel ignores `p`",
                "expect a sample some instructions after its cause",
            ),
            _ if self.has_pmu("ibs_op") => Diagnostic::diagnosed(
                "ibs-unfiltered",
                "AMD's IBS is precise only for `cycles` in both user space and the kernel",
                "the kernel refuses this event, and has `ibs_op`",
                "as root, use `cycles:p` without `u` or `k`, and on older kernels with -a",
            ),
            Some(cause) if !offered => cause.context(what),
            _ => {
                Diagnostic::diagnosed("no-precise", what, "the kernel refuses that level for this event", fix)
            }
        }
    }

    pub(super) fn explain_no_branch_stacks(&self, filter: u64) -> Diagnostic {
        const SEEN: &str = "the kernel refuses to sample them";
        let guest = self.explain_virtual(
            "vm-no-branch-stacks",
            "branch recording",
            SEEN,
            Some("measure on the host, or have it pass LBR through"),
        );
        guest.filter(|_| self.cpu.vendor == "GenuineIntel").unwrap_or_else(|| {
            if filter & branch::CALL_STACK != 0 {
                return Diagnostic::diagnosed(
                    "no-branch-stacks",
                    "this CPU keeps no record of its open calls: only Intel's do, since Haswell",
                    SEEN,
                    "use `--call-graph unwind`, which needs no frame pointers either",
                );
            }
            if filter & !(branch::ANY | branch::USER) != 0 {
                return Diagnostic::diagnosed(
                    "no-branch-stacks",
                    "this CPU or kernel cannot record branches with that filter",
                    SEEN,
                    "try `-j any,u`, and `ferf doctor` for whether it records any",
                );
            }
            let fix =
                "use a CPU with Intel's LBR, AMD's LbrExtV2 (Zen 4) or Arm's BRBE, outside a virtual machine";
            Diagnostic::diagnosed(
                "no-branch-stacks",
                "this CPU keeps no record of its last branches that the kernel can use",
                SEEN,
                fix,
            )
        })
    }
}

fn no_node(tree: &DeviceTree, seen: &str) -> Diagnostic {
    Diagnostic::diagnosed(
        "dt-no-pmu",
        "the device tree has no PMU node",
        format!("the board is `{}` ({}); {seen}", tree.model, tree.compatible.join(", ")),
        "use a newer device tree, or add a `pmu` node with the core's `compatible`, such as \"arm,armv8-pmuv3\", and the `interrupts` from the SoC's manual",
    )
}

fn no_interrupt(seen: String) -> Diagnostic {
    Diagnostic::diagnosed(
        "dt-pmu-no-interrupt",
        "the device tree gives the PMU no interrupt",
        seen,
        "add the `interrupts` from the SoC's manual to that node; until then, sample with `-e cpu-clock`",
    )
}
