//! Why execution cannot be traced.

use ferf_diagnostic::Diagnostic;
use rustix::io::Errno;

use super::Refusal;
use crate::{Facts, Tracer};

/// These are the bits of `pa_enable` and `pct_enable`.
const SPE_PHYSICAL: u64 = 6;
const INSTEAD: &str = "or sample branches with -b";

impl Facts {
    pub fn explain_no_tracer(&self, tracer: Tracer) -> Diagnostic {
        let seen = format!("no `{}` under /sys/bus/event_source/devices", tracer.pmu());
        let (name, flag, since) = match tracer {
            Tracer::ProcessorTrace => ("Processor Trace", "intel_pt", "Broadwell"),
            Tracer::BranchTraceStore => ("Branch Trace Store", "bts", "Core 2"),
            Tracer::Spe => {
                let needs =
                    "an Arm core with it, firmware that describes it, CONFIG_ARM_SPE_PMU and `kpti=off`";
                return self.explain_no_arm_tracer("Statistical Profiling Extension", &seen, needs);
            }
            Tracer::CoreSight => {
                let needs = "an Arm machine whose firmware describes it, with the modules coresight-etm4x and a sink's";
                return self.explain_no_arm_tracer("CoreSight trace", &seen, needs);
            }
            Tracer::Ptt => {
                return self.explain_no_arm_tracer(
                    "PCIe trace",
                    &seen,
                    "a HiSilicon machine with the module hisi_ptt",
                );
            }
        };
        let has = |flag: &str| self.cpu.flags.iter().any(|known| known == flag);
        let lacking = || {
            let what = format!("this CPU has no {name}: only Intel's do, since {since}");
            Diagnostic::diagnosed("no-tracer", what, &seen, format!("trace on such a CPU, {INSTEAD}"))
        };
        match self.explain_virtual("vm-no-tracer", name, &seen, Some("trace on the host")) {
            _ if self.cpu.vendor != "GenuineIntel" => lacking(),
            Some(cause) => cause,
            None if !has(flag) => lacking(),
            None if tracer == Tracer::BranchTraceStore && has("pti") => Diagnostic::diagnosed(
                "bts-isolated",
                "the kernel turns the Branch Trace Store off while it isolates page tables",
                format!("{seen}, and the CPU has the flag `pti`"),
                "use `-e intel_pt//`; or boot with `nopti`, which lays the machine open to Meltdown",
            ),
            None => self.explain_unbuilt(&format!("driver for the {name}"), "CPU_SUP_INTEL", &seen),
        }
    }

    /// The kernel does not say which of the things that such a tracer `needs` is missing.
    fn explain_no_arm_tracer(&self, name: &str, seen: &str, needs: &str) -> Diagnostic {
        let in_guest = self.explain_virtual("vm-no-tracer", name, seen, Some("trace on the host"));
        in_guest.filter(|_| self.is_arm()).unwrap_or_else(|| {
            Diagnostic::diagnosed(
                "no-tracer",
                format!("this machine has no {name}"),
                seen,
                format!("use {needs}"),
            )
        })
    }

    /// Explains why the kernel has refused an event of a tracer that the machine has.
    pub fn explain_tracer(&self, tracer: Tracer, refusal: &Refusal) -> Diagnostic {
        match (refusal.errno, tracer, self.explain_paranoia(1)) {
            (Errno::ACCESS, Tracer::BranchTraceStore, Some(cause)) => {
                cause.context("the Branch Trace Store shows kernel addresses even for user space")
            }
            (Errno::ACCESS, Tracer::Spe, Some(cause)) if refusal.attr.config & SPE_PHYSICAL != 0 => {
                cause.context("pa_enable and pct_enable show physical addresses and times")
            }
            (Errno::BUSY, ..) => Diagnostic::diagnosed(
                "tracer-held",
                "the CPU traces for one event at a time, and on many models not beside branch records",
                "the kernel answers EBUSY",
                "stop the other trace, and whatever uses -b, -j or `--call-graph lbr`",
            ),
            (Errno::INVAL | Errno::OPNOTSUPP, ..) => Diagnostic::new(
                "this CPU or kernel cannot trace with those terms",
                format!("try `-e {}//`, outside any group", tracer.pmu()),
            ),
            _ => self.explain(refusal),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_tracer_is_put_down_to_the_cpu_the_hypervisor_or_the_kernel() {
        for (vendor, flags, hypervisor, pmu, code) in [
            ("AuthenticAMD", "", Some("KVMKVMKVM"), "intel_pt", "no-tracer"),
            ("GenuineIntel", "bts", None, "intel_pt", "no-tracer"),
            ("GenuineIntel", "", Some("KVMKVMKVM"), "intel_pt", "vm-no-tracer"),
            ("GenuineIntel", "bts pti", None, "intel_bts", "bts-isolated"),
            ("GenuineIntel", "intel_pt pti", None, "intel_pt", "not-built"),
        ] {
            let mut facts = Facts::default();
            facts.kernel.architecture = "x86_64".to_owned();
            (facts.cpu.vendor, facts.cpu.flags) = (vendor.into(), flags.split(' ').map(Into::into).collect());
            facts.platform.hypervisor = hypervisor.map(Into::into);
            assert_eq!(*facts.explain_missing_pmu(pmu).unwrap().codes, [code], "{vendor} {flags}");
        }
    }
}
