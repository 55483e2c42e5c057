//! The file that is being written, and the finished ones before it.

use std::fs::File;
use std::io;
use std::thread::JoinHandle;

use ferf_output::{Finished, Inputs, Naming, Placed, Unplaced};
use ferf_recording::{Description, Feature, Writer};

use crate::round::Round;
use crate::shards::Shards;
use crate::{Destination, Error, Options};

pub(crate) struct Files {
    destination: Destination,
    naming: Naming,
    write_behind: bool,
    as_directory: bool,
    /// In the directory form, these CPUs each have a file.
    part_cpus: Vec<u32>,
    /// These are their files, once the recording is finished.
    pub parts: Vec<File>,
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
    pub fn for_options(options: &Options, cpus: Vec<u32>) -> Files {
        let naming = if options.switching.is_some() { Naming::FirstDated } else { Naming::Fixed };
        let part_cpus = if options.draining.threads.is_some() { cpus } else { Vec::new() };
        Files {
            part_cpus,
            as_directory: options.as_directory,
            ..Files::new(options.destination.clone(), naming, options.write_behind)
        }
    }

    pub fn new(destination: Destination, naming: Naming, write_behind: bool) -> Files {
        Files {
            destination,
            naming,
            write_behind,
            as_directory: false,
            part_cpus: Vec::new(),
            parts: Vec::new(),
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
        let created = match self.part_cpus.len() {
            0 if !self.as_directory => (self.destination.create(self.naming, &Inputs::default()))
                .map(|(sink, unplaced)| (sink, Vec::new(), unplaced)),
            count => self.destination.create_directory(count),
        };
        let (sink, parts, unplaced) = created.map_err(|cause| self.not_created(cause))?;
        let writer = Writer::start_with_parts(sink, parts, description);
        self.writer = Some(writer.map_err(|cause| self.not_created(cause))?);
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

    /// Leaves the round empty.
    pub fn write(&mut self, round: &mut Round, shards: &mut Shards) -> Result<(), Error> {
        let mut writer = self.take_writer().map_err(|cause| self.failed(cause))?;
        if self.write_behind {
            let mut round = std::mem::take(round);
            self.behind = Some(std::thread::spawn(move || {
                let written = round.write_to(&mut writer, &[], &mut Shards::default());
                (writer, written)
            }));
        } else {
            round.write_to(&mut writer, &self.part_cpus, shards).map_err(|cause| self.failed(cause))?;
            self.size = self.writer.insert(writer).size();
        }
        Ok(())
    }

    pub fn finish(&mut self, late: Vec<Feature>) -> Result<(), Error> {
        let finished = self.take_writer().and_then(|mut writer| {
            self.finished_size += writer.size();
            self.finished_unpacked_size += writer.unpacked_size();
            writer.finish(late).map(|()| self.parts = writer.into_parts())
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
    pub fn current(&self) -> Option<&File> {
        self.placed.as_ref().map(Placed::file)
    }
}
