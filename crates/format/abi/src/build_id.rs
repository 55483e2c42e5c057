//! The hash that the linker gives an ELF file.

use std::fmt;

/// A `BuildId` is a GNU build id, cut to the 20 bytes that records have room for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BuildId {
    bytes: [u8; BuildId::MAX],
    len: u8,
}

impl BuildId {
    pub const MAX: usize = 20;

    /// Returns `None` for an empty or all-zero id, which writers use for "not known".
    pub fn new(id: &[u8]) -> Option<BuildId> {
        let id = &id[..id.len().min(Self::MAX)];
        let mut bytes = [0; Self::MAX];
        bytes[..id.len()].copy_from_slice(id);
        (bytes != [0; Self::MAX]).then_some(BuildId { bytes, len: id.len() as u8 })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }

    /// Returns the id with zeros after it, as records store it.
    pub fn padded(&self) -> &[u8; Self::MAX] {
        &self.bytes
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.as_bytes()))
    }
}

impl fmt::Debug for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
