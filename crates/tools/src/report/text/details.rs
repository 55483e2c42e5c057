//! The names and widths of the columns for branches and memory accesses, and the notes of a branch history.

use Detail::*;
use End::{Source, Target};
use Span::{Global, Local};
use ferf_abi::branch::Branch;
use ferf_profile::{Detail, End, Span};
use ferf_samples::Passages;

/// Each with its name as a key, its title, and the room that perf keeps for it.
pub const DETAILS: &[(Detail, &str, &str, usize)] = &[
    (Weight(Local), "local_weight", "Local Weight", 12),
    (Weight(Global), "weight", "Weight", 12),
    (Transaction, "transaction", "Transaction", 27),
    (CodePageSize, "code_page_size", "Code Page Size", 0),
    (InstructionLatency(Local), "local_ins_lat", "Local INSTR Latency", 0),
    (InstructionLatency(Global), "ins_lat", "INSTR Latency", 0),
    (StageCycles(Local), "local_p_stage_cyc", "Local Pipeline Stage Cycle", 0),
    (StageCycles(Global), "p_stage_cyc", "Pipeline Stage Cycle", 0),
    (Address, "addr", "Address", 18),
    (BranchObject(Source), "dso_from", "Source Shared Object", 0),
    (BranchObject(Target), "dso_to", "Target Shared Object", 0),
    (BranchSymbol(Source), "symbol_from", "Source Symbol", 0),
    (BranchSymbol(Target), "symbol_to", "Target Symbol", 0),
    (Mispredicted, "mispredict", "Branch Mispredicted", 0),
    (Aborted, "abort", "Transaction abort", 0),
    (InTransaction, "in_tx", "Branch in transaction", 0),
    (Cycles, "cycles", "Basic Block Cycles", 0),
    (BranchLine(Source), "srcline_from", "From Source:Line", 0),
    (BranchLine(Target), "srcline_to", "To Source:Line", 0),
    (BranchAddress(Source), "addr_from", "Source Address", 0),
    (BranchAddress(Target), "addr_to", "Target Address", 0),
    (DataSymbol, "symbol_daddr", "Data Symbol", 0),
    (CodeSymbol, "symbol_iaddr", "Code Symbol", 0),
    (DataObject, "dso_daddr", "Data Object", 16),
    (Locked, "locked", "Locked", 0),
    (Tlb, "tlb", "TLB access", 22),
    (Level, "mem", "Memory access", 39),
    (Snoop, "snoop", "Snoop", 12),
    (CacheLine, "dcacheline", "Data Cacheline", 0),
    (PhysicalAddress, "phys_daddr", "Data Physical Address", 0),
    (DataPageSize, "data_page_size", "Data Page Size", 22),
    (Blocked, "blocked", "Blocked", 10),
    (Exact, "exact", "Exact", 0),
];

/// Its name, title and room.
pub(super) fn about(detail: Detail) -> (&'static str, &'static str, usize) {
    let known = DETAILS.iter().find(|(known, ..)| *known == detail);
    known.map_or(("", "", 0), |&(_, name, title, room)| (name, title, room))
}

/// The title of its column. What a CPU puts into the second and the third latency depends on its architecture.
pub(super) fn title(detail: Detail, arch: &str) -> &'static str {
    match (detail, arch) {
        (StageCycles(Local), "x86_64" | "i686") => "Local Retire Latency",
        (StageCycles(Global), "x86_64" | "i686") => "Retire Latency",
        (InstructionLatency(Local), "ppc64" | "ppc64le") => "Finish Cyc",
        (InstructionLatency(Global), "ppc64" | "ppc64le") => "Global Finish_cyc",
        (StageCycles(Local), "ppc64" | "ppc64le") => "Dispatch Cyc",
        (StageCycles(Global), "ppc64" | "ppc64le") => "Global Dispatch_cyc",
        _ => about(detail).1,
    }
}

/// What follows a frame that is an end of a branch, with a space before it.
pub fn note(passages: &Passages) -> String {
    let Passages {
        count: count @ 1..,
        mispredicted,
        aborted,
        kinds,
        reach,
        cycles,
        loops,
        rounds,
        round_cycles,
    } = *passages
    else {
        return String::new();
    };
    let reaches = |marks: [(u8, &'static str); 2]| {
        marks.into_iter().filter(|(bit, _)| reach & bit != 0).map(|(_, word)| word)
    };
    let kinds =
        (usize::from(Branch::CONDITIONAL) + 1..Branch::KINDS.len()).filter(|kind| kinds >> kind & 1 != 0);
    let mut words: Vec<String> = reaches([(Passages::FORWARD, "COND_FWD"), (Passages::BACKWARD, "COND_BWD")])
        .chain(kinds.map(|kind| Branch::KINDS[kind]))
        .chain(reaches([(Passages::LEAVES_4K, "CROSS_4K"), (Passages::LEAVES_2M, "CROSS_2M")]))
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
