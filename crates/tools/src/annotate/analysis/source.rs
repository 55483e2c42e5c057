//! The source lines that go before each instruction.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use ferf_samples::{Place, Resolver};
use ferf_symbols::{LineRange, TextId};
use foldhash::HashMap;

use super::{Line, Note, Options, SourceLine};
use crate::shared::source_files::{SourceFile, modified};

/// As in objdump, a line brings at most this many of those before it that have not been shown.
const CONTEXT: u32 = 5;

/// `Files` holds the files that have been looked for, by the names that they were compiled under.
#[derive(Default)]
pub(super) struct Files(Mutex<ByName<Option<Arc<SourceFile>>>>);

type ByName<T> = HashMap<Arc<[u8]>, T>;

impl Files {
    fn get(&self, compiled: &Arc<[u8]>, options: &Options, resolver: &Resolver) -> Option<Arc<SourceFile>> {
        let read =
            || SourceFile::read(compiled, options.prefix.as_deref(), options.strip, resolver).map(Arc::new);
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(compiled.clone())
            .or_insert_with(read)
            .clone()
    }
}

/// An `Interleaver` goes through one function.
pub(super) struct Interleaver<'a> {
    files: &'a Files,
    options: &'a Options,
    resolver: &'a Resolver<'a>,
    name: &'a [u8],
    built: Option<SystemTime>,
    /// It holds each file's text, and the highest line that has been shown.
    met: ByName<(Option<Arc<SourceFile>>, u32)>,
    last: Option<SourceLine>,
    /// It is the inlined function that the last instruction was in.
    scope: Option<Option<TextId>>,
    pub notes: Vec<Note>,
}

impl<'a> Interleaver<'a> {
    /// `program` is the file that the code is from, if it is from one.
    pub fn new(
        (files, options): (&'a Files, &'a Options),
        resolver: &'a Resolver<'a>,
        name: &'a [u8],
        program: Option<&Path>,
    ) -> Interleaver<'a> {
        let (built, (met, last, scope, notes)) = (program.and_then(modified), Default::default());
        Interleaver { files, options, resolver, name, built, met, last, scope, notes }
    }

    /// Appends what goes before the instruction at `place`, which starts `line_range`.
    pub fn enter(&mut self, line_range: &LineRange, place: Place, out: &mut Vec<Line>) {
        let inlined = self.resolver.scopes(place, true, false).0.first().and_then(|scope| scope.inlined);
        if self.scope.replace(inlined) != Some(inlined) {
            out.push(Line::Function(
                inlined.map_or_else(|| self.name.into(), |name| self.resolver.text(name)),
            ));
        }
        let LineRange { file, line, .. } = line_range;
        if self.last.replace((file.clone(), *line)).is_some_and(|last| (&last.0, last.1) == (file, *line)) {
            return;
        }
        let (text, highest) = self.met.entry(file.clone()).or_insert_with(|| {
            let text = self.files.get(file, self.options, self.resolver);
            self.notes.extend(match &text {
                None => Some(Note::NoSource(OsStr::from_bytes(file).into())),
                Some(text) => text.is_newer_than(self.built).then(|| Note::NewerSource(text.path.clone())),
            });
            (text, 0)
        });
        let Some(text) = text.as_ref().filter(|text| *line as usize <= text.lines.len()) else {
            return out.push(Line::Unread { file: file.clone(), number: *line });
        };
        let first = line.saturating_sub(CONTEXT).max(highest.saturating_add(1)).min(*line);
        *highest = (*highest).max(*line);
        let of = |number: u32| Some(text.lines.get(number.checked_sub(1)? as usize)?.clone());
        out.extend((first..=*line).filter_map(|number| Some(Line::Source { number, text: of(number)? })));
    }
}
