//! Copied stacks in the samples of AMD's IBS.
//!
//! The kernel reports the instruction that IBS tagged, but with the registers and the stack of the interrupt, by which
//! time the thread can be in another function. The rule for that instruction then finds any word of the stack.

use ferf_abi::CpuMode;
use ferf_abi::attr::pmu::IBS_NAMES;
use ferf_process::Thread;
use ferf_recording::Feature;
use ferf_recording::feature::id;
use ferf_symbols::FileOffset;

use super::Step;
use crate::Scene;

/// The types of the recording machine's IBS PMUs.
pub(super) fn pmus(scene: &Scene) -> Vec<u32> {
    let Some(Feature::Pmus(pmus)) = scene.metadata.features.get(&id::PMU_MAPPINGS) else { return Vec::new() };
    pmus.iter().filter(|(_, name)| IBS_NAMES.contains(&name.as_str())).map(|(id, _)| *id).collect()
}

/// Whether the second of these unwound frames is a direct call of the first one's function. That proves that the
/// function was still running, and that its frame is where the rule has it.
pub(super) fn caller_fits(scene: &Scene, thread: &Thread, frames: &[Step]) -> bool {
    let [sampled, call, ..] = frames else { return false };
    let [sampled, call] = [sampled, call].map(|step| scene.place(thread, CpuMode::User, step.address));
    let fits = || {
        let object = scene.object(call.object.filter(|_| call.object == sampled.object)?);
        // The frame's address is the call's last byte.
        let target = scene.symbolizer.call_target(object, FileOffset(call.offset.0.wrapping_add(1)))?;
        let (_, distance) = scene.symbol(sampled)?;
        Some(target.0.wrapping_add(distance) == sampled.offset.0)
    };
    fits() == Some(true)
}
