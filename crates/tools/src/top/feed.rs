//! What the thread that gathers the profile gives the one that shows it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ferf_profile::{Glimpse, Labels, Steering};

use crate::report::{self, Settings};
use crate::shared::command::Context;

/// What perf's `top` calls the kernel.
pub const KERNEL: &[u8] = b"[kernel]";

/// What the thread that shows the profile has of the one that gathers it.
pub struct Feed<'a> {
    /// As if they were given to `report`.
    pub flags: &'a report::Flags,
    pub cx: &'a Context<'a>,
    pub settings: Settings,
    pub steering: Steering,
    pub header: String,
    /// The latest that has not been taken, with its warnings.
    pub newest: Mutex<Option<(Glimpse, String)>>,
    pub ended: Arc<AtomicBool>,
}

impl Feed<'_> {
    pub fn newest(&self) -> MutexGuard<'_, Option<(Glimpse, String)>> {
        self.newest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self) -> Option<(Glimpse, String)> {
        self.newest().take()
    }

    pub fn has_news(&self) -> bool {
        self.newest().is_some()
    }

    pub fn labels<'g>(&self, glimpse: &'g Glimpse) -> Labels<'g> {
        let labels = Labels::new(glimpse.still.scene(), &glimpse.profile, &self.settings.query);
        labels.with_object_renamed(ferf_symbols::KERNEL_NAME, KERNEL)
    }

    /// Obeys a key that does the same in the browser and with `--stdio`.
    pub fn steer(&self, key: char) {
        let Steering { zeroing, hides_kernel, hides_user, .. } = &self.steering;
        let switches = [('z', zeroing), ('K', hides_kernel), ('U', hides_user)];
        switches
            .iter()
            .filter(|(own, _)| *own == key)
            .for_each(|(_, on)| _ = on.fetch_not(Ordering::Relaxed));
    }
}
