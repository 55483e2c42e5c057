//! The Firefox Profiler's processed format, in a version whose threads share their tables. The profiler upgrades it.

mod spool;
mod tables;

use std::fs::File;
use std::io::{self, BufWriter, Write};

use ferf_abi::attr::flag;
use ferf_profile::{FrameId, StackResolver, grown};
use ferf_recording::Event;
use ferf_recording::feature::id;
use ferf_samples::{Resolver, Session, ThreadSample};
use foldhash::HashMap;
use serde_json::{Value, json};
use spool::{Entry, Spool};
use tables::Tables;

use super::driver::{Writer, command, drive, event_name};
use super::{Converted, Disclosure, Error, Options};

const VERSION: u32 = 61;

/// A `Track` holds the samples of one event in one thread of one recording.
struct Track {
    member: usize,
    event: usize,
    pid: i32,
    tid: i32,
    /// It is the name as of its last sample.
    name: Vec<u8>,
    first: u64,
    last: u64,
}

struct Profile {
    tables: Tables,
    tracks: Vec<Track>,
    spool: Spool,
}

/// An `Adder` adds one recording.
struct Adder<'a> {
    profile: &'a mut Profile,
    member: usize,
    shift: i64,
    stack_resolver: StackResolver,
    /// It holds the profile's number for each of the recording's frames.
    frames: Vec<Option<u32>>,
    tracks: HashMap<(usize, i32, i32), usize>,
    /// It holds the frames of the sample before, from the outermost, each with the node that ends there.
    path: Vec<(FrameId, u32)>,
}

impl Writer for Adder<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) -> io::Result<()> {
        let Adder { profile: Profile { tables, tracks, spool }, stack_resolver, frames, path, .. } = self;
        let (who, event) = (&sample.fields.who, sample.event);
        let (pid, tid, time) = (who.pid, who.tid, who.time.saturating_add_signed(self.shift));
        stack_resolver.resolve(resolver, sample);
        let inwards = stack_resolver.stack().iter().rev();
        path.truncate(inwards.clone().zip(&*path).take_while(|(frame, known)| **frame == known.0).count());
        for &frame in inwards.skip(path.len()) {
            let number = *grown(frames, frame as usize)
                .get_or_insert_with(|| tables.frame(resolver, stack_resolver.function(resolver, frame)));
            path.push((frame, tables.node(path.last().map(|&(_, node)| node), number)));
        }
        let number = *self.tracks.entry((event, pid, tid)).or_insert_with(|| {
            tracks.push(Track {
                member: self.member,
                event,
                pid,
                tid,
                name: Vec::new(),
                first: time,
                last: time,
            });
            tracks.len() - 1
        });
        let track = &mut tracks[number];
        track.last = track.last.max(time);
        command(resolver, sample)[..].clone_into(&mut track.name);
        spool.add(
            number,
            Entry {
                time: track.last,
                period: sample.fields.period,
                node: path.last().map_or(0, |&(_, node)| node),
            },
        )
    }
}

/// Returns the time between samples, which is how wide the profiler draws one.
fn interval_ms(event: &Event) -> f64 {
    match event.attr.sample_period as f64 {
        0.0 => 1.0,
        frequency if event.attr.has(flag::FREQ) => 1e3 / frequency,
        period if event.attr.is_clock() => period / 1e6,
        _ => 1.0,
    }
}

fn meta(sessions: &[Session], tracks: &[Track], origin: u64, disclosure: Disclosure) -> Value {
    let first = &sessions[0];
    let metadata = &first.recording().metadata;
    let event = tracks.iter().filter(|track| track.member == 0).map(|track| track.event).min();
    let start = metadata.wall_offset().map_or(0, |offset| origin.saturating_add_signed(offset - first.shift));
    let category = |(name, color)| json!({ "name": name, "color": color, "subcategories": ["Other"] });
    json!({
        "preprocessedProfileVersion": VERSION,
        "version": 32,
        "product": metadata.host(),
        "importedFrom": "ferf",
        "arguments": disclosure.command_of(metadata),
        "oscpu": format!("Linux {}", metadata.text(id::OSRELEASE).unwrap_or_default()),
        "CPUName": metadata.text(id::CPUDESC).unwrap_or_default(),
        "interval": event.map_or(1.0, |event| interval_ms(&metadata.events[event])),
        "startTime": start as f64 / 1e6,
        "processType": 0,
        "stackwalk": 1,
        "symbolicated": true,
        "usesOnlyOneStackType": true,
        "sourceCodeIsNotOnSearchfox": true,
        "categories": tables::CATEGORIES.map(category),
        "markerSchema": [],
    })
}

/// It says what a profile has more than one of.
#[derive(Clone, Copy)]
struct Several {
    hosts: bool,
    events: bool,
}

/// Returns all of a track but its samples. Names and ids say its host and its event if there are several.
fn thread(resolver: &Resolver, track: &Track, origin: u64, Several { hosts, events }: Several) -> Value {
    let mut name = String::from_utf8_lossy(&track.name).into_owned();
    let process = resolver
        .processes
        .last_name(track.pid)
        .map(|name| String::from_utf8_lossy(resolver.processes.name(name)));
    let mut process = process.map_or_else(|| name.clone(), Into::into);
    let (mut pid, mut tid) = (track.pid.to_string(), Value::from(track.tid));
    if hosts {
        (process, pid) = (format!("{}: {process}", resolver.host()), format!("{}:{pid}", resolver.host()));
    }
    if events {
        name = format!("{name} ({})", event_name(&resolver.metadata.events[track.event]));
    }
    if hosts || events {
        tid = format!("{}.{}.{}", track.tid, track.member, track.event).into();
    }
    json!({
        "name": name,
        "processName": process,
        "processType": "default",
        "pid": pid,
        "tid": tid,
        "isMainThread": track.pid == track.tid,
        "processStartupTime": 0,
        "processShutdownTime": null,
        "registerTime": (track.first - origin) as f64 / 1e6,
        "unregisterTime": null,
        "pausedRanges": [],
        "markers": { "length": 0, "data": [], "name": [], "startTime": [], "endTime": [], "phase": [], "category": [] },
    })
}

/// Writes an object without its closing brace, so that more members can follow.
fn unclosed(out: &mut dyn Write, object: &Value) -> io::Result<()> {
    let text = object.to_string();
    out.write_all(&text.as_bytes()[..text.len() - 1])
}

/// Adds an array to an object that has members.
fn column<T>(
    out: &mut BufWriter<&mut dyn Write>,
    name: &str,
    values: impl Iterator<Item = io::Result<T>>,
    mut put: impl FnMut(&mut BufWriter<&mut dyn Write>, T) -> io::Result<()>,
) -> io::Result<()> {
    write!(out, ",\"{name}\":[")?;
    for (index, value) in values.enumerate() {
        out.write_all(if index == 0 { b"" } else { b"," })?;
        put(out, value?)?;
    }
    out.write_all(b"]")
}

fn integer(out: &mut BufWriter<&mut dyn Write>, value: u32) -> io::Result<()> {
    out.write_all(itoa::Buffer::new().format(value).as_bytes())
}

fn milliseconds(out: &mut BufWriter<&mut dyn Write>, ns: u64) -> io::Result<()> {
    write!(out, "{}.{:06}", ns / 1_000_000, ns % 1_000_000)
}

/// `scratch` is an empty file, in which the samples wait to be written by thread.
pub fn write(
    sessions: &mut [Session],
    options: &Options,
    scratch: File,
    out: &mut dyn Write,
) -> Result<Vec<Converted>, Error> {
    let mut profile = Profile { tables: Tables::default(), tracks: Vec::new(), spool: Spool::new(scratch) };
    let mut converted = Vec::new();
    for (member, session) in sessions.iter_mut().enumerate() {
        let (stack_resolver, (frames, tracks, path)) =
            (StackResolver::new(options.walk, false), Default::default());
        let mut adder = Adder {
            profile: &mut profile,
            member,
            shift: session.shift,
            stack_resolver,
            frames,
            tracks,
            path,
        };
        let samples = drive(session, &options.filter, &mut adder)?;
        converted.push(Converted {
            samples,
            unresolved: adder.stack_resolver.unresolved,
            ..Converted::default()
        });
    }
    let (Profile { tables, tracks, spool }, mut out) = (profile, BufWriter::with_capacity(1 << 16, out));
    if tracks.is_empty() {
        converted[0].warnings.push(
            "there are no samples to convert, and the profiler does not open a profile without any".into(),
        );
    }
    let origin = tracks.iter().map(|track| track.first).min().unwrap_or(0);
    let event = |track: &Track| &sessions[track.member].recording().metadata.events[track.event];
    let several = Several {
        hosts: sessions.len() > 1,
        events: tracks.iter().any(|track| event(track).name != event(&tracks[0]).name),
    };
    unclosed(&mut out, &json!({ "meta": meta(sessions, &tracks, origin, options.disclosure) }))?;
    tables.write(&mut out)?;
    column(&mut out, "threads", tracks.iter().enumerate().map(Ok), |out, (number, track)| {
        let (entries, is_time) = (|| spool.entries(number), event(track).is_off_cpu());
        unclosed(out, &thread(&sessions[track.member].resolver(), track, origin, several))?;
        let unit = if is_time { "tracing-ms" } else { "samples" };
        write!(out, ",\"samples\":{{\"length\":{},\"weightType\":\"{unit}\"", spool.count(number))?;
        column(out, "stack", entries(), |out, entry| integer(out, entry.node))?;
        column(out, "time", entries(), |out, entry| milliseconds(out, entry.time - origin))?;
        match is_time {
            true => column(out, "weight", entries(), |out, entry| milliseconds(out, entry.period))?,
            false => out.write_all(b",\"weight\":null")?,
        }
        out.write_all(b"}}")
    })?;
    out.write_all(b"}\n")?;
    out.flush()?;
    Ok(converted)
}
