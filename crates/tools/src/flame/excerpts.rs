//! The source text that goes into a page: the lines that have samples, and a few around them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_profile::Labels;
use ferf_symbols::Origin;
use foldhash::HashMap;

use super::analysis::{Lines, line_of};
use crate::shared::reading::listed;
use crate::shared::source_files::{CHANGED, SourceFile, UNREADABLE, modified};
use crate::shared::text::shown;

/// This many lines are kept on each side of one that has samples. `page/src/listing.js` shows as many.
const CONTEXT: u32 = 4;

/// An `Excerpt` is what is kept of one of [`Lines::files`].
pub struct Excerpt {
    /// The keys are the lines' numbers.
    pub lines: BTreeMap<u32, Arc<str>>,
    /// It says what is wrong with the file, and the fix.
    pub flaw: Option<(&'static str, &'static str)>,
}

/// Returns, for each source file, when the oldest program that has its code was built.
fn build_times(labels: &Labels) -> HashMap<Box<[u8]>, SystemTime> {
    let (mut objects, mut files) = (HashMap::default(), HashMap::default());
    for frame in labels.profile().frame_ids() {
        let symbol = labels.profile().frame(frame).symbol();
        let Some(((object, symbol), (file, _))) = symbol.zip(line_of(labels, frame)) else { continue };
        let built = *objects.entry(object).or_insert_with(|| {
            let function = labels.resolver.function(object, symbol).ok()?;
            modified(&function.file).filter(|_| function.origin == Origin::File)
        });
        if let Some(built) = built {
            let oldest = files.entry(file).or_insert(built);
            *oldest = built.min(*oldest);
        }
    }
    files
}

/// A `prefix` stands for the first `strip` directories of each file's name.
pub fn read(labels: &Labels, lines: &Lines, prefix: Option<&Path>, strip: usize) -> Vec<Excerpt> {
    let mut numbers = vec![Vec::new(); lines.files.len()];
    // Sites that a filter has left without samples are in no tree, and their text stays private.
    let mut is_used = vec![false; lines.sites.len()];
    lines.whole.nodes.iter().for_each(|node| is_used[node.function as usize] = true);
    for (file, number) in
        lines.sites.iter().zip(is_used).filter_map(|(site, used)| site.line.filter(|_| used))
    {
        numbers[file as usize].push(number);
    }
    let built = build_times(labels);
    let excerpt = |(name, numbers): (&[u8], Vec<u32>)| {
        if numbers.is_empty() {
            return Excerpt { lines: BTreeMap::new(), flaw: None };
        }
        let Some(file) = SourceFile::read(name, prefix, strip, &labels.resolver) else {
            return Excerpt { lines: BTreeMap::new(), flaw: Some(UNREADABLE) };
        };
        let near =
            numbers.iter().flat_map(|number| number.saturating_sub(CONTEXT)..=number.saturating_add(CONTEXT));
        let text = |number: u32| Some((number, file.lines.get(number.checked_sub(1)? as usize)?.clone()));
        let is_changed = file.is_newer_than(built.get(name).copied())
            || numbers.iter().any(|&number| number as usize > file.lines.len());
        Excerpt { lines: near.filter_map(text).collect(), flaw: is_changed.then_some(CHANGED) }
    };
    lines.files.iter().map(|name| &**name).zip(numbers).map(excerpt).collect()
}

/// The system's libraries seldom have their sources, so unreadable files are worth a warning only if all are.
pub fn warnings(lines: &Lines, excerpts: &[Excerpt], verbose: bool) -> Vec<Diagnostic> {
    let has_text = excerpts.iter().any(|excerpt| !excerpt.lines.is_empty());
    let warning = |flaw @ (what, fix): (&'static str, &'static str)| {
        let flawed = lines.files.iter().zip(excerpts).filter(|(_, excerpt)| excerpt.flaw == Some(flaw));
        let names: Vec<String> = flawed.map(|(name, _)| shown(name)).collect();
        (!names.is_empty()).then(|| diagnostic!("{}: {what}", listed(names.iter(), verbose)).fix(fix))
    };
    warning(CHANGED).into_iter().chain(warning(UNREADABLE).filter(|_| verbose || !has_text)).collect()
}
