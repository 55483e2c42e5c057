//! `--filter` for Processor Trace: from functions' names to the ranges that the kernel takes.

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_symbols::{Binary, Search};

use crate::shared::failure::Result;
use crate::shared::values;

const FORM: &str =
    "expected `filter` or `tracestop`, then START [/ SIZE] [@ FILE], as in `filter main @ ./app`";

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok())
}

/// Returns the offset and the size of a function.
fn function(name: &str, file: Option<&str>) -> Result<(u64, u64), Diagnostic> {
    let search = std::sync::Arc::new(Search::default());
    let file =
        file.ok_or(diagnostic!("`{name}` needs `@ FILE`: ferf takes places in the kernel only as numbers"))?;
    let binary = Binary::open(&search, file.as_ref()).map_err(|why| diagnostic!("{file}: {why}"))?;
    let named =
        binary.labels().into_iter().filter(|label| label.name == name && binary.is_code(label.address));
    let mut found: Vec<_> =
        named.filter_map(|label| Some((binary.offset_of(label.address)?.0, label.size))).collect();
    found.sort_unstable();
    found.dedup();
    match found[..] {
        [only] => Ok(only),
        [] => Err(diagnostic!("{file} has no function `{name}`")),
        _ => {
            let ranges: Vec<_> = found.iter().map(|(start, size)| format!("{start:#x}/{size:#x}")).collect();
            Err(diagnostic!("several functions are called `{name}`: give one of {}", ranges.join(", ")))
        }
    }
}

fn one(text: &str) -> Result<String, Diagnostic> {
    let (action, rest) = text.split_once(char::is_whitespace).ok_or(FORM)?;
    let action = values::word(action, &[("filter", "filter"), ("tracestop", "stop")]).ok_or(FORM)?;
    let (range, file) = rest.split_once('@').map_or((rest, None), |(range, file)| (range, Some(file.trim())));
    let (first, last) =
        range.split_once('/').map_or((range, None), |(first, last)| (first, Some(last.trim())));
    let unreadable = |cause| format!("{}: {cause}", file.unwrap_or_default());
    let path = file.map(std::fs::canonicalize).transpose().map_err(unreadable)?;
    let (start, size) = match (first.trim(), &path) {
        ("*", Some(path)) => (0, path.metadata().map_err(unreadable)?.len()),
        (first, _) => number(first).map_or_else(|| function(first, file), |start| Ok((start, 0)))?,
    };
    let through = |name| function(name, file).map(|(last, size)| (last + size).saturating_sub(start));
    match last.map_or(Ok(size), |last| number(last).map_or_else(|| through(last), Ok))? {
        0 => Err(diagnostic!(
            "`{}` is an empty range: give a size, or a later function, after `/`",
            range.trim()
        )),
        size => Ok(format!(
            "{action} {start:#x}/{size:#x}{}",
            path.map(|path| format!("@{}", path.display())).unwrap_or_default()
        )),
    }
}

/// Filters between commas, in the kernel's words.
pub fn translate(text: &str) -> Result<String, Diagnostic> {
    let all = values::items(text).map(one).collect::<Result<Vec<_>, _>>()?;
    if all.is_empty() { Err(FORM.into()) } else { Ok(all.join(",")) }
}
