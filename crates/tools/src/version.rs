//! `ferf version`.

use std::process::ExitCode;

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;

flags! {
    struct Flags {
        build_options: bool =
            switch("--build-options", "also list features, under the names that perf gives them"),
    }
}

pub const COMMAND: Command = Command {
    name: "version",
    summary: "Print the version",
    action: &Run(run),
    examples: &[("Print the version, and the features that programs look for", "version --build-options")],
    ..Command::USUAL
};

/// This is the perf whose behaviour ferf matches.
const PERF: &str = "7.3";
const FERF: &str = env!("CARGO_PKG_VERSION");

/// These are the features that programs look for, and whether ferf has each.
pub const FEATURES: &[(&str, bool, &str)] = &[
    ("aio", true, "HAVE_AIO_SUPPORT"),
    ("bpf", true, "HAVE_LIBBPF_SUPPORT"),
    ("bpf_skeletons", false, "HAVE_BPF_SKEL"),
    ("debuginfod", true, "HAVE_DEBUGINFOD_SUPPORT"),
    ("dwarf", true, "HAVE_LIBDW_SUPPORT"),
    ("dwarf_getlocations", true, "HAVE_LIBDW_SUPPORT"),
    ("dwarf-unwind", true, "HAVE_DWARF_UNWIND_SUPPORT"),
    ("babeltrace2-ctf-writer", true, "HAVE_BABELTRACE2_CTF_WRITER_SUPPORT"),
    ("libbfd", false, "HAVE_LIBBFD_SUPPORT"),
    ("libbpf-strings", false, "HAVE_LIBBPF_STRINGS_SUPPORT"),
    ("libcapstone", false, "HAVE_LIBCAPSTONE_SUPPORT"),
    ("libdw-dwarf-unwind", true, "HAVE_LIBDW_SUPPORT"),
    ("libelf", true, "HAVE_LIBELF_SUPPORT"),
    ("libLLVM", false, "HAVE_LIBLLVM_SUPPORT"),
    ("libnuma", false, "HAVE_LIBNUMA_SUPPORT"),
    ("libopencsd", false, "HAVE_CSTRACE_SUPPORT"),
    ("libperl", false, "HAVE_LIBPERL_SUPPORT"),
    ("libpfm4", false, "HAVE_LIBPFM"),
    ("libpython", true, "HAVE_LIBPYTHON_SUPPORT"),
    ("libslang", true, "HAVE_SLANG_SUPPORT"),
    ("libtraceevent", true, "HAVE_LIBTRACEEVENT"),
    ("libunwind", true, "HAVE_LIBUNWIND_SUPPORT"),
    ("lzma", true, "HAVE_LZMA_SUPPORT"),
    ("numa_num_possible_cpus", false, "HAVE_LIBNUMA_SUPPORT"),
    ("zlib", true, "HAVE_ZLIB_SUPPORT"),
    ("zstd", true, "HAVE_ZSTD_SUPPORT"),
    // In perf, this stands for the workload `code_with_type`.
    ("rust", false, "HAVE_RUST_SUPPORT"),
];

pub fn feature_line(&(name, on, symbol): &(&str, bool, &str)) -> String {
    format!("{name:>22}: [ {} ]  # {symbol}\n", if on { "on " } else { "OFF" })
}

/// Returns what a recording gives as the version of perf that wrote it.
pub fn as_perf() -> String {
    format!("{PERF} (ferf {FERF})")
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let mut text = if cx.program == "perf" {
        format!("perf version {}\n", as_perf())
    } else {
        format!("ferf version {FERF}\n")
    };
    text.extend(FEATURES.iter().filter(|_| flags.build_options).map(feature_line));
    cx.end_with(text)
}
