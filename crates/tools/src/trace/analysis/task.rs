//! What is remembered of one thread between its records.

use super::Call;
use super::call::Pieces;
use super::coverage::CpuHistory;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum State {
    #[default]
    Outside,
    Entered,
    /// It has been shown as unfinished.
    Announced,
    /// It is not to be shown.
    Hidden,
}

#[derive(Default)]
pub(super) struct Task {
    pub state: State,
    pub call: Call,
    /// It holds what has come for the next entry, and since when.
    pub early: Pieces,
    pub early_since: u64,
    pub cpu_history: CpuHistory,
}

impl Task {
    pub fn entered(&self) -> u64 {
        self.call.time
    }
}
