//! The samples that stand for spans of time: those of `--wall` and of `--off-cpu`.

use ferf_abi::Sample;
use ferf_abi::sample::MADE_UP_TIMES;
use ferf_abi::span::{Payload, Span, State};

use crate::{Resolver, Session, ThreadSample, TimeRanges};

impl Session {
    /// Has every span cut to these times, which are on the clock that [`Self::shift`] leads to. A consumer then gets a
    /// sample with the time and the period of the part that lies within them, or else with a time outside of them.
    pub fn clip_spans(&mut self, times: &TimeRanges) {
        let own = |time: u64| time.saturating_add_signed(-self.shift);
        let mut windows: Vec<_> =
            times.iter().map(|range| (own(*range.start()), own(*range.end()))).collect();
        windows.sort_unstable();
        windows.dedup_by(|next, kept| (next.0 <= kept.1).then(|| kept.1 = kept.1.max(next.1)).is_some());
        self.windows = windows;
    }

    /// Returns whether the windows leave out sums of waits, which have no times and so lie in none.
    pub fn leaves_out_sums(&self) -> bool {
        let is_whole = |&(from, to): &(u64, u64)| from == 0 && to >= MADE_UP_TIMES;
        self.tally().has_made_up_times && self.windows.first().is_some_and(|window| !is_whole(window))
    }
}

impl Resolver<'_> {
    /// Returns the span on the recording's own clock, for a sample whose time is on that too.
    fn stored_span<'s>(&self, event: usize, sample: &Sample<'s>) -> Option<Payload<'s>> {
        let (event, end) = (&self.metadata.events[event], sample.who.time);
        if event.is_wall_time() {
            return Payload::parse(event.layout.raw(sample), self.metadata.endian, sample.period);
        }
        let span = Span::whole(State::Blocked, end.saturating_sub(sample.period), end);
        (event.is_off_cpu() && end < MADE_UP_TIMES).then(|| Payload { span, ..Payload::default() })
    }

    fn parts_in_windows(&self, span: Span) -> impl Iterator<Item = Span> {
        self.windows.iter().filter_map(move |&(from, to)| span.clipped(from, to.saturating_add(1)))
    }

    /// Gives a sample that was just read the period and the time that consumers are to see.
    #[inline]
    pub(crate) fn place_in_time(&self, event: usize, sample: &mut Sample) {
        if self.metadata.events[event].is_early_sum(sample.misc) {
            sample.who.time = MADE_UP_TIMES;
        }
        if !self.windows.is_empty()
            && let Some(clipped) = self.clipped(event, *sample)
        {
            (sample.who.time, sample.period) = clipped;
        }
        sample.who.time = self.shifted(sample.who.time);
    }

    #[inline(never)]
    fn clipped(&self, event: usize, sample: Sample) -> Option<(u64, u64)> {
        let (span, time) = (self.stored_span(event, &sample)?.span, sample.who.time);
        let is_inside = |time| self.windows.iter().any(|&(from, to)| (from..=to).contains(&time));
        Some(match self.parts_in_windows(span).last() {
            Some(last) => {
                let inside = [time, last.end].into_iter().find(|&time| is_inside(time));
                let length = self.parts_in_windows(span).map(|part| part.length).fold(0, u64::saturating_add);
                (inside.unwrap_or(last.end.saturating_sub(1)), length)
            }
            None if is_inside(time) => (span.start, sample.period),
            None => (time, sample.period),
        })
    }

    /// Returns the span that a sample stands for, as far as it is in the session's windows. With several of those, it
    /// reaches from the first to the last.
    pub fn span<'s>(&self, sample: &ThreadSample<'s>) -> Option<Payload<'s>> {
        let mut payload = self.stored_span(sample.event, &sample.fields)?;
        if self.metadata.events[sample.event].is_wall_time() {
            let (first, last) = (self.windows.first(), self.windows.last());
            let (from, to) =
                first.zip(last).map_or((0, u64::MAX), |(first, last)| (first.0, last.1.saturating_add(1)));
            let part = payload.span.clipped(from, to)?;
            let (start, end) = (self.shifted(part.start), self.shifted(part.end));
            let length = sample.fields.period;
            let longest = if part.count == 1 { length } else { payload.span.longest.min(length) };
            payload.span = Span { start, end, length, longest, ..part };
        }
        Some(payload)
    }

    /// Returns the state of a sample's thread. Any event but those of spans is sampled while its thread runs.
    pub fn thread_state(&self, sample: &ThreadSample) -> State {
        let without_time = || self.metadata.events[sample.event].is_off_cpu().then_some(State::Blocked);
        self.span(sample).map(|payload| payload.span.state).or_else(without_time).unwrap_or(State::Running)
    }
}
