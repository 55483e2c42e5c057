//! Finding the stacks of a batch of samples, which any number of workers do side by side.

use std::ops::Range;

use ferf_profile::spans::ThreadSpan;
use ferf_profile::{FrameId, Function, StackResolver, grown};
use ferf_samples::{Consumer, Resolver, ThreadSample, Walk};

use crate::data::formats::driver::{Chooser, command, describe};
use crate::data::formats::timeline::{span_event, span_of};

pub(super) struct NewFrame {
    pub frame: FrameId,
    pub function: Function,
    /// It holds the name, the path and the build id of the function's object.
    pub library: [String; 3],
}

pub(super) struct Sample {
    pub event: usize,
    pub pid: i32,
    pub tid: i32,
    pub time: u64,
    pub period: u64,
    /// If it has one, `event` is the one that stands for all spans.
    pub span: Option<ThreadSpan>,
    /// These two are parts of its batch's `names` and `frames`.
    pub name: Range<usize>,
    pub stack: Range<usize>,
}

/// Each worker numbers frames in its own way.
#[derive(Default)]
pub(super) struct Batch {
    pub worker: usize,
    /// These are in none of the worker's earlier batches, and are in the order of their first use.
    pub new_frames: Vec<NewFrame>,
    pub samples: Vec<Sample>,
    pub names: Vec<u8>,
    /// Each stack goes from the outermost frame inwards.
    pub frames: Vec<FrameId>,
}

#[repr(align(128))]
pub(super) struct Worker<'a> {
    chooser: Chooser<'a>,
    pub stack_resolver: StackResolver,
    stitches: bool,
    /// It says for each frame whether a batch has described it.
    is_described: Vec<bool>,
    batch: Batch,
}

impl<'a> Worker<'a> {
    pub fn new(number: usize, chooser: Chooser<'a>, walk: Walk, lines: bool) -> Worker<'a> {
        let (stack_resolver, batch) =
            (StackResolver::new(walk, lines), Batch { worker: number, ..Batch::default() });
        Worker { chooser, stack_resolver, stitches: walk.stitch, is_described: Vec::new(), batch }
    }

    pub fn take_batch(&mut self) -> Batch {
        let Batch { worker, samples, frames, .. } = &self.batch;
        let (samples, frames) = (Vec::with_capacity(samples.len()), Vec::with_capacity(frames.len()));
        let next = Batch { worker: *worker, samples, frames, ..Batch::default() };
        std::mem::replace(&mut self.batch, next)
    }
}

impl Consumer for Worker<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let Worker { chooser, stack_resolver, is_described, batch, .. } = self;
        if !chooser.allows(resolver, sample) {
            return;
        }
        let (first_frame, name_start) = (batch.frames.len(), batch.names.len());
        batch.frames.extend(stack_resolver.resolve(resolver, sample).1.iter().rev());
        batch.names.extend_from_slice(&command(resolver, sample));
        for &frame in &batch.frames[first_frame..] {
            if !std::mem::replace(grown(is_described, frame as usize), true) {
                let function = stack_resolver.function(resolver, frame);
                batch.new_frames.push(NewFrame {
                    frame,
                    library: describe(resolver, function.object),
                    function,
                });
            }
        }
        let who = &sample.fields.who;
        let span = span_of(resolver, sample);
        batch.samples.push(Sample {
            event: span.and_then(|_| span_event(resolver.metadata)).unwrap_or(sample.event),
            span,
            pid: who.pid,
            tid: who.tid,
            time: who.time,
            period: sample.fields.period,
            name: name_start..batch.names.len(),
            stack: first_frame..batch.frames.len(),
        });
    }

    fn needs_history(&self) -> bool {
        self.stitches
    }
}
