//! Defaults for flags, which whatever is typed overrides.

use std::sync::Once;

use super::{Arguments, Flag, Given};
use crate::shared::terminal;

/// A value for a flag that was not typed. It does not turn the flag on.
pub struct Preset {
    pub given: Given,
    /// The setting that it came from.
    origin: String,
    warned: Once,
}

impl Preset {
    /// A value that makes no sense here may make sense to perf, so it is no reason to fail.
    pub fn read<T>(&self, read: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let text = self.given.value.as_deref().unwrap_or_default().to_string_lossy();
        read(&text).map_err(|why| self.warned.call_once(|| warn_ignored(&self.origin, &why))).ok()
    }
}

pub fn warn_ignored(origin: &str, why: &str) {
    terminal::warn(format!(
        "ignoring {origin}: {why}\n   fix: change it with `ferf config`, or remove that line"
    ));
}

impl Arguments {
    fn flag(&self, long: &str) -> Option<&'static Flag> {
        let found = self.command.all_flags().find(|flag| flag.long == long);
        debug_assert!(found.is_some(), "no flag --{long}");
        found
    }

    /// Turns a switch on or off, unless either form of it was typed.
    pub fn preset_switch(&mut self, long: &'static str, on: bool) {
        if let (Some(flag), None) = (self.flag(long), self.choice(long)) {
            self.given.insert(0, Given { flag, on, value: None });
        }
    }

    /// Puts a value before those that were typed, unless the flag's `--no-` form was.
    pub fn preset_value(&mut self, long: &'static str, value: String, origin: String) {
        let declined = self.given.iter().any(|given| given.flag.long == long && !given.on);
        if let (Some(flag), false) = (self.flag(long), declined) {
            let given = Given { flag, on: true, value: Some(value.into()) };
            self.presets.push(Preset { given, origin, warned: Once::new() });
        }
    }
}
