//! Where in which object an address is.

use ferf_symbols::{FileOffset, SymbolId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(pub(crate) u32);

impl ObjectId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A `Place` says where an address lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub object: Option<ObjectId>,
    /// It is the address itself when there is no object.
    pub offset: FileOffset,
}

/// A `Located` holds what is known of a frame without reading debug information.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Located {
    pub place: Place,
    /// It is the instruction that the frame is in, which for a return address is the call.
    pub instruction: Place,
    /// The number is the distance from the symbol's start to `place`.
    pub symbol: Option<(SymbolId, u64)>,
}
