//! Source files: finding them, matching their lines, and listing those that can be probed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ferf_symbols::read_source;

use crate::pattern::Glob;
use crate::syntax::LineRange;
use crate::{Error, Result, Target};

/// A `Listing` holds what `--line` shows.
pub struct Listing {
    pub function: Option<String>,
    pub path: PathBuf,
    /// In a function, lines are numbered from its first.
    pub first: u64,
    /// Each comes with whether a probe can go there.
    pub lines: Vec<(String, bool)>,
}

impl Target {
    fn source(&self, compiled: &str) -> Result<(PathBuf, String)> {
        let compiled = Path::new(compiled);
        let roots = [&self.options.root, &self.options.search.symfs].map(Option::as_deref);
        read_source(compiled, self.options.sources.as_deref(), roots.into_iter().flatten()).ok_or_else(|| {
            Error::absent(
                format!("Failed to find source file path: cannot read {}", compiled.display()),
                "give the directory of the sources with -s",
            )
        })
    }

    /// Returns the numbers of the lines that match when white space is ignored.
    pub(crate) fn lines_matching(&self, compiled: &str, pattern: &Glob) -> Result<BTreeSet<u64>> {
        let (path, text) = self.source(compiled)?;
        let matching = text
            .lines()
            .zip(1..)
            .filter(|(line, _)| pattern.matches(&line.split_whitespace().collect::<String>()));
        let lines: BTreeSet<u64> = matching.map(|(_, number)| number).collect();
        let what = format!("no line of {} matches `{}`", path.display(), pattern.text);
        if lines.is_empty() {
            Err(Error::absent(what, "a pattern matches whole lines: put `*` before and after it"))
        } else {
            Ok(lines)
        }
    }

    pub fn listing(&self, range: &LineRange) -> Result<Listing> {
        let debug = self.debug().ok_or_else(|| self.no_debug("lines"))?;
        let (mut stops, mut start) = (Vec::new(), None);
        let wanted = |base: u64| {
            move |line: u64| {
                line.checked_sub(base)
                    .is_some_and(|line| (range.first..=range.last.unwrap_or(u64::MAX)).contains(&line))
            }
        };
        if let Some(name) = &range.function {
            for function in self.functions(name, range.file.as_deref(), &mut Vec::new())? {
                let code = self.code_of(function, "lines")?;
                if let Some(declared) =
                    code.entry.declared().filter(|&declared| *start.get_or_insert(declared) == declared)
                {
                    stops.extend(code.stops(wanted(declared.1)));
                }
            }
        } else if let Some(file) = &range.file {
            stops = debug
                .compiled_from(file)
                .into_iter()
                .flat_map(|part| part.stops_in(file, wanted(0)))
                .collect();
            start = stops.first().map(|stop| (stop.file, 0));
        }
        let not_found = || {
            Error::absent(
                "Specified source line is not found",
                "give a range that has code, or leave the range out",
            )
        };
        let (file, base) = start.ok_or_else(not_found)?;
        let probeable: BTreeSet<u64> =
            stops.iter().filter(|stop| stop.file == file && stop.is_first()).map(|stop| stop.line).collect();
        // perf shows three lines more, which takes in the closing brace.
        let last = range.last.map(|last| last.saturating_add(base)).or(stops
            .iter()
            .filter(|stop| stop.file == file)
            .map(|stop| stop.line)
            .max()
            .map(|last| probeable.last().map_or(last, |last| last + 3).max(last)));
        let (first, last) = (
            range.first.saturating_add(base).max(1),
            last.filter(|_| !stops.is_empty()).ok_or_else(not_found)?,
        );
        let (path, text) = self.source(file)?;
        let lines = text.lines().zip(1..=last).filter(|&(_, number)| number >= first);
        let lines = lines.map(|(line, number)| (line.to_owned(), probeable.contains(&number))).collect();
        Ok(Listing {
            function: range.function.as_ref().map(|name| name.text.clone()),
            path,
            first: first - base,
            lines,
        })
    }
}
