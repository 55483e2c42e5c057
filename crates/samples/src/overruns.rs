//! When each ring was full, cheaply enough for the driver that follows every tracepoint.

use ferf_abi::SampleId;

/// The most CPUs that Linux can be built for. A higher number comes from damage.
pub const MOST_CPUS: usize = 8192;

/// A stretch of time in which a ring was full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overrun {
    /// `None` if the records do not say.
    pub cpu: Option<usize>,
    /// The time of the ring's last sample before the loss.
    pub from: u64,
    pub to: u64,
}

/// The kernel tells of a loss only when the ring has room again, so its start has to be remembered.
#[derive(Default)]
pub(crate) struct Overruns {
    pub found: Vec<Overrun>,
    /// The time of each CPU's last stored sample.
    latest: Vec<u64>,
}

impl Overruns {
    #[inline]
    pub fn note_sample(&mut self, cpu: Option<u32>, time: u64) {
        let Some(cpu) = cpu.map(|cpu| cpu as usize).filter(|&cpu| cpu < MOST_CPUS) else { return };
        if self.latest.len() <= cpu {
            self.latest.resize(cpu + 1, 0);
        }
        self.latest[cpu] = time;
    }

    /// `latest` is the latest time of any record so far, for a loss that states none.
    pub fn note_loss(&mut self, who: &SampleId, latest: u64) {
        let cpu = usize::try_from(who.cpu).ok().filter(|&cpu| cpu < MOST_CPUS);
        let from = match cpu {
            Some(cpu) => self.latest.get(cpu),
            None => self.latest.iter().min(),
        };
        let to = if matches!(who.time, 0 | u64::MAX) { latest } else { who.time };
        self.found.push(Overrun { cpu, from: from.copied().unwrap_or(0), to });
    }
}
