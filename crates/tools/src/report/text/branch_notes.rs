//! What a call graph says of the branches in it.

use ferf_abi::branch::Branch;
use ferf_samples::BranchStats;

/// Returns what follows a frame that is an end of a branch, with a space before it.
pub fn note(branch_stats: &BranchStats) -> String {
    let BranchStats {
        count: count @ 1..,
        mispredicted,
        aborted,
        kinds,
        reach,
        cycles,
        loops,
        rounds,
        round_cycles,
    } = *branch_stats
    else {
        return String::new();
    };
    let reaches = |marks: [(u8, &'static str); 2]| {
        marks.into_iter().filter(|(bit, _)| reach & bit != 0).map(|(_, word)| word)
    };
    let kinds =
        (usize::from(Branch::CONDITIONAL) + 1..Branch::KINDS.len()).filter(|kind| kinds >> kind & 1 != 0);
    let mut words: Vec<String> =
        reaches([(BranchStats::FORWARD, "COND_FWD"), (BranchStats::BACKWARD, "COND_BWD")])
            .chain(kinds.map(|kind| Branch::KINDS[kind]))
            .chain(reaches([(BranchStats::LEAVES_4K, "CROSS_4K"), (BranchStats::LEAVES_2M, "CROSS_2M")]))
            .map(str::to_owned)
            .collect();
    let share = |part: u64| 100.0 * part as f64 / count as f64;
    words.extend((mispredicted > 0).then(|| format!("predicted:{:.1}%", share(count - mispredicted))));
    words.extend((aborted > 0).then(|| format!("abort:{:.1}%", share(aborted))));
    words.extend((cycles >= count).then(|| format!("cycles:{}", cycles / count)));
    words.extend((loops > 0).then(|| format!("iter:{}", rounds / loops)));
    words.extend((round_cycles > 0).then(|| format!("avg_cycles:{}", round_cycles / rounds)));
    if words.is_empty() { String::new() } else { format!(" ({})", words.join(" ")) }
}
