//! `diff --sort`.

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_profile::columns::Topic;
use ferf_profile::{Column, Key};

use crate::report::keys::{general_names, keys_about};
use crate::shared::text::listing;
use crate::shared::values;

pub const DEFAULT_KEYS: [Key; 2] = [Key::Object, Key::Symbol];

/// Lists the keys for the flag's help.
pub fn help() -> String {
    listing("keys:", keys_about(Topic::General))
}

pub fn keys(text: &str) -> Result<Vec<Key>, Diagnostic> {
    let mut keys = if text.starts_with('+') { DEFAULT_KEYS.to_vec() } else { Vec::new() };
    for name in text.trim_start_matches('+').split([',', ' ']).filter(|name| !name.is_empty()) {
        match values::word(name, &general_names()) {
            Some(Some(Column::Key(key))) => keys.extend((!keys.contains(&key)).then_some(key)),
            Some(Some(Column::Measure(_))) => {
                return Err(diagnostic!("'{name}' is a sum, and not a key")
                    .fix("show periods with -p, or order by the baseline with -o 0"));
            }
            Some(None) => return Err(diagnostic!("'{name}' is a key of perf's that ferf does not have yet")),
            None => {
                let known = keys_about(Topic::General);
                return Err(
                    diagnostic!("'{name}' is not a key of diff").fix(format!("use {}", known.join(", ")))
                );
            }
        }
    }
    if keys.is_empty() { Err("the list is empty".into()) } else { Ok(keys) }
}
