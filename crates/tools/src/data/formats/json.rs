//! JSON in the layout of `perf data convert --to-json`.

use std::io::{self, Write};
use std::time::UNIX_EPOCH;

use ferf_abi::attr::field;
use ferf_process::{NameId, PlaceCache};
use ferf_recording::feature::id;
use ferf_recording::{Feature, Recording};
use ferf_samples::{KernelNames, ObjectId, Print, Resolver, Session, ThreadSample, Walker, interleave};
use ferf_symbols::SymbolId;
use foldhash::HashMap;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use super::driver::{Chooser, SPAN_LABELS, span_labels};
use super::{Converted, Error, Options};

fn headers(recording: &Recording) -> Value {
    let (metadata, layout) = (&recording.metadata, recording.layout.unwrap_or_default());
    let since_1970 =
        recording.modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    let captured = jiff::Timestamp::from_second(since_1970.as_secs() as i64).unwrap_or_default();
    let (text, feature) = (|id| metadata.text(id).unwrap_or_default(), |id| metadata.features.get(&id));
    let (available, online) = match feature(id::NRCPUS) {
        Some(&Feature::Cpus { available, online }) => (available, online),
        _ => (0, 0),
    };
    let mut headers = json!({
        "header-version": 1,
        "captured-on": captured.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        "data-offset": layout.data_offset,
        "data-size": layout.data_size,
        "feat-offset": layout.data_offset.saturating_add(layout.data_size),
        "hostname": text(id::HOSTNAME),
        "os-release": text(id::OSRELEASE),
        "arch": text(id::ARCH),
        "cpu-desc": text(id::CPUDESC),
        "cpuid": text(id::CPUID),
        "nrcpus-online": online,
        "nrcpus-avail": available,
    });
    if let Some(&Feature::ClockReference { clockid, wall_ns, clock_ns }) = feature(id::CLOCK_DATA) {
        headers["clockid"] = clockid.into();
        headers["clock-time"] = clock_ns.into();
        headers["real-time"] = wall_ns.into();
    }
    headers["perf-version"] = text(id::VERSION).into();
    headers["cmdline"] = metadata.command_line().into();
    headers
}

/// Returns all up to the first sample.
fn opening(sessions: &[Session]) -> io::Result<Vec<u8>> {
    let mut all = sessions.iter().map(|session| headers(session.recording()));
    let mut document = json!({ "linux-perf-json-version": 1, "headers": all.clone().next() });
    if sessions.len() > 1 {
        document["recordings"] = all.by_ref().collect();
    }
    let mut text = Vec::new();
    let mut serializer = Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(b"\t"));
    serde::Serialize::serialize(&document, &mut serializer)?;
    text.truncate(text.len() - "\n}".len());
    text.extend_from_slice(b",\n\t\"samples\": [");
    Ok(text)
}

fn quoted(bytes: &[u8]) -> String {
    Value::from(String::from_utf8_lossy(bytes)).to_string()
}

#[derive(Clone, Copy, Default)]
enum Named {
    /// It indexes [`Worker::texts`].
    Text(u32),
    Unnamed(ObjectId),
    #[default]
    Unmapped,
}

struct Worker<'a> {
    chooser: Chooser<'a>,
    walker: Walker,
    /// With several recordings, this is the member that says whose a sample is.
    host: String,
    commands: HashMap<NameId, String>,
    places: PlaceCache<Named>,
    symbols: HashMap<(ObjectId, SymbolId), u32>,
    /// It holds the members that a symbol adds to a frame.
    texts: Vec<String>,
    converted: Converted,
}

fn member(out: &mut Vec<u8>, start: &str, value: impl itoa::Integer) {
    out.extend_from_slice(start.as_bytes());
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Writes a member for each field of a tracepoint, with its raw value as a string.
fn payload(out: &mut Vec<u8>, resolver: &Resolver, sample: &ThreadSample) {
    const TAKEN: [&str; 7] = ["timestamp", "host", "pid", "tid", "cpu", "comm", "callchain"];
    let Some((format, bytes)) = resolver.payload(sample) else { return };
    let (mut names, mut value) = (KernelNames::default(), Vec::new());
    for (index, field) in format.own_fields() {
        value.clear();
        format.print_field(&mut value, bytes, index, true, &mut names.at(resolver, sample));
        // perf writes such a member twice, and a parser then drops the sample's own.
        let prefix = if TAKEN.contains(&&*field.name) { "trace_" } else { "" };
        let name = quoted(format!("{prefix}{}", field.name).as_bytes());
        out.extend_from_slice(format!(",\n\t\t\t{name}: {}", quoted(&value)).as_bytes());
    }
}

impl Print for Worker<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample, out: &mut Vec<u8>) {
        let Worker { chooser, walker, host, commands, places, symbols, texts, converted } = self;
        if !chooser.allows(resolver, sample) {
            return;
        }
        let who = &sample.fields.who;
        member(out, ",\n\t\t{\n\t\t\t\"timestamp\": ", who.time);
        out.extend_from_slice(host.as_bytes());
        member(out, ",\n\t\t\t\"pid\": ", who.pid);
        member(out, ",\n\t\t\t\"tid\": ", who.tid);
        if resolver.metadata.events[sample.event].attr.samples(field::CPU) {
            member(out, ",\n\t\t\t\"cpu\": ", who.cpu);
        }
        out.extend_from_slice(b",\n\t\t\t\"comm\": ");
        let command = || quoted(&resolver.command(sample.thread.name, who.tid));
        match sample.thread.name {
            Some(name) => out.extend_from_slice(commands.entry(name).or_insert_with(command).as_bytes()),
            None => out.extend_from_slice(command().as_bytes()),
        }
        out.extend_from_slice(b",\n\t\t\t\"callchain\": [");

        let (own, mut unnamed_in) = ([sample.step()], None);
        let steps = Some(walker.walk(resolver, sample)).filter(|steps| !steps.is_empty()).unwrap_or(&own);
        steps.iter().for_each(|step| places.prefetch(sample.thread, step.key()));
        for (depth, &step) in steps.iter().enumerate() {
            let named = places.get(sample.thread, step.key(), || {
                let located = resolver.locate(sample.thread, step);
                let (Some(object), Some((symbol, _))) = (located.place.object, located.symbol) else {
                    return located.place.object.map_or(Named::Unmapped, Named::Unnamed);
                };
                Named::Text(*symbols.entry((object, symbol)).or_insert_with(|| {
                    let (name, object) = (
                        quoted(&resolver.symbol_name(object, symbol)),
                        quoted(&resolver.object(object).name),
                    );
                    texts.push(format!(",\n\t\t\t\t\t\"symbol\": {name},\n\t\t\t\t\t\"dso\": {object}"));
                    texts.len() as u32 - 1
                }))
            });
            out.extend_from_slice(b"\n\t\t\t\t{\n\t\t\t\t\t\"ip\": \"0x");
            crate::shared::text::put_hex(out, step.address);
            out.push(b'"');
            match named {
                Named::Text(text) => out.extend_from_slice(texts[text as usize].as_bytes()),
                Named::Unnamed(object) if depth == 0 => unnamed_in = Some(object),
                _ => {}
            }
            out.extend_from_slice(b"\n\t\t\t\t},");
        }
        out.pop();
        out.extend_from_slice(b"\n\t\t\t]");
        payload(out, resolver, sample);
        if resolver.metadata.events[sample.event].is_wall_time() {
            member(out, ",\n\t\t\t\"period\": ", sample.fields.period);
            for (name, text) in SPAN_LABELS.into_iter().zip(span_labels(resolver, sample)) {
                out.extend_from_slice(format!(",\n\t\t\t\"{name}\": {}", quoted(&text)).as_bytes());
            }
        }
        out.extend_from_slice(b"\n\t\t}");
        converted.samples += 1;
        converted.unresolved.add(sample.event, 1, unnamed_in);
    }
}

/// The samples of several recordings are in one time order.
pub fn write(
    sessions: &mut [Session],
    options: &Options,
    out: &mut (dyn Write + Send),
) -> Result<Vec<Converted>, Error> {
    let worker = |host| Worker {
        chooser: Chooser::new(&options.filter, 0),
        walker: Walker::new(options.walk),
        host,
        commands: HashMap::default(),
        places: PlaceCache::default(),
        symbols: HashMap::default(),
        texts: Vec::new(),
        converted: Converted::default(),
    };
    out.write_all(&opening(sessions)?)?;
    // Each sample starts with a comma, which the first must not have.
    let mut started = false;
    let put = |text: &[u8]| match text {
        [_, rest @ ..] if !std::mem::replace(&mut started, true) => out.write_all(rest),
        _ => out.write_all(text),
    };
    let converted = if let [session] = sessions {
        let mut all = Converted::default();
        for Worker { converted, .. } in session.print(|| worker(String::new()), put)? {
            all.samples += converted.samples;
            all.unresolved = all.unresolved.merge(converted.unresolved);
        }
        vec![all]
    } else {
        let host = |session: &Session| {
            format!(",\n\t\t\t\"host\": {}", quoted(session.resolver().host().as_bytes()))
        };
        let mut workers: Vec<Worker> = sessions.iter().map(host).map(worker).collect();
        interleave(sessions, &mut workers, put)?;
        workers.into_iter().map(|worker| worker.converted).collect()
    };
    out.write_all(b"\n\t]\n}\n")?;
    Ok(converted)
}
