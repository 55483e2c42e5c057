//! One face for the decoders of all formats.

use ferf_abi::auxtrace::{AuxtraceError, Format, Info};
use ferf_abi::{Attr, Encoder};

use crate::branches::BranchDecoder;
use crate::spe::SpeDecoder;
use crate::{Counts, Options, Queue, Span, World};

enum Inner {
    Branches(Box<BranchDecoder>),
    Spe(Box<SpeDecoder>),
}

pub struct Decoder {
    inner: Inner,
    first_id: u64,
}

impl Decoder {
    /// `traced` is the attr of the tracing event, and `losses` are where the kernel said that its ring was full. The
    /// new events get the ids from `first_id` up. Returns `None` if the format cannot be decoded, or has no accesses
    /// where only those are of use.
    pub fn new(
        info: &Info,
        traced: &Attr,
        options: Options,
        queues: Vec<Queue>,
        losses: Vec<AuxtraceError<'static>>,
        first_id: u64,
    ) -> Option<Decoder> {
        let inner = match &info.format {
            Format::Pt(_) | Format::Bts if options != Options::accesses() => {
                Inner::Branches(BranchDecoder::new(info, traced, options, queues, losses, first_id).into())
            }
            Format::Spe(cpus) => Inner::Spe(
                SpeDecoder::new(info, traced, cpus, options, queues, losses.len(), first_id).into(),
            ),
            _ => return None,
        };
        Some(Decoder { inner, first_id })
    }

    /// Returns each new event's name, attr and id. A sample's id is `first_id` plus its event's place in this list.
    pub fn events(&self) -> impl Iterator<Item = (&'static str, Attr, u64)> {
        let events: Vec<(_, &Attr)> = match &self.inner {
            Inner::Branches(decoder) => decoder.events().collect(),
            Inner::Spe(decoder) => decoder.samples.events().collect(),
        };
        events.into_iter().zip(self.first_id..).map(|((name, attr), id)| (name, attr.clone(), id))
    }

    pub fn counts(&self) -> &Counts {
        match &self.inner {
            Inner::Branches(decoder) => decoder.counts(),
            Inner::Spe(decoder) => &decoder.samples.counts,
        }
    }

    /// Returns the bytes of trace that have not been started on.
    pub fn left(&self) -> u64 {
        match &self.inner {
            Inner::Branches(decoder) => decoder.left(),
            Inner::Spe(decoder) => decoder.left(),
        }
    }

    /// Appends about `size` bytes of records, in time order. Returns `None` when there are no more.
    pub fn decode(&mut self, world: &dyn World, size: usize, e: &mut Encoder) -> Option<Span> {
        match &mut self.inner {
            Inner::Branches(decoder) => decoder.decode(world, size, e),
            Inner::Spe(decoder) => decoder.decode(world, size, e),
        }
    }
}
