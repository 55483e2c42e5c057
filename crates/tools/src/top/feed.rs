//! What the thread that gathers the profile gives the one that shows it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ferf_profile::{Labels, TopControls, TopSnapshot};

use crate::report::{self, Settings};
use crate::shared::command::Context;

/// This is what perf's `top` calls the kernel.
pub const KERNEL: &[u8] = b"[kernel]";

/// A `Feed` is what the thread that shows the profile has of the one that gathers it.
pub struct Feed<'a> {
    /// The flags are as if they were given to `report`.
    pub flags: &'a report::Flags,
    pub cx: &'a Context<'a>,
    pub settings: Settings,
    pub controls: TopControls,
    pub header: String,
    /// It holds the latest snapshot that has not been taken, with its warnings.
    pub newest: Mutex<Option<(TopSnapshot, String)>>,
    pub ended: Arc<AtomicBool>,
}

impl Feed<'_> {
    pub fn newest(&self) -> MutexGuard<'_, Option<(TopSnapshot, String)>> {
        self.newest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self) -> Option<(TopSnapshot, String)> {
        self.newest().take()
    }

    pub fn has_news(&self) -> bool {
        self.newest().is_some()
    }

    pub fn labels<'g>(&self, snapshot: &'g TopSnapshot) -> Labels<'g> {
        let labels = Labels::new(snapshot.name_table.resolver(), &snapshot.profile, &self.settings.query);
        labels.with_object_renamed(ferf_symbols::KERNEL_NAME, KERNEL)
    }

    /// Obeys a key that does the same in the browser and with `--stdio`.
    pub fn steer(&self, key: char) {
        let TopControls { zeroing, hides_kernel, hides_user, .. } = &self.controls;
        let switches = [('z', zeroing), ('K', hides_kernel), ('U', hides_user)];
        switches
            .iter()
            .filter(|(own, _)| *own == key)
            .for_each(|(_, on)| _ = on.fetch_not(Ordering::Relaxed));
    }
}
