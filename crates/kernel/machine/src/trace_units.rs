//! What sysfs says of the units that write hardware traces.

use ferf_abi::auxtrace::{CpuBlock, SpeCpu};

use crate::cpus::CPUS;
use crate::{Machine, Pmu, Reach, Tracer};

/// A `TraceUnit` holds the identifying registers of one CPU's ETMv4 or ETE unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceUnit {
    cpu: u32,
    /// These are TRCIDR0, TRCIDR1, TRCIDR2, TRCIDR8 and TRCAUTHSTATUS.
    ids: [u64; 5],
    /// It is TRCDEVARCH, if that says that the unit is an ETE.
    ete: Option<u64>,
    /// It is 1 if its timestamps are the kernel's virtual counter, and -1 if that is not known.
    time_source: i64,
}

impl TraceUnit {
    /// Returns whether the unit has what a term of `cs_etm` turns on. The kernel leaves out silently what it lacks.
    pub fn supports(&self, term: &str) -> bool {
        let [id0, _, id2, ..] = self.ids;
        match term {
            "timestamp" => id0 >> 24 & 0x1f != 0,
            "contextid1" => id2 >> 5 & 0x1f == 4,
            "contextid2" => id2 >> 29 & 3 != 0 && id2 >> 10 & 0x1f >= 4,
            _ => true,
        }
    }

    /// Returns what a decoder needs. `configuration` is TRCCONFIGR.
    pub fn block(&self, configuration: u64) -> CpuBlock {
        // Kernels before 6.3 give each CPU this trace id. Later ones say in a record which they chose.
        let trace_id = 0x10 + 2 * u64::from(self.cpu % 48);
        let words = [configuration, trace_id].into_iter().chain(self.ids).chain(self.ete);
        CpuBlock {
            magic: if self.ete.is_some() { CpuBlock::ETE } else { CpuBlock::ETM_V4 },
            cpu: self.cpu.into(),
            words: words.chain([self.time_source as u64]).collect(),
        }
    }
}

fn hex(text: Option<String>) -> Option<u64> {
    u64::from_str_radix(text?.trim_start_matches("0x"), 16).ok()
}

impl Machine {
    /// Returns a file of Processor Trace's `caps`: 0 or 1, or a bit for each value that a term can have.
    pub fn pt_capability(&self, name: &str) -> u64 {
        hex(self.pmu_detail(Tracer::ProcessorTrace.pmu(), &format!("caps/{name}"))).unwrap_or(0)
    }

    /// There is one for each kind of core that has SPE.
    pub fn spe_pmus(&self) -> Vec<Pmu> {
        let names = self.pmu_names().into_iter().filter(|name| Tracer::named(name) == Some(Tracer::Spe));
        names.filter_map(|name| self.pmu(&name)).collect()
    }

    /// Returns the fewest operations between two samples that the CPU recommends.
    pub fn spe_min_interval(&self, pmu: &Pmu) -> Option<u64> {
        self.pmu_detail(&pmu.name, "caps/min_interval")?.parse().ok().filter(|&interval| interval > 0)
    }

    /// `pmus` are those of [`Self::spe_pmus`].
    pub fn spe_cpu(&self, pmus: &[Pmu], cpu: u32) -> SpeCpu {
        let own =
            pmus.iter().find(|pmu| !matches!(&pmu.reach, Reach::CoreType(cpus) if !cpus.contains(&cpu)));
        SpeCpu {
            cpu: cpu.into(),
            midr: hex(self.text(format!("{CPUS}/cpu{cpu}/regs/identification/midr_el1"))).unwrap_or(0),
            pmu: own.map_or(u64::MAX, |pmu| pmu.id.into()),
            min_interval: own.and_then(|pmu| self.spe_min_interval(pmu)).unwrap_or(0),
            events: own.and_then(|pmu| hex(self.pmu_detail(&pmu.name, "caps/event_filter"))).unwrap_or(0),
        }
    }

    /// Returns `None` if CoreSight has no unit for this CPU.
    pub fn trace_unit(&self, cpu: u32) -> Option<TraceUnit> {
        const ETE: u64 = 0x5a13;
        let file = |name: &str| self.pmu_detail(Tracer::CoreSight.pmu(), &format!("cpu{cpu}/{name}"));
        let id = |number: u32| hex(file(&format!("trcidr/trcidr{number}")));
        Some(TraceUnit {
            cpu,
            ids: [id(0)?, id(1)?, id(2)?, id(8)?, hex(file("mgmt/trcauthstatus"))?],
            ete: hex(file("mgmt/trcdevarch")).filter(|architecture| architecture & 0xffff == ETE),
            time_source: file("ts_source").and_then(|text| text.parse().ok()).unwrap_or(-1),
        })
    }

    /// Returns the number by which the kernel knows one of CoreSight's sinks, such as `tmc_etr0`.
    pub fn trace_sink(&self, name: &str) -> Option<u64> {
        hex(self.pmu_detail(Tracer::CoreSight.pmu(), &format!("sinks/{name}")))
    }

    /// Returns the time stamp counter's rate over the crystal's, and the core's clock over the bus's. Zeros are
    /// unknown.
    pub fn pt_ratios(&self) -> ([u64; 2], u64) {
        let detail = |file| self.pmu_detail(Tracer::ProcessorTrace.pmu(), file).unwrap_or_default();
        let crystal = detail("tsc_art_ratio");
        let (over, under) = crystal.split_once(':').unwrap_or_default();
        let number = |text: &str| text.parse().unwrap_or(0);
        ([over, under].map(number), number(&detail("max_nonturbo_ratio")))
    }
}
