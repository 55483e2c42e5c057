//! Which clock stamps the samples if the user has named none.

use ferf_abi::attr::{pmu, software};
use ferf_events::Rate;

use crate::Options;

/// Whether samples can lie in any code, and not only at the kernel's tracepoints.
pub(crate) fn samples_code(options: &Options) -> bool {
    let is_anywhere = |event: &ferf_events::Event| {
        let is_trace = event.attr.pmu == pmu::TRACEPOINT
            || (event.attr.pmu, event.attr.config) == (pmu::SOFTWARE, software::BPF_OUTPUT);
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
        event.tracer.is_some() || (is_fixed && (event.most_precise || event.attr.precise_ip() > 0))
    };
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let mut version =
        release.split(|digit: char| !digit.is_ascii_digit()).map(|part| part.parse::<u32>().ok());
    let has_clocks = (version.next().flatten(), version.next().flatten()) >= (Some(4), Some(1));
    (has_clocks && samples_code(options) && !options.events.events.iter().any(needs_own))
        .then_some(libc::CLOCK_MONOTONIC)
}
