//! The PMUs that write a trace of execution to an AUX ring.

use crate::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracer {
    ProcessorTrace,
    BranchTraceStore,
}

impl Tracer {
    pub fn pmu(self) -> &'static str {
        match self {
            Tracer::ProcessorTrace => "intel_pt",
            Tracer::BranchTraceStore => "intel_bts",
        }
    }

    pub fn named(pmu: &str) -> Option<Tracer> {
        [Tracer::ProcessorTrace, Tracer::BranchTraceStore].into_iter().find(|tracer| tracer.pmu() == pmu)
    }
}

impl Machine {
    /// A file of Processor Trace's `caps`: 0 or 1, or a bit for each value that a term can have.
    pub fn pt_capability(&self, name: &str) -> u64 {
        let text = self.pmu_detail(Tracer::ProcessorTrace.pmu(), &format!("caps/{name}"));
        text.and_then(|text| u64::from_str_radix(&text, 16).ok()).unwrap_or(0)
    }

    /// The time stamp counter's rate over the crystal's, and the core's clock over the bus's. Zeros are unknown.
    pub fn pt_ratios(&self) -> ([u64; 2], u64) {
        let detail = |file| self.pmu_detail(Tracer::ProcessorTrace.pmu(), file).unwrap_or_default();
        let crystal = detail("tsc_art_ratio");
        let (over, under) = crystal.split_once(':').unwrap_or_default();
        let number = |text: &str| text.parse().unwrap_or(0);
        ([over, under].map(number), number(&detail("max_nonturbo_ratio")))
    }
}
