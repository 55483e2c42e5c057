//! The file that is being written, and the finished ones before it.

use std::io;
use std::thread::JoinHandle;

use ferf_abi::auxtrace::Chunk;
use ferf_output::{Finished, Inputs, Naming, Placed, Unplaced};
use ferf_recording::{Description, Feature, Writer};

use crate::{Destination, Error, Options};

/// A `Round` is one pass over the rings.
#[derive(Default)]
pub(crate) struct Round {
    /// These are tools' records, which are never compressed.
    pub preface: Vec<u8>,
    pub records: Vec<u8>,
    pub traces: Vec<(Chunk, Vec<u8>)>,
    /// Older samples wait in rings that overwrite, so readers must not be told that a round has ended.
    pub incomplete: bool,
}

impl Round {
    fn write_to(&mut self, writer: &mut Writer) -> io::Result<()> {
        writer.write(&self.preface)?;
        writer.write_compressed(&self.records)?;
        self.records.clear();
        self.traces.drain(..).try_for_each(|(chunk, trace)| writer.write_trace(&chunk, &trace))?;
        if self.incomplete { Ok(()) } else { writer.end_round() }
    }
}

pub(crate) struct Files {
    destination: Destination,
    naming: Naming,
    write_behind: bool,
    /// The writer is here unless `behind` has it.
    writer: Option<Writer>,
    behind: Option<JoinHandle<(Writer, io::Result<()>)>>,
    unplaced: Option<Unplaced>,
    /// It is the current file, once it has its name.
    placed: Option<Placed>,
    /// It is the size of the current file, as of the last write that has ended.
    pub size: u64,
    /// It is the size of all finished files.
    pub finished_size: u64,
    /// It is what that would be without compression.
    pub finished_unpacked_size: u64,
}

impl Files {
    pub fn for_options(options: &Options) -> Files {
        let naming = if options.switching.is_some() { Naming::FirstDated } else { Naming::Fixed };
        Files::new(options.destination.clone(), naming, options.write_behind)
    }

    pub fn new(destination: Destination, naming: Naming, write_behind: bool) -> Files {
        Files {
            destination,
            naming,
            write_behind,
            writer: None,
            behind: None,
            unplaced: None,
            placed: None,
            size: 0,
            finished_size: 0,
            finished_unpacked_size: 0,
        }
    }

    pub fn failed(&self, cause: io::Error) -> Error {
        Error::Write { path: self.destination.path().into(), cause }
    }

    fn not_created(&self, cause: io::Error) -> Error {
        Error::Create { path: self.destination.path().into(), cause }
    }

    pub fn start(&mut self, description: Description) -> Result<(), Error> {
        let (sink, unplaced) = self
            .destination
            .create(self.naming, &Inputs::default())
            .map_err(|cause| self.not_created(cause))?;
        self.writer = Some(Writer::start(sink, description).map_err(|cause| self.not_created(cause))?);
        (self.unplaced, self.size) = (Some(unplaced), 0);
        Ok(())
    }

    /// Gives the file its name.
    pub fn place(&mut self) -> Result<(), Error> {
        if let Some(unplaced) = self.unplaced.take() {
            self.placed = unplaced.place().map_err(|cause| self.not_created(cause))?;
        }
        Ok(())
    }

    fn take_writer(&mut self) -> io::Result<Writer> {
        let (writer, written) = match self.behind.take() {
            Some(thread) => thread.join().map_err(|_| io::Error::other("the writing thread failed"))?,
            None => (self.writer.take().ok_or(io::ErrorKind::NotConnected)?, Ok(())),
        };
        self.size = writer.size();
        written.map(|()| writer)
    }

    /// Leaves `round.records` empty.
    pub fn write(&mut self, round: &mut Round) -> Result<(), Error> {
        let mut writer = self.take_writer().map_err(|cause| self.failed(cause))?;
        if self.write_behind {
            let mut round = std::mem::take(round);
            self.behind = Some(std::thread::spawn(move || {
                let written = round.write_to(&mut writer);
                (writer, written)
            }));
        } else {
            round.write_to(&mut writer).map_err(|cause| self.failed(cause))?;
            self.size = self.writer.insert(writer).size();
        }
        Ok(())
    }

    pub fn finish(&mut self, late: Vec<Feature>) -> Result<(), Error> {
        let finished = self.take_writer().and_then(|mut writer| {
            self.finished_size += writer.size();
            self.finished_unpacked_size += writer.unpacked_size();
            writer.finish(late)
        });
        self.size = 0;
        finished.map_err(|cause| self.failed(cause))
    }

    /// Takes the finished file from under the destination's name, which the next one can then have. A device has none.
    pub fn take_finished(&mut self) -> Result<Option<Finished>, Error> {
        self.naming = Naming::NextDated;
        self.placed.take().map(Placed::set_aside).transpose().map_err(|cause| self.failed(cause))
    }

    /// Returns the current file, unless it is a pipe or a device.
    pub fn current(&self) -> Option<&std::fs::File> {
        self.placed.as_ref().map(Placed::file)
    }
}
