//! `PERF_RECORD_HEADER_BUILD_ID`, which the build-id feature is a list of too.

use ferf_abi::record::misc;
use ferf_abi::{BuildId, CpuMode, Encoder, Kind, Record, Short, until_nul};

/// A `BuildIdEntry` is the build id that the file at `path` had while it was recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildIdEntry {
    pub mode: CpuMode,
    pub id: BuildId,
    pub path: Vec<u8>,
}

impl BuildIdEntry {
    /// Returns `None` for an entry without an id.
    pub fn parse(record: &Record) -> Result<Option<BuildIdEntry>, Short> {
        let mut c = record.body();
        let (_machine, id, size) = (c.i32()?, c.bytes(BuildId::MAX as u64)?, c.bytes(4)?[0]);
        let id =
            if record.misc & misc::BUILD_ID_SIZE == 0 { id } else { id.get(..size.into()).ok_or(Short)? };
        Ok(BuildId::new(id).map(|id| BuildIdEntry {
            mode: record.mode(),
            id,
            path: until_nul(c.rest()).to_vec(),
        }))
    }

    pub fn encode(&self, e: &mut Encoder) {
        const HOST: i32 = -1;
        e.record(Kind::BUILD_ID, self.mode as u16 | misc::BUILD_ID_SIZE, |e| {
            e.i32(HOST).bytes(self.id.padded()).bytes(&[self.id.as_bytes().len() as u8, 0, 0, 0]);
            // The fields so far end four bytes short of a multiple of eight.
            e.padded(&self.path, 8).u32(0);
        });
    }
}
