//! Tracing data: copies of the tracefs files that give payloads their meaning. The layout is the start of
//! trace-cmd's version 6 file.

use ferf_abi::{Cursor, Encoder, Endian, Short};

use super::list::list;

const MAGIC: &[u8] = b"\x17\x08\x44tracing";
const VERSION: &str = "0.6";
/// This system has the tracer's own events, which have a list of their own.
const FTRACE: &str = "ftrace";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TracingData {
    pub page_size: u32,
    /// This is `events/header_page`.
    pub header_page: String,
    /// This is `events/header_event`.
    pub header_event: String,
    /// It holds each tracepoint's system, and its `events/SYSTEM/NAME/format`.
    pub formats: Vec<(String, String)>,
    /// This is `printk_formats`. It may be empty.
    pub printk_formats: String,
}

fn text(c: &mut Cursor, len: u64) -> Result<String, Short> {
    Ok(String::from_utf8_lossy(c.bytes(len)?).into_owned())
}

fn file(c: &mut Cursor) -> Result<String, Short> {
    c.u64().and_then(|len| text(c, len))
}

/// A system is a directory, so its name is no longer than a file's.
fn name(c: &mut Cursor) -> Result<String, Short> {
    let len = c.rest().iter().take(256).position(|&byte| byte == 0).ok_or(Short)?;
    text(c, len as u64).and_then(|name| c.u8().map(|_| name))
}

impl TracingData {
    pub(crate) fn decode(mut c: Cursor) -> Result<TracingData, Short> {
        let c = &mut c;
        if c.bytes(MAGIC.len() as u64)? != MAGIC {
            return Err(Short);
        }
        let (_version, _big_endian, _long_size, page_size) = (name(c)?, c.u8()?, c.u8()?, c.u32()?);
        let (header_page, header_event) = (name(c).and_then(|_| file(c))?, name(c).and_then(|_| file(c))?);
        Ok(TracingData { page_size, header_page, header_event, ..TracingData::decode_lists(c)? })
    }

    /// Reads the formats and the strings, which follow the two headers.
    fn decode_lists(c: &mut Cursor) -> Result<TracingData, Short> {
        let system = |c: &mut Cursor, system: &str| list(c, |c| Ok((system.to_owned(), file(c)?)));
        let mut formats = system(c, FTRACE)?;
        formats.extend(list(c, |c| name(c).and_then(|name| system(c, &name)))?.into_iter().flatten());
        let _kallsyms = c.u32().and_then(|len| c.bytes(len.into()))?;
        let printk_formats = c.u32().and_then(|len| text(c, len.into()))?;
        Ok(TracingData { formats, printk_formats, ..TracingData::default() })
    }

    /// Returns what is left of tracing data whose start has been overwritten. Once that reaches the formats, their
    /// systems are unknown.
    pub(crate) fn salvage(bytes: &[u8], endian: Endian) -> Option<TracingData> {
        let find = |from: usize, text: &[u8]| {
            Some(from + bytes.get(from..)?.windows(text.len()).position(|window| window == text)?)
        };
        if let Some(at) = find(0, b"header_event\0") {
            let c = &mut Cursor::new(&bytes[at..], endian);
            let header_event = name(c).and_then(|_| file(c)).ok()?;
            let header_page = String::from_utf8_lossy(&bytes[..at]).into_owned();
            return Some(TracingData { header_page, header_event, ..TracingData::decode_lists(c).ok()? });
        }
        // Each format starts with its name, and follows its length.
        let (mut formats, mut from) = (Vec::new(), 8);
        while let Some(at) = find(from, b"name: ") {
            let c = &mut Cursor::new(&bytes[at - 8..], endian);
            let format = file(c).ok().filter(|format| !format.is_empty());
            from = if format.is_some() { bytes.len() - c.rest().len() } else { at + 1 };
            formats.extend(format.map(|format| (String::new(), format)));
        }
        (!formats.is_empty()).then(|| TracingData { formats, ..TracingData::default() })
    }

    pub(crate) fn encode(&self, e: &mut Encoder) {
        let file = |e: &mut Encoder, text: &str| _ = e.u64(text.len() as u64).bytes(text.as_bytes());
        let files = |e: &mut Encoder, formats: &[&(String, String)]| {
            e.u32(formats.len() as u32);
            formats.iter().for_each(|(_, format)| file(e, format));
        };
        let big = e.endian.is_big();
        e.bytes(MAGIC).padded(VERSION.as_bytes(), 1).u8(big.into()).u8(size_of::<usize>() as u8);
        file(e.u32(self.page_size).padded(b"header_page", 1), &self.header_page);
        file(e.padded(b"header_event", 1), &self.header_event);
        let (own, mut others): (Vec<_>, Vec<_>) =
            self.formats.iter().partition(|(system, _)| system == FTRACE);
        files(e, &own);
        others.sort_by_key(|(system, _)| system);
        let systems = others.chunk_by(|a, b| a.0 == b.0);
        e.u32(systems.clone().count() as u32);
        systems.for_each(|formats| files(e.padded(formats[0].0.as_bytes(), 1), formats));
        // There are no kallsyms before the strings and no command names after them: both are stored otherwise.
        e.u32(0).u32(self.printk_formats.len() as u32).bytes(self.printk_formats.as_bytes()).u64(0);
    }
}
