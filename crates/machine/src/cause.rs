//! Why something does not work, and what to do.

use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cause {
    /// Names for scripts: one for each explanation that fits the facts. Empty for a mistake in what was asked.
    pub codes: Vec<&'static str>,
    pub what: String,
    /// The facts that show it.
    pub seen: String,
    pub fix: String,
}

impl Cause {
    pub fn new(what: impl Into<String>, fix: impl Into<String>) -> Cause {
        Cause { what: what.into(), fix: fix.into(), ..Cause::default() }
    }

    pub fn diagnosed(
        code: &'static str,
        what: impl Into<String>,
        seen: impl Into<String>,
        fix: impl Into<String>,
    ) -> Cause {
        Cause { codes: vec![code], seen: seen.into(), ..Cause::new(what, fix) }
    }

    /// For an event that is limited to user space, by the user's choice or because ferf was `unprivileged`.
    pub fn only_in_the_kernel(unprivileged: bool) -> Cause {
        match unprivileged {
            true => Cause::new(
                "it happens in the kernel, which this user may not watch",
                "run as root or with CAP_PERFMON, or `sysctl kernel.perf_event_paranoid=1`",
            ),
            false => {
                Cause::new("it happens in the kernel", "include the kernel: leave out `:u` and --all-user")
            }
        }
    }

    /// For two causes that the facts cannot tell apart.
    pub(crate) fn or(self, other: Cause) -> Cause {
        Cause {
            codes: [self.codes, other.codes].concat(),
            what: format!("{}, or {}", self.what, other.what),
            seen: if other.seen.is_empty() { self.seen } else { format!("{}; {}", self.seen, other.seen) },
            fix: format!("{}; or else {}", self.fix, other.fix),
        }
    }

    /// Says first what it is the cause of.
    pub fn of(self, effect: &str) -> Cause {
        Cause { what: format!("{effect}: {}", self.what), ..self }
    }
}

impl std::error::Error for Cause {}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seen = if self.seen.is_empty() { String::new() } else { format!("\n  seen: {}", self.seen) };
        write!(f, "{}{seen}\n   fix: {}", self.what, self.fix)
    }
}
