//! What a histogram's rows have for a key, by where the key's values come from.

use rayon::prelude::*;

use super::keys::RowKey;
use super::{Histogram, NONE, Row};
use crate::columns::Source;
use crate::dense::PART;
use crate::frame_values::Ranked;
use crate::profile::Context;
use crate::{Key, Measure, Value, payloads};

impl<'a> Histogram<'a> {
    /// Returns the header of a key's column.
    pub fn title(&self, key: Key) -> &'a str {
        self.query
            .field_name(key)
            .unwrap_or_else(|| key.descriptor().title(self.labels.resolver.metadata.arch()))
    }

    /// The query must sort by `key`.
    pub fn value(&self, row: Row, key: Key) -> Value<'a> {
        let (labels, parts, descriptor) = (self.labels, self.key(row), key.descriptor());
        let context = || &self.contexts[parts.context as usize];
        let value = match descriptor.source {
            Source::Context(_, value) => value(&labels.resolver, context()),
            Source::Sample(..) => self.details.all()[self.details.index(context().details, key)].0.clone(),
            Source::Payload => self.payload_value(context(), key),
            Source::Frame(_) => {
                let ranked = self.ranked(key);
                ranked.values[ranked.ranks[parts.alike as usize] as usize].borrowed()
            }
            Source::Object => Value::Text(labels.objects[parts.object as usize].into()),
            Source::Function => Value::Function {
                name: labels.name(parts.frame),
                mode: labels.frame(parts.frame).mode,
                inlined: labels.is_inlined(parts.frame),
            },
            Source::Parent if parts.parent == NONE => Value::Text(b"[other]".into()),
            Source::Parent => Value::Text(labels.name(parts.parent).unwrap_or_default().into()),
        };
        match value {
            Value::Number(each, _) if descriptor.is_summed => {
                let samples = (0..self.events.len()).map(|event| self.amount(row, event, Measure::Samples));
                Value::decimal(each.saturating_mul(samples.sum()))
            }
            value => value,
        }
    }

    /// Returns every value that rows have for `key`, some of them more than once.
    pub fn values(&self, key: Key) -> impl ParallelIterator<Item = Value<'a>> {
        let descriptor = key.descriptor();
        // Rows that agree in this part have the same value.
        let part: fn(&RowKey) -> u32 = match descriptor.source {
            Source::Object => |row| row.object,
            Source::Frame(_) => |row| row.alike,
            Source::Context(..) | Source::Sample(..) | Source::Payload if !descriptor.is_summed => {
                |row| row.context
            }
            _ => |_| NONE,
        };
        self.keys.par_chunks(PART).enumerate().flat_map_iter(move |(chunk, keys)| {
            let mut seen = [NONE; 64];
            let is_new = move |part: u32| {
                part == NONE || std::mem::replace(&mut seen[part as usize % 64], part) != part
            };
            let rows = ((chunk * PART) as u32..).zip(keys.iter().map(part).map(is_new));
            rows.filter(|&(_, is_new)| is_new).map(move |(row, _)| self.value(Row(row), key))
        })
    }

    pub(super) fn payload_value(&self, context: &Context, key: Key) -> Value<'a> {
        let cells = &self.labels.profile.payloads[context.payload as usize];
        payloads::value(cells, &self.payload_keys[context.event as usize], key)
    }

    pub(super) fn ranked(&self, key: Key) -> &'a Ranked {
        let place =
            self.query.frame_keys().position(|known| known == key).expect("the query sorts by the key");
        &self.labels.frame_values.keys[place]
    }
}
