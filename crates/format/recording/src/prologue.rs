//! The features of a finished file whose end has been cut off.
//!
//! ferf starts a file in the pipe form, whose features come first. Finishing writes the header over the start of that
//! prologue, and the rest of it still lies before the data. perf's files have nothing there.

use ferf_abi::{Cursor, Encoder, Endian, Kind, Record};

use crate::Metadata;
use crate::feature::{TracingData, id};

/// Returns the size of the prologue's record at the start of `bytes`, with the tracing data that follows it.
fn size_of_first(bytes: &[u8], endian: Endian) -> Option<usize> {
    let record = Record::first(bytes, endian)?;
    match record.kind {
        Kind::TRACING_DATA => record.size().checked_add(record.body().u32().ok()? as usize),
        Kind::FEATURE | Kind::EVENT_UPDATE | Kind::FINISHED_ROUND => Some(record.size()),
        _ => None,
    }
}

/// Returns the first place from which whole records lead exactly to the end of `bytes`.
fn first_whole_record(bytes: &[u8], endian: Endian) -> usize {
    // Records are aligned to eight bytes, and so is the data's start.
    let (skew, slots) = (bytes.len() % 8, bytes.len() / 8);
    let mut leads_to_end = vec![false; slots + 1];
    leads_to_end[slots] = true;
    for slot in (0..slots).rev() {
        let size = size_of_first(&bytes[skew + 8 * slot..], endian).filter(|size| size % 8 == 0);
        leads_to_end[slot] = size.is_some_and(|size| leads_to_end.get(slot + size / 8) == Some(&true));
    }
    skew + 8 * leads_to_end.iter().position(|&leads| leads).unwrap_or(slots)
}

/// Adds the features that `metadata` lacks from `bytes`, which lie between the header and the data. What is damaged
/// there is left out.
pub(crate) fn recover(metadata: &mut Metadata, bytes: &[u8]) {
    let endian = metadata.endian;
    let (torn, mut rest) = bytes.split_at(first_whole_record(bytes, endian));
    let mut tracing = None;
    while let Some((record, size)) = Record::first(rest, endian).zip(size_of_first(rest, endian)) {
        let is_known = |feature: u64| metadata.features.keys().any(|&known| u64::from(known) == feature);
        match record.kind {
            Kind::TRACING_DATA => tracing = Some(rest[record.size()..size].to_vec()),
            Kind::FEATURE if record.body().u64().is_ok_and(is_known) => {}
            _ => _ = metadata.absorb(&record),
        }
        rest = &rest[size..];
    }
    let salvaged = || {
        let mut encoder = Encoder::new(endian);
        TracingData::salvage(torn, endian).map(|data| data.encode(&mut encoder)).map(|()| encoder.out)
    };
    if let Some(tracing) =
        tracing.or_else(salvaged).filter(|_| !metadata.features.contains_key(&id::TRACING_DATA))
    {
        let _ = metadata.add_feature(id::TRACING_DATA, Cursor::new(&tracing, endian));
    }
}
