//! A tracepoint's format, then a NUL, then a payload.

#![no_main]

use ferf_abi::Endian;
use ferf_tracepoints::{Format, Kernel, KernelStrings, Machine};

struct Named(KernelStrings);

impl Kernel for Named {
    fn symbol(&mut self, address: u64) -> Option<(&[u8], u64)> {
        address.is_multiple_of(2).then_some((b"even", address % 64))
    }

    fn string(&self, address: u64) -> Option<&[u8]> {
        self.0.get(address)
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (text, payload) = input.split_at(ferf_abi::until_nul(input).len());
    let (text, payload) = (String::from_utf8_lossy(text), payload.get(1..).unwrap_or_default());
    let endian = *ferf_fuzz::choose(input, &[Endian::Native, Endian::Swapped]);
    let machine = Machine { wide: input.len() % 4 > 0, ..Machine::of(endian, &text) };
    let Some(format) = Format::parse(&text, machine) else { return };
    let (out, kernel) = (&mut Vec::new(), &mut Named(KernelStrings::parse(&text)));
    format.print(out, payload, kernel);
    format.print_pairs(out, payload, kernel);
    for (index, field) in format.fields.iter().enumerate() {
        format.print_field(out, payload, index, index % 3 == 0, kernel);
        format.value_of(field, payload);
        out.extend(format.elements(field, payload).map(|element| element as u8));
        if let Some(reader) = format.reader(&field.name) {
            reader.number(payload);
            reader.text(payload);
        }
    }
});
