//! Everything that a diagnosis rests on, as plain data that can be saved and read elsewhere.
//!
//! Saved facts are read by every later release, so a field is never renamed, and a new one has a default that means
//! "not known".

mod firmware;
mod kernel;
mod log;
mod user;

pub use firmware::{Acpi, DeviceTree, Platform, PmuNode};
pub use kernel::{Kernel, Symbols, kernel_version};
pub(crate) use log::FAULT;
use serde::{Deserialize, Serialize};

use crate::{Limits, Machine, Resctrl, field};

pub use user::User;
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub kernel: Kernel,
    pub cpu: Cpu,
    pub platform: Platform,
    pub pmus: Vec<String>,
    /// These are the PMUs that are the counters of the CPUs themselves.
    pub core_pmus: Vec<String>,
    /// The RAPL driver can register its PMU in a virtual machine, and find no domain to count.
    pub has_empty_power_pmu: bool,
    pub limits: Limits,
    pub user: User,
    /// It holds other processes that have perf events open, each as `name (pid)`.
    pub holders: Vec<String>,
    /// It is true if a PMU gives samples of loads and stores.
    pub memory_sampling: Option<bool>,
    pub resctrl: Option<Resctrl>,
    /// It holds the PMUs that trace execution.
    pub tracers: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cpu {
    pub name: String,
    /// These three are x86's.
    pub vendor: String,
    pub family: u32,
    pub model: u32,
    /// It holds those of x86's flags that bear on counters.
    pub flags: Vec<String>,
    pub online: usize,
    /// It is true if a core runs several threads.
    pub smt: bool,
}

impl Machine {
    /// Returns what takes well under a millisecond to learn, and is enough to explain a refusal.
    pub fn facts(&self) -> Facts {
        let pmus = self.pmu_names();
        let mut facts = Facts {
            kernel: self.kernel_facts(),
            cpu: self.cpu_facts(),
            platform: Platform::default(),
            core_pmus: pmus.iter().filter(|name| self.is_core_pmu(name)).cloned().collect(),
            has_empty_power_pmu: pmus.iter().any(|name| name == "power" && self.alias_names(name).is_empty()),
            pmus,
            limits: self.limits(),
            user: self.user_facts(),
            holders: Vec::new(),
            memory_sampling: None,
            resctrl: None,
            tracers: None,
        };
        facts.platform = self.platform(&facts.cpu);
        // An x86 guest's log would only repeat that it has no PMU.
        if facts.is_arm() || (facts.core_pmu().is_none() && facts.platform.hypervisor.is_none()) {
            facts.kernel.log = self.kernel_log();
        }
        facts
    }

    pub fn all_facts(&self) -> Facts {
        let mut facts = self.facts();
        (facts.kernel.log, facts.kernel.config, facts.holders) =
            (self.kernel_log(), self.kernel_config(&facts.kernel.release), self.holders());
        (facts.kernel.tracefs, facts.kernel.symbols) = (self.open_tracefs().err(), self.kernel_symbols());
        facts.memory_sampling = Some(self.memory_sampler().is_some());
        facts.resctrl = Some(self.resctrl());
        facts.tracers =
            Some(facts.pmus.iter().filter(|pmu| crate::Tracer::named(pmu).is_some()).cloned().collect());
        facts
    }

    fn cpu_facts(&self) -> Cpu {
        const FLAGS: &[&str] = &[
            "hypervisor",
            "arch_perfmon",
            "pebs",
            "arch_lbr",
            "perfctr_core",
            "ibs",
            "brs",
            "amd_lbr_v2",
            "intel_pt",
            "bts",
            "pti",
        ];
        let info = self.first_cpu_info();
        let (text, number) = (
            |key| field(&info, key).unwrap_or_default(),
            |key| crate::leading_number(&info, key).unwrap_or(0),
        );
        let arm = || {
            Some(format!(
                "implementer {}, part {}",
                field(&info, "CPU implementer")?,
                field(&info, "CPU part")?
            ))
        };
        Cpu {
            name: arm().unwrap_or_else(|| text("model name").to_owned()),
            vendor: text("vendor_id").to_owned(),
            family: number("cpu family"),
            model: number("model"),
            flags: text("flags").split(' ').filter(|flag| FLAGS.contains(flag)).map(str::to_owned).collect(),
            online: self.online_cpus().map_or(1, |cpus| cpus.len()),
            smt: number("siblings") > number("cpu cores"),
        }
    }
}

impl Facts {
    pub fn core_pmu(&self) -> Option<&str> {
        self.core_pmus.first().map(String::as_str)
    }

    pub fn has_pmu(&self, name: &str) -> bool {
        self.pmus.iter().any(|known| known == name)
    }

    pub fn is_arm(&self) -> bool {
        self.kernel.architecture.starts_with("arm") || self.kernel.architecture.starts_with("aarch64")
    }

    pub fn is_x86(&self) -> bool {
        self.kernel.architecture == "x86_64" || self.kernel.architecture.ends_with("86")
    }

    /// Returns the last line of the kernel's log that has any of these words.
    pub fn logged(&self, words: &[&str]) -> Option<&str> {
        let mut lines = self.kernel.log.iter().flatten().map(String::as_str);
        lines.rfind(|line| words.iter().any(|word| line.contains(word)))
    }

    /// Returns whether the kernel is known to have been built without `CONFIG_` and this.
    pub fn built_without(&self, option: &str) -> bool {
        self.kernel.config.get(option).is_some_and(|value| value == "n")
    }
}
