//! Collecting the names that a recording is to hold.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::SystemTime;

use ferf_elf::{Claim, FileOffset, Inode, Missing, Stamp};
use ferf_unwind::UsedRules;
use foldhash::HashMap;
use prost::Message;

use crate::stored::{Build, CodeLog, schema};
use crate::{NoLine, Object, Source, Symbolizer};

/// A `Usage` holds what a recording's samples need of one object.
#[derive(Default)]
pub struct Usage {
    /// It holds the places that need their function's name.
    pub offsets: Vec<FileOffset>,
    /// It holds the instructions whose inlined functions are shown by default.
    pub inlined_at: Vec<FileOffset>,
    /// It holds the rules that copied stacks were unwound by.
    pub rules: UsedRules,
}

#[derive(Default)]
pub struct NameWriter(pub(crate) schema::Names);

impl NameWriter {
    /// Returns the names of one object. `symbolizer` must keep names mangled. `waiting_code` says whether the recording
    /// is of a kind whose readers ask which of the kernel's functions take locks or schedule.
    pub fn of_object(
        symbolizer: &Symbolizer,
        object: &Object,
        usage: &Usage,
        waiting_code: bool,
    ) -> NameWriter {
        let Some((build, path)) = Build::of(&object.source, &object.path, object.build_id) else {
            return NameWriter::default();
        };
        let waiting_code = waiting_code && matches!(object.source, Source::Kernel(_));
        if !waiting_code {
            symbolizer.prepare_only(object, &usage.offsets);
        }
        let mut content = schema::Content {
            functions: functions(symbolizer, object, &usage.offsets, waiting_code),
            unnamed: unnamed_functions(symbolizer, object, &usage.offsets),
            rules: usage.rules.encode(),
            knows_32_bit: true,
            ..schema::Content::default()
        };
        add_inlined(symbolizer, object, &usage.inlined_at, &mut content);
        let is_bare = object.missing() == Some(&Missing::Stripped);
        let symbols = match object.is_stripped() {
            _ if is_bare => schema::Symbols::None,
            true => schema::Symbols::Exported,
            false => schema::Symbols::All,
        };
        let (identity, since_1970) =
            (object.identity, |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH));
        let stored =
            schema::Object {
                kind: build.kind.into(),
                path: path.to_vec(),
                build_id: build.id.map_or_else(Vec::new, |id| id.as_bytes().to_vec()),
                inode: identity.inode.map(|Inode { device: (major, minor), number, generation }| {
                    schema::Inode { major, minor, number, generation }
                }),
                stamp: identity.stamp.map(|Stamp { size, modified }| schema::Stamp { size, modified }),
                process_started: identity
                    .process_started
                    .and_then(|time| since_1970(time).ok()?.as_nanos().try_into().ok()),
                anchor: build.anchor,
                symbols: symbols.into(),
                content: (is_bare || object.is_loaded()).then(|| content.encode_to_vec()),
            };
        NameWriter(schema::Names { objects: vec![stored], code_logs: Vec::new() })
    }

    pub fn join(mut self, other: NameWriter) -> NameWriter {
        self.0.objects.extend(other.0.objects);
        self.0.code_logs.extend(other.0.code_logs);
        self
    }

    pub fn add_code_log(&mut self, log: CodeLog) {
        self.0.code_logs.push(log);
    }

    /// The checksum keeps a damaged byte from becoming a wrong name.
    pub fn finish(self) -> io::Result<Vec<u8>> {
        let bytes = self.0.encode_to_vec();
        let mut packer = zstd::Encoder::new(Vec::new(), 1)?;
        packer.include_checksum(true)?;
        packer.set_pledged_src_size(Some(bytes.len() as u64))?;
        packer.write_all(&bytes)?;
        packer.finish()
    }
}

/// Returns the symbols at `offsets`. Those that lie inside them come too, so that no other address gets the outer one's
/// name.
fn functions(
    symbolizer: &Symbolizer,
    object: &Object,
    offsets: &[FileOffset],
    waiting_code: bool,
) -> Vec<schema::Function> {
    let (Some(table), mut functions) = (symbolizer.table(object), BTreeMap::new()) else { return Vec::new() };
    for &offset in offsets {
        let Some((id, distance)) = table.find(offset) else { continue };
        let Some(start) = offset.0.checked_sub(distance).filter(|start| !functions.contains_key(start))
        else {
            continue;
        };
        let symbols = table.symbols_within(id);
        for aliases in symbols.chunk_by(|a, b| a.start == b.start) {
            let (start, size) =
                (start.wrapping_add(aliases[0].start.0 - symbols[0].start.0), aliases[0].size);
            functions.entry(start).or_insert_with(|| schema::Function {
                start,
                size,
                names: aliases.iter().map(|alias| table.raw_name(alias).to_vec()).collect(),
                is_plt_stub: aliases[0].claim == Claim::Stub,
                ends_with_call: symbolizer
                    .follows_last_call(object, FileOffset(start.wrapping_add(size.into()))),
                is_waiting_code: waiting_code && symbolizer.is_waiting_code(object, FileOffset(start)),
            });
        }
    }
    functions.into_values().collect()
}

/// Returns the extents of the functions at those of the sorted `offsets` that have no symbol.
fn unnamed_functions(
    symbolizer: &Symbolizer,
    object: &Object,
    offsets: &[FileOffset],
) -> Vec<schema::Extent> {
    let (mut extents, mut last) = (Vec::new(), 0..0);
    for &offset in offsets {
        if !last.contains(&offset.0)
            && symbolizer.find(object, offset).is_none()
            && let Some(range) = symbolizer.function_range(object, offset)
        {
            extents.push(schema::Extent { start: range.start, size: range.end - range.start });
            last = range;
        }
    }
    extents
}

fn add_inlined(
    symbolizer: &Symbolizer,
    object: &Object,
    offsets: &[FileOffset],
    content: &mut schema::Content,
) {
    let mut places = HashMap::default();
    for &offset in offsets {
        let scopes = match symbolizer.scopes(object, offset, false) {
            // Nothing is stored, so that debug information which is installed later is used.
            Err(NoLine::InObject) => return,
            scopes => scopes.unwrap_or_default(),
        };
        let names = scopes.iter().filter_map(|scope| scope.inlined).map(|name| {
            *places.entry(name).or_insert_with(|| {
                content.inlined_names.push(symbolizer.text(name).to_vec());
                content.inlined_names.len() as u32 - 1
            })
        });
        let inlined =
            schema::Inlined { offset: offset.0, names: names.collect(), uncovered: scopes.is_empty() };
        content.inlined.push(inlined);
    }
}
