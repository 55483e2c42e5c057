//! The record that says what a runtime's function is, before a call chain has a frame of it.

use ferf_abi::{Encoder, OwnRecord, Record};

/// Four texts of this size fit into a record.
const MAX_TEXT: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuntimeFunction<'a> {
    /// It is what [`ferf_abi::RuntimeFrame`] knows it by. Each file counts from 0.
    pub number: u32,
    /// It is what is shown as its object, such as `[python]`.
    pub runtime: &'a [u8],
    /// It is the path of the program or library that holds the runtime's own code.
    pub interpreter: &'a [u8],
    pub name: &'a [u8],
    /// It is empty if the function has no source.
    pub file: &'a [u8],
}

impl<'a> RuntimeFunction<'a> {
    pub fn parse(record: &Record<'a>) -> Option<RuntimeFunction<'a>> {
        let mut c = OwnRecord::RuntimeFunction.content(record)?;
        let number = c.u32().ok()?;
        let mut texts = c.rest().split(|&byte| byte == 0);
        let (runtime, interpreter) = (texts.next()?, texts.next()?);
        Some(RuntimeFunction { number, runtime, interpreter, name: texts.next()?, file: texts.next()? })
    }

    /// `id` must be that of one of the events.
    pub fn encode(self, id: u64, e: &mut Encoder) {
        let mut texts = Vec::new();
        for text in [self.runtime, self.interpreter, self.name, self.file] {
            texts.extend(text.iter().filter(|&&byte| byte != 0).take(MAX_TEXT).chain(&[0]));
        }
        texts.resize((4 + texts.len()).next_multiple_of(8) - 4, 0);
        OwnRecord::RuntimeFunction.encode(id, e, |e| _ = e.u32(self.number).bytes(&texts));
    }
}

#[cfg(test)]
mod tests {
    use ferf_abi::Endian;

    use super::*;

    #[test]
    fn no_name_spills_into_the_next_text_or_record() {
        let (mut encoder, long) = (Encoder::default(), [b'x'; 100_000]);
        let function =
            RuntimeFunction { number: 7, runtime: b"[r]", interpreter: b"", name: b"a\0b", file: &long };
        function.encode(1, &mut encoder);
        let record = Record::first(&encoder.out, Endian::Native).unwrap();
        assert_eq!((record.size(), record.size() % 8), (encoder.out.len(), 0));
        let expected = RuntimeFunction { name: b"ab", file: &long[..MAX_TEXT], ..function };
        assert_eq!(RuntimeFunction::parse(&record), Some(expected));
    }
}
