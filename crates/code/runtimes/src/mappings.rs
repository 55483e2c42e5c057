//! What a process had mapped when it was sampled, for a runtime that keeps no bounds of its code where a reader can find them.

use std::sync::Arc;

use crate::{Origin, Sample};

/// A `Place` says what an address of code is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// It is in the runtime's own file, at this link-time address.
    Runtime(u64),
    /// It is in executable memory that has no file.
    Generated,
    Elsewhere,
}

pub trait Mappings {
    /// `runtime` is the file of the runtime that asks.
    fn place(&self, runtime: &Arc<Origin>, address: u64) -> Place;
}

impl<'a> Sample<'a> {
    pub fn with_mappings(self, mappings: &'a dyn Mappings) -> Sample<'a> {
        Sample { mappings: Some(mappings), ..self }
    }

    pub fn place(&self, address: u64) -> Place {
        self.mappings.map_or(Place::Elsewhere, |mappings| mappings.place(self.origin, address))
    }
}
