//! What consumers are given.

use ferf_abi::{CpuMode, Record, Sample, SampleId};
use ferf_process::{Moment, Thread};
use ferf_recording::Buffer;

use crate::{Frame, Weight};

/// A `ThreadSample` is a sample, with its thread as it was then. Every driver gives this, and a [`crate::Walker`] finds
/// its frames.
pub struct ThreadSample<'a> {
    pub event: usize,
    pub fields: Sample<'a>,
    pub thread: &'a Thread,
}

impl ThreadSample<'_> {
    /// Returns the sampled instruction.
    #[inline]
    pub fn step(&self) -> Frame {
        Frame::at(CpuMode::from_misc(self.fields.misc), self.fields.ip)
    }

    /// Returns what it adds to a profile of its event.
    #[inline]
    pub fn weight(&self) -> Weight {
        Weight { period: self.fields.period, samples: 1 }
    }
}

/// An `Item` is any record, as [`crate::Consumer::record`] gets it.
pub struct Item<'a> {
    pub record: Record<'a>,
    pub buffer: &'a Buffer,
    /// It says where it is in the buffer's file.
    pub offset: u64,
    /// Tools' records belong to no event.
    pub event: Option<usize>,
    pub who: SampleId,
    pub thread: &'a Thread,
    pub moment: Moment,
}
