//! Which clock stamps the samples if the user has named none.

use ferf_abi::attr::pmu;
use ferf_events::Rate;
use ferf_machine::kernel_version;

use crate::Options;

/// Returns whether samples can lie in any code, and not only at the kernel's tracepoints.
pub(crate) fn samples_code(options: &Options) -> bool {
    let is_anywhere = |event: &ferf_events::Event| {
        let is_trace = event.attr.pmu == pmu::TRACEPOINT || event.attr.is_bpf_output();
        !is_trace || options.sampling.call_graph.is_some() || event.overrides.call_graph.flatten().is_some()
    };
    options.events.events.iter().any(is_anywhere)
}

/// JITs stamp their dumps with the monotonic clock, and the recorder can read that to time a map's lines. The kernel's own
/// clock stays where another has a price, or no use.
pub(crate) fn usual(options: &Options) -> Option<i32> {
    // A hardware trace counts in ticks of the kernel's clock. With another, Intel's precise samples at a fixed period
    // each need an interrupt of their own.
    let needs_own = |event: &ferf_events::Event| {
        let is_fixed = matches!(event.overrides.rate.unwrap_or(options.sampling.rate), Rate::Period(_));
        event.tracer.is_some() || (is_fixed && (event.max_precise || event.attr.precise_ip() > 0))
    };
    let has_clocks = kernel_version(&rustix::system::uname().release().to_string_lossy()) >= [4, 1, 0];
    (has_clocks && samples_code(options) && !options.events.events.iter().any(needs_own))
        .then_some(libc::CLOCK_MONOTONIC)
}
