//! The Firefox Profiler's processed format, in a version whose threads share their tables. The profiler upgrades it.

mod resolving;
mod spool;
mod states;
mod tables;

use std::fs::File;
use std::io::{self, BufWriter, Write};

use ferf_abi::attr::flag;
use ferf_abi::span::Span;
use ferf_profile::grown;
use ferf_profile::spans::ThreadSpan;
use ferf_recording::Event;
use ferf_recording::feature::id;
use ferf_samples::{Resolver, Session, Unresolved};
use foldhash::HashMap;
use resolving::{Batch, NewFrame, Sample, Worker};
use serde_json::{Value, json};
use spool::{Entry, Spool};
use tables::Tables;

use super::driver::{Chooser, event_name, on_own_clock};
use super::{Converted, Disclosure, Error, Options};

const VERSION: u32 = 61;

/// A `Track` holds the samples of one event in one thread of one recording.
#[derive(Default)]
struct Track {
    member: usize,
    event: usize,
    pid: i32,
    tid: i32,
    /// It is the name as of its last sample.
    name: Vec<u8>,
    first: u64,
    last: u64,
    /// It holds the frames of its last sample, from the outermost, each with the node that ends there.
    path: Vec<(u32, u32)>,
    /// These take the place of samples until all are known. Their stacks are nodes.
    spans: Vec<ThreadSpan>,
    /// It has the flow of each span whose waker has a track.
    flows: HashMap<usize, u32>,
    wakeups: Vec<states::Wakeup>,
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
    /// For each worker, this has the profile's number for each of its frames.
    frames: Vec<Vec<u32>>,
    tracks: HashMap<(usize, i32, i32), usize>,
    samples: u64,
}

impl Adder<'_> {
    fn add(&mut self, batch: Batch) -> io::Result<()> {
        let Profile { tables, tracks, spool } = self.profile;
        let frames = grown(&mut self.frames, batch.worker);
        for NewFrame { frame, function, library } in batch.new_frames {
            *grown(frames, frame as usize) = tables.frame(function, library);
        }
        self.samples += batch.samples.len() as u64;
        for Sample { event, pid, tid, time, period, span, name, stack } in batch.samples {
            let time = time.saturating_add_signed(self.shift);
            let number = *self.tracks.entry((event, pid, tid)).or_insert_with(|| {
                let member = self.member;
                tracks.push(Track { member, event, pid, tid, first: time, last: time, ..Track::default() });
                tracks.len() - 1
            });
            let Track { name: last_name, first, last, path, spans, .. } = &mut tracks[number];
            *last = time.max(*last);
            batch.names[name].clone_into(last_name);
            let inwards = batch.frames[stack].iter().map(|&frame| frames[frame as usize]);
            path.truncate(inwards.clone().zip(&*path).take_while(|(frame, known)| *frame == known.0).count());
            for frame in inwards.skip(path.len()) {
                path.push((frame, tables.node(path.last().map(|&(_, node)| node), frame)));
            }
            let node = path.last().map_or(0, |&(_, node)| node);
            let Some(each) = span else {
                spool.add(number, Entry { time: *last, period, node })?;
                continue;
            };
            let [start, end] =
                [each.span.start, each.span.end].map(|time| time.saturating_add_signed(self.shift));
            *first = start.min(*first);
            let (span, stack) = (Span { start, end, ..each.span }, tables.in_state(node, &each.span));
            spans.push(ThreadSpan { span, stack, ..each });
        }
        Ok(())
    }
}

impl Profile {
    fn add(&mut self, member: usize, session: &mut Session, options: &Options) -> Result<Converted, Error> {
        on_own_clock(session, |session, shift| {
            let worker = |number| {
                Worker::new(number, Chooser::new(&options.filter, shift), options.walk, options.lines)
            };
            let mut workers = Vec::from_iter((0..session.useful_workers()).map(worker));
            let (frames, tracks) = Default::default();
            let mut adder = Adder { profile: self, member, shift, frames, tracks, samples: 0 };
            session.in_order(&mut workers, Worker::take_batch, |batch| adder.add(batch))?;
            let unresolved = workers.into_iter().map(|worker| worker.stack_resolver.unresolved);
            let unresolved = unresolved.fold(Unresolved::default(), Unresolved::merge);
            Ok(Converted { samples: adder.samples, unresolved, ..Converted::default() })
        })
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
    let category =
        |(name, color)| json!({ "name": name, "color": color, "subcategories": tables::SUBCATEGORIES });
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
        "markerSchema": states::schemas(),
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
        "showMarkersInTimeline": !track.spans.is_empty(),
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
    // The leading one keeps the fraction's zeros, and is left out.
    let (mut whole, mut fraction) = (itoa::Buffer::new(), itoa::Buffer::new());
    let parts = [whole.format(ns / 1_000_000), ".", &fraction.format(1_000_000 + ns % 1_000_000)[1..]];
    parts.iter().try_for_each(|part| out.write_all(part.as_bytes()))
}

/// `scratch` is an empty file, in which the samples wait to be written by thread.
pub fn write(
    sessions: &mut [Session],
    options: &Options,
    scratch: File,
    out: &mut dyn Write,
) -> Result<Vec<Converted>, Error> {
    let mut profile = Profile { tables: Tables::new(), tracks: Vec::new(), spool: Spool::new(scratch) };
    let added =
        sessions.iter_mut().enumerate().map(|(member, session)| profile.add(member, session, options));
    let mut converted: Vec<Converted> = added.collect::<Result<_, _>>()?;
    let step = states::add_samples(&mut profile)?;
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
    let mut meta = meta(sessions, &tracks, origin, options.disclosure);
    if let Some(step) = step {
        meta["interval"] = (step as f64 / 1e6).into();
    }
    unclosed(&mut out, &json!({ "meta": meta }))?;
    tables.write(&mut out)?;
    column(&mut out, "threads", tracks.iter().enumerate().map(Ok), |out, (number, track)| {
        let (entries, is_time) = (|| spool.entries(number), event(track).has_spans());
        unclosed(out, &thread(&sessions[track.member].resolver(), track, origin, several))?;
        states::write_markers(out, &sessions[track.member], track, origin)?;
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
