//! Choosing a recording's samples, and giving them to one writer in time order.

use std::borrow::Cow;
use std::io;

use ferf_abi::SampleId;
use ferf_process::PlaceCache;
use ferf_recording::Event;
use ferf_samples::{Consumer, Filter, Item, ObjectId, Resolver, Session, ThreadSample};

use super::Error;
use crate::shared::sharing::without_kernel_addresses;

/// A `Writer` gets times on the recording's own clock.
pub(crate) trait Writer: Send {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) -> io::Result<()>;

    /// Gets the samples that the filter keeps out.
    fn left_out(&mut self, _resolver: &Resolver, _hit: &ThreadSample) -> io::Result<()> {
        Ok(())
    }

    fn record(&mut self, _resolver: &Resolver, _item: &Item) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct Chooser<'a> {
    filter: &'a Filter,
    /// It leads from the times that samples have to those of the filter.
    shift: i64,
    code: Option<PlaceCache<bool>>,
}

impl<'a> Chooser<'a> {
    pub fn new(filter: &'a Filter, shift: i64) -> Chooser<'a> {
        Chooser { filter, shift, code: filter.restricts_code().then(PlaceCache::default) }
    }

    pub fn allows(&mut self, resolver: &Resolver, sample: &ThreadSample) -> bool {
        let (filter, who) = (self.filter, sample.fields.who);
        let step = sample.step();
        let allows_code = || {
            let located = resolver.locate(sample.thread, step);
            let symbol = located.symbol.map(|(symbol, _)| symbol).ok_or(located.place.offset.0);
            filter.allows_code(resolver, located.place.object, symbol)
        };
        filter.covers(&SampleId { time: who.time.saturating_add_signed(self.shift), ..who })
            && filter.allows_thread(resolver, sample)
            && self.code.as_mut().is_none_or(|known| known.get(sample.thread, step.key(), allows_code))
    }
}

struct Conversion<'a> {
    writer: &'a mut dyn Writer,
    chooser: Chooser<'a>,
    samples: u64,
    /// After a failure, the writer gets no more of the batch.
    written: io::Result<()>,
}

impl Consumer for Conversion<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        if self.written.is_err() {
            return;
        }
        let chosen = self.chooser.allows(resolver, sample);
        self.samples += u64::from(chosen);
        self.written = if chosen {
            self.writer.sample(resolver, sample)
        } else {
            self.writer.left_out(resolver, sample)
        };
    }

    fn record(&mut self, resolver: &Resolver, item: &Item) {
        if self.written.is_ok() {
            self.written = self.writer.record(resolver, item);
        }
    }
}

/// Runs `work` while the session shifts no times, and gives it the shift to add itself. Losses and processes are known by the
/// recording's own times.
pub(crate) fn on_own_clock<T>(session: &mut Session, work: impl FnOnce(&mut Session, i64) -> T) -> T {
    let shift = std::mem::take(&mut session.shift);
    let result = work(session, shift);
    session.shift = shift;
    result
}

/// Returns the number of samples that were chosen.
pub(crate) fn drive(session: &mut Session, filter: &Filter, writer: &mut dyn Writer) -> Result<u64, Error> {
    on_own_clock(session, |session, shift| {
        let mut lone =
            [Conversion { writer, chooser: Chooser::new(filter, shift), samples: 0, written: Ok(()) }];
        let take = |conversion: &mut Conversion| std::mem::replace(&mut conversion.written, Ok(()));
        session.in_order(&mut lone, take, |written| written)?;
        Ok(lone[0].samples)
    })
}

/// As in `report`, a thread's first name also counts for its samples before that.
pub(crate) fn command<'a>(resolver: &Resolver<'a>, sample: &ThreadSample) -> Cow<'a, [u8]> {
    let tid = sample.fields.who.tid;
    resolver.command(sample.thread.name.or_else(|| resolver.processes.name_in_hindsight(tid)), tid)
}

/// These are the names of what [`span_labels`] gives.
pub(crate) const SPAN_LABELS: [&str; 3] = ["state", "syscall", "waker"];

/// Returns the state, the syscall and the waker of a sample of `wall-time`. What it lacks is empty.
pub(crate) fn span_labels(resolver: &Resolver, sample: &ThreadSample) -> [Vec<u8>; 3] {
    let is_wall_time = resolver.metadata.events[sample.event].is_wall_time();
    let Some(each) = is_wall_time.then(|| ferf_profile::spans::ThreadSpan::of(resolver, sample, 0)).flatten()
    else {
        return Default::default();
    };
    let [syscall, waker] =
        [each.syscall, each.waker_label].map(|id| id.map_or(Vec::new(), |id| resolver.text(id).to_vec()));
    [each.span.state.name().into(), syscall, waker]
}

/// Returns the name for a file that is made for sharing. That of a breakpoint or a probe can have an address.
pub(crate) fn event_name(event: &Event) -> Cow<'_, str> {
    without_kernel_addresses(&event.name)
}

/// Returns an object's name, path and build id. Code that nothing maps has a name too.
pub(crate) fn describe(resolver: &Resolver, object: Option<ObjectId>) -> [String; 3] {
    let Some(object) = object.map(|object| resolver.object(object)) else {
        return ["[unknown]", "[unknown]", ""].map(str::to_owned);
    };
    let [name, path] = [&object.name, &object.path].map(|text| String::from_utf8_lossy(text).into_owned());
    [name, path, object.build_id.map_or(String::new(), |id| id.to_string())]
}
