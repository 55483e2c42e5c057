//! Events that are opened and closed again, and never enabled.

use ferf_abi::Attr;
use ferf_abi::attr::{branch, field, flag, pmu, software};
use ferf_diagnostic::Diagnostic;
use ferf_machine::{Fault, Machine, Refusal};
use rustix::io::Errno;

pub(crate) struct Trial {
    /// It is the trial's key in a saved report.
    pub name: &'static str,
    attr: fn() -> Attr,
    cpu_wide: bool,
}

fn in_user_space(pmu: u32, config: u64) -> Attr {
    Attr { flags: flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV, ..Attr::new(pmu, config) }
}

fn cycles() -> Attr {
    in_user_space(pmu::HARDWARE, 0)
}

fn sampled() -> Attr {
    Attr { sample_period: 1_000_003, sample_type: field::IP, ..cycles() }
}

fn precise() -> Attr {
    let mut attr = sampled();
    attr.set_precise_ip(1);
    attr
}

fn with_branches() -> Attr {
    Attr {
        sample_type: field::IP | field::BRANCH_STACK,
        branch_sample_type: branch::USER | branch::ANY,
        ..sampled()
    }
}

const fn on_a_task(name: &'static str, attr: fn() -> Attr) -> Trial {
    Trial { name, attr, cpu_wide: false }
}

pub(crate) const SOFTWARE: Trial =
    on_a_task("software", || in_user_space(pmu::SOFTWARE, software::TASK_CLOCK));
pub(crate) const KERNEL: Trial = on_a_task("kernel", || Attr::new(pmu::SOFTWARE, software::TASK_CLOCK));
pub(crate) const WHOLE_CPU: Trial =
    Trial { name: "whole_cpu", attr: || Attr::new(pmu::SOFTWARE, software::CPU_CLOCK), cpu_wide: true };
pub(crate) const COUNTING: Trial = on_a_task("counting", cycles);
pub(crate) const SAMPLING: Trial = on_a_task("sampling", sampled);
pub(crate) const PRECISE: Trial = on_a_task("precise", precise);
pub(crate) const BRANCHES: Trial = on_a_task("branch_stacks", with_branches);

pub(crate) const TRIALS: [Trial; 7] = [SOFTWARE, KERNEL, WHOLE_CPU, COUNTING, SAMPLING, PRECISE, BRANCHES];

impl Trial {
    fn danger<'a>(&self, faults: &'a [Fault]) -> Option<&'a Fault> {
        faults.iter().find(|fault| fault.dangerous && (fault.touches)(&(self.attr)(), ""))
    }

    /// Returns the errno, or 0. What is known to be dangerous is not even opened.
    pub fn attempt(&self, machine: &Machine, faults: &[Fault]) -> Option<i32> {
        let cpu =
            self.cpu_wide.then(|| machine.online_cpus().and_then(|cpus| cpus.first().copied()).unwrap_or(0));
        self.danger(faults)
            .is_none()
            .then(|| ferf_capture::try_open(&(self.attr)(), cpu).map_or_else(Errno::raw_os_error, |()| 0))
    }

    /// Returns why it cannot be had, if it cannot.
    pub fn obstacle(
        &self,
        facts: &ferf_machine::Facts,
        errnos: &std::collections::BTreeMap<String, i32>,
    ) -> Option<Diagnostic> {
        if let Some(fault) = self.danger(&facts.faults()) {
            return Some(fault.cause.clone());
        }
        let errno = match errnos.get(self.name) {
            Some(0) => return None,
            Some(&errno @ 1..4096) => Errno::from_raw_os_error(errno),
            _ => {
                return Some(Diagnostic::diagnosed(
                    "not-tried",
                    "it is not known",
                    "the facts hold no trial of it",
                    "save them again with this ferf",
                ));
            }
        };
        let refusal = Refusal {
            errno,
            attr: &(self.attr)(),
            cpu_wide: self.cpu_wide,
            in_cgroup: false,
            foreign: false,
            member: false,
        };
        Some(facts.explain(&refusal))
    }
}
