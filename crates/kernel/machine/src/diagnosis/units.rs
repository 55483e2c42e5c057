//! Why a machine lacks a PMU that a vendor's table names, or the events for top-down analysis.

use ferf_diagnostic::Diagnostic;

use crate::Facts;

impl Facts {
    /// `unit` is a PMU's name without its number.
    pub fn explain_missing_unit(&self, unit: &str) -> Diagnostic {
        let seen = format!("no `{unit}` under /sys/bus/event_source/devices");
        let driver = match unit {
            "cpu" | "cpu_core" | "cpu_atom" | "cpu_lowpower" if self.core_pmu().is_none() => {
                return self.explain_no_pmu();
            }
            "cpu" | "cpu_core" | "cpu_atom" | "cpu_lowpower" => {
                let fix = "use the events that `ferf list pmu` shows";
                return Diagnostic::diagnosed(
                    "no-core-type",
                    "this machine has no cores of that type",
                    seen,
                    fix,
                );
            }
            _ if unit.starts_with("cstate") => "`modprobe intel-cstate`",
            _ if unit.starts_with("amd_") => "`modprobe amd-uncore`",
            _ if unit.starts_with("uncore_") && self.is_x86() => "`modprobe intel-uncore`",
            _ => "load its driver",
        };
        self.explain_virtual("vm-no-uncore", "PMU outside the cores", &seen, Some("measure on the host"))
            .unwrap_or_else(|| {
                Diagnostic::diagnosed(
                    "no-uncore",
                    "the driver of that PMU is not loaded, or does not know this CPU",
                    seen,
                    format!("as root, {driver}; or else use a newer kernel"),
                )
            })
    }

    pub fn explain_no_topdown(&self) -> Diagnostic {
        let Some(pmu) = self.core_pmu() else { return self.explain_no_pmu() };
        let seen = format!("no `topdown-*` or `stall_slot` in /sys/bus/event_source/devices/{pmu}/events");
        Diagnostic::diagnosed(
            "no-topdown",
            "the kernel has no top-down events for this CPU",
            seen,
            "use a table that has the metric group TopdownL1 or PipelineL1, or `-M frontend_cycles_idle`",
        )
    }

    /// The explanation fits both a kernel that still has it and one that does not.
    pub fn explain_cqm() -> Diagnostic {
        Diagnostic::diagnosed(
            "intel-cqm",
            "Linux 4.14 dropped the `intel_cqm` PMU because its counts were inaccurate",
            "",
            "with Linux 4.14 or later, `ferf stat -e llc_occupancy,mbm_total_bytes` reads them through resctrl",
        )
    }
}
