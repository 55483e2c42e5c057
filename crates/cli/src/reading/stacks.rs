//! When stacks are not to be trusted, and what would make them whole.

use ferf_abi::Cut;
use ferf_abi::attr::branch;
use ferf_samples::Scene;

use crate::terminal::warn;

const UNWIND: &str = "record with --call-graph unwind";

pub(super) fn explain(scene: &Scene) {
    let doubts = scene.doubts;
    if let count @ 1.. = doubts.corrupt.get() {
        warn(format!(
            "{count} call chains are corrupt, so those samples count without their callers\n   \
             fix: build the programs with -fno-omit-frame-pointer, or {UNWIND}"
        ));
    }
    let largest_copy =
        scene.metadata.events.iter().map(|event| event.attr.sample_stack_user).max().unwrap_or(0);
    cuts(doubts.cut.each_ref().map(|count| count.get()), doubts.unwound.get(), largest_copy);
    recorded_calls(scene);

    // Every program has a few such chains: from its start, and from samples between a call and the new frame.
    let (audited, rebuild) =
        (doubts.audited.get(), "or build the programs and libraries with -fno-omit-frame-pointer");
    for (count, least, what, other) in [
        (
            &doubts.short,
            5.0,
            "end early, at code without frame pointers, so callers are missing or wrong",
            rebuild,
        ),
        (
            &doubts.capped,
            1.0,
            "reach the kernel's cap of 127 frames, so the outermost callers are missing",
            "or raise kernel.perf_event_max_stack",
        ),
        (
            &doubts.frameless,
            10.0,
            "skip a caller, because their innermost function had set up no frame",
            "or build with -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer",
        ),
    ] {
        let share = 100.0 * count.get() as f64 / audited as f64;
        if count.get() >= 10 && share >= least {
            warn(format!("about {share:.0}% of the call chains {what}\n   fix: {UNWIND}, {other}"));
        }
    }
}

fn recorded_calls(scene: &Scene) {
    let (doubts, all) = (scene.doubts, scene.doubts.recorded_calls.get());
    if let count @ 1.. = doubts.stitched.get() {
        warn(format!(
            "{count} of {all} call chains were stitched, so their outer callers are a guess from the sample before\n   \
             fix: for whole chains without guessing, {UNWIND}"
        ));
    }
    if let (count @ 1.., Some(depth)) = (doubts.overwritten.get(), scene.branch_depth()) {
        let stitch = if doubts.stitched.get() > 0 { "" } else { "try --stitch-lbr, or " };
        warn(format!(
            "{count} of {all} call chains fill the CPU's {depth} registers, so their outer callers can be missing\n   \
             fix: {stitch}{UNWIND}"
        ));
    }
}

/// `--stitch-lbr` has nothing to go by in some recordings.
pub fn check_stitching(scene: &Scene) {
    let wanted = branch::CALL_STACK | branch::HW_INDEX;
    if !scene.metadata.events.iter().any(|event| event.attr.branch_sample_type & wanted == wanted) {
        warn(
            "nothing is stitched: --stitch-lbr needs a recording with `--call-graph lbr`, from Linux 5.7 or later",
        );
    } else if scene.branch_depth().is_none() {
        warn("nothing is stitched: the recording does not say how many branches its CPUs keep");
    }
}

/// `counts` are by [`Cut::ALL`], out of `stacks`. A cause of fewer than one in a hundred goes by its mark alone.
pub fn cuts(counts: [u64; Cut::ALL.len()], stacks: u64, copied: u32) {
    for (cut, count) in
        Cut::ALL.into_iter().zip(counts).filter(|&(_, count)| count > 1 && 100 * count >= stacks)
    {
        let (why, fix) = match cut {
            Cut::TooDeep if copied < ferf_events::CallGraph::MOST_BYTES => {
                (format!("they are deeper than the {copied} bytes that were copied"), format!("{UNWIND}, which copies up to 64 KB"))
            }
            Cut::TooDeep => (
                "they are deeper than the 64 KB that the kernel can copy".to_owned(),
                "build with -fno-omit-frame-pointer, raise kernel.perf_event_max_stack, and record with -g".to_owned(),
            ),
            Cut::Uncopied => (
                "the kernel could not copy them: it was starting or ending the program, or a page of the stack was not in memory".to_owned(),
                "sample only user space, with `:u` on the event, to have fewer of these".to_owned(),
            ),
            Cut::OtherStack => (
                "they are in a signal handler on a stack of its own, and the kernel copies only that one".to_owned(),
                "build with -fno-omit-frame-pointer and record with -g".to_owned(),
            ),
            Cut::NoTable => (
                "they lead to code with neither an unwind table nor a frame pointer".to_owned(),
                "build it with -fasynchronous-unwind-tables, or have its JIT keep frame pointers".to_owned(),
            ),
            Cut::NoFile => (
                "they lead to a file that is missing".to_owned(),
                "put the recorded builds under a directory and give it with --symfs".to_owned(),
            ),
        };
        let share = 100.0 * count as f64 / stacks as f64;
        warn(format!("{count} user stacks ({share:.2}%) end in [cut]: {why}\n   fix: {fix}"));
    }
}
