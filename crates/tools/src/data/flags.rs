//! `data convert`'s flags.

use super::formats::Disclosure;
use crate::shared::command::Context;
use crate::shared::flags::prelude::*;
use crate::shared::reading;
use crate::shared::recorded_command;
use std::path::PathBuf;

flags! {
    pub struct Flags {
        targets: Vec<(Format, PathBuf)> =
            target("--to-ctf <directory>", "write a Common Trace Format trace, for babeltrace2", Format::Ctf)
                + target("--to-json <file>", "write JSON in perf's layout", Format::Json)
                + target("--to-pprof <file>", "write a profile for pprof", Format::Pprof)
                + target("--to-firefox <file>", "write a profile for the Firefox Profiler", Format::Firefox)
                + target(
                    "--to-perfetto <file>",
                    "write a trace for Perfetto, with scheduler slices and syscalls",
                    Format::Perfetto,
                )
                + target(
                    "--to-parquet <directory>",
                    "add to a dataset of Parquet files, for DuckDB and Spark",
                    Format::Parquet,
                ),
        all: bool = switch("--all", "with --to-ctf, also convert names, forks, exits and mappings"),
        tod: bool = switch("--tod", "with --to-ctf, give wall-clock times, which needs `record -k`"),
        srcline: bool = switch("--srcline", "with --to-pprof, --to-firefox or --to-perfetto, add source files and lines"),
        watch: bool = switch(
            "--watch",
            "with --to-parquet, keep adding the files that `record --switch-output` makes of the input",
        ),
        remove: bool = switch("--remove", "with --watch, remove each recording once the dataset has it"),
        show_arguments: bool = recorded_command::show_arguments(),
        reading: reading::Flags =
            pick("input verbose dsos vmlinux ignore-vmlinux kallsyms symfs demangle max-stack inline comms \
             cpu symbols pid tid time")
                + pick_as("-f, --force", "replace the output, and read a recording that belongs to another user")
                + pick_as(
                    "--full-source-path",
                    "with --srcline, give source files with their directories (the default)",
                ),
        given: GivenFlags = given(),
    }
}

/// Declares the flag that asks for a format, and says where that goes.
pub fn target(spelling: &'static str, help: &'static str, format: Format) -> Table<Vec<(Format, PathBuf)>> {
    custom(spelling, help, move |targets: &mut Vec<_>, given| {
        targets.retain(|(earlier, _)| *earlier != format);
        targets.extend(given.on.then(|| (format, given.value().into())));
        Ok(())
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Ctf,
    Json,
    Pprof,
    Firefox,
    Perfetto,
    Parquet,
}

pub fn disclosure(cx: &Context, flags: &Flags) -> Disclosure {
    Disclosure { commands: cx.commands, arguments: flags.show_arguments }
}
