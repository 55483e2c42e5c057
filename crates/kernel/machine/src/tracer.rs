//! The PMUs that write to an AUX ring.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracer {
    ProcessorTrace,
    BranchTraceStore,
    /// The tracer is Arm's Statistical Profiling Extension.
    Spe,
    /// It stands for Arm's trace of branches, by an ETM or an ETE unit.
    CoreSight,
    /// It stands for HiSilicon's trace of a PCIe link.
    Ptt,
}

impl Tracer {
    /// Returns the name of its PMU, without the number of the instance.
    pub fn pmu(self) -> &'static str {
        match self {
            Tracer::ProcessorTrace => "intel_pt",
            Tracer::BranchTraceStore => "intel_bts",
            Tracer::Spe => "arm_spe",
            Tracer::CoreSight => "cs_etm",
            Tracer::Ptt => "hisi_ptt",
        }
    }

    pub fn named(pmu: &str) -> Option<Tracer> {
        let stem = pmu.trim_end_matches(|sign: char| sign.is_ascii_digit() || sign == '_');
        [Tracer::ProcessorTrace, Tracer::BranchTraceStore, Tracer::Spe, Tracer::CoreSight, Tracer::Ptt]
            .into_iter()
            .find(|tracer| tracer.pmu() == stem)
    }
}
