//! What a key takes from a sample, and how a profile keeps that.

use ferf_abi::branch::Branch;
use ferf_abi::sample::{Details, Sample};
use ferf_process::Thread;
use ferf_samples::{Resolver, ThreadSample};

use crate::profile::FrameId;

/// A key can take its value from any of this.
pub(crate) struct Sampled<'a> {
    pub resolver: &'a Resolver<'a>,
    pub event: usize,
    pub thread: &'a Thread,
    pub sample: &'a Sample<'a>,
    /// These are the fields that follow the call chain.
    pub details: &'a Details<'a>,
    /// This is all zeros unless rows count branches.
    pub branch: &'a Branch,
}

impl<'a> Sampled<'a> {
    pub fn whole(&self) -> ThreadSample<'a> {
        ThreadSample { event: self.event, fields: *self.sample, thread: self.thread }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum End {
    Source,
    Target,
}

/// `Extracted` is what a key has taken from a sample. The collector looks addresses up, and keeps a [`Cell`].
#[derive(Clone, Copy)]
pub(crate) enum Extracted {
    /// The cell has this number and no frame.
    Number(u64),
    /// The cell has the frame at this end of the branch.
    BranchFrame(End),
    /// The cell has that frame, and the distance from its symbol's start.
    BranchPlace(End),
    /// The cell has the frame at this address.
    Frame(u64),
    /// The cell has that frame, and the distance from its symbol's start or else the address.
    Place(u64),
    /// It is the same, but without a symbol the number is an offset in the object, which all processes share.
    PlaceInObject(u64),
    /// The cell has this number, and a frame that tells only the sample's mode.
    Physical(u64),
}

pub(crate) const NO_FRAME: FrameId = u32::MAX;

/// A `Cell` is what a profile keeps of a sample for one key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Cell {
    pub frame: FrameId,
    pub number: u64,
}

impl Cell {
    pub fn words(self) -> [u32; 3] {
        [self.frame, self.number as u32, (self.number >> 32) as u32]
    }

    /// Reads the cells whose words make up `list`.
    pub fn all(list: &[u32]) -> impl Iterator<Item = Cell> {
        list.chunks_exact(3)
            .map(|words| Cell { frame: words[0], number: u64::from(words[1]) | u64::from(words[2]) << 32 })
    }
}
