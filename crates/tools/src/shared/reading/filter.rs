//! The flags that select samples.

use anyhow::{Result, bail};
use ferf_abi::attr::field;
use ferf_recording::Metadata;
use ferf_samples::Filter;

use crate::flags::{Arguments, Flag, valued};
use crate::shared::values;

/// `--dsos` is left to each subcommand, because only `report` has `-d` for it.
pub const FILTER_FLAGS: &[Flag] = &[
    valued('c', "comms", "comm[,comm...]", "only these commands (file://PATH lists one a line)"),
    valued('C', "cpu", "cpu", "only these CPUs, such as 0,2-3"),
    valued('S', "symbols", "symbol[,symbol...]", "only these symbols"),
    valued(' ', "pid", "pid[,pid...]", "only these processes"),
    valued(' ', "tid", "tid[,tid...]", "only these threads"),
    valued(' ', "time", "start,stop", "only these times, in seconds, or slices such as 10%/2 and 0%-10%"),
];

/// A list of names, in which `file://PATH` stands for the lines of a file.
pub fn names(text: &str) -> Result<Vec<Vec<u8>>, String> {
    // A comma inside brackets is part of a C++ or Rust name.
    let (mut depth, mut previous) = (0u32, ' ');
    let brackets = text.matches(['<', '(']).count() == text.replace("->", "").matches(['>', ')']).count();
    let mut names = Vec::new();
    for item in text.split(|character| {
        match (character, std::mem::replace(&mut previous, character)) {
            ('<' | '(', _) if brackets => depth += 1,
            ('>' | ')', before) if before != '-' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    }) {
        match item.trim().strip_prefix("file://") {
            Some(path) => {
                let listed =
                    std::fs::read_to_string(path).map_err(|cause| format!("cannot read {path}: {cause}"))?;
                names.extend(
                    listed
                        .trim_start_matches('\u{feff}')
                        .split(['\n', '\r'])
                        .map(|line| line.trim().as_bytes().to_vec()),
                );
            }
            None => names.push(item.trim().as_bytes().to_vec()),
        }
    }
    names.retain(|name| !name.is_empty());
    if names.is_empty() { Err("the list is empty".to_owned()) } else { Ok(names) }
}

pub fn from_flags(arguments: &Arguments) -> Result<Filter> {
    Ok(Filter {
        cpus: arguments.read("cpu", values::cpus)?.unwrap_or_default(),
        times: Vec::new(),
        pids: arguments.read("pid", values::integers)?.unwrap_or_default(),
        tids: arguments.read("tid", values::integers)?.unwrap_or_default(),
        commands: arguments.read("comms", names)?.unwrap_or_default(),
        objects: arguments.read("dsos", names)?.unwrap_or_default(),
        symbols: arguments.read("symbols", names)?.unwrap_or_default(),
    })
}

/// A filter on something that was not recorded would quietly match nothing.
pub fn check(filter: &Filter, by_time: bool, metadata: &Metadata) -> Result<()> {
    let lacks =
        |wanted| metadata.events.iter().any(|event| !event.attr.samples(wanted) && !event.attr.is_dummy());
    if !filter.cpus.is_empty() && lacks(field::CPU) {
        bail!(
            "the samples do not say which CPU they are from\n   fix: record with --sample-cpu, or leave out --cpu"
        );
    }
    if by_time && lacks(field::TIME) {
        bail!("the samples have no times\n   fix: record with -T, or leave out --time");
    }
    Ok(())
}
