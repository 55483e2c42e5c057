//! Copied stacks in the samples of AMD's IBS.
//!
//! The kernel reports the instruction that IBS tagged, but with the registers and the stack of the interrupt, by which
//! time the thread can be in another function. The rule for that instruction then finds any word of the stack.

use ferf_abi::CpuMode;
use ferf_abi::attr::pmu::IBS_NAMES;
use ferf_process::Thread;
use ferf_recording::Feature;
use ferf_recording::feature::id;
use ferf_unwind::Lookup;

use super::{Frame, Rules, rule_at};
use crate::Resolver;

/// Returns the types of the recording machine's IBS PMUs.
pub(super) fn pmus(resolver: &Resolver) -> Vec<u32> {
    let Some(Feature::Pmus(pmus)) = resolver.metadata.features.get(&id::PMU_MAPPINGS) else {
        return Vec::new();
    };
    pmus.iter().filter(|(_, name)| IBS_NAMES.contains(&name.as_str())).map(|(id, _)| *id).collect()
}

/// Returns whether the second of these unwound frames is a direct call of the first one's function. That proves that
/// the function was still running, and that its frame is where the rule has it.
pub(super) fn caller_fits(rules: &mut Rules, resolver: &Resolver, thread: &Thread, frames: &[Frame]) -> bool {
    let [sampled, call, ..] = frames else { return false };
    let rule =
        rule_at((&mut rules.unwinder, &mut rules.recent), (resolver, thread), call.address, Lookup::Call);
    let [sampled, call] = [sampled, call].map(|frame| resolver.place(thread, CpuMode::User, frame.address));
    let target = rules.unwinder.call_target(rule).filter(|_| call.object == sampled.object);
    target.is_some_and(|target| {
        resolver
            .symbol(sampled)
            .is_some_and(|(_, distance)| target.0.wrapping_add(distance) == sampled.offset.0)
    })
}
