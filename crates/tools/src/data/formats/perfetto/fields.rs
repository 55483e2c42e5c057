//! A tracepoint's fields as annotations, without the kernel's addresses.

use ferf_recording::Metadata;
use ferf_recording::feature::{Feature, id};
use ferf_tracepoints::{Element, Field, Form, Format, Kernel, Machine, Value};

use super::schema::{DebugValue, text};
use crate::shared::sharing::{HIDDEN, is_kernel_address, without_kernel_addresses};

/// This tells the recorded kernel's addresses from other numbers.
#[derive(Clone, Copy)]
pub(super) struct Addresses {
    machine: Machine,
    /// The kernel has an address space of its own, in which its addresses are as low as a program's.
    separate: bool,
}

impl Addresses {
    pub fn of(metadata: &Metadata) -> Addresses {
        let header_page = match metadata.features.get(&id::TRACING_DATA) {
            Some(Feature::Tracing(data)) => &data.header_page,
            _ => "",
        };
        let separate = ["s390", "sparc"].iter().any(|arch| metadata.arch().starts_with(arch));
        Addresses { machine: Machine::of(metadata.endian, header_page), separate }
    }

    fn include(self, element: Element, value: u64) -> bool {
        match element {
            Element::Address if self.separate => value >= 1 << 20,
            Element::Address | Element::Number { bytes: 4, signed: false } if !self.machine.wide => {
                (1 << 31..u64::from(4096u32.wrapping_neg())).contains(&value)
            }
            Element::Address | Element::Number { bytes: 8, .. } => is_kernel_address(value),
            Element::Number { .. } => false,
        }
    }

    /// An array of bytes can be a copy of a structure with pointers.
    fn are_among(self, bytes: &[u8]) -> bool {
        let mut words = bytes.as_chunks().0.iter().map(|&word| self.machine.endian.u64(word));
        words.any(|word| word >> 48 == 0xffff && is_kernel_address(word))
    }

    /// An address in the kernel's code becomes its function and its offset there, and any other is hidden.
    pub fn value(
        self,
        (format, bytes): (&Format, &[u8]),
        (index, field): (usize, &Field),
        kernel: &mut dyn Kernel,
    ) -> DebugValue {
        if let Form::Integer(element) | Form::Integers(element, _) = field.form()
            && format.elements(field, bytes).any(|value| self.include(element, value))
        {
            let words = format.elements(field, bytes).map(|value| match self.include(element, value) {
                true => (kernel.symbol(value))
                    .map_or(HIDDEN.to_owned(), |(name, offset)| format!("{}+{offset:#x}", text(name))),
                false => format!("{value:#x}"),
            });
            return DebugValue::Text(words.collect::<Vec<_>>().join(", "));
        }
        match format.value_of(field, bytes) {
            Some(Value::Signed(number)) => DebugValue::Signed(number),
            Some(Value::Unsigned(number)) => DebugValue::Unsigned(number),
            Some(Value::Array(content) | Value::String(content)) if self.are_among(content) => {
                DebugValue::Text(HIDDEN.to_owned())
            }
            _ => {
                let mut printed = Vec::new();
                format.print_field(&mut printed, bytes, index, true, kernel);
                DebugValue::Text(without_kernel_addresses(&text(printed)).into())
            }
        }
    }
}
