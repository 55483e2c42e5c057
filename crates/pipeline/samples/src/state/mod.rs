//! What held on the machine at the time of a sample, besides its thread's name and mappings.

mod cgroups;
mod running;
mod switching;

use ferf_abi::sideband::Sideband;
use ferf_abi::{Kind, SampleId};
use ferf_recording::Feature;
use ferf_recording::feature::id;
use ferf_symbols::{Symbolizer, TextId};
pub use switching::Switching;

use self::cgroups::Cgroups;
use self::running::Running;
use self::switching::Switches;
use crate::{Resolver, ThreadSample};

/// The first pass fills this in.
#[derive(Default)]
pub(crate) struct MachineState {
    cgroups: Cgroups,
    running: Option<Running>,
    pub switches: Option<Switches>,
}

impl MachineState {
    pub fn new(counts_running: bool, switching: Option<Switching>) -> MachineState {
        MachineState {
            cgroups: Cgroups::default(),
            running: counts_running.then(Running::default),
            switches: switching.map(Switches::new),
        }
    }

    pub fn note(
        &mut self,
        kind: Kind,
        record: &Sideband,
        who: impl FnOnce() -> SampleId,
        time: u64,
        symbolizer: &Symbolizer,
    ) {
        self.cgroups.note(record, time, symbolizer);
        if let Some(running) = &mut self.running {
            running.note(kind, record, time, who);
        }
    }

    /// Takes in what has been noted of the times up to and including `time`.
    pub fn settle(&mut self, time: u64) {
        self.running.iter_mut().for_each(|running| running.settle(time));
        self.switches.iter_mut().for_each(|switches| switches.settle(time));
    }
}

impl Resolver<'_> {
    fn recorded_time(&self, who: &SampleId) -> u64 {
        who.time.saturating_add_signed(-self.shift)
    }

    /// Returns how many threads were on a CPU at the time of a sample. The session must have been started with
    /// [`crate::Options::parallelism`].
    pub fn parallelism(&self, who: &SampleId) -> u32 {
        self.state.running.as_ref().map_or(1, |running| running.at(self.recorded_time(who)))
    }

    /// Returns whether [`crate::Options::switching`] lets the sample count.
    pub(crate) fn is_switched_on(&self, sample: &ThreadSample) -> bool {
        let time = self.recorded_time(&sample.fields.who);
        self.state.switches.as_ref().is_none_or(|switches| switches.allow(sample.event, time))
    }

    pub fn cgroup_path(&self, id: u64) -> Option<TextId> {
        self.state.cgroups.path(id)
    }

    /// Returns the device and the inode of the cgroup namespace that a sample's thread was in.
    pub fn cgroup_namespace(&self, who: &SampleId) -> Option<(u64, u64)> {
        self.state.cgroups.namespace(who.tid, self.recorded_time(who))
    }

    pub fn socket(&self, cpu: i32) -> Option<u32> {
        let Feature::CpuTopology(topology) = self.metadata.features.get(&id::CPU_TOPOLOGY)? else {
            return None;
        };
        let &(_, socket) = topology.places.get(usize::try_from(cpu).ok()?)?;
        socket.try_into().ok()
    }
}
