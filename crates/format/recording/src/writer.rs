//! Writing a recording that can be read at every moment.
//!
//! A file is in the pipe form while it grows: attrs and features first, then records. [`Writer::finish`]
//! appends the features and overwrites that prologue with the file form's header, in one write.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use ferf_abi::auxtrace::Chunk;
use ferf_abi::stat::{Stat, Update};
use ferf_abi::{Attr, Encoder, Endian, Kind};

use crate::compression::{PIECE, ZSTD};
use crate::feature::{EventDescription, id};
use crate::header::{FILE_HEADER_SIZE, FileHeader, Section, UNFINISHED_MARK, encode_pipe_header};
use crate::{Appender, Feature, Sink};

/// A `Description` holds what is known about a recording before its first record.
#[derive(Clone, Debug, Default)]
pub struct Description {
    pub endian: Endian,
    /// Their attrs are all of one size.
    pub events: Vec<EventDescription>,
    pub features: Vec<Feature>,
    /// It is the zstd level.
    pub compression: Option<u32>,
}

pub struct Writer {
    main: Appender,
    /// These are the files beside the main one in a directory, which hold nothing but the kernel's records.
    parts: Vec<Appender>,
    description: Description,
    data_offset: u64,
    /// It says where the `AUXTRACE` records are.
    traces: Vec<u64>,
}

impl Writer {
    pub fn start(sink: Sink, description: Description) -> io::Result<Writer> {
        Writer::start_with_parts(sink, Vec::new(), description)
    }

    /// With any `parts`, the recording is in the directory form.
    pub fn start_with_parts(
        sink: Sink,
        parts: Vec<File>,
        mut description: Description,
    ) -> io::Result<Writer> {
        description.features.extend((!parts.is_empty()).then_some(Feature::DirectoryVersion(1)));
        let append = |sink| Appender::new(sink, description.endian, description.compression);
        let (main, parts) = (append(sink), parts.into_iter().map(Sink::File).map(append).collect());
        let mut writer = Writer { main, parts, description, data_offset: 0, traces: Vec::new() };
        let prologue = writer.prologue();
        writer.write(&prologue)?;
        writer.data_offset = writer.main.size;
        Ok(writer)
    }

    /// Returns the main file's appender, and those of the parts.
    pub fn appenders(&mut self) -> (&mut Appender, &mut [Appender]) {
        (&mut self.main, &mut self.parts)
    }

    /// Returns the files of the parts, for reading them back.
    pub fn into_parts(self) -> Vec<File> {
        let file = |Appender { sink: Sink::File(file) | Sink::Stream(file), .. }| file;
        self.parts.into_iter().map(file).collect()
    }

    fn total(&self, of: fn(&Appender) -> u64) -> u64 {
        of(&self.main) + self.parts.iter().map(of).sum::<u64>()
    }

    /// Returns the bytes written so far.
    pub fn size(&self) -> u64 {
        self.total(|file| file.size)
    }

    /// Returns what the size would be without compression.
    pub fn unpacked_size(&self) -> u64 {
        self.total(|file| file.size - file.packed_size + file.unpacked_size)
    }

    /// Appends whole records. If that fails, a file is cut back to the records that it held before.
    pub fn write(&mut self, records: &[u8]) -> io::Result<()> {
        self.main.write(records)
    }

    /// Works like [`Self::write`], but compresses if the description says so. It is only for the kernel's records.
    pub fn write_compressed(&mut self, records: &[u8]) -> io::Result<()> {
        self.main.write_compressed(&[records])
    }

    /// Appends a piece of a hardware trace, which is never compressed.
    pub fn write_trace(&mut self, chunk: &Chunk, trace: &[u8]) -> io::Result<()> {
        let (start, size) = (self.main.size, trace.len().next_multiple_of(8));
        let mut e = Encoder::new(self.description.endian);
        Chunk { size: size as u64, ..*chunk }.encode(&mut e);
        self.write(&e.bytes(trace).bytes(&[0; 8][..size - trace.len()]).out)?;
        self.traces.push(start);
        Ok(())
    }

    /// Says that every ring has been emptied once since the last round.
    pub fn end_round(&mut self) -> io::Result<()> {
        self.write(&Encoder::new(self.description.endian).record(Kind::FINISHED_ROUND, 0, |_| {}).out)
    }

    /// Turns a file into the file form, with the features that are only known now. If that fails, the file
    /// stays readable in the pipe form.
    pub fn finish(&mut self, mut late: Vec<Feature>) -> io::Result<()> {
        if matches!(self.main.sink, Sink::Stream(_)) {
            return Ok(());
        }
        // A data size of zero would mean "unfinished".
        if self.main.size == self.data_offset {
            self.end_round()?;
        }
        if !self.traces.is_empty() {
            let mut index = Encoder::new(self.description.endian);
            index.u64(self.traces.len() as u64);
            index.words(self.traces.iter().flat_map(|&offset| [offset, Chunk::RECORD_SIZE]));
            late.push(Feature::Opaque(id::AUXTRACE, index.out));
        }
        let features = self.encoded_features(self.description.events.clone(), late);
        let data = Section { offset: self.data_offset, size: self.main.size - self.data_offset };
        let mut tail = Encoder::new(self.description.endian);
        let mut offset = data.end() + Section::SIZE * features.len() as u64;
        for (_, bytes) in &features {
            Section { offset, size: bytes.len() as u64 }.encode(&mut tail);
            offset += bytes.len() as u64;
        }
        features.iter().for_each(|(_, bytes)| _ = tail.bytes(bytes));
        self.write(&tail.out)?;
        let front = self.front(data, features.iter().map(|(id, _)| *id).collect());
        self.main.file().write_all_at(&front, 0)
    }

    /// Adds stored names after [`Self::finish`]. The pipe form has no place for them.
    pub fn append_names(&self, names: &[u8]) -> io::Result<()> {
        match &self.main.sink {
            Sink::File(file) => crate::append_names(file, names),
            Sink::Stream(_) => Ok(()),
        }
    }

    fn encoded_features(&self, events: Vec<EventDescription>, mut late: Vec<Feature>) -> Vec<(u32, Vec<u8>)> {
        late.extend((!events.is_empty()).then_some(Feature::Events(events)));
        late.extend(self.description.compression.map(|level| {
            let packed = self.total(|file| file.packed_size);
            let ratio = (self.total(|file| file.unpacked_size) + packed / 2).checked_div(packed).unwrap_or(0);
            // perf sizes its buffer by this, and needs room for a piece and the cut record before it.
            Feature::Compression { kind: ZSTD, level, ratio: ratio as u32, largest: 4 * PIECE as u32 }
        }));
        let all = self.description.features.iter().chain(&late);
        let mut features: Vec<_> = all
            .filter_map(|feature| Some((feature.id(), feature.encode(self.description.endian)?)))
            .collect();
        features.sort_by_key(|(id, _)| *id);
        features
    }

    /// Returns the file form's header, ids and attrs.
    fn front(&self, data: Section, features: Vec<u32>) -> Vec<u8> {
        let events = &self.description.events;
        let attr_size = u64::from(events.first().map_or(Attr::SIZE, |event| event.attr.size)) + Section::SIZE;
        let ids = events.iter().flat_map(|event| event.ids.iter().copied());
        let mut offset = FILE_HEADER_SIZE as u64;
        let attrs = Section {
            offset: offset + 8 * ids.clone().count() as u64,
            size: attr_size * events.len() as u64,
        };
        let mut e = Encoder::new(self.description.endian);
        FileHeader { attr_size, attrs, data, features }.encode(&mut e);
        e.words(ids);
        for event in events {
            event.attr.encode(&mut e);
            let size = 8 * event.ids.len() as u64;
            Section { offset, size }.encode(&mut e);
            offset += size;
        }
        e.out
    }

    fn prologue(&self) -> Vec<u8> {
        const IDS_IN_A_RECORD: usize = 8000;
        let mut e = Encoder::new(self.description.endian);
        encode_pipe_header(&mut e);
        if matches!(self.main.sink, Sink::File(_)) {
            e.record(Kind::FINISHED_ROUND, 0, |e| _ = e.bytes(UNFINISHED_MARK));
        }
        // Ids that do not fit one record go into further events of the same name, after all the others.
        let events = &self.description.events;
        let first = events.iter().map(|event| (event, &event.ids[..event.ids.len().min(IDS_IN_A_RECORD)]));
        let further = events
            .iter()
            .flat_map(|event| event.ids.chunks(IDS_IN_A_RECORD).skip(1).map(move |ids| (event, ids)));
        let pieces: Vec<_> = first.chain(further.filter(|_| events.len() > 1)).collect();
        for (event, ids) in &pieces {
            e.record(Kind::ATTR, 0, |e| {
                event.attr.encode(e);
                e.words(ids.iter().copied());
            });
        }
        // The file form's header will end before the features, which then serve a file that is cut short.
        let room = self.front(Section::default(), Vec::new()).len();
        while matches!(self.main.sink, Sink::File(_)) && e.out.len() < room {
            e.record(Kind::FINISHED_ROUND, 0, |_| {});
        }
        let brief = |(event, ids): &(&EventDescription, &[u64])| EventDescription {
            ids: ids.iter().copied().take(64).collect(),
            ..(*event).clone()
        };
        // A feature too large for a record, such as a very long command line, waits for the file form.
        for (id, bytes) in self.encoded_features(pieces.iter().map(brief).collect(), Vec::new()) {
            let padding = &[0; 8][..bytes.len().next_multiple_of(8) - bytes.len()];
            if id == id::TRACING_DATA {
                // It follows its record, and so can have any size.
                e.record(Kind::TRACING_DATA, 0, |e| _ = e.u32((bytes.len() + padding.len()) as u32).u32(0));
                e.bytes(&bytes).bytes(padding);
            } else if bytes.len() + 16 <= Encoder::LARGEST_BODY {
                e.record(Kind::FEATURE, 0, |e| _ = e.u64(id.into()).bytes(&bytes).bytes(padding));
            }
        }
        for (event, ids) in &pieces {
            let id = ids.first().copied().unwrap_or(0);
            Stat::Update { id, update: Update::Name(event.name.as_bytes()) }.encode(&mut e);
        }
        e.out
    }
}
