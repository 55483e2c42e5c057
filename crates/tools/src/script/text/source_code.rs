//! The field `srccode`, which shows a line of source whenever a thread has come to another.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use ferf_symbols::{LineRange, read_source};
use foldhash::HashMap;

use super::line::Line;
use super::traced::step_at;
use crate::script::sampled::LineFinder;
use crate::shared::text::{Text, put};

type File = Arc<[u8]>;

#[derive(Default)]
pub(super) struct SourceCode {
    finder: LineFinder,
    /// A file that cannot be read has no lines.
    files: HashMap<File, Vec<String>>,
    latest: HashMap<i32, (File, u32)>,
}

impl SourceCode {
    pub fn write(&mut self, out: &mut Vec<u8>, &Line { resolver, sample, .. }: &Line, address: u64) {
        let Some(LineRange { file, line, .. }) = self.finder.find(resolver, sample.thread, step_at(address))
        else {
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
