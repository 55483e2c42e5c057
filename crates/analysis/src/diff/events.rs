//! Which event of one recording is which of another.

use ferf_abi::attr::pmu;
use ferf_recording::Event;

/// For each of the baseline's events, the one of `others` that has its name, or else that counts the same thing.
pub fn counterparts(baseline: &[Event], others: &[Event]) -> Vec<Option<usize>> {
    let named_alike = |a: &Event, b: &Event| a.name == b.name;
    // A tracepoint's number changes with the kernel, and even with the boot.
    let count_alike = |a: &Event, b: &Event| {
        let what =
            |Event { attr, .. }: &Event| (attr.pmu, attr.config, attr.config1, attr.config2, attr.bp_type);
        a.attr.pmu != pmu::TRACEPOINT && what(a) == what(b)
    };
    let (mut found, mut taken) = (vec![None; baseline.len()], vec![false; others.len()]);
    for alike in [named_alike, count_alike] {
        for (found, event) in found.iter_mut().zip(baseline).filter(|(found, _)| found.is_none()) {
            *found = (0..others.len()).find(|&other| !taken[other] && alike(event, &others[other]));
            found.inspect(|&other| taken[other] = true);
        }
    }
    found
}
