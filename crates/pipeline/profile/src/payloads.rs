//! What tracepoints' payloads have for the keys that a query sorts by.

use ferf_samples::{KernelNames, Resolver, ThreadSample};

use crate::interner::Interner;
use crate::{Key, Query, Value};

/// This byte ends each cell. Printed payloads have no NUL.
const END: u8 = 0;

/// `Payloads` holds one worker's distinct payloads. Each is its cells, for the keys that [`keys`] gives for its event.
/// Rows go by this text and not by the bytes, so what lies behind a string's end does not split them.
#[derive(Default)]
pub(crate) struct Payloads {
    pub cells: Interner<Box<[u8]>>,
    /// Each event has its own keys.
    keys: Vec<Vec<Key>>,
    names: KernelNames,
    text: Vec<u8>,
}

pub(crate) fn keys(query: &Query, event: usize) -> Vec<Key> {
    query.payload_keys().filter(move |&key| query.applies(key, event..event + 1)).collect()
}

impl Payloads {
    /// It is kept out of line, for the sake of the recordings that have no payloads.
    #[inline(never)]
    pub fn intern(&mut self, query: &Query, resolver: &Resolver, sample: &ThreadSample) -> u32 {
        while self.keys.len() <= sample.event {
            self.keys.push(keys(query, self.keys.len()));
        }
        let (text, payload, kernel) =
            (&mut self.text, resolver.payload(sample), &mut self.names.at(resolver, sample));
        text.clear();
        for &key in &self.keys[sample.event] {
            match (key, payload) {
                (_, None) => text.extend_from_slice(b"N/A"),
                (Key::Field(number), Some((format, bytes))) => {
                    let key = &query.fields[number as usize];
                    if let Some(field) = key.index_in(sample.event) {
                        format.print_field(text, bytes, field, key.raw, kernel);
                    }
                }
                (_, Some((format, bytes))) if query.raw_trace => format.print_pairs(text, bytes, kernel),
                (_, Some((format, bytes))) => format.print(text, bytes, kernel),
            }
            text.push(END);
        }
        self.cells.intern_bytes(text)
    }
}

/// Returns the value for `key` among the `cells` of a payload whose event has `keys`.
pub(crate) fn value<'a>(cells: &'a [u8], keys: &[Key], key: Key) -> Value<'a> {
    let place = keys.iter().position(|&known| known == key);
    let cell = match place {
        Some(0) if keys.len() == 1 => &cells[..cells.len() - 1],
        _ => place.and_then(|place| cells.split(|&byte| byte == END).nth(place)).unwrap_or_default(),
    };
    Value::Payload(
        cell.first().filter(|first| matches!(first, b'-' | b'0'..=b'9')).and_then(|_| integer(cell)),
        cell,
    )
}

fn integer(text: &[u8]) -> Option<i128> {
    let text = str::from_utf8(text).ok()?;
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16)).ok()
}
