//! When stacks are not to be trusted, and what would make them whole.
//!
//! A share is of all the call chains of one event, like the shares of that event's table.

use ferf_abi::Cut;
use ferf_abi::attr::branch;
use ferf_diagnostic::{Sink, diagnostic};
use ferf_samples::{ChainStats, Counter, Estimate, Resolver};

use crate::shared::text::shown;

const UNWIND: &str = "record with --call-graph unwind";

/// A `Share` says how many call chains have some fault, in numbers and in words.
struct Share {
    count: u64,
    text: String,
}

impl Share {
    fn counted(count: &Counter, stats: &ChainStats) -> Option<Share> {
        let (count, all) = (count.get(), stats.chains.get());
        (count > 0).then(|| Share { count, text: format!("{count} of {all} call chains") })
    }

    /// A cause of fewer than one in a hundred goes by its mark alone.
    fn of_cuts(count: u64, all: u64) -> Option<Share> {
        let percent = 100.0 * count as f64 / all as f64;
        (count > 1 && percent >= 1.0)
            .then(|| Share { count, text: format!("{count} of {all} call chains ({percent:.2}%)") })
    }

    fn estimated(found: &Estimate, stats: &ChainStats, min_percent: f64) -> Option<Share> {
        let count = found.total.get();
        let percent = 100.0 * count as f64 / stats.audited.total.get() as f64;
        (found.observed.get() >= 10 && percent >= min_percent)
            .then(|| Share { count, text: format!("about {percent:.0}% of the call chains") })
    }
}

/// `Events` holds each event that has call chains, with its name.
struct Events<'a>(Vec<(&'a str, ChainStats)>);

impl Events<'_> {
    /// Returns the subject of a warning, unless no event has a share to warn of. It names the events if there are
    /// several.
    fn subject(&self, share: impl Fn(&ChainStats) -> Option<Share>) -> Option<String> {
        const MAX_NAMED: usize = 3;
        let mut shares: Vec<_> =
            self.0.iter().filter_map(|(name, stats)| Some((*name, share(stats)?))).collect();
        shares.sort_by_key(|(_, share)| std::cmp::Reverse(share.count));
        let more =
            (shares.len() > MAX_NAMED).then(|| format!("some of {} more events", shares.len() - MAX_NAMED));
        let named = |(name, Share { text, .. })| match self.0.len() {
            1 => text,
            _ => format!("{text} of `{}`", shown(name)),
        };
        shares
            .into_iter()
            .take(MAX_NAMED)
            .map(named)
            .chain(more)
            .reduce(|all, part| format!("{all} and {part}"))
    }
}

pub fn explain(sink: &dyn Sink, resolver: &Resolver) {
    let all = resolver.unwind_stats.by_event();
    if let count @ 1.. = all.iter().map(|stats| stats.corrupt.get()).sum::<u64>() {
        sink.warn(
            diagnostic!("{count} call chains are corrupt, so those samples count without their callers")
                .fix(format!("build the programs with -fno-omit-frame-pointer, or {UNWIND}")),
        );
    }
    let named = resolver.metadata.events.iter().map(|event| event.name.as_str()).zip(all);
    let events =
        Events(named.filter(|(_, stats)| stats.chains.get() + stats.audited.total.get() > 0).collect());
    let largest_copy =
        resolver.metadata.events.iter().map(|event| event.attr.sample_stack_user).max().unwrap_or(0);
    for cut in Cut::ALL {
        if let Some(subject) =
            events.subject(|stats| Share::of_cuts(stats.cut[cut as usize].get(), stats.chains.get()))
        {
            warn_of_cut(sink, &subject, cut, largest_copy);
        }
    }
    recorded_calls(sink, resolver, &events);
    frame_pointers(sink, &events);
}

/// Every program has a few such chains: from its start, and from samples between a call and the new frame.
fn frame_pointers(sink: &dyn Sink, events: &Events) {
    if let Some(subject) = events.subject(|stats| Share::estimated(&stats.short, stats, 5.0)) {
        sink.warn(
            diagnostic!(
                "{subject} end early, at code without frame pointers, so callers are missing or wrong"
            )
            .fix(format!("{UNWIND}, or build the programs and libraries with -fno-omit-frame-pointer")),
        );
    }
    if let Some(subject) = events.subject(|stats| Share::estimated(&stats.capped, stats, 1.0)) {
        sink.warn(
            diagnostic!(
                "{subject} reach the kernel's cap of 127 frames, so the outermost callers are missing"
            )
            .fix(format!("{UNWIND}, or raise kernel.perf_event_max_stack")),
        );
    }
    // No flag makes GCC or Go give a frame to a function that needs no stack.
    if let Some(subject) = events.subject(|stats| Share::estimated(&stats.frameless, stats, 10.0)) {
        sink.warn(
            diagnostic!("{subject} skip a caller, because their innermost function had set up no frame")
                .fix(UNWIND),
        );
    }
}

fn recorded_calls(sink: &dyn Sink, resolver: &Resolver, events: &Events) {
    let stitched = events.subject(|stats| Share::counted(&stats.stitched, stats));
    if let Some(subject) = &stitched {
        sink.warn(
            diagnostic!("{subject} were stitched, so their outer callers are a guess from the sample before")
                .fix(format!("for whole chains without guessing, {UNWIND}")),
        );
    }
    if let Some(subject) = events.subject(|stats| Share::counted(&stats.overwritten, stats))
        && let Some(depth) = resolver.branch_depth()
    {
        let stitch = if stitched.is_some() { "" } else { "try --stitch-lbr, or " };
        sink.warn(
            diagnostic!("{subject} fill the CPU's {depth} registers, so their outer callers can be missing")
                .fix(format!("{stitch}{UNWIND}")),
        );
    }
}

/// `--stitch-lbr` has nothing to go by in some recordings.
pub fn check_stitching(sink: &dyn Sink, resolver: &Resolver) {
    let wanted = branch::CALL_STACK | branch::HW_INDEX;
    if !resolver.metadata.events.iter().any(|event| event.attr.branch_sample_type & wanted == wanted) {
        sink.warn(
            "nothing is stitched: --stitch-lbr needs a recording with `--call-graph lbr`, from Linux 5.7 or later",
        );
    } else if resolver.branch_depth().is_none() {
        sink.warn("nothing is stitched: the recording does not say how many branches its CPUs keep");
    }
}

/// `counts` are by [`Cut::ALL`], out of so many `chains`.
pub fn cuts(sink: &dyn Sink, counts: [u64; Cut::ALL.len()], chains: u64, copied: u32) {
    for (cut, count) in Cut::ALL.into_iter().zip(counts) {
        if let Some(share) = Share::of_cuts(count, chains) {
            warn_of_cut(sink, &share.text, cut, copied);
        }
    }
}

fn warn_of_cut(sink: &dyn Sink, subject: &str, cut: Cut, copied: u32) {
    let (why, fix) = match cut {
        Cut::TooDeep if copied < ferf_events::CallGraph::MAX_BYTES => {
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
            "they are on a second stack, as a signal handler or Go's runtime has, and the kernel copies only that one".to_owned(),
            "record with -g, and build any C or C++ with -fno-omit-frame-pointer".to_owned(),
        ),
        Cut::NoTable => (
            "they lead to code with neither an unwind table nor a frame pointer".to_owned(),
            "build it with -fasynchronous-unwind-tables, or have its JIT keep frame pointers".to_owned(),
        ),
        Cut::NoFile => (
            "they lead to a file that is missing".to_owned(),
            "put the recorded builds under a directory and give it with --symfs".to_owned(),
        ),
        Cut::Program32Bit => (
            "they are a 32-bit program's, which ferf unwinds only on x86, and not if an earlier version recorded it".to_owned(),
            "on x86, record it again; on Arm, build it with -fno-omit-frame-pointer and record with -g".to_owned(),
        ),
        Cut::LaterStack => (
            "AMD's IBS copies a stack some time after the sampled instruction, and these may have changed by then".to_owned(),
            format!("{UNWIND}, or with an event that is not precise, such as `-e cycles`"),
        ),
        Cut::NoRegisters => (
            "they were read while their threads were blocked, when the kernel shows only two registers".to_owned(),
            "as root, start the program with ferf and add --all-waits".to_owned(),
        ),
        Cut::FreedCode => (
            "they lead to code that the JVM may have freed before ferf could read it".to_owned(),
            "on a busy machine, add --realtime 1; if the program keeps unloading classes, run it with -Xnoclassgc".to_owned(),
        ),
        Cut::NoStack => return,
    };
    sink.warn(diagnostic!("{subject} end in [cut]: {why}").fix(fix));
}
