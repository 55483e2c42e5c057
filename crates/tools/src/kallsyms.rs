//! `ferf kallsyms`.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use ferf_kallsyms::RunningKernel;

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::values;

flags! {
    struct Flags {
        verbose: bool = switch("-v, --verbose", "also say how many modules were searched"),
        operands: Vec<OsString> = operands(),
    }
}

pub const COMMAND: Command = Command {
    name: "kallsyms",
    summary: "Look symbols up in the running kernel",
    action: &Run(run),
    operands: Operands::Words("<symbol>..."),
    examples: &[("Find a kernel function's address", "kallsyms vfs_read")],
    ..Command::USUAL
};

pub fn running_kernel() -> Result<RunningKernel> {
    RunningKernel::read(Path::new("/")).map_err(|why| {
        failure!("cannot read /proc/kallsyms: {why}")
            .fix("mount /proc, and run a kernel built with CONFIG_KALLSYMS")
    })
}

pub const SHOW_ADDRESSES: &str = "run as root, with kernel.kptr_restrict below 2";

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let words: Vec<_> = flags.operands.iter().map(|word| word.to_string_lossy()).collect();
    let names: Vec<&str> = words.iter().flat_map(|word| values::items(word)).collect();
    if names.is_empty() || names.iter().any(|name| name.starts_with('-')) {
        return Err(usage!("`kallsyms` takes symbols, after any flags")
            .fix("name one, as in `ferf kallsyms schedule`"));
    }
    let (kernel, mut text) = (running_kernel()?, Vec::new());
    kernel.check_visible().map_err(|why| failure!("{why}").fix(SHOW_ADDRESSES))?;
    if flags.verbose {
        cx.say(format!("Searching /proc/kallsyms: the kernel and {} modules", kernel.images.len() - 1));
    }
    names.iter().for_each(|name| crate::shared::builds::kernel_symbols(&mut text, name, &kernel.find(name)));
    cx.end_with(text)
}
