//! What there is to say about a key.

use ferf_samples::Resolver;

use super::sampled::{Cell, Extracted, Sampled};
use crate::labels::Labels;
use crate::profile::{Context, FrameId};
use crate::value::Value;

/// A `Source` says where a key's values come from. This decides how samples are grouped for it, and how its rows are
/// ordered.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// The function shows one part of a sample's context. Each distinct part is a row.
    Context(Part, for<'a> fn(&Resolver<'a>, &Context) -> Value<'a>),
    /// The first function takes something from each sample, and the second shows it. Samples whose values are equal
    /// share a row.
    Sample(Extract, for<'a> fn(&'a Labels<'a>, Cell) -> Value<'a>),
    /// The function is asked once for each distinct frame, so callers have a value too. Frames whose values are equal
    /// share a row.
    Frame(fn(&Labels, FrameId) -> Value<'static>),
    /// The value is the name of a frame's object.
    Object,
    /// The value is a frame's function. Two functions of one name are two rows.
    Function,
    /// The value is the first function of the stack that matches the query's pattern.
    Parent,
    /// The value is a tracepoint's payload, or a field of it.
    Payload,
}

pub(crate) type Extract = fn(&Sampled) -> Extracted;

/// A `Part` is a part of a [`Context`] that is filled in only if a key asks for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Command,
    Thread,
    Process,
    Cpu,
    Host,
    Time,
}

/// A `Resolution` says how much must be known about the code at an address. Anything above `Objects` loads symbols.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Resolution {
    Objects,
    Symbols,
    /// The ends of a branch also keep their distance from the symbol's start.
    BranchOffsets,
    /// Each instruction of a function is a frame of its own.
    Instructions,
    Lines,
}

/// A `Topic` says what a key is about. The help lists keys under these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Any recording has values for it, so recordings can be compared by it.
    General,
    /// It needs a row for each branch.
    Branches,
    Data,
    PreciseSamples,
    Waits,
}

/// A `Needs` is the field of a sample without which a key says nothing.
#[derive(Clone, Copy)]
pub struct Needs {
    /// This is a bit of an attr's `sample_type`.
    pub field: u64,
    /// This flag makes `record` sample it.
    pub flag: &'static str,
}

/// A `Descriptor` holds all that is particular to one key.
#[derive(Clone, Copy)]
pub struct Descriptor {
    /// `--sort` and `--fields` know it by this name.
    pub name: &'static str,
    /// A row in JSON has its value under this name.
    pub member: &'static str,
    pub topic: Topic,
    pub needs: Option<Needs>,
    /// The column is at least this wide, as it is in perf.
    pub min_width: usize,
    title: &'static str,
    /// On the architectures of each pair, its title replaces the usual one.
    other_titles: &'static [(&'static [&'static str], &'static str)],
    pub(crate) source: Source,
    pub(crate) resolution: Resolution,
    /// It is true if a row shows its number times its samples, and not one sample's number.
    pub(crate) is_summed: bool,
    /// It is true if equal values are different rows when they are in different objects or user processes.
    pub(crate) is_per_mapping: bool,
}

/// Starts a descriptor with what every key must have.
pub(super) const fn key(name: &'static str, title: &'static str, source: Source) -> Descriptor {
    Descriptor {
        name,
        member: name,
        topic: Topic::General,
        needs: None,
        min_width: 0,
        title,
        other_titles: &[],
        source,
        resolution: Resolution::Objects,
        is_summed: false,
        is_per_mapping: false,
    }
}

impl Descriptor {
    pub(super) const fn member(self, member: &'static str) -> Descriptor {
        Descriptor { member, ..self }
    }

    pub(super) const fn topic(self, topic: Topic) -> Descriptor {
        Descriptor { topic, ..self }
    }

    pub(super) const fn needs(self, field: u64, flag: &'static str) -> Descriptor {
        Descriptor { needs: Some(Needs { field, flag }), ..self }
    }

    pub(super) const fn min_width(self, min_width: usize) -> Descriptor {
        Descriptor { min_width, ..self }
    }

    pub(super) const fn titled(self, other_titles: &'static [(&[&str], &str)]) -> Descriptor {
        Descriptor { other_titles, ..self }
    }

    pub(super) const fn resolves(self, resolution: Resolution) -> Descriptor {
        Descriptor { resolution, ..self }
    }

    pub(super) const fn summed(self) -> Descriptor {
        Descriptor { is_summed: true, ..self }
    }

    pub(super) const fn per_mapping(self) -> Descriptor {
        Descriptor { is_per_mapping: true, ..self }
    }

    /// Returns the column's header for a recording of that architecture.
    pub(crate) fn title(&self, arch: &str) -> &'static str {
        let other = self.other_titles.iter().find(|(architectures, _)| architectures.contains(&arch));
        other.map_or(self.title, |(_, title)| title)
    }

    pub(super) const fn extractor(&self) -> Extract {
        match self.source {
            Source::Sample(extract, _) => extract,
            _ => |_| unreachable!("only a key whose source is the sample is extracted"),
        }
    }
}
