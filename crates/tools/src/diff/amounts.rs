//! Periods as people read them.

use ferf_abi::attr::{pmu, software};
use ferf_recording::Event;

/// `Unit` is what an event's periods are in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Nanoseconds,
    Events,
}

impl Unit {
    pub fn of(event: &Event) -> Unit {
        let is_clock = matches!(event.attr.config, software::CPU_CLOCK | software::TASK_CLOCK);
        if (event.attr.pmu == pmu::SOFTWARE && is_clock) || event.name.starts_with("offcpu-time") {
            Unit::Nanoseconds
        } else {
            Unit::Events
        }
    }

    /// The result is one word, so that a row can be split at spaces.
    pub fn amount(self, period: u64) -> String {
        match self {
            Unit::Nanoseconds => format!("{:.2}ms", period as f64 / 1e6),
            Unit::Events => period.to_string(),
        }
    }

    pub fn change(self, old: u64, new: u64) -> String {
        format!("{}{}", if new < old { '-' } else { '+' }, self.amount(old.abs_diff(new)))
    }
}

/// Returns the change as a percentage of `old`, if there was anything to start from.
pub fn growth(old: u64, new: u64) -> Option<f64> {
    (old > 0).then(|| (new as f64 - old as f64) * 100.0 / old as f64)
}

pub fn relative(old: u64, new: u64) -> String {
    match growth(old, new) {
        None if new == 0 => String::new(),
        None => "new".to_owned(),
        Some(_) if new == 0 => "gone".to_owned(),
        Some(percent) => format!("{percent:+.1}%"),
    }
}
