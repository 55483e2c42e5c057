//! Narrowing the table to a thread, an object or a name.

use ferf_profile::{Histogram, Key, Row, Value};

use crate::shared::text::shown;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Zoom {
    /// It keeps the rows whose value for this key has this text.
    Value(Key, String),
    /// It keeps the rows of kernel code.
    Kernel,
    /// It keeps the rows whose symbol holds this, in lower case. Without symbols, any column can.
    Search(String),
}

/// Returns a value as the title shows it. Different values of a key have different texts.
pub(super) fn text(value: &Value) -> String {
    match value {
        Value::Text(text) => shown(text),
        Value::Payload(_, text) => shown(text),
        Value::Task(id, name) => format!("{}({id})", shown(name)),
        Value::Function { name: Ok(name), .. } => shown(name),
        Value::Function { name: Err(address), .. } => format!("{address:#018x}"),
        Value::Number(_, text) => text.to_string(),
        Value::Place { name: Some(name), number, .. } => format!("{}+{number:#x}", shown(name)),
        Value::Place { number, .. } => format!("{number:#018x}"),
        Value::Cpu(cpu) => cpu.to_string(),
        Value::Time(time) => time.to_string(),
    }
}

/// Returns the finest of the keys that say whose samples a row has.
pub(super) fn thread_key(histogram: &Histogram) -> Option<Key> {
    [Key::Tid, Key::Pid, Key::Tgid, Key::Command].into_iter().find(|&key| histogram.query.has(key))
}

impl Zoom {
    pub fn search(part: String) -> Zoom {
        Zoom::Search(part.to_lowercase())
    }

    /// Returns whether only one of the two can be in force.
    pub fn is_like(&self, other: &Zoom) -> bool {
        match (self, other) {
            (Zoom::Value(a, _), Zoom::Value(b, _)) => a == b,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    pub fn allows(&self, histogram: &Histogram, row: Row) -> bool {
        let query = histogram.query;
        match self {
            Zoom::Value(key, wanted) => text(&histogram.value(row, *key)) == *wanted,
            Zoom::Kernel => histogram.value(row, Key::Symbol).is_of_kernel(),
            Zoom::Search(part) => (query.keys())
                .filter(|&key| key == Key::Symbol || !query.has(Key::Symbol))
                .filter(|&key| query.applies(key, histogram.events.clone()))
                .any(|key| text(&histogram.value(row, key)).to_lowercase().contains(part)),
        }
    }

    pub fn title(&self) -> String {
        match self {
            Zoom::Value(Key::Object, name) => format!("DSO: {name}"),
            Zoom::Value(_, name) => format!("Thread: {name}"),
            Zoom::Kernel => "DSO: the kernel".to_owned(),
            Zoom::Search(part) => format!("Search: {part}"),
        }
    }
}
