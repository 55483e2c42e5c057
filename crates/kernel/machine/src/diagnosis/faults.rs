//! Known faults of CPUs with certain kernels, and faults that this kernel has already had.

use std::ops::Range;

use ferf_abi::Attr;
use ferf_abi::attr::pmu;
use ferf_diagnostic::Diagnostic;

use crate::facts::FAULT;
use crate::{Facts, Machine};

/// This is a fault that this machine may have.
pub struct Fault {
    pub cause: Diagnostic,
    /// It can hang or crash the machine, and not only spoil a count.
    pub dangerous: bool,
    /// It takes an event, and the name of its PMU.
    pub touches: fn(&Attr, &str) -> bool,
}

struct Erratum {
    code: &'static str,
    what: &'static str,
    /// These are models of Intel's family 6.
    models: &'static [&'static [u32]],
    /// The versions are upstream's. Vendors backport both faults and fixes.
    kernels: Range<[u32; 3]>,
    commit: &'static str,
    source: &'static str,
    applies: fn(&Facts) -> bool,
    dangerous: bool,
    touches: fn(&Attr, &str) -> bool,
    workaround: &'static str,
}

const CORE_2: &[u32] = &[15, 22, 23, 29];
const ATOM: &[u32] = &[28, 38, 39, 53, 54];
const NEHALEM: &[u32] = &[26, 30, 31, 46];
const WESTMERE: &[u32] = &[37, 44, 47];
const SANDY_BRIDGE: &[u32] = &[42, 45];
const IVY_BRIDGE: &[u32] = &[58, 62];
const HASWELL: &[u32] = &[60, 69, 70];
const HASWELL_SERVER: &[u32] = &[63];

fn on_cores(attr: &Attr, name: &str) -> bool {
    matches!(attr.pmu, pmu::HARDWARE | pmu::HW_CACHE | pmu::RAW)
        || name.starts_with("cpu")
        || name.starts_with("armv")
}

const ERRATA: &[Erratum] = &[
    Erratum {
        code: "core2-pebs-lockup",
        what: "precise sampling locks up a Core 2 (PEBS format 0) with this kernel's enlarged PEBS buffer",
        models: &[CORE_2],
        kernels: [4, 2, 0]..[4, 5, 1],
        commit: "e72daf3f4d76",
        source: "that commit's comment in arch/x86/events/intel/ds.c",
        applies: |_| true,
        dangerous: true,
        touches: |attr, name| on_cores(attr, name) && attr.precise_ip() > 0,
        workaround: "leave out the `p` modifiers",
    },
    Erratum {
        code: "hyperthread-corruption",
        what: "the memory events 0xd0 to 0xd3 leak counts into any counter of the core's other thread",
        models: &[SANDY_BRIDGE, IVY_BRIDGE, HASWELL, HASWELL_SERVER],
        kernels: [0, 0, 0]..[4, 1, 0],
        commit: "93fcf72cc0fa",
        source: "Intel's errata BJ122, BV98 and HSD29",
        applies: |facts| facts.cpu.smt && facts.logged(&["HSD29 worked around"]).is_none(),
        dangerous: false,
        // The kernel makes some of the cache events from them.
        touches: |attr, _| {
            attr.pmu == pmu::HW_CACHE
                || (attr.pmu == pmu::RAW && (0xd0..=0xd3).contains(&(attr.config & 0xff)))
        },
        workaround: "turn hyperthreading off",
    },
    Erratum {
        code: "precise-cycles",
        what: "`cycles:pp` does not work on Core 2, Atom, Nehalem and Westmere with this kernel",
        models: &[CORE_2, ATOM, NEHALEM, WESTMERE],
        kernels: [3, 18, 0]..[4, 0, 2],
        commit: "517e6341fa12",
        source: "Linux 4.0.2",
        applies: |_| true,
        dangerous: false,
        touches: |attr, _| (attr.pmu, attr.config) == (pmu::HARDWARE, 0) && attr.precise_ip() > 0,
        workaround: "use `cycles`, or `instructions:pp`",
    },
    Erratum {
        code: "energy-units",
        what: "a Haswell server counts its memory's energy in a unit of its own, which this kernel ignores, so `energy-ram` is too high",
        models: &[HASWELL_SERVER],
        kernels: [3, 14, 0]..[4, 1, 0],
        commit: "645523960102",
        source: "that commit, on energy units for each domain",
        applies: |facts| facts.has_pmu("power"),
        dangerous: false,
        touches: |attr, name| name == "power" && attr.config == 3,
        workaround: "divide it by 4",
    },
];

impl Erratum {
    fn fault(&self, facts: &Facts) -> Option<Fault> {
        let (cpu, [major, minor, patch]) = (&facts.cpu, self.kernels.end);
        let listed =
            cpu.vendor == "GenuineIntel" && cpu.family == 6 && self.models.concat().contains(&cpu.model);
        (listed && self.kernels.contains(&facts.kernel.version()) && (self.applies)(facts)).then(|| Fault {
            cause: Diagnostic::diagnosed(
                self.code,
                format!("{}, unless your kernel has commit {}", self.what, self.commit),
                format!(
                    "Intel family 6 model {} with Linux {} (source: {})",
                    cpu.model, facts.kernel.release, self.source
                ),
                format!("use Linux {major}.{minor}.{patch} or later, or {}", self.workaround),
            ),
            dangerous: self.dangerous,
            touches: self.touches,
        })
    }
}

impl Machine {
    /// It is called at every start of a counter, so an x86 kernel that is newer than the known faults costs one small file.
    pub fn faults(&self) -> Vec<Fault> {
        let brief = Facts { kernel: self.kernel_identity(), ..Facts::default() };
        if brief.may_have_faults() { self.facts().faults() } else { Vec::new() }
    }
}

impl Facts {
    fn earlier_fault(&self) -> Option<Fault> {
        let line = self.kernel.log.iter().flatten().rev().find_map(|line| line.strip_prefix(FAULT))?;
        let seen = format!("the kernel's log has `{line}`");
        let undefined = line.contains("ndefined instruction")
            || line.contains("Oops - Undefined")
            || line.contains("Bad mode");
        let cause = if line.contains("armv8pmu_read_counter") && undefined && self.hypervisor().is_some() {
            Diagnostic::diagnosed(
                "kvm-pmselr",
                "reading a counter has crashed this guest's kernel, by the host's fault: its KVM leaves PMSELR_EL0 at 31",
                seen,
                "give the host a kernel with commit 21cbe3cc8a48 (Linux 4.10), or start the guest with `pmu=off`",
            )
        } else {
            Diagnostic::diagnosed(
                "pmu-driver-fault",
                "the PMU's driver has had a fault since this boot",
                seen,
                "update the kernel and the firmware, or in a guest the host; `dmesg` has the whole report",
            )
        };
        // The kernel goes on unharmed after a warning.
        let dangerous = undefined
            || ["Oops", "Internal error", "general protection", "Unable to handle"]
                .iter()
                .any(|word| line.contains(word));
        Some(Fault { cause, dangerous, touches: on_cores })
    }

    /// It needs only the kernel's release and architecture.
    pub(crate) fn may_have_faults(&self) -> bool {
        self.is_arm() || ERRATA.iter().any(|erratum| erratum.kernels.contains(&self.kernel.version()))
    }

    pub fn faults(&self) -> Vec<Fault> {
        let known =
            ERRATA.iter().filter(|_| self.core_pmu().is_some()).filter_map(|erratum| erratum.fault(self));
        self.earlier_fault().into_iter().chain(known).collect()
    }
}
