//! What several tools use: reading a recording, opening events, the terminal, and pieces of text.

pub mod browser;
pub mod caching;
pub mod clock;
pub mod config;
pub mod dump;
pub mod event_list;
pub mod failure;
pub mod header;
pub mod live;
pub mod numbers;
pub mod outputs;
pub mod pager;
pub mod progress;
pub mod reading;
pub mod recorded_command;
pub mod sample_fields;
pub mod sharing;
pub mod terminal;
pub mod text;
pub mod title;
pub mod tracepoint_presets;
pub mod values;
pub mod watching;
