//! The track of a thread whose time is known as spans: samples that are weighted by time, and a marker for each wait.

use std::io::{self, BufWriter, Write};

use ferf_profile::spans::ThreadSpan;
use ferf_samples::{Resolver, Session};
use foldhash::HashMap;
use serde_json::{Value, json};

use super::spool::Entry;
use super::tables::{Tables, category_of};
use super::{Profile, Track, column};
use crate::data::formats::timeline::{caveats, lay_out, step, total_length, waking_thread};

/// A `Wakeup` is a marker on the waker's track. It shares its flow, which is a string's number, with the wait.
pub(super) struct Wakeup {
    time: u64,
    woken: String,
    flow: u32,
}

/// Cuts all spans into samples, and links waits to their wakers. Returns the time between samples, if there are spans.
pub(super) fn add_samples(profile: &mut Profile) -> io::Result<Option<u64>> {
    let Profile { tables, tracks, spool } = profile;
    let step = step(total_length(tracks.iter().flat_map(|track| &track.spans)));
    let mut rows = HashMap::default();
    for (number, track) in tracks.iter_mut().enumerate().filter(|(_, track)| !track.spans.is_empty()) {
        rows.insert((track.member, (track.pid, track.tid)), number);
        for piece in lay_out(&mut track.spans) {
            let (node, mut start) = (track.spans[piece.span].stack, piece.start);
            while start < piece.end {
                let period = step.min(piece.end - start);
                spool.add(number, Entry { time: start + period / 2, period, node })?;
                start += period;
            }
        }
    }
    for number in 0..tracks.len() {
        for index in 0..tracks[number].spans.len() {
            let (track, span) = (&tracks[number], tracks[number].spans[index].span);
            let Some(&waker) = waking_thread(&span).and_then(|waker| rows.get(&(track.member, waker))) else {
                continue;
            };
            let woken = format!("{}:{}", track.tid, String::from_utf8_lossy(&track.name));
            let flow = tables.string(&format!("{number:08x}{index:08x}"));
            tracks[number].flows.insert(index, flow);
            tracks[waker].wakeups.push(Wakeup { time: span.end, woken, flow });
        }
    }
    Ok((!rows.is_empty()).then_some(step))
}

pub(super) fn schemas() -> Value {
    let field =
        |(key, label, format): (&str, &str, &str)| json!({ "key": key, "label": label, "format": format });
    let wait = [
        ("syscall", "Syscall", "string"),
        ("length", "Length", "duration"),
        ("turns", "Turns", "integer"),
        ("waker", "Woken by", "string"),
        ("note", "Note", "string"),
        ("flow", "Wakeup", "flow-id"),
    ];
    let wakeup = [("woken", "Woke", "string"), ("flow", "Wakeup", "flow-id")];
    let schema = |name: &str, label: &str, fields: &[(&str, &str, &str)]| {
        let fields = Vec::from_iter(fields.iter().copied().map(field));
        let display = ["marker-chart", "marker-table", "timeline-overview"];
        json!({ "name": name, "chartLabel": label, "tableLabel": label, "display": display, "fields": fields })
    };
    json!([schema("Wait", "{marker.data.syscall}", &wait), schema("Wakeup", "{marker.data.woken}", &wakeup)])
}

fn wait_data(resolver: &Resolver, wait: &ThreadSpan, flow: Option<u32>) -> Value {
    let span = &wait.span;
    let mut data =
        json!({ "type": "Wait", "length": span.length as f64 / 1e6, "cause": { "stack": wait.stack } });
    let text = |id| Value::from(String::from_utf8_lossy(&resolver.text(id)));
    let optional = [
        ("syscall", wait.syscall.map(text)),
        ("waker", wait.waker_label.map(text)),
        ("turns", (span.count > 1).then(|| span.count.into())),
        ("note", caveats(span).map(Value::from)),
        ("flow", flow.map(Value::from)),
    ];
    for (key, value) in optional.into_iter().filter_map(|(key, value)| Some((key, value?))) {
        data[key] = value;
    }
    data
}

/// Adds the member `markers`.
pub(super) fn write_markers(
    out: &mut BufWriter<&mut dyn Write>,
    session: &Session,
    track: &Track,
    origin: u64,
) -> io::Result<()> {
    let (resolver, ms) = (session.resolver(), |time: u64| time.saturating_sub(origin) as f64 / 1e6);
    let waits = || track.spans.iter().enumerate().filter(|(_, each)| each.span.state.is_waiting());
    write!(out, ",\"markers\":{{\"length\":{}", waits().count() + track.wakeups.len())?;
    let mut add =
        |name, of_wait: &dyn Fn(usize, &ThreadSpan) -> Value, of_wakeup: &dyn Fn(&Wakeup) -> Value| {
            let values =
                waits().map(|(index, wait)| of_wait(index, wait)).chain(track.wakeups.iter().map(of_wakeup));
            column(out, name, values.map(Ok), |out, value| write!(out, "{value}"))
        };
    add("name", &|_, wait| (wait.span.state as u32).into(), &|_| Tables::WAKEUP.into())?;
    add("startTime", &|_, wait| ms(wait.span.start).into(), &|wakeup| ms(wakeup.time).into())?;
    add("endTime", &|_, wait| ms(wait.span.end).into(), &|_| Value::Null)?;
    add("phase", &|_, _| 1.into(), &|_| 0.into())?;
    add("category", &|_, wait| category_of(wait.span.state).into(), &|_| 0.into())?;
    add(
        "data",
        &|index, wait| wait_data(&resolver, wait, track.flows.get(&index).copied()),
        &|wakeup| json!({ "type": "Wakeup", "woken": wakeup.woken, "flow": wakeup.flow }),
    )?;
    out.write_all(b"}")
}
