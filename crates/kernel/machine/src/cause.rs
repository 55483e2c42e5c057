//! Why an event that is limited to user space counts nothing.

use ferf_diagnostic::Diagnostic;

/// The event is limited by the user's choice, or because ferf was `unprivileged`.
pub fn only_in_the_kernel(unprivileged: bool) -> Diagnostic {
    match unprivileged {
        true => Diagnostic::new(
            "it happens in the kernel, which this user may not watch",
            "run as root or with CAP_PERFMON, or `sysctl kernel.perf_event_paranoid=1`",
        ),
        false => {
            Diagnostic::new("it happens in the kernel", "include the kernel: leave out `:u` and --all-user")
        }
    }
}
