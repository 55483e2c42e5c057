//! The interpreters' frames that the kernel has copied with the samples, where it is allowed to.

use std::ffi::OsString;
use std::io;

use ferf_abi::frame_list::ListedFrames;
use ferf_capture::{Capture, FrameCopier, FramesAtSample};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_machine::Machine;
use ferf_unwind::Snapshot;

use super::runtimes::Runtimes;

/// A sample and its copy read the clock within the same interrupt, which a virtual machine's host can stretch.
const MAX_SKEW_NS: u64 = 1_000_000;

/// Returns whether a command is likely to start Python, as `timeout 10 python3 app.py` does. A child has the BPF program only if its
/// parent's events had it at the fork, so such a command cannot wait for Python's first sample.
pub(crate) fn names_python(command: &[OsString]) -> bool {
    let mut words =
        command.iter().flat_map(|argument| argument.as_encoded_bytes().split(|byte| b" /;".contains(byte)));
    words.any(|word| word.starts_with(b"python") || word.ends_with(b".py"))
}

/// `Sampled` is what an event's samples add up to.
#[derive(Clone, Copy, Default)]
pub(super) struct Sampled {
    pub samples: u64,
    pub periods: u64,
}

impl std::ops::Add for Sampled {
    type Output = Sampled;

    fn add(self, more: Sampled) -> Sampled {
        Sampled { samples: self.samples + more.samples, periods: self.periods.saturating_add(more.periods) }
    }
}

impl Sampled {
    /// Returns how many more samples an event's `count` is worth, apart from those that were `lost` to a full ring. Each thread leaves
    /// a part of a period over and a timer can be late, so a few mean nothing.
    fn missing(self, count: u64, lost: u64) -> Option<u64> {
        const FEWEST: u64 = 20;
        let missing =
            count.checked_sub(self.periods)?.checked_div(self.periods.checked_div(self.samples)?)?;
        missing.checked_sub(lost).filter(|&missing| missing >= FEWEST.max(self.samples / 100))
    }
}

#[derive(Default)]
pub(super) struct CopiedFrames {
    /// It is tried only for an interpreter, because the kernel drops the samples that come while other BPF
    /// code runs from an event that has a program.
    copier: Option<io::Result<FrameCopier>>,
    /// It is the id of the last instance that the copier has been told of.
    told: u64,
    /// They are sorted by thread and time.
    copies: Vec<FramesAtSample>,
}

impl CopiedFrames {
    /// Attaches to the `chosen` events unless that has been tried.
    pub fn start(&mut self, capture: &Capture, chosen: impl Fn(usize) -> bool, machine: &Machine) {
        self.copier.get_or_insert_with(|| FrameCopier::attach(capture, chosen, machine));
    }

    /// Returns why there are no copies at all, if that is so.
    pub fn refusal(&self) -> Option<&io::Error> {
        self.copier.as_ref()?.as_ref().err()
    }

    /// Returns how many samples the kernel has dropped because they fell within other BPF code. It counts those of tracepoints.
    /// Those of other events show only as a part of the event's count that no sample stands for.
    pub fn dropped(&self, capture: &Capture, sampled: impl Fn(usize) -> Sampled) -> Vec<Diagnostic> {
        const CAUSE: &str =
            "the kernel drops those within other BPF code while ferf's copies Python's frames";
        let Some(Ok(copier)) = &self.copier else { return Vec::new() };
        let lost = capture.lost();
        let of_event = |&event: &usize| {
            let sampled = sampled(event);
            let missing = sampled.missing(capture.count(event), lost[event])?;
            let (name, share) = (
                &capture.set.events[event].name,
                100.0 * missing as f64 / (missing + sampled.samples) as f64,
            );
            let what =
                diagnostic!("about {missing} samples of {name} ({share:.1}%) are missing, and {CAUSE}");
            Some(what.fix("record with -g to see the time in BPF code, or sample only user space, with `:u` on the event"))
        };
        let of_tracepoints = Some(copier.missed_hits()).filter(|&missed| missed > 0).map(|missed| {
            diagnostic!("up to {missed} samples of tracepoints are missing, because {CAUSE}")
                .fix("record with -g to keep them")
        });
        copier.interrupting_events().iter().filter_map(of_event).chain(of_tracepoints).collect()
    }

    /// Has the frames of new processes copied from now on.
    pub fn follow(&mut self, runtimes: &Runtimes) {
        let Some(Ok(copier)) = &self.copier else { return };
        for instance in runtimes.newer_than(&mut self.told) {
            let runtime = instance.file.runtime.as_ref().ok();
            if let Some(list) = runtime.and_then(|runtime| runtime.frame_list(instance.bias)) {
                // Without its entry, a process is read after its samples.
                let _ = copier.add(instance.pid, &list);
            }
        }
    }

    /// Takes the new copies. No sample that is still in a ring is much older than `taken`.
    pub fn refresh(&mut self, taken: u64) {
        let Some(Ok(copier)) = &mut self.copier else { return };
        self.copies.retain(|copy| copy.time.saturating_add(MAX_SKEW_NS) >= taken);
        copier.take(&mut self.copies);
        self.copies.sort_by_key(|copy| (copy.tid, copy.time));
    }

    pub fn of(&self, tid: i32, time: u64, snapshot: &Snapshot) -> Option<&ListedFrames> {
        let (arch, registers) = (snapshot.arch(), snapshot.sampled_registers());
        let first = self
            .copies
            .partition_point(|copy| (copy.tid, copy.time) < (tid, time.saturating_sub(MAX_SKEW_NS)));
        let near = self.copies[first..]
            .iter()
            .take_while(|copy| copy.tid == tid && copy.time <= time.saturating_add(MAX_SKEW_NS));
        let alike = near.filter(|copy| {
            (Some(copy.pc), Some(copy.sp)) == (registers.get(arch.pc), registers.get(arch.sp))
        });
        alike.min_by_key(|copy| copy.time.abs_diff(time)).map(|copy| &copy.listed)
    }
}
