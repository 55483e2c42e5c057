//! `ferf kallsyms`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use ferf_symbols::RunningKernel;

use crate::flags::{Arguments, Command, Operands, switch};
use crate::shared::failure::usage;
use crate::shared::{terminal, values};

pub const COMMAND: Command = Command {
    name: "kallsyms",
    summary: "Look symbols up in the running kernel",
    operands: Operands::Words("<symbol>..."),
    flags: &[&[switch('v', "verbose", "also say how many modules were searched")]],
    absent: "",
    run,
};

pub fn running_kernel() -> Result<RunningKernel> {
    RunningKernel::read(Path::new("/")).map_err(|why| {
        anyhow!("cannot read /proc/kallsyms: {why}\n   fix: mount /proc, and run a kernel built with CONFIG_KALLSYMS")
    })
}

pub const SHOW_ADDRESSES: &str = "run as root, with kernel.kptr_restrict below 2";

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let words: Vec<_> = arguments.operands.iter().map(|word| word.to_string_lossy()).collect();
    let names: Vec<&str> = words.iter().flat_map(|word| values::items(word)).collect();
    if names.is_empty() || names.iter().any(|name| name.starts_with('-')) {
        return Err(usage!(
            "`kallsyms` takes symbols, after any flags\n   fix: name one, as in `ferf kallsyms schedule`"
        ));
    }
    let (kernel, mut text) = (running_kernel()?, Vec::new());
    kernel.check_visible().map_err(|why| anyhow!("{why}\n   fix: {SHOW_ADDRESSES}"))?;
    if arguments.on("verbose") {
        terminal::say(format!(
            "Searching /proc/kallsyms: the kernel and {} modules",
            kernel.images.len() - 1
        ));
    }
    names
        .iter()
        .for_each(|name| crate::buildid_list::text::kernel_symbols(&mut text, name, &kernel.find(name)));
    terminal::end_with(text)
}
