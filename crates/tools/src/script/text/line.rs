//! What the fields of one line are printed from.

use std::cell::OnceCell;

use ferf_abi::sample::Details;
use ferf_abi::{Kind, SampleId};
use ferf_recording::Event;
use ferf_samples::{Resolver, ThreadSample};

use super::layout::{Layout, Script};

/// Samples and other records have all of this.
pub(super) struct Header<'a> {
    pub script: &'a Script,
    pub layout: &'a Layout,
    pub command: &'a [u8],
    pub who: &'a SampleId,
    pub kind: Kind,
    pub misc: u16,
}

/// A `Line` holds one sample, and how its event's lines look.
pub(super) struct Line<'a> {
    pub resolver: &'a Resolver<'a>,
    pub sample: &'a ThreadSample<'a>,
    pub layout: &'a Layout,
    details: OnceCell<Details<'a>>,
}

impl<'a> Line<'a> {
    #[inline]
    pub fn new(resolver: &'a Resolver<'a>, sample: &'a ThreadSample<'a>, layout: &'a Layout) -> Line<'a> {
        Line { resolver, sample, layout, details: OnceCell::new() }
    }

    pub fn event(&self) -> &'a Event {
        &self.resolver.metadata.events[self.sample.event]
    }

    /// Returns the fields that follow the call chain. They are parsed when they are first asked for.
    #[inline]
    pub fn details(&self) -> &Details<'a> {
        self.details.get_or_init(|| self.event().layout.details(&self.sample.fields).unwrap_or_default())
    }
}
