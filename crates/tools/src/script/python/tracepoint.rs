//! A tracepoint's payload as the arguments of its handler.

use ferf_recording::feature::id;
use ferf_recording::{Event, Feature, Metadata};
use ferf_tracepoints::{Field, Form, Format, Value};

use super::pickle::Pickle;

/// A handler has this many parameters before the tracepoint's own fields.
pub const COMMON_PARAMETERS: usize = 8;

/// Returns `system__name`, whatever name the event was given when it was recorded.
pub fn handler_name(metadata: &Metadata, event: &Event) -> String {
    metadata.tracepoint_name(&event.attr).unwrap_or_else(|| event.name.clone()).replacen(':', "__", 1)
}

/// Returns the C expression that prints a tracepoint, which has the names of its flags and symbols.
pub fn print_format(metadata: &Metadata, format: &Format) -> String {
    let Some(Feature::Tracing(data)) = metadata.features.get(&id::TRACING_DATA) else { return String::new() };
    let text = data.formats.iter().map(|(_, text)| text).find(|text| Format::id_in(text) == Some(format.id));
    text.and_then(|text| text.split_once("\nprint fmt:")).map_or("", |(_, source)| source).to_owned()
}

/// A field that the payload is too short for is `None`.
pub fn field(out: &mut Pickle, format: &Format, field: &Field, payload: &[u8]) {
    match format.value_of(field, payload) {
        Some(Value::Signed(number)) => out.integer(number),
        Some(Value::Unsigned(number) | Value::Address(number)) => out.integer(number),
        Some(Value::String(text)) if field.form() == Form::Text => out.text(text),
        Some(Value::String(_)) => {
            out.byte_array(&Vec::from_iter(format.elements(field, payload).map(|byte| byte as u8)))
        }
        Some(Value::Array(bytes)) => out.byte_array(bytes),
        None => out.none(),
    };
}

/// Writes one of the fields that all tracepoints have, or -1 if the kernel has no such field.
pub fn common(out: &mut Pickle, format: &Format, name: &str, payload: &[u8]) {
    match format.field_named(name) {
        Some(known) => field(out, format, known, payload),
        None => _ = out.integer(-1),
    }
}
