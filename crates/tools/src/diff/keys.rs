//! `diff --sort`.

use ferf_profile::columns::Topic;
use ferf_profile::{Column, Key};

use crate::report::columns::{general_names, keys_about};
use crate::shared::text::listing;
use crate::shared::values;

pub const DEFAULT_KEYS: [Key; 2] = [Key::Object, Key::Symbol];

/// Lists the keys for the flag's help.
pub fn help() -> String {
    listing("keys:", keys_about(Topic::General))
}

pub fn keys(text: &str) -> Result<Vec<Key>, String> {
    let mut keys = if text.starts_with('+') { DEFAULT_KEYS.to_vec() } else { Vec::new() };
    for name in text.trim_start_matches('+').split([',', ' ']).filter(|name| !name.is_empty()) {
        match values::word(name, &general_names()) {
            Some(Some(Column::Key(key))) => keys.extend((!keys.contains(&key)).then_some(key)),
            Some(Some(Column::Measure(_))) => {
                return Err(format!(
                    "'{name}' is a sum, and not a key\n   fix: show periods with -p, or order by the baseline with -o 0"
                ));
            }
            Some(None) => return Err(format!("'{name}' is a key of perf's that ferf does not have yet")),
            None => {
                let known = keys_about(Topic::General);
                return Err(format!("'{name}' is not a key of diff\n   fix: use {}", known.join(", ")));
            }
        }
    }
    if keys.is_empty() { Err("the list is empty".to_owned()) } else { Ok(keys) }
}
