//! The lists that select samples, and whether a recording has what they look at.

use ferf_abi::attr::field;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_recording::Metadata;
use ferf_samples::Filter;

use crate::shared::failure::{Result, failure};
use crate::shared::text::shown;

/// Parses a list of names, in which `file://PATH` stands for the lines of a file.
pub fn names(text: &str) -> Result<Vec<Vec<u8>>, Diagnostic> {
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
                let listed = std::fs::read_to_string(path)
                    .map_err(|cause| diagnostic!("cannot read {path}").because(cause))?;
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
    if names.is_empty() { Err("the list is empty".into()) } else { Ok(names) }
}

/// A filter on something that was not recorded would quietly match nothing.
pub fn check(filter: &Filter, by_time: bool, metadata: &Metadata) -> Result<()> {
    let lacks =
        |wanted| metadata.events.iter().any(|event| !event.attr.samples(wanted) && !event.attr.is_dummy());
    if !filter.cpus.is_empty() && lacks(field::CPU) {
        return Err(failure!("the samples do not say which CPU they are from")
            .fix("record with --sample-cpu, or leave out --cpu"));
    }
    for name in filter.switching.iter().flat_map(|switching| [&switching.on, &switching.off]).flatten() {
        if !metadata.events.iter().any(|event| event.name == *name) {
            let names = super::listed(metadata.events.iter().map(|event| shown(&event.name)), true);
            return Err(failure!("the recording has no event '{name}' to switch on or off at")
                .fix(format!("give one of {names}")));
        }
    }
    if (by_time || filter.switching.is_some()) && lacks(field::TIME) {
        return Err(failure!("the samples have no times")
            .fix("record with -T, or leave out --time, --switch-on and --switch-off"));
    }
    Ok(())
}
