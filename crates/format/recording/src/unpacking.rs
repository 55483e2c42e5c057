//! Unpacking compressed records: one by one, or ahead of the walker on a thread of their own.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use ferf_abi::{Endian, Kind, Record};

use crate::compression::{self, Decompressor};
use crate::{Buffer, Error};

/// An `Unpacked` holds a compressed record's content, after what was left of a record in the one before.
pub(crate) struct Unpacked {
    pub buffer: Arc<Buffer>,
    /// It is true if a record goes on in the next one.
    pub is_open: bool,
}

#[derive(Default)]
struct Stream {
    decompressor: Option<Decompressor>,
    /// These bytes are not yet a whole record.
    rest: Vec<u8>,
}

impl Stream {
    /// `record` is at `index` of `outer`.
    fn unpack(&mut self, outer: &Buffer, index: usize, record: &Record) -> Result<Unpacked, Error> {
        let failed = |cause: io::Error| outer.damaged(index, format!("compressed record: {cause}"));
        let payload = compression::payload(record).map_err(|short| failed(io::Error::other(short)))?;
        let decompressor = match &mut self.decompressor {
            Some(decompressor) => decompressor,
            empty => empty.insert(Decompressor::new().map_err(failed)?),
        };
        let (mut bytes, room) = (std::mem::take(&mut self.rest), compression::room());
        if !decompressor.unpack(payload, &mut bytes, room).map_err(failed)? {
            return Err(compression::overflow(outer.path(), room));
        }
        bytes.shrink_to_fit();
        let whole: usize = Record::all(&bytes, record.endian).map(|record| record.size()).sum();
        self.rest.extend_from_slice(&bytes[whole..]);
        let buffer = Arc::new(Buffer::owned(bytes, outer.path().clone(), outer.offset(index), true));
        Ok(Unpacked { buffer, is_open: !self.rest.is_empty() })
    }

    /// Unpacks the records of `range`, up to the first error or the first record with data beyond its size. It
    /// hands over about `step` bytes at a time, and then prepares as many again.
    fn run(
        mut self,
        outer: &Buffer,
        range: Range<usize>,
        endian: Endian,
        step: usize,
        handover: &SyncSender<Handover>,
    ) {
        let (mut index, mut ready, mut size) = (range.start, VecDeque::new(), 0);
        let is_plain = |record: &Record| !matches!(record.kind, Kind::AUXTRACE | Kind::TRACING_DATA);
        for record in Record::all(&outer[range], endian).take_while(is_plain) {
            if is_compressed(&record) {
                let unpacked = self.unpack(outer, index, &record);
                let Ok(Unpacked { buffer, .. }) = &unpacked else {
                    ready.push_back(unpacked);
                    break;
                };
                // Even an empty record takes room while it waits.
                size += buffer.len() + size_of::<Buffer>();
                ready.push_back(unpacked);
            }
            if size >= step {
                size = 0;
                if handover.send(Handover { ready: std::mem::take(&mut ready), stream: None }).is_err() {
                    return;
                }
            }
            index += record.size();
        }
        let _ = handover.send(Handover { ready, stream: Some(self) });
    }
}

struct Handover {
    ready: VecDeque<Result<Unpacked, Error>>,
    /// The thread gives this back when it stops.
    stream: Option<Stream>,
}

pub(crate) fn is_compressed(record: &Record) -> bool {
    matches!(record.kind, Kind::COMPRESSED | Kind::COMPRESSED2)
}

#[derive(Default)]
pub(crate) struct Unpacker {
    stream: Stream,
    /// While there is one, its thread has the stream.
    thread: Option<Receiver<Handover>>,
    ready: VecDeque<Result<Unpacked, Error>>,
}

impl Unpacker {
    /// Returns the content of `record`, which starts `range`. The caller must go on to ask for each later compressed
    /// record of that range, in turn. About `step` bytes are unpacked ahead.
    pub fn next(
        &mut self,
        outer: &Arc<Buffer>,
        range: Range<usize>,
        record: &Record,
        step: usize,
    ) -> Result<Unpacked, Error> {
        /// So few bytes are unpacked before a thread could be of use.
        const FEW: usize = 64 << 10;
        loop {
            if let Some(unpacked) = self.ready.pop_front() {
                return unpacked;
            }
            let Some(thread) = self.thread.take() else {
                if range.len() < FEW {
                    return self.stream.unpack(outer, range.start, record);
                }
                self.start(outer, range.clone(), record.endian, step)?;
                continue;
            };
            let Handover { ready, stream } = thread.recv().expect("the thread ends with a handover");
            match stream {
                // The thread has stopped before this record, or the file has changed since the walker saw it.
                Some(stream) if ready.is_empty() => {
                    self.stream = stream;
                    return self.stream.unpack(outer, range.start, record);
                }
                Some(stream) => self.stream = stream,
                None => self.thread = Some(thread),
            }
            self.ready = ready;
        }
    }

    fn start(
        &mut self,
        outer: &Arc<Buffer>,
        range: Range<usize>,
        endian: Endian,
        step: usize,
    ) -> Result<(), Error> {
        let ((sender, receiver), stream, shared) =
            (sync_channel(0), std::mem::take(&mut self.stream), outer.clone());
        std::thread::Builder::new()
            .spawn(move || stream.run(&shared, range, endian, step, &sender))
            .map_err(|cause| Error::Read { path: outer.path().to_path_buf(), cause })?;
        self.thread = Some(receiver);
        Ok(())
    }
}
