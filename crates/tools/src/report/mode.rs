//! Whether rows count samples, their branches, or the cost of their memory accesses.

use ferf_abi::attr::{branch, field, flag};
use ferf_profile::columns::{Needs, Topic};
use ferf_profile::{Key, Mode};
use ferf_recording::Metadata;

use super::Flags;
use crate::shared::failure::{Failure, Result, failure, usage};

const MEMORY_KEYS: &str = "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat,local_p_stage_cyc";

/// Returns the keys where `--sort` names none, if they are not the usual ones.
pub fn default_keys(flags: &Flags, mode: Mode, metadata: &Metadata) -> Option<&'static str> {
    match mode {
        Mode::Branches => Some("comm,dso_from,symbol_from,symbol_to,cycles"),
        Mode::Memory if matches!(metadata.arch(), "x86_64" | "i686" | "ppc64" | "ppc64le") => {
            Some(MEMORY_KEYS)
        }
        Mode::Memory => MEMORY_KEYS.strip_suffix(",local_p_stage_cyc"),
        Mode::Samples => flags.branch_history.then_some("srcline,symbol,dso"),
    }
}

/// Returns what the heading of a table of memory accesses says that it is sorted by. perf also names a key there that
/// it has a column for only on x86 and PowerPC.
pub fn sort_order(flags: &Flags) -> String {
    let usual = MEMORY_KEYS.to_owned();
    match flags.typed_sort().map(|sort| sort.text).or(flags.configured_sort().map(|setting| setting.text())) {
        Some(added) if added.starts_with('+') => format!("{usual},{}", &added[1..]),
        typed => typed.unwrap_or(usual),
    }
}

/// Returns what the flags and `keys` say, if they say anything.
pub fn asked(flags: &Flags, keys: &[Key], history: bool) -> Result<Option<Mode>> {
    let by_branch = keys.iter().any(|key| key.descriptor().topic == Topic::Branches);
    let (branches, memory) = (flags.branch_stack, flags.mem_mode);
    if by_branch && (branches == Some(false) || memory || history) {
        return Err(usage!("a key of branches needs a row for each branch")
            .fix("leave out that key, or --no-branch-stack, --mem-mode and --branch-history"));
    }
    let branches = branches.or(flags.total_cycles.then_some(true));
    Ok(match (branches, memory) {
        (Some(true), true) => {
            return Err(usage!("branch and mem mode incompatible").fix("give only one of -b and --mem-mode"));
        }
        (_, true) => Some(Mode::Memory),
        _ if history || branches == Some(false) => Some(Mode::Samples),
        _ => (by_branch || branches.is_some()).then_some(Mode::Branches),
    })
}

/// As in perf, a recording of branches is shown by branch. That has no place for call chains, so asking for those
/// keeps to samples, and so does JSON, whose members do not depend on the recording.
pub fn of_recording(flags: &Flags, metadata: &Metadata) -> Mode {
    let mut attrs = metadata.events.iter().map(|event| &event.attr);
    let has_branches = attrs
        .any(|attr| attr.samples(field::BRANCH_STACK) && attr.branch_sample_type & branch::CALL_STACK == 0);
    let by_sample = (flags.call_graph.is_typed && flags.graph().resolve(None).is_some())
        || flags.ignore_callees.is_some()
        || flags.latency
        || flags.inverted
        || flags.children == Some(true)
        || flags.parent.is_some()
        || flags.exclude_other
        || flags.json;
    if has_branches && !by_sample { Mode::Branches } else { Mode::Samples }
}

/// Refuses what the recording has no data for.
pub fn check(metadata: &Metadata, mode: Mode, keys: &[Key], history: bool) -> Result<()> {
    let lacks = |field| !metadata.events.iter().any(|event| event.attr.samples(field));
    if (mode == Mode::Branches || history) && lacks(field::BRANCH_STACK) {
        return Err(failure!("the recording has no branch data").fix("record with -b"));
    }
    if mode == Mode::Memory && lacks(field::DATA_SRC) {
        return Err(failure!("the recording has no data about memory accesses")
            .fix("use `ferf mem record`, or record with -d"));
    }
    if keys.contains(&Key::Parallelism) && (mode == Mode::Branches || !metadata.has_context_switches()) {
        return Err(no_parallelism());
    }
    if keys.contains(&Key::CgroupNamespace)
        && !metadata.events.iter().any(|event| event.attr.has(flag::NAMESPACES))
    {
        return Err(failure!("the recording does not say which namespaces threads were in")
            .fix("record with --namespaces"));
    }
    if keys.contains(&Key::Waker) && !metadata.events.iter().any(|event| event.is_wall_time()) {
        return Err(
            failure!("the recording does not say who woke its threads").fix("record with --wall --wakers")
        );
    }
    let mut needs = keys.iter().filter_map(|key| key.descriptor().needs);
    match needs.find(|needs| lacks(needs.field)) {
        Some(Needs { flag, .. }) => Err(failure!("the recording's samples lack what one of the keys needs")
            .fix(format!("record with {flag}"))),
        None => Ok(()),
    }
}

pub fn no_parallelism() -> Failure {
    failure!(
        "latency and parallelism need samples, and the context switches of a command or of some processes"
    )
    .fix("record with --latency, and without -a, -C and -b")
}
