//! `ferf data`.

mod convert;
mod dataset;
mod flags;
pub mod formats;
mod messages;
mod output;
mod staging;

use crate::shared::command::{Command, Parent};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;

flags! {
    /// As in perf, these can also come before `convert`.
    struct Flags {
        convert: flags::Flags =
            pick("to-ctf to-json to-pprof to-firefox to-perfetto to-parquet all tod force verbose"),
    }
}

pub const COMMAND: Command = Command {
    name: "data",
    summary: "Convert recordings for other tools",
    action: &Parent::<Flags>::ACTION,
    operands: Operands::Words("convert [<options>]"),
    children: &[&convert::COMMAND],
    examples: &[
        ("Convert perf.data for pprof", "data convert --to-pprof cpu.pb.gz"),
        (
            "Add two recordings to a dataset for DuckDB or Spark",
            "data convert --to-parquet fleet -i web.data db.data",
        ),
        (
            "Put two hosts on one timeline for Perfetto",
            "data convert --to-perfetto both.pftrace -i web.data db.data",
        ),
    ],
    ..Command::USUAL
};
