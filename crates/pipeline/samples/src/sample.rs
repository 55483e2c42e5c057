//! What consumers are given.

use ferf_abi::{CpuMode, Record, RuntimeFrame, Sample, SampleId};
use ferf_process::{Moment, Thread};
use ferf_recording::Buffer;

use crate::{Frame, FrameKind, Weight};

/// A `ThreadSample` is a sample, with its thread as it was then. Every driver gives this, and a [`crate::Walker`] finds
/// its frames.
pub struct ThreadSample<'a> {
    pub event: usize,
    pub fields: Sample<'a>,
    pub thread: &'a Thread,
}

impl ThreadSample<'_> {
    /// Returns the frame that the sample is charged to. That is the sampled instruction, unless it was running a runtime's
    /// function, which then comes first in the chain.
    #[inline]
    pub fn step(&self) -> Frame {
        let chain = self.fields.callchain;
        match chain.get(1).filter(|&first| RuntimeFrame::at(first).is_some()) {
            Some(address)
                if chain.get(0) == Some(CpuMode::USER_MARKER) && self.instruction().mode == CpuMode::User =>
            {
                Frame { kind: FrameKind::Runtime, address, ..self.instruction() }
            }
            _ => self.instruction(),
        }
    }

    /// Returns the sampled instruction.
    #[inline]
    pub fn instruction(&self) -> Frame {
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
