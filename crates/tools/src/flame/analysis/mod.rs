//! Every stack of a recording in one tree, with when and in which thread it was sampled.
//!
//! The caller folds a session with [`Sampler`]s, gives the result to a [`Builder`], and does the same for a
//! recording to compare with. Functions go by name, so that those of two builds meet in one [`Graph`].

mod builder;
mod lines;
mod paths;
mod sampler;
mod spans;

pub use builder::Builder;
use ferf_abi::span::State;
use ferf_profile::Weight;
pub use lines::{Lines, line_of};
pub use sampler::{Sampler, Timeline, query};
pub use spans::{Place, TrackSpan};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    /// It is the name of a thread, at which each of its stacks starts.
    Command,
    User,
    /// It is a function of a language such as Python.
    Runtime,
    Kernel,
    /// It stands for all that has no symbol in an object. It has the object's name.
    Unnamed,
    /// It is a function without a symbol, and goes by its object and its start.
    Stripped,
    Cut,
    NoStack,
    /// It is the innermost frame of the time in which a thread did not run.
    State(State),
}

#[derive(Debug)]
pub struct Function {
    pub name: Box<[u8]>,
    pub kind: Kind,
    /// These index [`Graph::objects`], and are the objects that have a function of this name.
    pub objects: Vec<u32>,
}

/// A `Node` is a function, as called by the nearest node before it that is less deep.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub function: u32,
    /// It is 0 for a command.
    pub depth: u32,
}

/// A `Track` holds the samples of one event in one thread, while that had one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Track {
    /// It is true if the samples are from the recording to compare with, whose threads are not told apart.
    pub base: bool,
    pub event: u32,
    /// It indexes [`Graph::functions`].
    pub command: u32,
    pub tid: i32,
}

/// A `Cell` holds the samples of a track that end at one node, in one slice of time.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub node: u32,
    pub track: u32,
    /// A base is sliced as the recording is, from its own start. All that it has after the last slice is in one more.
    /// For an event of spans, this indexes [`Graph::places`] instead, and the track is only that of the place's first span.
    pub slice: u32,
    pub weight: Weight,
}

/// A `Slicing` says how the time from the first sample to the last is sliced, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slicing {
    pub length: u64,
    pub width: u64,
    /// It says how long before the first sample the first slice starts.
    pub lead: u64,
}

/// `Weights` says what a node weighs in the recording, and in the one that it is compared with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weights {
    pub now: Weight,
    pub base: Weight,
}

impl std::ops::AddAssign for Weights {
    fn add_assign(&mut self, other: Weights) {
        self.now += other.now;
        self.base += other.base;
    }
}

/// A `Tree` holds nodes and cells in the order that a [`Graph`] has them.
pub struct Tree {
    pub nodes: Vec<Node>,
    pub cells: Vec<Cell>,
}

pub struct Graph {
    /// They are sorted by name.
    pub functions: Vec<Function>,
    pub objects: Vec<Box<[u8]>>,
    /// Each node comes before what it calls, and those are sorted by name.
    pub nodes: Vec<Node>,
    pub tracks: Vec<Track>,
    /// They are sorted by node.
    pub cells: Vec<Cell>,
    pub slicing: Slicing,
    /// It is the time from the first sample of the base to its last, in nanoseconds.
    pub base_length: u64,
    /// It holds the same samples without an interpreter's own frames, if there are such and that was asked for.
    pub folded: Option<Tree>,
    pub lines: Option<Lines>,
    pub places: Vec<Place>,
    /// Those of one event and thread are together, and sorted by their starts.
    pub spans: Vec<TrackSpan>,
}

impl Graph {
    /// Counts the samples of the recording, and not of its base.
    pub fn samples(&self) -> u64 {
        let own = self.cells.iter().filter(|cell| !self.tracks[cell.track as usize].base);
        own.map(|cell| cell.weight.samples).sum()
    }

    /// Returns the spans of one of the recording's events, and none of its base.
    pub fn spans_of(&self, event: u32) -> impl Iterator<Item = &TrackSpan> {
        self.spans.iter().filter(move |each| {
            let track = &self.tracks[each.track as usize];
            !track.base && track.event == event
        })
    }

    /// Returns, for each node, the samples of an event that end there.
    pub fn own(&self, event: u32) -> Vec<Weights> {
        let mut own = vec![Weights::default(); self.nodes.len()];
        for cell in &self.cells {
            let (track, own) = (&self.tracks[cell.track as usize], &mut own[cell.node as usize]);
            if track.event == event {
                *(if track.base { &mut own.base } else { &mut own.now }) += cell.weight;
            }
        }
        own
    }

    /// Returns, for each node, the samples of an event that pass through it, and then all of them.
    pub fn totals(&self, event: u32) -> (Vec<Weights>, Weights) {
        // By depth, the sum of the nodes whose caller is still to come.
        let (mut totals, mut open) = (self.own(event), vec![Weights::default()]);
        for (node, total) in self.nodes.iter().zip(&mut totals).rev() {
            let depth = node.depth as usize;
            open.resize(open.len().max(depth + 2), Weights::default());
            *total += std::mem::take(&mut open[depth + 1]);
            open[depth] += *total;
        }
        (totals, open[0])
    }
}
