//! Why the kernel says no to this user.

use ferf_abi::attr::{field, flag, pmu};
use ferf_diagnostic::Diagnostic;
use rustix::io::Errno;

use super::Refusal;
use crate::Facts;

impl Facts {
    pub(super) fn explain_denial(&self, refusal: &Refusal) -> Diagnostic {
        let (attr, user) = (refusal.attr, &self.user);
        let payloads = attr.pmu == pmu::TRACEPOINT && attr.samples(field::RAW);
        let allowed = match () {
            _ if payloads && refusal.errno == Errno::PERM => -1,
            _ if refusal.cpu_wide => 0,
            _ if attr.has(flag::EXCLUDE_KERNEL) => 2,
            _ => 1,
        };
        let seccomp = || {
            Diagnostic::diagnosed(
                "seccomp",
                "a seccomp filter forbids perf_event_open",
                "`Seccomp: 2` in /proc/self/status",
                "start the container with `--cap-add PERFMON`, or allow the call in its profile or in systemd's SystemCallFilter",
            )
        };
        let module = || {
            Diagnostic::diagnosed(
                "security-module",
                "a security module forbids it",
                "",
                "look for a denial in the audit log, and allow `perf_event` in the policy",
            )
        };
        match (refusal.errno, self.limits.paranoid) {
            (Errno::NOSYS, Some(_)) if user.seccomp => seccomp(),
            (Errno::NOSYS, _) => {
                self.explain_unbuilt("perf events", "PERF_EVENTS", "the system call does not exist")
            }
            (Errno::PERM, _) if attr.samples(field::REGS_INTR) && self.is_confidential() => {
                self.explain_lockdown()
            }
            // The kernel's own answer for a task's or a CPU's event is EACCES.
            (Errno::PERM, _) if user.seccomp && !payloads => seccomp(),
            _ => match self.explain_paranoia(allowed) {
                Some(cause) if user.seccomp && refusal.errno == Errno::PERM => cause.or(seccomp()),
                Some(cause) => cause,
                None if refusal.foreign && !user.has("CAP_SYS_PTRACE") && !user.may_monitor() => {
                    Diagnostic::diagnosed(
                        "foreign-task",
                        "permission denied: the task is another user's, or has changed its id",
                        self.privileges(),
                        "run as root or with CAP_PERFMON",
                    )
                }
                None if user.seccomp => seccomp().or(module()),
                None => Diagnostic {
                    seen: format!("{}, and the kernel said: {}", self.privileges(), refusal.errno),
                    ..module()
                },
            },
        }
    }

    pub(super) fn privileges(&self) -> String {
        let who = match (self.user.root, self.user.user_namespace) {
            (true, true) => "root only in a user namespace",
            (true, false) => "root",
            (false, _) => "not root",
        };
        let held = ["CAP_PERFMON", "CAP_SYS_ADMIN"]
            .into_iter()
            .filter(|name| self.user.has(name))
            .collect::<Vec<_>>();
        format!(
            "{who}, with {}",
            if held.is_empty() {
                "neither CAP_PERFMON nor CAP_SYS_ADMIN".to_owned()
            } else {
                held.join(" and ")
            }
        )
    }

    /// Returns whether `perf_event_paranoid` forbids this user what it allows up to the level `allowed`.
    pub fn explain_paranoia(&self, allowed: i32) -> Option<Diagnostic> {
        let level = self.limits.paranoid.filter(|&level| level > allowed)?;
        // The levels above 2 are Debian's and Ubuntu's, whose patch predates CAP_PERFMON.
        if self.user.has("CAP_SYS_ADMIN") || (self.user.may_monitor() && level <= 2) {
            return None;
        }
        let setting = format!(
            "`sysctl kernel.perf_event_paranoid={}`",
            if self.user.may_monitor() { 2 } else { allowed }
        );
        let capability =
            if level > 2 || self.kernel.version() < [5, 8, 0] { "CAP_SYS_ADMIN" } else { "CAP_PERFMON" };
        let seen = format!("kernel.perf_event_paranoid is {level}; {}", self.privileges());
        if self.user.root {
            let fix = match self.user.user_namespace {
                true => format!("run outside the namespace, or on the host {setting}"),
                false => format!(
                    "start the container with `--cap-add {}`, or on the host {setting}",
                    &capability[4..]
                ),
            };
            return Some(Diagnostic::diagnosed(
                "no-capability",
                format!("permission denied, because this root lacks {capability}"),
                seen,
                fix,
            ));
        }
        let meaning = match level {
            3.. => "on Debian's and Ubuntu's kernels forbids every event",
            2 if allowed == 1 => "allows only user space",
            1.. if allowed == 0 => "allows only one's own tasks",
            _ => "hides tracepoints' payloads",
        };
        let what =
            format!("permission denied, because kernel.perf_event_paranoid is {level}, which {meaning}");
        Some(Diagnostic::diagnosed(
            "paranoid",
            what,
            seen,
            format!("run as root or with {capability}, or {setting}"),
        ))
    }

    pub fn is_confidential(&self) -> bool {
        self.kernel.lockdown.as_deref() == Some("confidentiality")
    }

    pub fn explain_lockdown(&self) -> Diagnostic {
        Diagnostic::diagnosed(
            "lockdown",
            "the kernel is locked down, which keeps its memory from root too",
            "/sys/kernel/security/lockdown is at `confidentiality`",
            "boot with `lockdown=integrity` or without `lockdown=`; where Secure Boot implies it, turn that off",
        )
    }
}
