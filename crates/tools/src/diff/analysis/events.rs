//! Which event of one recording is which of another.

use std::hash::Hash;

use ferf_abi::attr::pmu;
use ferf_recording::Event;
use foldhash::HashMap;

/// Returns, for each of the baseline's events, the one of `others` that has its name, or else that counts the same
/// thing.
pub fn counterparts(baseline: &[Event], others: &[Event]) -> Vec<Option<usize>> {
    let (mut found, mut taken) = (vec![None; baseline.len()], vec![false; others.len()]);
    pair_by((baseline, &mut found), (others, &mut taken), |event| Some(&event.name));
    // A tracepoint's number changes with the kernel, and even with the boot.
    pair_by((baseline, &mut found), (others, &mut taken), |Event { attr, .. }| {
        (attr.pmu != pmu::TRACEPOINT).then_some((
            attr.pmu,
            attr.config,
            attr.config1,
            attr.config2,
            attr.bp_type,
        ))
    });
    found
}

/// Gives each event that has no counterpart yet the first free one with the same key.
fn pair_by<'a, K: Hash + Eq>(
    (baseline, found): (&'a [Event], &mut [Option<usize>]),
    (others, taken): (&'a [Event], &mut [bool]),
    key: impl Fn(&'a Event) -> Option<K>,
) {
    let mut free = HashMap::<K, Vec<usize>>::default();
    for (key, other) in (0..others.len())
        .rev()
        .filter(|&other| !taken[other])
        .filter_map(|other| Some((key(&others[other])?, other)))
    {
        free.entry(key).or_default().push(other);
    }
    for (found, event) in found.iter_mut().zip(baseline).filter(|(found, _)| found.is_none()) {
        *found = key(event).and_then(|key| free.get_mut(&key)?.pop());
        if let Some(other) = *found {
            taken[other] = true;
        }
    }
}
