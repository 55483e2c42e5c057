//! The field `srccode`, which shows a line of source whenever a thread has come to another.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use ferf_samples::ObjectId;
use ferf_symbols::{LineRange, SymbolId, read_source};
use foldhash::HashMap;

use super::line::Line;
use super::traced::step_at;
use crate::shared::text::{Text, put};

type File = Arc<[u8]>;

#[derive(Default)]
pub(super) struct SourceCode {
    functions: HashMap<(ObjectId, SymbolId), Vec<LineRange>>,
    /// A file that cannot be read has no lines.
    files: HashMap<File, Vec<String>>,
    latest: HashMap<i32, (File, u32)>,
}

impl SourceCode {
    pub fn write(&mut self, out: &mut Vec<u8>, &Line { resolver, sample, .. }: &Line, address: u64) {
        let located = resolver.locate(sample.thread, step_at(address));
        let Some((object, (symbol, distance))) = located.place.object.zip(located.symbol) else { return };
        let ranges = self.functions.entry((object, symbol)).or_insert_with(|| {
            resolver
                .function(object, symbol)
                .map(|function| resolver.line_ranges(object, &function))
                .unwrap_or_default()
        });
        let range = ranges[..ranges.partition_point(|range| range.distances.start <= distance)].last();
        let Some(LineRange { file, line, .. }) = range.filter(|range| distance < range.distances.end) else {
            return;
        };
        if self
            .latest
            .insert(sample.fields.who.tid, (file.clone(), *line))
            .is_some_and(|latest| (&latest.0, latest.1) == (file, *line))
        {
            return;
        }
        let lines = self.files.entry(file.clone()).or_insert_with(|| {
            let source = read_source(
                OsStr::from_bytes(file).as_ref(),
                None,
                resolver.search().symfs.as_deref().into_iter(),
            );
            source
                .iter()
                .flat_map(|(_, text)| text.trim_start_matches('\u{feff}').lines())
                .map(str::to_owned)
                .collect()
        });
        if let Some(text) = line.checked_sub(1).and_then(|index| lines.get(index as usize)) {
            put!(out, "|{line:<8} ");
            let parts = Vec::from_iter(text.split('\t').map(crate::shared::text::shown));
            out.text(parts.join("\t")).text("\n");
        }
    }
}
