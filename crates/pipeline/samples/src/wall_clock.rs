//! The time of day that a sample's time cannot have been before.

use std::time::{Duration, SystemTime};

use ferf_recording::feature::id;
use ferf_recording::{Feature, Recording};
use rustix::time::ClockId;

/// Returns the time of day when the samples' clock was 0, or an earlier one. `latest` is the latest time seen so far.
///
/// Without the recording's word there are two clues. Its file was last written just after its last sample, unless it has
/// been copied. The samples' clock counts from the boot, which is the last one unless there has been another. Either
/// can only be too late, so the earlier is taken.
pub(crate) fn earliest_origin(recording: &Recording, latest: u64) -> Option<SystemTime> {
    const OTHER_HOST_SLACK: Duration = Duration::from_secs(24 * 3600);
    let (metadata, now) = (&recording.metadata, SystemTime::now());
    let stated =
        metadata.wall_offset().map(|ns| SystemTime::UNIX_EPOCH + Duration::from_nanos(ns.max(0) as u64));
    let estimate = || {
        let last = match metadata.features.get(&id::SAMPLE_TIME) {
            Some(&Feature::SampleTime { last, .. }) => last.max(latest),
            _ => latest,
        };
        let ended = recording.modified.filter(|_| recording.size.is_some()).unwrap_or(now);
        let uptime = Duration::try_from(rustix::time::clock_gettime(ClockId::Boottime)).ok()?;
        Some(ended.checked_sub(Duration::from_nanos(last))?.min(now.checked_sub(uptime)?))
    };
    // Files that come from another host have the times of their copying, or of its clock.
    stated.or_else(estimate)?.checked_sub(if metadata.is_from_this_host() {
        Duration::ZERO
    } else {
        OTHER_HOST_SLACK
    })
}
