//! The spans of `--wall` and `--off-cpu`, one by one, so that the page can draw them and cut them to any range.

use std::sync::Arc;

use ferf_abi::span::{Span, State};
use ferf_profile::spans::ThreadSpan;
use ferf_profile::{FrameId, Labels};
use ferf_samples::{Resolver, ThreadSample};
use ferf_symbols::TextId;
use foldhash::HashMap;

/// It is a text that many spans have. Several recordings number their texts differently, so a number would not do.
pub type SharedText = Arc<[u8]>;

/// A `Place` is what many spans have in common. In each tree, one [`super::Cell`] holds all of their time.
pub struct Place {
    pub state: State,
    pub syscall: Option<SharedText>,
    /// It indexes [`super::Graph::functions`], and is the application's innermost function.
    pub caller: u32,
    pub has_stack: bool,
}

pub struct TrackSpan {
    /// These index [`super::Graph::tracks`] and [`super::Graph::places`].
    pub track: u32,
    pub place: u32,
    /// Unlike the track's, it tells the threads of a base apart.
    pub tid: i32,
    /// Its times count from its recording's start.
    pub span: Span,
    pub waker: Option<SharedText>,
}

/// A `SampledSpan` is a span as a worker meets it.
pub(super) struct SampledSpan {
    pub stack: u32,
    pub tid: i32,
    pub span: Span,
    /// It is false for the sums of `--off-cpu-thresh` and of perf, which may lie anywhere in the recording.
    pub has_times: bool,
    pub syscall: Option<SharedText>,
    pub waker: Option<SharedText>,
}

#[derive(Default)]
pub(super) struct SpanList {
    pub spans: Vec<SampledSpan>,
    texts: HashMap<TextId, SharedText>,
}

impl SpanList {
    /// Returns the span of the sample, if that has its times.
    pub fn push(&mut self, resolver: &Resolver, sample: &ThreadSample, stack: u32) -> Option<Span> {
        let timed = ThreadSpan::of(resolver, sample, stack);
        let shown = timed.unwrap_or_else(|| ThreadSpan::of_sum(resolver, sample, stack));
        let mut text =
            |id: TextId| self.texts.entry(id).or_insert_with(|| resolver.text(id)[..].into()).clone();
        self.spans.push(SampledSpan {
            stack,
            tid: sample.fields.who.tid,
            span: shown.span,
            has_times: timed.is_some(),
            syscall: shown.syscall.map(&mut text),
            waker: shown.waker_label.map(&mut text),
        });
        timed.map(|timed| timed.span)
    }
}

/// Returns a wait's chain without the innermost frames that only switch threads, which all waits have.
pub(super) fn without_scheduler<'c>(labels: &Labels, chain: &'c [FrameId]) -> &'c [FrameId] {
    let kernel = chain.iter().take_while(|&&frame| labels.profile().frame(frame).is_of_kernel()).count();
    let switches = |&frame: &FrameId| {
        labels.name(frame).is_ok_and(|name| {
            matches!(name, b"schedule" | b"__schedule") || name.starts_with(b"preempt_schedule")
        })
    };
    let outermost = chain[..kernel].iter().rposition(switches);
    &chain[outermost.map_or(0, |depth| (depth + 1).min(chain.len() - 1))..]
}
