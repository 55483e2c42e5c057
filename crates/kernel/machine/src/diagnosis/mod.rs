//! From facts and a failure to a cause and a fix. No I/O.

mod faults;
mod features;
mod hardware;
mod hypervisors;
mod memory;
mod permission;
mod resources;
mod tracers;
mod units;

pub use faults::Fault;
use ferf_abi::attr::{field, flag, pmu};
use ferf_abi::{Attr, registers};
use ferf_diagnostic::Diagnostic;
use rustix::io::Errno;

use crate::Facts;

/// A `Refusal` is a failed `perf_event_open`.
#[derive(Clone, Debug)]
pub struct Refusal<'a> {
    pub errno: Errno,
    pub attr: &'a Attr,
    /// It was for a CPU or a cgroup, and not for a task.
    pub cpu_wide: bool,
    pub in_cgroup: bool,
    /// It was for a task that ferf did not start.
    pub foreign: bool,
    /// It was to join a group.
    pub member: bool,
}

impl Facts {
    pub fn explain(&self, refusal: &Refusal) -> Diagnostic {
        let (attr, cause) = (refusal.attr, |what: &str, fix: &str| Diagnostic::new(what, fix));
        let hardware = matches!(attr.pmu, pmu::HARDWARE | pmu::HW_CACHE | pmu::RAW);
        let (samples, from_sysfs) = (attr.sample_period != 0, attr.pmu > pmu::BREAKPOINT);
        let branches = attr.samples(field::BRANCH_STACK);
        match refusal.errno {
            Errno::ACCESS | Errno::PERM | Errno::NOSYS => self.explain_denial(refusal),
            Errno::BUSY => self.explain_busy(),
            Errno::INVAL if attr.has(flag::FREQ) && attr.sample_period > self.limits.max_sample_rate => {
                self.explain_sample_rate(attr.sample_period)
            }
            Errno::NOENT | Errno::NODEV | Errno::NXIO | Errno::OPNOTSUPP
                if hardware && (self.core_pmu().is_none() || refusal.errno == Errno::NODEV) =>
            {
                match self.explain_no_pmu() {
                    cause if branches => cause.context("this machine has no PMU to record branches with"),
                    cause if samples => {
                        Diagnostic { fix: cause.fix.clone() + "; or use `-e cpu-clock`", ..cause }
                            .context("this machine has no hardware counter for it")
                    }
                    cause => cause,
                }
            }
            Errno::INVAL | Errno::OPNOTSUPP if branches && !hardware && !from_sysfs => cause(
                "only the CPU's own events come with branches, and this one is the kernel's",
                "sample `cycles`, or give this event the term `branch_type=no` or `call-graph=fp`",
            ),
            Errno::INVAL | Errno::OPNOTSUPP if branches => {
                self.explain_no_branch_stacks(attr.branch_sample_type)
            }
            Errno::INVAL | Errno::OPNOTSUPP if attr.sample_regs_intr & registers::VECTOR != 0 => cause(
                "only precise events of Intel's CPUs since Ice Lake come with XMM registers",
                "add `:p` to the event, or leave those out of -I",
            ),
            Errno::INVAL | Errno::OPNOTSUPP if hardware && attr.precise_ip() > 0 => {
                self.explain_imprecision()
            }
            Errno::NOSPC if attr.pmu == pmu::BREAKPOINT => cause(
                "the CPU's debug registers are all in use: x86 has four",
                "watch fewer addresses at a time",
            ),
            Errno::INVAL | Errno::OPNOTSUPP if attr.pmu == pmu::BREAKPOINT => cause(
                "the CPU cannot watch that address, length and access",
                "align the address to a length of 1, 2, 4 or 8; on x86, use `rw` for `r`, and `x` alone",
            ),
            Errno::INVAL if attr.pmu == pmu::RAW && attr.config & !0x700 == 0x8000 => cause(
                "the kernel counts a share of the slots only in a group that `slots` leads",
                "give each share once and without terms or `:X`, or use `stat --topdown`",
            ),
            Errno::INVAL if refusal.member => cause(
                "its group has more events than the PMU has counters, or events of two PMUs",
                "split the group, or let ferf do that with `{...}:W`",
            ),
            Errno::OPNOTSUPP if samples && (hardware || (from_sysfs && self.lacks_pmu_interrupt())) => {
                self.explain_no_sampling()
            }
            Errno::INVAL if from_sysfs && attr.samples(field::DATA_SRC) && self.has_pmu("ibs_op") => {
                self.explain_ibs_refusal()
            }
            Errno::INVAL | Errno::OPNOTSUPP if from_sysfs && samples => {
                cause("its PMU cannot sample it", "count it with `stat`, or put it in a group behind `:S`")
            }
            Errno::INVAL if from_sysfs && attr.has(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER) => cause(
                "its PMU cannot tell user space from the kernel",
                "count both, which needs root, CAP_PERFMON or `sysctl kernel.perf_event_paranoid=1`",
            ),
            Errno::INVAL if from_sysfs => {
                cause("its PMU has no event with those terms", "see `ferf list pmu`")
            }
            Errno::NOENT | Errno::INVAL | Errno::OPNOTSUPP if hardware => {
                cause("this CPU has no counter for it", "see `ferf list hw cache pmu` for what it has")
            }
            Errno::NOENT | Errno::BADF if refusal.in_cgroup => cause(
                "that is not a cgroup with the perf_event controller",
                "name a cgroup's directory; on cgroup2, enable any controller in the root's cgroup.subtree_control",
            ),
            Errno::NOENT => {
                cause("this kernel does not know the event", "use another event or a newer kernel")
            }
            errno => cause(
                &format!("perf_event_open failed: {errno}"),
                "`-vv` shows the attr, and `dmesg` may say what is wrong with it",
            ),
        }
    }
}
