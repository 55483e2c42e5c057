//! What the resctrl file system measures.

use ferf_machine::Resctrl;

/// A `Quantity` is what resctrl measures for a group of tasks, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// This is what the tasks hold of the last-level cache at the moment of reading.
    Occupancy,
    /// This is the traffic between that cache and memory.
    Traffic,
    /// This is the same traffic, for the memory of the cache's own node.
    LocalTraffic,
}

impl Quantity {
    pub(crate) const ALL: [Quantity; 3] = [Quantity::Occupancy, Quantity::LocalTraffic, Quantity::Traffic];

    /// Returns the name of its file.
    pub fn name(self) -> &'static str {
        match self {
            Quantity::Occupancy => "llc_occupancy",
            Quantity::Traffic => "mbm_total_bytes",
            Quantity::LocalTraffic => "mbm_local_bytes",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Quantity> {
        Quantity::ALL.into_iter().find(|quantity| quantity.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn is_among(self, state: &Resctrl) -> bool {
        matches!(state, Resctrl::Mounted { events, .. } if events.iter().any(|name| name == self.name()))
    }
}
