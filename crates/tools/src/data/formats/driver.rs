//! Choosing a recording's samples, and giving them to one writer in time order.

use std::borrow::Cow;
use std::io;
use std::sync::OnceLock;

use ferf_abi::SampleId;
use ferf_process::PlaceCache;
use ferf_recording::Event;
use ferf_samples::{Filter, Item, ObjectId, Print, Scene, Session, ThreadSample};

use super::Error;
use crate::shared::sharing::without_kernel_addresses;

/// Gets times on the recording's own clock.
pub(crate) trait Writer: Send {
    fn sample(&mut self, scene: &Scene, hit: &ThreadSample) -> io::Result<()>;

    /// Gets the samples that the filter keeps out.
    fn left_out(&mut self, _scene: &Scene, _hit: &ThreadSample) -> io::Result<()> {
        Ok(())
    }

    fn record(&mut self, _scene: &Scene, _item: &Item) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct Chooser<'a> {
    filter: &'a Filter,
    /// From the times that samples have to those of the filter.
    shift: i64,
    code: Option<PlaceCache<bool>>,
}

impl<'a> Chooser<'a> {
    pub fn new(filter: &'a Filter, shift: i64) -> Chooser<'a> {
        Chooser { filter, shift, code: filter.restricts_code().then(PlaceCache::default) }
    }

    pub fn allows(&mut self, scene: &Scene, hit: &ThreadSample) -> bool {
        let (filter, who) = (self.filter, hit.sample.who);
        let step = hit.step();
        let allows_code = || {
            let located = scene.locate(hit.thread, step);
            let symbol = located.symbol.map(|(symbol, _)| symbol).ok_or(located.place.offset.0);
            filter.allows_code(scene, located.place.object, symbol)
        };
        filter.covers(&SampleId { time: who.time.saturating_add_signed(self.shift), ..who })
            && filter.allows_thread(scene, hit)
            && self.code.as_mut().is_none_or(|known| known.get(hit.thread, step.key(), allows_code))
    }
}

struct Worker<'a> {
    writer: &'a mut dyn Writer,
    chooser: Chooser<'a>,
    samples: u64,
    failure: &'a OnceLock<io::Error>,
}

impl Worker<'_> {
    fn attempt(&mut self, work: impl FnOnce(&mut dyn Writer) -> io::Result<()>) {
        if self.failure.get().is_none()
            && let Err(error) = work(self.writer)
        {
            _ = self.failure.set(error);
        }
    }
}

impl Print for Worker<'_> {
    fn sample(&mut self, scene: &Scene, hit: &ThreadSample, _: &mut Vec<u8>) {
        let chosen = self.chooser.allows(scene, hit);
        self.samples += u64::from(chosen);
        self.attempt(|writer| if chosen { writer.sample(scene, hit) } else { writer.left_out(scene, hit) });
    }

    fn record(&mut self, scene: &Scene, item: &Item, _: &mut Vec<u8>) {
        self.attempt(|writer| writer.record(scene, item));
    }
}

/// Returns the number of samples that were chosen.
pub(crate) fn drive(session: &mut Session, filter: &Filter, writer: &mut dyn Writer) -> Result<u64, Error> {
    // Losses and processes are known by the recording's own times, so each writer adds the shift itself.
    let (shift, failure) = (std::mem::take(&mut session.shift), OnceLock::new());
    let mut workers =
        [Worker { writer, chooser: Chooser::new(filter, shift), samples: 0, failure: &failure }];
    let driven =
        session.print_with(&mut workers, |_| failure.get().map_or(Ok(()), |error| Err(error.kind().into())));
    let [Worker { samples, .. }] = workers;
    session.shift = shift;
    failure.into_inner().map_or(Ok(()), Err)?;
    Ok(driven.map(|()| samples)?)
}

/// As in `report`, a thread's first name also counts for its samples before that.
pub(crate) fn command<'a>(scene: &Scene<'a>, hit: &ThreadSample) -> Cow<'a, [u8]> {
    let tid = hit.sample.who.tid;
    scene.command(hit.thread.name.or_else(|| scene.processes.name_in_hindsight(tid)), tid)
}

/// For a file that is made for sharing. The name of a breakpoint or a probe can have an address.
pub(crate) fn event_name(event: &Event) -> Cow<'_, str> {
    without_kernel_addresses(&event.name)
}

/// An object's name, path and build id. Code that nothing maps has a name too.
pub(crate) fn describe(scene: &Scene, object: Option<ObjectId>) -> [String; 3] {
    let Some(object) = object.map(|object| scene.object(object)) else {
        return ["[unknown]", "[unknown]", ""].map(str::to_owned);
    };
    let [name, path] = [&object.name, &object.path].map(|text| String::from_utf8_lossy(text).into_owned());
    [name, path, object.build_id.map_or(String::new(), |id| id.to_string())]
}
