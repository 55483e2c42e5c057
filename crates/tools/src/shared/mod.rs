//! What several tools use: reading a recording, opening events, the terminal, and pieces of text.

pub mod browser;
pub mod builds;
pub mod caching;
pub mod cgroups;
pub mod clock;
pub mod colour;
pub mod command;
pub mod dump;
pub mod event_list;
pub mod failure;
pub mod flags;
pub mod header;
pub mod keys;
pub mod live;
pub mod numbers;
pub mod outputs;
pub mod pager;
pub mod paths;
pub mod probes;
pub mod progress;
pub mod reading;
pub mod recorded_command;
pub mod sample_fields;
pub mod sharing;
pub mod source_files;
pub mod terminal;
#[cfg(test)]
pub mod testing;
pub mod text;
pub mod title;

pub mod values;
pub mod watching;
