//! Stored names for a copy of their recording in which all code is at other addresses.

use std::io;

use ferf_jit::{Dump, LogWriter};
use prost::Message;

use super::schema::{self, CodeLog, Kind};
use crate::NameWriter;

/// A `NewAddresses` says where code is in the copy. Code that has no place there loses its name.
pub trait NewAddresses {
    fn of_kernel(&self, address: u64) -> Option<u64>;

    fn of_generated(&self, pid: i32, address: u64) -> Option<u64>;

    /// Blanks any address that the name of generated code spells out.
    fn blank_addresses(&self, name: &mut [u8]);
}

/// Returns `None` if `packed` is damaged. The logs of dumps are left out, because a dump on disk outranks its log.
pub fn relocate_names(packed: &[u8], new: &impl NewAddresses) -> io::Result<Option<Vec<u8>>> {
    // Decoding drops the fields of later versions, which could hold addresses too.
    let Some(schema::Names { objects, code_logs }) = super::unpack(packed) else { return Ok(None) };
    let objects = objects.into_iter().filter_map(|object| relocate_object(object, new)).collect();
    let of_maps = code_logs.into_iter().filter(|log| log.dump_path.is_empty());
    let code_logs = of_maps.filter_map(|log| relocate_log(log, new)).collect();
    NameWriter(schema::Names { objects, code_logs }).finish().map(Some)
}

fn relocate_object(mut object: schema::Object, new: &impl NewAddresses) -> Option<schema::Object> {
    let mut content = object.content.as_deref().map(schema::Content::decode).transpose().ok()?;
    match Kind::try_from(object.kind).ok()? {
        // Their offsets do not depend on where they were loaded.
        Kind::File | Kind::Vdso | Kind::Vdso32 | Kind::Module => {}
        Kind::Kernel => {
            object.anchor = new.of_kernel(object.anchor)?;
            relocate_content(content.as_mut()?, |address| new.of_kernel(address));
        }
        Kind::JitMap => {
            let digits = str::from_utf8(&object.path).ok()?.trim_matches(|sign: char| !sign.is_ascii_digit());
            let (pid, content) = (digits.parse().ok()?, content.as_mut()?);
            relocate_content(content, |address| new.of_generated(pid, address));
            let names = content.functions.iter_mut().flat_map(|function| &mut function.names);
            names.for_each(|name| new.blank_addresses(name));
        }
    }
    Some(schema::Object { content: content.map(|content| content.encode_to_vec()), ..object })
}

fn relocate_content(content: &mut schema::Content, relocate: impl Fn(u64) -> Option<u64>) {
    let moved = |address: &mut u64| relocate(*address).map(|new| *address = new).is_some();
    content.functions.retain_mut(|function| moved(&mut function.start));
    content.inlined.retain_mut(|inlined| moved(&mut inlined.offset));
    content.rules.clear();
}

fn relocate_log(log: CodeLog, new: &impl NewAddresses) -> Option<CodeLog> {
    let mut writer = LogWriter::new(None);
    for placement in Dump::stored(log.pid, b"", log.records).1 {
        if let Some(start) = new.of_generated(log.pid, placement.start) {
            let mut name = placement.code.name().to_vec();
            new.blank_addresses(&mut name);
            writer.load(placement.time, placement.code.range_at(start), &name, &[]);
        }
    }
    Some(CodeLog { records: writer.finish()?, ..log })
}
