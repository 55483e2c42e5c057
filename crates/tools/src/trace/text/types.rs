//! What the running kernel's BTF says about the values that are shown.

use ferf_probe::{KernelMember, KernelTypes};
use ferf_recording::Metadata;
use ferf_tracepoints::{Field, Value as Raw};
use foldhash::HashMap;

use crate::shared::text::{Text, put};

const TIMESPEC: &str = "__kernel_timespec";

#[derive(Clone, Debug, Default)]
pub struct Types {
    enums: HashMap<Box<str>, Vec<(&'static str, u64)>>,
    /// It is empty unless a `timespec` is to be printed as C.
    timespec: Vec<KernelMember>,
}

impl Types {
    /// Learns the enums of a recording's tracepoints, which must be those of the running kernel.
    pub fn learn_enums(&mut self, metadata: &Metadata) {
        let formats = metadata.events.iter().filter_map(|event| event.format.as_deref());
        for (_, field) in formats.flat_map(|format| format.own_fields()) {
            if let Some(name) = field.enumeration.as_ref().filter(|name| !self.enums.contains_key(*name)) {
                let values = KernelTypes::running().and_then(|types| types.enumerators(name));
                self.enums.insert(name.clone(), values.unwrap_or_default());
            }
        }
    }

    /// Returns whether the kernel describes it.
    pub fn learn_timespec(&mut self) -> bool {
        self.timespec = KernelTypes::running().and_then(|types| types.members(TIMESPEC)).unwrap_or_default();
        !self.timespec.is_empty()
    }

    /// Returns the name of a field's value, if the field is an enum that has one for it.
    pub(super) fn enumerator(&self, field: &Field, raw: Raw) -> Option<&'static str> {
        let number = match raw {
            Raw::Signed(number) => number as u64,
            Raw::Unsigned(number) => number,
            _ => return None,
        };
        let unused_bits = 64 - 8 * field.size.clamp(1, 8);
        let values = self.enums.get(field.enumeration.as_ref()?)?;
        values.iter().find(|(_, value)| (value ^ number) << unused_bits == 0).map(|(name, _)| *name)
    }

    /// Writes an initializer without the members that are zero, or returns false if none was asked for.
    pub(super) fn timespec(&self, out: &mut Vec<u8>, values: [i64; 2], names: bool) -> bool {
        if self.timespec.is_empty() {
            return false;
        }
        if names {
            put!(out, "(struct {TIMESPEC})");
        }
        out.text("{");
        // Without names, only its place says which member a value is.
        let is_shown = |index: usize| {
            if names { values[index] != 0 } else { values[index..].iter().any(|&value| value != 0) }
        };
        for (index, member) in self.timespec.iter().take(2).enumerate().filter(|(index, _)| is_shown(*index))
        {
            if names {
                put!(out, ".{} = ({})", member.name, member.type_name);
            }
            put!(out, "{},", values[index]);
        }
        out.text("}");
        true
    }
}
