//! pprof's `profile.proto`, compressed with gzip. It is a summary: each distinct stack once, with its weight.

mod schema;

use std::io::{self, Write};

use ferf_profile::interner::{Interner, ListInterner};
use ferf_profile::{FrameId, Naming, StackResolver, Weight, grown};
use ferf_samples::{Resolver, Session, ThreadSample};
use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use super::driver::{SPAN_LABELS, Writer, command, describe, drive, event_name, span_labels};
use super::{Converted, Error, Options};

/// A `Line` is a frame of one recording, in the profile's numbers.
#[derive(Clone, Copy)]
struct Line {
    mapping: u32,
    function: u32,
    line: u32,
    inlined: bool,
}

/// Texts are numbers in `strings`.
#[derive(Default)]
struct Profile {
    strings: Interner<Box<[u8]>>,
    /// Each event has its name, that of its count of samples, and its unit.
    events: Interner<[u32; 3]>,
    /// Each mapping has a path and a build id.
    mappings: Interner<[u32; 2]>,
    /// Each function has a name and a source file.
    functions: Interner<[u32; 2]>,
    /// Each is a mapping, and then a function and a line for each frame at one address, innermost first.
    locations: ListInterner,
    /// Each is an event, a host, a command, a state, a syscall, a waker, and then frames, which index `lines`.
    samples: ListInterner,
    lines: Vec<Line>,
    weights: Vec<Weight>,
    comments: Vec<u32>,
}

impl Profile {
    fn string(&mut self, text: impl AsRef<[u8]>) -> u32 {
        self.strings.intern_bytes(text.as_ref())
    }

    fn event(&mut self, event: &ferf_recording::Event) -> u32 {
        let unit = if event.counts_time() { "nanoseconds" } else { "count" };
        let name = event_name(event);
        let texts = [&name, &*format!("{name}_samples"), unit].map(|text| self.string(text));
        self.events.intern(texts)
    }

    fn add_line(&mut self, resolver: &Resolver, stack_resolver: &StackResolver, frame: FrameId) {
        let function = stack_resolver.function(resolver, frame);
        let ([_, path, build_id], (file, line)) =
            (describe(resolver, function.object), function.line.unwrap_or_default());
        let [path, build_id, name, file] =
            [path, build_id, function.name, file].map(|text| self.string(text));
        self.lines.push(Line {
            mapping: self.mappings.intern([path, build_id]),
            function: self.functions.intern([name, file]),
            line,
            inlined: function.naming == Naming::Inlined,
        });
    }

    fn write_samples(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let (keys, mut part, mut location) =
            (["host", "comm"].map(|key| self.string(key)), schema::Profile::default(), Vec::new());
        let span_keys = SPAN_LABELS.map(|key| self.string(key));
        let Profile { samples, weights, lines, locations, events, .. } = self;
        for (number, weight) in weights.iter().enumerate() {
            let Some((&[event, host, command, state, syscall, waker], frames)) =
                samples.lists.get(number).split_first_chunk()
            else {
                continue;
            };
            let ids = frames.split_inclusive(|&frame| !lines[frame as usize].inlined).map(|frames| {
                location.clear();
                location.push(lines[frames[0] as usize].mapping);
                location.extend(
                    frames
                        .iter()
                        .map(|&frame| lines[frame as usize])
                        .flat_map(|line| [line.function, line.line]),
                );
                locations.intern(&location) as u32 + 1
            });
            let own = [weight.samples, weight.period.min(i64::MAX as u64)];
            let values =
                (0..events.values.len() as u32).flat_map(|each| if each == event { own } else { [0; 2] });
            let of_span = span_keys.into_iter().zip([state, syscall, waker]).filter(|&(_, text)| text != 0);
            let labels = keys
                .into_iter()
                .zip([host, command])
                .chain(of_span)
                .map(|(key, text)| schema::Label { key, text });
            part.sample.push(schema::Sample {
                location_id: ids.collect(),
                value: values.collect(),
                label: labels.collect(),
            });
            if part.sample.len() == 1024 {
                out.write_all(&part.encode_to_vec())?;
                part.sample.clear();
            }
        }
        out.write_all(&part.encode_to_vec())
    }

    /// Returns what the samples refer to.
    fn tables(mut self) -> schema::Profile {
        let count = self.string("count");
        let types = |&[name, samples, unit]: &[u32; 3]| {
            [schema::ValueType { name: samples, unit: count }, schema::ValueType { name, unit }]
        };
        // There is nothing left for pprof to look up.
        let mapping = |(&[filename, build_id], id): (&[u32; 2], u32)| schema::Mapping {
            id,
            filename,
            build_id,
            has_functions: true,
            has_filenames: true,
            has_line_numbers: true,
            has_inline_frames: true,
        };
        let location = |number: usize| {
            let list = self.locations.lists.get(number);
            let lines =
                list[1..].chunks(2).map(|pair| schema::Line { function_id: pair[0] + 1, line: pair[1] });
            schema::Location { id: number as u32 + 1, mapping_id: list[0] + 1, line: lines.collect() }
        };
        let function = |(&[name, filename], id): (&[u32; 2], u32)| schema::Function { id, name, filename };
        schema::Profile {
            sample_type: self.events.values.iter().flat_map(types).collect(),
            default_sample_type: self.events.values.first().map_or(0, |&[name, ..]| name),
            mapping: self.mappings.values.iter().zip(1..).map(mapping).collect(),
            location: (0..self.locations.lists.len()).map(location).collect(),
            function: self.functions.values.iter().zip(1..).map(function).collect(),
            string_table: self
                .strings
                .values
                .iter()
                .map(|text| String::from_utf8_lossy(text).into())
                .collect(),
            comment: self.comments,
            ..schema::Profile::default()
        }
    }
}

/// An `Adder` adds one recording.
struct Adder<'a> {
    profile: &'a mut Profile,
    stack_resolver: StackResolver,
    host: u32,
    /// These are the profile's numbers for the recording's first frame, and for each of its events.
    first_line: usize,
    events: Vec<Option<u32>>,
    key: Vec<u32>,
    /// It holds the times of the first and the last sample.
    span: Option<(u64, u64)>,
}

impl Writer for Adder<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) -> io::Result<()> {
        let Adder { profile, stack_resolver, host, first_line, events, key, span } = self;
        let event = *grown(events, sample.event)
            .get_or_insert_with(|| profile.event(&resolver.metadata.events[sample.event]));
        key.clear();
        key.extend([event, *host, profile.string(command(resolver, sample))]);
        key.extend(
            span_labels(resolver, sample).map(|text| if text.is_empty() { 0 } else { profile.string(text) }),
        );
        key.extend(stack_resolver.resolve(resolver, sample).1.iter().map(|frame| *first_line as u32 + frame));
        for frame in profile.lines.len() - *first_line..stack_resolver.frame_count() {
            profile.add_line(resolver, stack_resolver, frame as FrameId);
        }
        *grown(&mut profile.weights, profile.samples.intern(key)) += sample.weight();
        let time = sample.fields.who.time;
        let start = resolver.span(sample).map_or(time, |payload| payload.span.start);
        *span = Some((span.map_or(start, |(first, _)| first.min(start)), time));
        Ok(())
    }
}

pub fn write(
    sessions: &mut [Session],
    options: &Options,
    out: &mut dyn Write,
) -> Result<Vec<Converted>, Error> {
    let (mut profile, mut converted, mut starts, mut duration) =
        (Profile::default(), Vec::new(), Vec::new(), 0u64);
    profile.string("");
    for session in sessions {
        let (tally, metadata) = (session.tally(), &session.recording().metadata);
        // The default is the event that `report` shows first, and not the one that was sampled first.
        let sampled = metadata.events.iter().enumerate().filter(|&(index, _)| tally.event(index).samples > 0);
        sampled.for_each(|(_, event)| _ = profile.event(event));
        let (host, comment) =
            (profile.string(metadata.host()), profile.string(options.disclosure.command_of(metadata)));
        profile.comments.extend((comment != 0).then_some(comment));
        let mut adder = Adder {
            stack_resolver: StackResolver::new(options.walk, options.lines),
            host,
            first_line: profile.lines.len(),
            events: Vec::new(),
            key: Vec::new(),
            span: None,
            profile: &mut profile,
        };
        let samples = drive(session, &options.filter, &mut adder)?;
        if let Some((first, last)) = adder.span {
            // As when pprof merges profiles, durations add up.
            duration = duration.saturating_add(last.saturating_sub(first));
            starts.extend(
                session.recording().metadata.wall_offset().map(|offset| first.saturating_add_signed(offset)),
            );
        }
        converted.push(Converted {
            samples,
            unresolved: adder.stack_resolver.unresolved,
            ..Converted::default()
        });
    }
    let mut packed = GzEncoder::new(out, Compression::new(2));
    profile.write_samples(&mut packed)?;
    let time_nanos = starts.into_iter().min().unwrap_or(0);
    packed.write_all(
        &schema::Profile { time_nanos, duration_nanos: duration, ..profile.tables() }.encode_to_vec(),
    )?;
    packed.finish()?;
    Ok(converted)
}
