//! Records from one recording into another, which may have the other form.

use std::collections::BTreeMap;
use std::io;

use ferf_abi::{Attr, Encoder, Kind, Record, SampleId};
use ferf_process::Moment;
use ferf_recording::feature::{EventDescription, id};
use ferf_recording::{
    Description, Entry, Feature, Metadata, Recording, Scanned, Sink, Writer, stored_features,
};
use ferf_samples::Session;

use super::build_ids::Stamper;
use super::splice::Splicer;
use super::{Error, Notice, Tell};

/// No real path is longer, and a damaged one could outgrow a record that is written anew.
pub(crate) const LONGEST_PATH: usize = 4096;

pub(crate) enum Stop {
    Input(Error),
    Output(io::Error),
}

impl Stop {
    /// `failed` words a failure of the output.
    pub fn or(self, failed: impl FnOnce(io::Error) -> Error) -> Error {
        match self {
            Stop::Input(error) => error,
            Stop::Output(cause) => failed(cause),
        }
    }
}

/// This says what becomes of a hardware trace.
#[derive(Default)]
pub(crate) enum Trace<'a> {
    #[default]
    Refuse,
    /// The trace is kept for a copy that only ferf reads, which needs no index of its pieces.
    Keep,
    /// This session's samples follow all other records.
    Decode(&'a mut Session),
}

/// An `Editor` decides what each record becomes.
pub(crate) trait Editor {
    fn describe(&mut self, _description: &mut Description) {}

    /// Writes what stands for `record` in the copy, which may be nothing.
    fn edit(&mut self, metadata: &Metadata, record: &Record, moment: Moment, out: &mut Encoder);

    /// Returns the stored names of the copy, given those of the input.
    fn names(&mut self, names: Vec<u8>) -> io::Result<Option<Vec<u8>>> {
        Ok(Some(names))
    }

    /// Says what the user should know, once all records are written.
    fn finish(&mut self, tell: Tell);
}

/// `Edits` holds what makes a copy differ from its input.
#[derive(Default)]
pub(crate) struct Edits<'a> {
    pub splicer: Splicer,
    pub stamper: Stamper,
    pub trace: Trace<'a>,
    /// It leaves out the recorded samples, and the records that only served to decode the trace.
    pub strip: bool,
    /// It takes the place of the stamper.
    pub editor: Option<&'a mut dyn Editor>,
}

/// Returns a record's place in time. `position` is 1 plus the sizes of the records before it.
pub(crate) fn moment_of(record: &Record, metadata: &Metadata, position: u64) -> Moment {
    let is_timed = record.kind.is_kernel() && metadata.is_timed();
    let event = is_timed.then(|| metadata.events.get(metadata.event_of(record).unwrap_or(0))).flatten();
    let time = event.and_then(|event| match record.kind {
        Kind::SAMPLE => event.layout.time(record),
        _ => SampleId::parse(record, &event.attr).ok().map(|who| who.time),
    });
    Moment { time: time.filter(|&time| time != u64::MAX).unwrap_or(0), position }
}

struct Copier<'a> {
    trace: Trace<'a>,
    strip: bool,
    editor: Option<&'a mut dyn Editor>,
    /// It is that of the next record.
    position: u64,
    splicer: Splicer,
    stamper: Stamper,
    /// It holds records that wait to be written.
    out: Encoder,
    features: BTreeMap<u32, Feature>,
    /// It is true if the input is in the file form, and its features have yet to be taken.
    features_in_file: bool,
    /// It holds what the input said of itself up to its first record of the kernel's.
    description: Option<Description>,
    described: bool,
    /// A directory's files each span the whole recording, so their rounds mean nothing once they are joined.
    /// Nor do any before samples from a trace, which are older.
    keep_rounds: bool,
    has_trace: bool,
}

pub(crate) fn copy(
    mut recording: Recording,
    sink: Sink,
    Edits { splicer, stamper, trace, strip, editor }: Edits,
    tell: Tell,
) -> Result<(), Stop> {
    let mut copier = Copier {
        splicer,
        stamper,
        strip,
        editor,
        position: 1,
        out: Encoder::new(recording.metadata.endian),
        features: BTreeMap::new(),
        features_in_file: recording.layout.is_some(),
        description: None,
        described: false,
        keep_rounds: recording.is_sequential() && !matches!(trace, Trace::Decode(_)),
        trace,
        has_trace: false,
    };
    copier.stamper.start(&recording.metadata, matches!(sink, Sink::Stream(_)), &mut copier.out);
    let (mut sink, mut writer) = (Some(sink), None);
    loop {
        let mut visit = |metadata: &Metadata, entry: Entry| {
            copier.take(metadata, &entry, tell);
            Ok(())
        };
        let ended = recording.scan(&mut visit).map_err(|error| Stop::Input(error.into()))? == Scanned::End;
        if copier.has_trace {
            return Err(Stop::Input(Error::HardwareTrace));
        }
        if ended {
            copier.describe(&recording.metadata);
            copier.splicer.finish(&recording.metadata, &mut copier.stamper, &mut copier.out);
        }
        if let Some(description) = copier.description.take()
            && let Some(sink) = sink.take()
        {
            writer = Some(Writer::start(sink, description).map_err(Stop::Output)?);
        }
        let Some(writer) = &mut writer else { continue };
        writer.write(&copier.out.out).map_err(Stop::Output)?;
        copier.out.out.clear();
        if ended {
            while let Trace::Decode(session) = &mut copier.trace
                && let Some((samples, _)) = session.next_decoded()
            {
                writer.write(&samples).map_err(Stop::Output)?;
            }
            recording.flaws.iter().for_each(|flaw| tell(Notice::Flaw(flaw)));
            let build_ids = copier.stamper.feature(&recording.metadata);
            writer.finish(build_ids.into_iter().collect()).map_err(Stop::Output)?;
            copier.stamper.finish(tell);
            let mut names = recording.names;
            if let Some(editor) = copier.editor {
                editor.finish(tell);
                names = names.map_or(Ok(None), |names| editor.names(names)).map_err(Stop::Output)?;
            }
            return names.map_or(Ok(()), |names| writer.append_names(&names)).map_err(Stop::Output);
        }
    }
}

impl Copier<'_> {
    fn take(&mut self, metadata: &Metadata, entry: &Entry, tell: Tell) {
        let (record, position) = (&entry.record, self.position);
        self.position += record.size() as u64;
        if std::mem::take(&mut self.features_in_file) {
            let stored = stored_features(entry.buffer, metadata.endian);
            self.features.extend(stored.into_iter().map(|feature| (feature.id(), feature)));
        }
        if record.kind.is_kernel() || record.kind == Kind::STAT {
            self.describe(metadata);
        }
        if self.splicer.splice(record, position, metadata, &mut self.stamper, &mut self.out) {
            return;
        }
        match record.kind {
            // The writer states these itself.
            Kind::ATTR if !self.described => {}
            Kind::FEATURE if !self.described => self.keep_feature(record),
            Kind::TRACING_DATA | Kind::COMPRESSED | Kind::COMPRESSED2 => {}
            // One with a body marks a file as unfinished, which the copy is not.
            Kind::FINISHED_ROUND if !self.keep_rounds || !record.body().rest().is_empty() => {}
            Kind::AUXTRACE | Kind::AUXTRACE_INFO if matches!(self.trace, Trace::Decode(_)) => {}
            Kind::AUXTRACE if matches!(self.trace, Trace::Keep) => {
                self.out.bytes(record.bytes()).bytes(&entry.buffer[entry.buffer.trace_after(record)]);
            }
            Kind::AUXTRACE => self.has_trace = true,
            Kind::SAMPLE | Kind::SWITCH | Kind::SWITCH_CPU_WIDE if self.strip => {}
            Kind::AUX | Kind::ITRACE_START | Kind::AUX_OUTPUT_HW_ID if self.strip => {}
            _ => match &mut self.editor {
                Some(editor) => {
                    editor.edit(metadata, record, moment_of(record, metadata, position), &mut self.out)
                }
                None => self.stamper.copy(record, metadata, &mut self.out, tell),
            },
        }
    }

    fn keep_feature(&mut self, record: &Record) {
        // The header has 256 bits for features, and the pipe form ends its list with an empty one.
        let mut c = record.body();
        if let Ok(feature @ ..256) = c.u64().map(|feature| u32::try_from(feature).unwrap_or(u32::MAX))
            && (!c.rest().is_empty() || matches!(feature, id::BRANCH_STACK | id::STAT))
        {
            self.features.insert(feature, Feature::Opaque(feature, c.rest().to_vec()));
        }
    }

    #[inline]
    fn describe(&mut self, metadata: &Metadata) {
        if std::mem::replace(&mut self.described, true) {
            return;
        }
        let mut features = std::mem::take(&mut self.features);
        for (&id, feature) in metadata.features.iter().filter(|(id, _)| **id < 256) {
            features.entry(id).or_insert_with(|| feature.clone());
        }
        // The first two are written anew, and the others are not true of the copy.
        features.retain(|id, _| ![id::EVENT_DESC, id::BUILD_ID, id::COMPRESSED, id::DIR_FORMAT].contains(id));
        let mut metadata = metadata;
        if let Trace::Decode(session) = &self.trace {
            metadata = &session.recording().metadata;
            features.remove(&id::AUXTRACE);
        }

        let events = metadata.events.iter().chain(&metadata.arguments).map(|event| EventDescription {
            name: event.name.clone(),
            attr: event.attr.clone(),
            ids: event.ids.clone(),
        });
        let mut events: Vec<_> = events.collect();
        Attr::share_size(events.iter_mut().map(|event| &mut event.attr));
        let description = self.description.insert(Description {
            endian: metadata.endian,
            events,
            features: features.into_values().collect(),
            compression: None,
        });
        if let Some(editor) = &mut self.editor {
            editor.describe(description);
        }
    }
}
