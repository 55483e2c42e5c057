//! A recording that can be read more than once, as the input of one step of a rewrite.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use ferf_abi::Record;
use ferf_process::Moment;
use ferf_recording::{Entry, Input, Metadata, Recording, Scanned, Sink};
use ferf_samples::Session;
use ferf_symbols::Search;

use super::copy::{self, Edits};
use super::{Error, Options, Tell};

/// A `Spool` is what an earlier step has written, with what messages and checks need to know of the original.
struct Spool {
    file: File,
    path: Arc<Path>,
    modified: Option<SystemTime>,
}

pub(crate) struct Source<'a> {
    pub options: &'a Options,
    search: &'a dyn Fn() -> Search,
    /// Without one, it is the input itself.
    spool: Option<Spool>,
}

impl<'a> Source<'a> {
    pub fn new(options: &'a Options, search: &'a dyn Fn() -> Search) -> Source<'a> {
        Source { options, search, spool: None }
    }

    /// Copies `recording` to a file without a name, which is the source from then on. Returns that, opened.
    pub fn spool(&mut self, recording: Recording, edits: Edits, tell: Tell) -> Result<Recording, Error> {
        let failed = |cause| Error::Spool { cause };
        let file = tempfile::tempfile().map_err(failed)?;
        let sink = Sink::File(file.try_clone().map_err(failed)?);
        let (path, modified) =
            (recording.path.clone(), recording.modified.filter(|_| recording.size.is_some()));
        copy::copy(recording, sink, edits, tell).map_err(|stop| stop.or(failed))?;
        self.spool = Some(Spool { file, path, modified });
        self.open()
    }

    pub fn is_piped(&self) -> bool {
        match &self.options.input {
            _ if self.spool.is_some() => false,
            Input::Stdin => true,
            Input::Path(path) => !path.is_file() && !path.is_dir(),
        }
    }

    pub fn open(&self) -> Result<Recording, Error> {
        let Some(Spool { file, path, modified }) = &self.spool else {
            return Ok(Recording::open(&self.options.input, self.options.force)?);
        };
        let mut recording =
            Recording::of_file(file.try_clone().map_err(|cause| Error::Spool { cause })?, path)?;
        recording.modified = modified.or(recording.modified);
        Ok(recording)
    }

    pub fn session(&self, reading: ferf_samples::Options) -> Result<Session, Error> {
        Ok(Session::start(self.open()?, ferf_samples::Options { search: (self.search)(), ..reading })?)
    }

    /// Shows `visit` the kernel's records in stored order, each with the moment that a copy gives it too. Returns what
    /// the recording says of itself.
    pub fn scan(&self, mut visit: impl FnMut(&Metadata, &Record, Moment)) -> Result<Metadata, Error> {
        let (mut recording, mut position) = (self.open()?, 1);
        let mut each = |metadata: &Metadata, Entry { record, .. }: Entry| {
            if record.kind.is_kernel() {
                visit(metadata, &record, copy::moment_of(&record, metadata, position));
            }
            position += record.size() as u64;
            Ok(())
        };
        while recording.scan(&mut each)? != Scanned::End {}
        Ok(recording.metadata)
    }
}
