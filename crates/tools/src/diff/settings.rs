//! From `diff`'s flags to a request, a query and a layout.

use std::io::IsTerminal;
use std::path::PathBuf;

use ferf_diagnostic::Diagnostic;
use ferf_profile::{Column, Key};

use super::Flags;
use super::analysis::{Compute, Request};
use super::keys::DEFAULT_KEYS;
use super::text::{Layout, Noise};
use crate::report::text::Style;
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure, usage};
use crate::shared::values;

/// As in perf, a lone file is the new one.
pub fn paths(flags: &Flags) -> Vec<PathBuf> {
    let defaults = ["perf.data.old", "perf.data"].map(PathBuf::from);
    let wanted = defaults.len().saturating_sub(flags.operands.len());
    defaults.into_iter().take(wanted).chain(flags.operands.iter().map(PathBuf::from)).collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Periods(Compute),
    Cycles,
}

pub fn compute(text: &str) -> Result<Method, Diagnostic> {
    if text.eq_ignore_ascii_case("cycles") {
        Ok(Method::Cycles)
    } else {
        of_periods(text).map(Method::Periods)
    }
}

fn of_periods(text: &str) -> Result<Compute, Diagnostic> {
    let (method, weights) = text.split_once(':').map_or((text, None), |(method, rest)| (method, Some(rest)));
    match (&*method.trim().to_ascii_lowercase(), weights) {
        ("delta", None) => Ok(Compute::Delta),
        ("delta-abs", None) => Ok(Compute::DeltaAbs),
        ("ratio", None) => Ok(Compute::Ratio),
        ("wdiff", weights) => match values::integers(weights.unwrap_or_default()).as_deref() {
            Ok(&[baseline, other]) if baseline != 0 && other != 0 => {
                Ok(Compute::Weighted { baseline, other })
            }
            _ => Err("expected two whole weights that are not zero, as in wdiff:1,2".into()),
        },
        _ => Err("expected delta, delta-abs, ratio, wdiff:W1,W2 or cycles".into()),
    }
}

fn noise(flags: &Flags) -> Noise {
    match flags.noise {
        Some(true) => Noise::Marks,
        Some(false) => Noise::Nothing,
        // A script may count the columns, and take the separator in any line for one.
        None if flags.field_separator.is_some() || flags.quiet => Noise::Nothing,
        None if std::io::stdout().is_terminal() || has_own_flags(flags) => Noise::Marks,
        None => Noise::Count,
    }
}

/// No script that was written for perf's table has any of these.
fn has_own_flags(flags: &Flags) -> bool {
    flags.children || flags.absolute == Some(true) || !flags.fail_above.is_empty()
}

/// Returns whether a table with marks would have the columns of amounts. perf's name and its flags for columns keep
/// perf's.
fn allows_amounts(cx: &Context, flags: &Flags) -> bool {
    let has_layout = flags.compute.is_some()
        || flags.period
        || flags.formula
        || flags.field_separator.is_some()
        || flags.quiet;
    flags.absolute.unwrap_or(flags.json || (cx.program != "perf" && !has_layout))
}

fn shows_amounts(cx: &Context, flags: &Flags) -> bool {
    allows_amounts(cx, flags) && (flags.json || has_own_flags(flags) || noise(flags) == Noise::Marks)
}

/// Refuses the flags that the chosen kind of output has no use for.
pub fn check(flags: &Flags) -> Result<()> {
    let by_cycles = flags.compute == Some(Method::Cycles);
    let given =
        |flags: &[(bool, &'static str)]| flags.iter().find(|(is_given, _)| *is_given).map(|&(_, name)| name);
    let other =
        given(&[(by_cycles, "-c cycles"), (flags.stream, "--stream"), (flags.reading.dump_raw_trace, "-D")]);
    let for_tables = given(&[
        (flags.children, "--children"),
        (flags.json, "--json"),
        (flags.absolute == Some(true), "--absolute"),
        (!flags.fail_above.is_empty(), "--fail-above"),
    ]);
    let for_text = given(&[(flags.field_separator.is_some(), "-t"), (flags.formula, "-F")]);
    if flags.cycles_hist && !by_cycles {
        return Err(usage!("--cycles-hist is only for -c cycles"));
    }
    match other.zip(for_tables).or(for_text.zip(flags.json.then_some("--json"))) {
        Some((first, second)) => {
            Err(usage!("{first} and {second} exclude each other").fix("give only one of them"))
        }
        None => Ok(()),
    }
}

pub fn request(cx: &Context, flags: &Flags, recordings: usize) -> Result<Request> {
    let request = Request {
        keys: flags.sort.clone().unwrap_or(DEFAULT_KEYS.to_vec()),
        compute: if let Some(Method::Periods(compute)) = flags.compute { compute } else { Compute::DeltaAbs },
        order: flags.order.unwrap_or(1),
        only_matched: flags.baseline_only,
        instances: flags.instances,
        children: flags.children,
        marks_amounts: allows_amounts(cx, flags),
        orders_by_amount: shows_amounts(cx, flags) && flags.compute.is_none(),
    };
    if request.order >= recordings {
        return Err(failure!("cannot order by recording {}: there are only {recordings}", request.order)
            .fix(format!("give -o a number from 0 to {}", recordings - 1)));
    }
    Ok(request)
}

pub fn layout(cx: &Context, flags: &Flags, request: &Request, paths: &[PathBuf]) -> Result<Layout> {
    let separator = flags.field_separator.as_deref().map(|text| text.to_string_lossy().into_owned());
    if matches!(separator.as_deref(), Some("." | "")) {
        return Err(failure!(
            "the field separator cannot be empty or '.', which stands in for it inside names"
        ));
    }
    let mut keys = Vec::new();
    for (index, &key) in request.keys.iter().enumerate() {
        let names = match key {
            Key::Command => flags.reading.comms.clone(),
            Key::Object => flags.reading.dsos.clone(),
            Key::Symbol => flags.reading.symbols.clone(),
            _ => None,
        };
        // As in perf, a key that a filter has narrowed to one value has no column, unless that leaves none.
        keys.extend(names.is_none_or(|names| names.len() > 1).then_some((index, key)));
    }
    if keys.is_empty() {
        keys.extend(request.keys.iter().copied().enumerate());
    }
    let quiet = flags.quiet;
    let columns = request.keys.iter().copied().map(Column::Key).collect();
    Ok(Layout {
        style: Style { columns, separator, quiet, ..Style::default() },
        keys,
        files: paths.iter().map(|path| path.display().to_string()).collect(),
        list_files: paths.len() > 2 || flags.reading.verbose,
        periods: flags.period,
        formulas: flags.formula,
        amounts: shows_amounts(cx, flags),
        noise: noise(flags),
    })
}
