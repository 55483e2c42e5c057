//! Why loads and stores cannot be sampled, or the cache cannot be monitored.

use ferf_diagnostic::Diagnostic;

use crate::{Facts, Resctrl};

impl Facts {
    /// Explains why the machine's PMUs give no samples of accesses.
    pub fn explain_no_memory_sampling(&self) -> Diagnostic {
        const SEEN: &str = "no `mem-loads` event, `ibs_op` or `arm_spe` under /sys/bus/event_source/devices";
        if self.core_pmu().is_none() {
            return self.explain_no_pmu();
        }
        let fix = if self.is_arm() {
            "use a core with SPE, a kernel with CONFIG_ARM_SPE_PMU, and `kpti=off`"
        } else {
            "use a CPU with Intel's PEBS or AMD's IBS, and see that the firmware has not turned that off"
        };
        let lacks = "sampling of loads and stores";
        self.explain_virtual("vm-no-memory-sampling", lacks, SEEN, Some("measure on the host"))
            .unwrap_or_else(|| {
                Diagnostic::diagnosed(
                    "no-memory-sampling",
                    format!("this CPU's PMU has no {lacks}"),
                    SEEN,
                    fix,
                )
            })
    }

    /// The kernel has refused `ibs_op`, and says only that it is invalid.
    pub(super) fn explain_ibs_refusal(&self) -> Diagnostic {
        Diagnostic::diagnosed(
            "ibs-unfiltered",
            "AMD's IBS samples user space and the kernel together, and on older kernels only whole CPUs",
            "the kernel refuses this event, and has `ibs_op`",
            "as root, record with -a and without --all-user or --all-kernel",
        )
    }

    /// Returns `None` if groups can be made and read.
    pub fn explain_resctrl(&self, state: &Resctrl) -> Option<Diagnostic> {
        const SEEN: &str = "there is no /sys/fs/resctrl";
        let lacking = |seen| {
            Diagnostic::diagnosed(
                "no-cache-monitoring",
                "this CPU has no monitoring of its cache that the kernel uses",
                seen,
                "use a CPU with Intel's RDT, AMD's PQoS or Arm's MPAM, and see that `rdt=` at boot does not turn it off",
            )
        };
        Some(match state {
            Resctrl::Absent { offered: true } => self.explain_unbuilt("resctrl", "X86_CPU_RESCTRL", SEEN),
            Resctrl::Absent { offered: false } => self
                .explain_virtual(
                    "vm-no-cache-monitoring",
                    "cache monitoring",
                    SEEN,
                    Some("measure on the host"),
                )
                .unwrap_or_else(|| lacking(SEEN)),
            Resctrl::Unmounted => Diagnostic::diagnosed(
                "resctrl-unmounted",
                "resctrl, which monitors the cache, is not mounted",
                "/sys/fs/resctrl is empty",
                "as root, `mount -t resctrl resctrl /sys/fs/resctrl`; for a container, bind the host's",
            ),
            Resctrl::Mounted { events, .. } if events.is_empty() => lacking("resctrl has no info/L3_MON"),
            Resctrl::Mounted { writable: false, .. } => Diagnostic::diagnosed(
                "resctrl-unwritable",
                "no permission to make a monitoring group in resctrl",
                self.privileges(),
                "run as root, with resctrl mounted for writing; or count the whole machine with -a",
            ),
            Resctrl::Mounted { .. } => return None,
        })
    }
}
