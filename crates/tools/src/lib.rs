//! ferf's subcommands. Each has a folder with its flags, its analysis and its text, and `shared` has what several use.
//!
//! The caller finds a [`Command`] in [`COMMANDS`], resolves the words after its name, and runs the result with a
//! [`Context`](shared::command::Context).

mod annotate;
mod archive;
mod bench;
mod buildid_cache;
mod buildid_list;
mod c2c;
mod check;
mod completion;
pub mod config;
mod daemon;
pub mod data;
mod diff;
mod doctor;
mod evlist;
mod flame;
mod ftrace;
pub mod help;
mod inject;
mod iostat;
mod kallsyms;
mod kmem;
mod kvm;
mod kwork;
mod list;
mod lock;
mod mem;
mod probe;
mod record;
mod report;
mod sched;
mod script;
pub mod shared;
mod stat;
mod tables;
mod test;
mod timechart;
mod top;
mod trace;
mod version;

use shared::command::Command;

pub const COMMANDS: &[&Command] = &[
    &annotate::COMMAND,
    &archive::COMMAND,
    &bench::COMMAND,
    &buildid_cache::COMMAND,
    &buildid_list::COMMAND,
    &c2c::COMMAND,
    &check::COMMAND,
    &completion::COMMAND,
    &config::COMMAND,
    &daemon::COMMAND,
    &data::COMMAND,
    &diff::COMMAND,
    &doctor::COMMAND,
    &evlist::COMMAND,
    &flame::COMMAND,
    &ftrace::COMMAND,
    &help::COMMAND,
    &inject::COMMAND,
    &iostat::COMMAND,
    &kallsyms::COMMAND,
    &kmem::COMMAND,
    &kvm::COMMAND,
    &kwork::COMMAND,
    &list::COMMAND,
    &lock::COMMAND,
    &mem::COMMAND,
    &probe::COMMAND,
    &record::COMMAND,
    &report::COMMAND,
    &sched::COMMAND,
    &script::COMMAND,
    &stat::COMMAND,
    &tables::COMMAND,
    &test::COMMAND,
    &timechart::COMMAND,
    &top::COMMAND,
    &trace::COMMAND,
    &version::COMMAND,
];
