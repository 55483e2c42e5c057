//! Limits that run out: counters, locked memory, open files and the sample rate.

use ferf_diagnostic::Diagnostic;

use crate::Facts;

impl Facts {
    pub fn explain_watchdog(&self) -> Option<Diagnostic> {
        let holds = self.kernel.nmi_watchdog
            && self.core_pmu().is_some()
            && !self.built_without("HARDLOCKUP_DETECTOR_PERF");
        holds.then(|| {
            Diagnostic::diagnosed(
                "nmi-watchdog",
                "the NMI watchdog holds a counter",
                "kernel.nmi_watchdog is 1",
                "`sysctl kernel.nmi_watchdog=0`",
            )
        })
    }

    /// The kernel does not say which events they have.
    pub fn explain_holders(&self) -> Option<Diagnostic> {
        const MAX_NAMED: usize = 5;
        let named = self.holders[..self.holders.len().min(MAX_NAMED)].join(", ");
        let what = format!(
            "counters may be held by {named}{}",
            if self.holders.len() > MAX_NAMED { " and others" } else { "" }
        );
        (!named.is_empty()).then(|| {
            Diagnostic::diagnosed(
                "counters-held",
                what,
                "they have perf events open",
                "stop those programs while measuring",
            )
        })
    }

    pub(super) fn explain_busy(&self) -> Diagnostic {
        let unseen = Diagnostic::diagnosed(
            "counters-held",
            "another program or a virtual machine has the PMU to itself",
            "the kernel answers EBUSY",
            "stop it: `ferf doctor` as root names programs with events open",
        );
        self.explain_holders().unwrap_or(unseen)
    }

    /// Returns why an event that was enabled never had a counter.
    pub fn explain_unscheduled(&self, grouped: bool) -> Diagnostic {
        let own = Diagnostic::new(
            format!(
                "other events held the counters{} for the whole run",
                if grouped { " that the group needs" } else { "" }
            ),
            format!(
                "{}count fewer events, or run for longer",
                if grouped { "split the group, " } else { "" }
            ),
        );
        let watchdog = self.explain_watchdog().filter(|_| grouped).map(|cause| Diagnostic {
            what: format!("{}, and the group needs them all", cause.what),
            fix: format!("split the group, or {}", cause.fix),
            ..cause
        });
        let likeliest = watchdog.unwrap_or(own);
        self.explain_holders().into_iter().fold(likeliest, Diagnostic::or)
    }

    /// Returns the largest ring that this user can have on every CPU, unless there is no limit.
    pub fn largest_ring_kb(&self) -> Option<u64> {
        let unlimited = self.user.has("CAP_IPC_LOCK") || self.limits.paranoid.is_some_and(|level| level < 0);
        let share = self.user.locked_kb.filter(|_| !unlimited)? / self.cpu.online.max(1) as u64;
        // A ring is a power of two of pages, and one more for its header.
        Some(
            self.limits
                .mlock_kb
                .saturating_add(share)
                .saturating_sub(4)
                .checked_ilog2()
                .map_or(0, |power| 1 << power),
        )
    }

    /// A user's rings together count against the limit, so it can be reached by a smaller one too.
    pub fn explain_locked_memory(&self, wanted_kb: u64) -> Diagnostic {
        let Some(largest) = self.largest_ring_kb() else {
            return Diagnostic::new("the kernel has no memory for it", "use a smaller -m");
        };
        let others =
            if wanted_kb <= largest { ", and this user's other rings have used that up" } else { "" };
        Diagnostic::diagnosed(
            "locked-memory",
            format!("this user may lock a ring of {largest} KiB for each CPU{others}"),
            format!(
                "kernel.perf_event_mlock_kb is {}, and `ulimit -l` is {}",
                self.limits.mlock_kb,
                self.user.locked_kb.unwrap_or(0)
            ),
            format!(
                "use a smaller -m, raise `ulimit -l`, or `sysctl kernel.perf_event_mlock_kb={}`",
                wanted_kb.max(self.limits.mlock_kb.saturating_mul(u64::from(wanted_kb <= largest) * 2)) + 4
            ),
        )
    }

    /// Returns the open files that so many events need, with the standard streams, pipes, outputs and the like.
    pub fn files_for(events: usize) -> usize {
        events.saturating_add(32)
    }

    pub fn explain_open_files(&self, events: usize) -> Diagnostic {
        let needed = Self::files_for(events);
        Diagnostic::diagnosed(
            "open-files",
            format!("this needs {needed} open files, one for each event on each CPU or thread"),
            format!("the hard limit of `ulimit -n` is {}", self.user.open_files.unwrap_or(u64::MAX)),
            format!("as root, `ulimit -n {needed}`; or watch fewer events or threads"),
        )
    }

    pub fn explain_sample_rate(&self, wanted: u64) -> Diagnostic {
        let max = self.limits.max_sample_rate;
        let lowered = self.logged(&["perf: interrupt took"]);
        let why =
            if lowered.is_some() { ", having lowered that itself because samples took too long" } else { "" };
        Diagnostic::diagnosed(
            "sample-rate",
            format!("the kernel allows {max} samples a second{why}"),
            lowered.map_or(format!("kernel.perf_event_max_sample_rate is {max}"), |line| {
                format!("its log says `{line}`")
            }),
            format!("use `-F max`, or `sysctl kernel.perf_event_max_sample_rate={wanted}`"),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_that_never_ran_blames_the_watchdog_only_if_that_is_on() {
        let blamed = |on, grouped| {
            let mut facts = Facts { core_pmus: vec!["cpu".to_owned()], ..Facts::default() };
            facts.kernel.nmi_watchdog = on;
            facts.explain_unscheduled(grouped).fix.contains("nmi_watchdog=0")
        };
        assert_eq!([blamed(true, true), blamed(false, true), blamed(true, false)], [true, false, false]);
    }
}
