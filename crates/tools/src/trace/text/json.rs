//! The lines as JSON objects.

use ferf_samples::{Resolver, ThreadSample};
use serde_json::{Map, Value as Json, json};

use super::stacks::NamedFrame;
use super::{Printer, lines, values};
use crate::trace::analysis::{Known, Line, Stage, Subject, Value, errno};

pub(super) fn text(bytes: &[u8]) -> Json {
    String::from_utf8_lossy(bytes).into()
}

/// Adds an object as a line. JSON leaves DEL and the C1 controls as they are, and some terminals obey those.
pub(super) fn put(out: &mut Vec<u8>, object: &Json) {
    for character in object.to_string().chars() {
        if character.is_control() {
            crate::shared::text::put!(out, "\\u{:04x}", u32::from(character));
        } else {
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }
    out.push(b'\n');
}

fn value(of: &Value) -> Json {
    let unless_cut = |whole: Json, cut| if cut { json!({ "cut": whole }) } else { whole };
    match *of {
        Value::Signed(number) => number.into(),
        Value::Unsigned(number) => number.into(),
        Value::Pid(pid) => pid.into(),
        Value::Descriptor(fd, path) => json!({ "fd": fd, "path": path.map(text) }),
        Value::String { bytes, cut } => match str::from_utf8(bytes) {
            Ok(whole) => unless_cut(whole.into(), cut),
            Err(_) => unless_cut(json!({ "bytes": bytes }), cut),
        },
        Value::Strings { ref items, cut } => {
            unless_cut(items.iter().map(|item| item.as_ref().map_or(Json::Null, value)).collect(), cut)
        }
        Value::Address(ref address) => json!({
            "family": value(&address.family),
            "addr": address.internet.map(|internet| internet.ip().to_string()),
            "port": address.internet.map(|internet| internet.port()),
            "path": address.path.map(text),
        }),
        Value::Pair(pair) => json!(pair),
        Value::Time { seconds, nanoseconds } => json!({ "tv_sec": seconds, "tv_nsec": nanoseconds }),
        Value::Unread(address) => json!({ "unread": format!("{address:#x}") }),
        _ => {
            let mut words = Vec::new();
            values::plain(&mut words, of, false);
            text(&words)
        }
    }
}

fn arguments(known: Known, result: Option<i64>) -> Json {
    known.values(result).map(|(_, name, each)| (name, value(&each))).collect()
}

fn frames(frame: &NamedFrame) -> impl Iterator<Item = Json> {
    let one = |symbol: Option<&[u8]>, inlined: bool| {
        let (offset, object) = (format!("{:#x}", frame.offset), frame.object.as_deref().map(text));
        json!({ "symbol": symbol.map(text), "object": object, "offset": offset, "inlined": inlined })
    };
    let own = frame.symbol.as_ref().map(|(name, _)| &**name).or(frame.cut.then_some(b"[cut]"));
    frame.inlined.iter().map(move |name| one(Some(name), true)).chain([one(own, false)])
}

impl Printer {
    fn syscall_members(&mut self, known: Known, stage: Stage) -> Json {
        let (result, duration) = match stage {
            Stage::Returned { result, duration, .. } => (Some(result), Some(duration)),
            Stage::OnlyExit { result } => (Some(result), None),
            Stage::Unfinished | Stage::Final => (None, None),
        };
        let (mut name, errno) = (Vec::new(), result.and_then(errno));
        lines::name(&mut name, known.syscall.map(|syscall| syscall.name), known.call.number);
        json!({
            "type": "syscall",
            "name": text(&name),
            "number": known.call.number,
            "args": (result.is_none() || duration.is_some()).then(|| arguments(known, result)),
            "duration_ns": duration,
            "result": result.map(|result| if errno.is_some() { (-1).into() } else { value(&lines::result(known, result)) }),
            "errno": errno.map(|errno| self.errors.get(errno).0.clone()),
        })
    }

    fn fields(&mut self, resolver: &Resolver, sample: &ThreadSample) -> Json {
        let mut fields = Map::new();
        for (format, bytes) in resolver.payload(sample).into_iter() {
            for (index, field) in format.own_fields() {
                let known = format.value_of(field, bytes).and_then(|raw| values::of_field(field, raw));
                let printed = || {
                    let mut words = Vec::new();
                    format.print_field(
                        &mut words,
                        bytes,
                        index,
                        true,
                        &mut self.kernel_names.at(resolver, sample),
                    );
                    text(&words)
                };
                fields.insert(field.name.clone(), known.as_ref().map_or_else(printed, value));
            }
        }
        fields.into()
    }

    pub(super) fn json(&mut self, resolver: &Resolver, line: &Line, out: &mut Vec<u8>) {
        let mut object = match (line.subject, line.sample) {
            (Subject::Lost(count), _) => {
                return put(out, &json!({ "type": "lost", "count": count, "time_ns": line.time }));
            }
            (Subject::Syscall(known, stage), _) => self.syscall_members(known, stage),
            (Subject::Fault { major }, Some(sample)) => {
                let [code, data] = self.stacks.of_fault(resolver, sample).map(|place| frames(&place).last());
                let (name, address) =
                    (if major { "majfault" } else { "minfault" }, format!("{:#x}", sample.fields.addr));
                json!({ "type": "fault", "name": name, "address": address, "code": code, "data": data })
            }
            (Subject::Event(known), Some(sample)) => json!({
                "type": "event",
                "name": resolver.metadata.events[sample.event].name,
                "args": known.map_or_else(|| self.fields(resolver, sample), |known| arguments(known, None)),
            }),
            (_, None) => return,
        };
        object["time_ns"] = line.time.into();
        object["comm"] = text(&resolver.command(line.name, line.tid));
        (object["pid"], object["tid"]) = (line.pid.into(), line.tid.into());
        if self.options.cpus {
            object["cpu"] = (line.cpu >= 0).then_some(line.cpu).into();
        }
        if !self.stacks.frames.is_empty() {
            object["stack"] = self.stacks.frames.iter().flat_map(|frame| frames(frame)).collect();
        }
        put(out, &object);
    }
}
