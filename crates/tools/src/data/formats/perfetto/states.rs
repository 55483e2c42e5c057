//! Threads' spans as slices, with flows to their wakers. Perfetto's flame graph counts samples, so it gets those at
//! even intervals.

use std::io;

use ferf_abi::SampleId;
use ferf_abi::span::State;
use ferf_profile::Function;
use ferf_profile::spans::ThreadSpan;
use ferf_samples::{Resolver, ThreadSample};
use foldhash::HashMap;

use super::samples::Samples;
use super::schema::{DebugValue, TrackEvent, text};
use super::tracks::{BEGIN, END, Tracks};
use crate::data::formats::timeline::{Rows, caveats, lay_out, step, total_length, waking_thread};

#[derive(Default)]
pub(super) struct States {
    rows: Rows,
    /// It has the functions of each stack in which a thread has waited, the innermost first.
    stacks: HashMap<u32, String>,
}

/// Perfetto colours a slice by a hash of its name, which gives `running` and `runnable` almost the same blue.
fn slice_name(state: State) -> &'static str {
    if state == State::Runnable { "runnable (run queue)" } else { state.name() }
}

impl States {
    /// `event` is the one that stands for all spans.
    pub fn add(
        &mut self,
        (resolver, sample): (&Resolver, &ThreadSample),
        (event, span): (usize, ThreadSpan),
        samples: &mut Samples,
        out: &mut Vec<u8>,
    ) {
        let stack = samples.intern(resolver, sample, event, out) as u32;
        if span.span.state.is_waiting() {
            self.stacks.entry(stack).or_insert_with(|| {
                let name = |&frame| match samples.stack_resolver.function(resolver, frame) {
                    Function { name, line: Some((file, line)), .. } => format!("{name} ({file}:{line})"),
                    function => function.name,
                };
                Vec::from_iter(samples.stack_resolver.stack().iter().map(name)).join(" < ")
            });
        }
        self.rows.entry((span.pid, span.tid)).or_default().push(ThreadSpan { stack, ..span });
    }

    fn slice(&self, resolver: &Resolver, each: &ThreadSpan) -> TrackEvent {
        let span = &each.span;
        let mut event = TrackEvent { kind: BEGIN, ..TrackEvent::instant("state", slice_name(span.state)) };
        let texts = [
            ("syscall", each.syscall.map(|id| text(&*resolver.text(id)))),
            ("waker", each.waker_label.map(|id| text(&*resolver.text(id)))),
            ("stack", self.stacks.get(&each.stack).filter(|_| span.state.is_waiting()).cloned()),
            ("note", caveats(span)),
        ];
        for (name, value) in texts.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            event.annotate(name, DebugValue::Text(value));
        }
        if span.count > 1 {
            event.annotate("turns", DebugValue::Unsigned(span.count));
            event.annotate("total_ns", DebugValue::Unsigned(span.length));
        }
        event
    }

    /// `put` takes the packets so far whenever it likes.
    pub fn write(
        mut self,
        resolver: &Resolver,
        (tracks, samples): (&mut Tracks, &mut Samples),
        (event, out): (usize, &mut Vec<u8>),
        mut put: impl FnMut(&mut Vec<u8>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut rows = std::mem::take(&mut self.rows);
        let step = step(total_length(rows.values().flatten()));
        let at = |(pid, tid), time| SampleId { pid, tid, time, ..SampleId::ABSENT };
        // A flow always leaves the slice that begins first, so it leads from a wait to its waker.
        let mut flows = HashMap::default();
        for (&thread, spans) in &rows {
            for ThreadSpan { span, .. } in spans {
                let Some(waker) = waking_thread(span).filter(|waker| rows.contains_key(waker)) else {
                    continue;
                };
                let flow = tracks.new_flow();
                let mut wakeup = TrackEvent {
                    terminating_flow_ids: vec![flow],
                    ..TrackEvent::instant("wakeup", "wakeup")
                };
                wakeup.annotate("woken_tid", DebugValue::Signed(thread.1.into()));
                tracks.state_event(out, &at(waker, span.end), wakeup);
                flows.insert((thread, span.start, span.end), flow);
                put(out)?;
            }
        }
        for (&thread, spans) in &mut rows {
            for piece in lay_out(spans) {
                let each = &spans[piece.span];
                let flow_ids = Vec::from_iter(flows.remove(&(thread, each.span.start, each.span.end)));
                let begin = TrackEvent { flow_ids, ..self.slice(resolver, each) };
                tracks.state_event(out, &at(thread, piece.start), begin);
                let end = TrackEvent { kind: END, ..TrackEvent::default() };
                tracks.state_event(out, &at(thread, piece.end), end);
                for tick in piece.start.div_ceil(step)..piece.end.div_ceil(step) {
                    samples.tick(event, &at(thread, tick * step), each.stack.into(), step, out);
                    put(out)?;
                }
                put(out)?;
            }
        }
        Ok(())
    }
}
