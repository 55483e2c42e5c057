//! Why tracepoints, probes, BPF, energy counters or the kernel's symbols are out of reach. `None` says they are not.

use ferf_diagnostic::Diagnostic;

use crate::facts::Symbols;
use crate::{Facts, NoTracefs};

impl Facts {
    pub(super) fn explain_unbuilt(&self, feature: &str, option: &str, seen: &str) -> Diagnostic {
        let seen =
            if self.built_without(option) { format!("CONFIG_{option} is not set") } else { seen.to_owned() };
        Diagnostic::diagnosed(
            "not-built",
            format!("this kernel has no {feature}"),
            seen,
            format!("use a kernel with CONFIG_{option}"),
        )
    }

    pub fn explain_tracefs(&self, why: &NoTracefs) -> Diagnostic {
        match why {
            NoTracefs::Absent => {
                self.explain_unbuilt("tracepoints", "EVENT_TRACING", "/proc/filesystems has no tracefs")
            }
            NoTracefs::Empty if self.is_confidential() => self.explain_lockdown(),
            NoTracefs::Unreadable(_) if self.is_confidential() && self.user.root => self.explain_lockdown(),
            NoTracefs::Empty => {
                // A container does not see /sys/kernel/security.
                let lockdown = Diagnostic { seen: String::new(), ..self.explain_lockdown() };
                self.explain_unbuilt("tracepoints", "EVENT_TRACING", "tracefs has no `events`").or(lockdown)
            }
            NoTracefs::Unreadable(path) => Diagnostic::diagnosed(
                "tracefs-unreadable",
                format!("no permission to read the tracepoints in {path}"),
                self.privileges(),
                format!("run as root, or `mount -o remount,mode=750,gid=GROUP {path}`"),
            ),
            NoTracefs::Unmounted => Diagnostic::diagnosed(
                "tracefs-unmounted",
                "tracefs, which lists the tracepoints, is not mounted",
                "/proc/mounts has none, and this user cannot make one",
                "as root, `mount -t tracefs tracefs /sys/kernel/tracing`; for a container, bind the host's",
            ),
        }
    }

    /// Explains what takes a capability whatever `perf_event_paranoid` is.
    fn explain_capability(&self, what: &str, capable: bool, needed: &str) -> Option<Diagnostic> {
        let fix = if self.user.root {
            format!("start the container with {needed}, outside a user namespace")
        } else {
            format!("run as root, or with {needed}")
        };
        (!capable).then(|| {
            Diagnostic::diagnosed("no-capability", format!("{what} takes {needed}"), self.privileges(), fix)
        })
    }

    /// `pmu` is `kprobe` or `uprobe`.
    pub fn explain_probes(&self, pmu: &str) -> Option<Diagnostic> {
        let option = format!("{}_EVENTS", pmu.to_uppercase());
        // The PMUs came with Linux 4.17. Before that, only the configuration can tell.
        let built = if self.kernel.version() >= [4, 17, 0] { self.has_pmu(pmu) } else { true };
        match () {
            _ if !built => Some(self.explain_unbuilt(
                &format!("{pmu}s"),
                &option,
                &format!("no `{pmu}` under /sys/bus/event_source/devices"),
            )),
            _ if pmu == "kprobe" && self.is_confidential() => Some(self.explain_lockdown()),
            _ => self.explain_capability("setting a probe", self.user.may_monitor(), "CAP_PERFMON"),
        }
    }

    pub fn explain_bpf(&self) -> Option<Diagnostic> {
        let capable =
            self.user.has("CAP_SYS_ADMIN") || (self.user.has("CAP_BPF") && self.user.has("CAP_PERFMON"));
        match () {
            _ if self.kernel.bpf == Some(false) => {
                Some(self.explain_unbuilt("BPF", "BPF_SYSCALL", "no kernel.unprivileged_bpf_disabled"))
            }
            _ if self.built_without("BPF_EVENTS") => {
                Some(self.explain_unbuilt("BPF programs for events", "BPF_EVENTS", ""))
            }
            _ if self.is_confidential() => Some(self.explain_lockdown()),
            _ => self.explain_capability("loading a tracing program", capable, "CAP_BPF and CAP_PERFMON"),
        }
    }

    pub fn explain_no_energy(&self) -> Option<Diagnostic> {
        const OPTION: &str = "PERF_EVENTS_INTEL_RAPL";
        let seen = match self.has_empty_power_pmu {
            true => "no events in /sys/bus/event_source/devices/power/events",
            false => "no `power` under /sys/bus/event_source/devices",
        };
        let lacking =
            |what| Diagnostic::diagnosed("no-rapl", what, seen, "measure with a meter, or through hwmon");
        let unloaded = Diagnostic::diagnosed(
            "rapl-not-loaded",
            "the RAPL driver is not loaded",
            seen,
            "as root, `modprobe rapl`",
        );
        Some(
            match self.explain_virtual("vm-no-energy", "energy counter", seen, Some("measure on the host")) {
                _ if self.has_pmu("power") && !self.has_empty_power_pmu => return None,
                Some(cause) => cause,
                None if self.has_empty_power_pmu => {
                    lacking("this CPU has no RAPL domain that the kernel can count")
                }
                None if !self.is_x86() => lacking("only x86 CPUs have RAPL's energy counters"),
                None if self.built_without(OPTION) => self.explain_unbuilt("driver for RAPL", OPTION, seen),
                None => {
                    let lacking = Diagnostic {
                        seen: String::new(),
                        ..lacking("this CPU has no RAPL that the kernel knows")
                    };
                    if self.kernel.config.get(OPTION).is_some_and(|value| value == "y") {
                        Diagnostic { seen: seen.to_owned(), ..lacking }
                    } else {
                        unloaded.or(lacking)
                    }
                }
            },
        )
    }

    pub fn explain_kernel_symbols(&self, symbols: Symbols) -> Option<Diagnostic> {
        const WHAT: &str = "the kernel hides its addresses from this user";
        let (restrict, level) = (self.kernel.kptr_restrict, self.limits.paranoid.unwrap_or(2));
        let seen = |setting: &str, value: i64| {
            format!("/proc/kallsyms shows zeros, and kernel.{setting} is {value}")
        };
        // Without CAP_SYSLOG, both settings must allow it.
        let for_anyone = match level {
            2.. => "`sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`",
            _ => "`sysctl kernel.kptr_restrict=0`",
        };
        Some(match (symbols, restrict) {
            (Symbols::Visible, _) => return None,
            (Symbols::Absent, _) => {
                self.explain_unbuilt("list of its symbols", "KALLSYMS", "there is no /proc/kallsyms")
            }
            (_, 2..) => Diagnostic::diagnosed(
                "kptr-restrict",
                WHAT,
                seen("kptr_restrict", restrict.into()),
                if self.user.has("CAP_SYSLOG") { "`sysctl kernel.kptr_restrict=1`" } else { for_anyone },
            ),
            (_, 1) => Diagnostic::diagnosed(
                "kptr-restrict",
                WHAT,
                seen("kptr_restrict", 1),
                format!("run as root or with CAP_SYSLOG, or {for_anyone}"),
            ),
            (_, 0) => Diagnostic::diagnosed(
                "paranoid",
                WHAT,
                seen("perf_event_paranoid", level.into()),
                "run as root or with CAP_SYSLOG, or `sysctl kernel.perf_event_paranoid=1`",
            ),
        })
    }

    /// Returns why there is no PMU of this name, if that is more than a slip.
    pub fn explain_missing_pmu(&self, name: &str) -> Option<Diagnostic> {
        match name {
            "power" => self.explain_no_energy(),
            "intel_cqm" => Some(Facts::explain_cqm()),
            "cstate_core" | "cstate_pkg" | "amd_l3" | "amd_df" => Some(self.explain_missing_unit(name)),
            _ if name == "cpu" || name.starts_with("armv") => {
                self.core_pmu().is_none().then(|| self.explain_no_pmu())
            }
            _ => crate::Tracer::named(name).map(|tracer| self.explain_no_tracer(tracer)),
        }
    }
}
