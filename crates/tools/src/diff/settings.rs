//! From `diff`'s flags to a request, a query and a layout.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, bail};
use ferf_profile::{Column, Key};

use super::analysis::{Compute, Request};
use super::keys::{DEFAULT_KEYS, keys};
use super::text::{Layout, Noise};
use crate::flags::Arguments;
use crate::report::text::Style;
use crate::shared::values;

/// As in perf, a lone file is the new one.
pub fn paths(arguments: &Arguments) -> Vec<PathBuf> {
    let defaults = ["perf.data.old", "perf.data"].map(PathBuf::from);
    let wanted = defaults.len().saturating_sub(arguments.operands.len());
    defaults.into_iter().take(wanted).chain(arguments.operands.iter().map(PathBuf::from)).collect()
}

fn compute(text: &str) -> Result<Compute, String> {
    let (method, weights) = text.split_once(':').map_or((text, None), |(method, rest)| (method, Some(rest)));
    match (&*method.trim().to_ascii_lowercase(), weights) {
        ("delta", None) => Ok(Compute::Delta),
        ("delta-abs", None) => Ok(Compute::DeltaAbs),
        ("ratio", None) => Ok(Compute::Ratio),
        ("wdiff", weights) => match values::integers(weights.unwrap_or_default()).as_deref() {
            Ok(&[baseline, other]) if baseline != 0 && other != 0 => {
                Ok(Compute::Weighted { baseline, other })
            }
            _ => Err("expected two whole weights that are not zero, as in wdiff:1,2".to_owned()),
        },
        ("cycles", _) => Err("cycles is a method of perf's that ferf does not have yet".to_owned()),
        _ => Err("expected delta, delta-abs, ratio or wdiff:W1,W2".to_owned()),
    }
}

pub fn request(arguments: &Arguments, recordings: usize) -> Result<Request> {
    let request = Request {
        keys: arguments.read("sort", keys)?.unwrap_or(DEFAULT_KEYS.to_vec()),
        compute: arguments.read("compute", compute)?.unwrap_or(Compute::DeltaAbs),
        order: arguments.read("order", values::integer)?.unwrap_or(1),
        only_matched: arguments.on("baseline-only"),
        instances: arguments.on("instances"),
    };
    if request.order >= recordings {
        bail!(
            "cannot order by recording {}: there are only {recordings}\n   fix: give -o a number from 0 to {}",
            request.order,
            recordings - 1
        );
    }
    Ok(request)
}

pub fn layout(arguments: &Arguments, request: &Request, paths: &[PathBuf]) -> Result<Layout> {
    let separator = arguments.raw("field-separator").map(|text| text.to_string_lossy().into_owned());
    if matches!(separator.as_deref(), Some("." | "")) {
        bail!("the field separator cannot be empty or '.', which stands in for it inside names");
    }
    let mut keys = Vec::new();
    for (index, &key) in request.keys.iter().enumerate() {
        let names = match key {
            Key::Command => arguments.read("comms", crate::shared::reading::names)?,
            Key::Object => arguments.read("dsos", crate::shared::reading::names)?,
            Key::Symbol => arguments.read("symbols", crate::shared::reading::names)?,
            _ => None,
        };
        // As in perf, a key that a filter has narrowed to one value has no column, unless that leaves none.
        keys.extend(names.is_none_or(|names| names.len() > 1).then_some((index, key)));
    }
    if keys.is_empty() {
        keys.extend(request.keys.iter().copied().enumerate());
    }
    let quiet = arguments.on("quiet");
    let noise = match arguments.choice("noise") {
        Some(true) => Noise::Marks,
        Some(false) => Noise::Nothing,
        // A script may count the columns, and take the separator in any line for one.
        None if separator.is_some() || quiet => Noise::Nothing,
        None if std::io::stdout().is_terminal() => Noise::Marks,
        None => Noise::Count,
    };
    let columns = request.keys.iter().copied().map(Column::Key).collect();
    Ok(Layout {
        style: Style { columns, separator, quiet, ..Style::default() },
        keys,
        files: paths.iter().map(|path| path.display().to_string()).collect(),
        list_files: paths.len() > 2 || arguments.on("verbose"),
        periods: arguments.on("period"),
        formulas: arguments.on("formula"),
        noise,
    })
}
