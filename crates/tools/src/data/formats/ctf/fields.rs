//! A sample's fields: their declarations, and their values in the same order.

use ferf_abi::attr::field;
use ferf_abi::printable;
use ferf_recording::Event;
use ferf_samples::{Resolver, ThreadSample};
use ferf_tracepoints::{Element, Form, Format, Value};
use foldhash::HashSet;

use crate::data::formats::driver::{SPAN_LABELS, span_labels};

/// These are the bits of `sample_type` that bring each integer, its type, and its name after `perf_`.
const INTEGERS: [(u64, &str, &str); 9] = [
    (field::IP, "x64", "ip"),
    (field::TID, "s32", "tid"),
    (field::TID, "s32", "pid"),
    (field::ID | field::IDENTIFIER, "u64", "id"),
    (field::STREAM_ID, "u64", "stream_id"),
    (field::PERIOD, "u64", "period"),
    (field::WEIGHT | field::WEIGHT_STRUCT, "u64", "weight"),
    (field::DATA_SRC, "u64", "data_src"),
    (field::TRANSACTION, "u64", "transaction"),
];

fn format_of(event: &Event) -> Option<&Format> {
    event.format.as_deref().filter(|_| event.has_payloads())
}

/// As in perf, no integer is narrower than this.
fn width(element: Element) -> usize {
    if let Element::Number { bytes, .. } = element { bytes.max(4).into() } else { 8 }
}

fn type_of(element: Element) -> String {
    let letter = match element {
        Element::Address => 'x',
        Element::Number { signed: true, .. } => 's',
        Element::Number { signed: false, .. } => 'u',
    };
    format!("{letter}{}", 8 * width(element))
}

pub(super) fn declarations(event: &Event) -> Vec<String> {
    let (mut lines, mut taken) = (Vec::new(), HashSet::default());
    // Readers drop an underscore at the start, which so makes a name of any keyword.
    let mut declare = |of_type: &str, name: &str, length: Option<&str>| {
        let mut name = format!("_{name}");
        while !taken.insert(name.clone()) {
            name += "_dupl";
        }
        lines.push(format!(
            "{of_type} {name}{};",
            length.map_or(String::new(), |length| format!("[{length}]"))
        ));
        name
    };
    for (_, of_type, name) in INTEGERS.into_iter().filter(|&(bits, ..)| event.attr.samples(bits)) {
        declare(of_type, &format!("perf_{name}"), None);
    }
    if event.has_call_chains() {
        let length = declare("u32", "perf_callchain_size", None);
        declare("x64", "perf_callchain", Some(&length));
    }
    if event.attr.is_bpf_output() {
        let length = declare("u32", "raw_len", None);
        declare("x32", "raw_data", Some(&length));
    }
    for name in SPAN_LABELS.into_iter().filter(|_| event.is_wall_time()) {
        declare("string", name, None);
    }
    for field in format_of(event).iter().flat_map(|format| &format.fields) {
        match field.form() {
            Form::Text => declare("string", &field.name, None),
            Form::Integer(element) => declare(&type_of(element), &field.name, None),
            Form::Integers(element, count) => {
                let own_length = || declare("u32", &format!("{}_len", field.name), None);
                let length = count.map_or_else(own_length, |count| count.to_string());
                declare(&type_of(element), &field.name, Some(&length))
            }
        };
    }
    lines
}

fn integer(out: &mut Vec<u8>, value: u64, width: usize) {
    out.extend_from_slice(&value.to_le_bytes());
    out.truncate(out.len() - (8 - width));
}

pub(super) fn string(out: &mut Vec<u8>, text: &[u8]) {
    out.extend_from_slice(String::from_utf8_lossy(&printable(text)).as_bytes());
    out.push(0);
}

/// What a payload is too short for is written as zero, or as empty.
pub(super) fn write(out: &mut Vec<u8>, resolver: &Resolver, sample: &ThreadSample) {
    let (event, fields, who) = (&resolver.metadata.events[sample.event], &sample.fields, &sample.fields.who);
    let late = event.layout.details(fields).unwrap_or_default();
    let (source, transaction) = (late.data_src.unwrap_or(0), late.transaction.unwrap_or(0));
    let values = [
        fields.ip,
        who.tid as u64,
        who.pid as u64,
        who.id,
        who.stream_id,
        fields.period,
        late.weight,
        source,
        transaction,
    ];
    for (&(bits, ..), value) in
        INTEGERS.iter().zip(values).filter(|((bits, ..), _)| event.attr.samples(*bits))
    {
        integer(out, value, if bits == field::TID { 4 } else { 8 });
    }
    if event.has_call_chains() {
        integer(out, fields.callchain.len() as u64, 4);
        fields.callchain.iter().for_each(|address| out.extend_from_slice(&address.to_le_bytes()));
    }
    if event.attr.is_bpf_output() {
        let (words, _) = late.raw.as_chunks();
        integer(out, words.len() as u64, 4);
        words.iter().for_each(|&word| integer(out, resolver.metadata.endian.u32(word).into(), 4));
    }
    if event.is_wall_time() {
        span_labels(resolver, sample).iter().for_each(|text| string(out, text));
    }
    let Some(format) = format_of(event) else { return };
    let payload = resolver.payload(sample).map_or(&[][..], |(_, payload)| payload);
    for field in &format.fields {
        let mut elements = format.elements(field, payload);
        let (count, width) = match field.form() {
            Form::Text => {
                let value = format.value_of(field, payload);
                string(out, if let Some(Value::String(text)) = value { text } else { b"" });
                continue;
            }
            Form::Integer(element) => (1, width(element)),
            Form::Integers(element, Some(count)) => (count, width(element)),
            Form::Integers(element, None) => {
                integer(out, elements.len() as u64, 4);
                (elements.len(), width(element))
            }
        };
        (0..count).for_each(|_| integer(out, elements.next().unwrap_or(0), width));
    }
}
