//! What `sched`, `kmem` and `lock` share: flags, and recording a set of tracepoints.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};
use ferf_machine::Machine;

use crate::flags::{Arguments, Flag, long, of, switch};
use crate::shared::failure::usage;
use crate::shared::reading::SESSION_FLAGS;

pub const VERBOSE: &[Flag] = &[switch('v', "verbose", "say more, such as which objects have symbols")];
pub const DUMP: &[Flag] =
    &[switch('D', "dump-raw-trace", "print every record, as bytes and in words, and nothing else")];
pub const VMLINUX: &[Flag] = &[long(of(SESSION_FLAGS, "vmlinux"))];
pub const SYMBOLS: &[Flag] = &[of(SESSION_FLAGS, "kallsyms"), of(SESSION_FLAGS, "symfs")];

/// What a tool's `record` stands for.
pub struct Preset<'a> {
    /// Flags of `record`.
    pub flags: &'a str,
    pub system: &'a str,
    /// `a|b` is the first that the kernel has, and `a?` may be missing.
    pub tracepoints: Vec<&'a str>,
    /// What a kernel needs to have them.
    pub needs: &'a str,
    /// Those of the tool's own flags that chose the tracepoints.
    pub used: &'a [&'a str],
}

/// Runs `record` with the preset, and then the user's `words`, which so override it.
pub fn record(preset: &Preset, outer: &Arguments, words: &[OsString]) -> Result<ExitCode> {
    let mut line: Vec<String> = preset.flags.split(' ').map(str::to_owned).collect();
    for long in outer.in_force().map(|given| given.flag.long).filter(|long| !preset.used.contains(long)) {
        match long {
            "verbose" | "quiet" => line.push(format!("--{long}")),
            // There is no owner to check.
            "force" => {}
            "input" => {
                return Err(usage!(
                    "--input is not a flag of `record`\n   fix: name the file with -o, after `record`"
                ));
            }
            _ => {
                return Err(usage!(
                    "--{long} is not a flag of `record`\n   fix: give it when reading the recording"
                ));
            }
        }
    }
    // Help and mistakes in the flags need no tracefs.
    if crate::flags::parse(&crate::record::COMMAND, words)?.is_some() {
        let tracefs = Machine::this()
            .tracefs()
            .map_err(|cause| anyhow::anyhow!("cannot list the tracepoints: {cause}"))?;
        let (system, present) = (preset.system, tracefs.events(preset.system));
        for wanted in &preset.tracepoints {
            match wanted
                .trim_end_matches('?')
                .split('|')
                .find(|name| present.iter().any(|event| event == name))
            {
                Some(name) => line.push(format!("-e{system}:{name}")),
                None if wanted.ends_with('?') => {}
                None => {
                    bail!("this kernel has no tracepoint `{system}:{wanted}`\n   fix: use {}", preset.needs)
                }
            }
        }
    }
    let words: Vec<OsString> = line.into_iter().map(OsString::from).chain(words.iter().cloned()).collect();
    crate::start(&crate::record::COMMAND, &words, None)
}
