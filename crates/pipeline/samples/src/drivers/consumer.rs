//! What the drivers give samples to.

use ferf_abi::CpuMode;
use ferf_abi::sample::Hit;
use ferf_process::Thread;
use ferf_recording::Error;

use crate::{Item, Resolver, ThreadSample};

/// A `Consumer` takes samples from either driver: [`crate::Session::fold`] in any order, or
/// [`crate::Session::in_order`] by time.
pub trait Consumer: Send {
    /// It says whether [`Self::prefetch`] is worth calling.
    const PREFETCHES: bool = false;

    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample);

    /// Returns whether it needs of a sample only its event, its thread, its address and its period.
    fn wants_only_hits(&self) -> bool {
        false
    }

    /// Such a consumer may get the samples that follow `first` in this form. They are of its event and its thread.
    fn hits(&mut self, _resolver: &Resolver, _first: &ThreadSample, _hits: &[Hit]) {}

    /// Finishes the samples that it has held back. Drivers call it before the resolver changes, and before a commit.
    fn flush(&mut self, _resolver: &Resolver) {}

    /// Gets the records other than samples, and samples too if [`Self::wants_raw_samples`]. Only the driver in time
    /// order is sure to call it.
    fn record(&mut self, _resolver: &Resolver, _item: &Item) {}

    /// Hears of an address that is likely to be sampled soon, if it has set [`Self::PREFETCHES`].
    fn prefetch(&self, _thread: &Thread, _mode: CpuMode, _address: u64) {}

    /// Returns whether what it does next depends on the records before. Until that ends, it gets all of them itself, in
    /// time order. The session must then have been started with [`crate::Options::ordered`].
    fn needs_history(&self) -> bool {
        false
    }

    /// Returns whether the driver in time order is to give samples to [`Self::record`], and not to [`Self::sample`].
    fn wants_raw_samples(&self) -> bool {
        false
    }

    /// Returns whether the driver in time order is to give records as they are stored instead.
    fn wants_stored_order(&self) -> bool {
        false
    }
}

/// Both get each sample, resolved and in the driver's own order.
impl<A: Consumer, B: Consumer> Consumer for (A, B) {
    const PREFETCHES: bool = A::PREFETCHES || B::PREFETCHES;

    #[inline]
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        self.0.sample(resolver, sample);
        self.1.sample(resolver, sample);
    }

    fn flush(&mut self, resolver: &Resolver) {
        self.0.flush(resolver);
        self.1.flush(resolver);
    }

    fn record(&mut self, resolver: &Resolver, item: &Item) {
        self.0.record(resolver, item);
        self.1.record(resolver, item);
    }

    #[inline]
    fn prefetch(&self, thread: &Thread, mode: CpuMode, address: u64) {
        self.0.prefetch(thread, mode, address);
        self.1.prefetch(thread, mode, address);
    }

    fn needs_history(&self) -> bool {
        self.0.needs_history() || self.1.needs_history()
    }
}

/// A consumer that is wanted only now and then can be part of a pair.
impl<C: Consumer> Consumer for Option<C> {
    const PREFETCHES: bool = C::PREFETCHES;

    #[inline]
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        self.iter_mut().for_each(|consumer| consumer.sample(resolver, sample));
    }

    fn flush(&mut self, resolver: &Resolver) {
        self.iter_mut().for_each(|consumer| consumer.flush(resolver));
    }

    fn record(&mut self, resolver: &Resolver, item: &Item) {
        self.iter_mut().for_each(|consumer| consumer.record(resolver, item));
    }

    #[inline]
    fn prefetch(&self, thread: &Thread, mode: CpuMode, address: u64) {
        self.iter().for_each(|consumer| consumer.prefetch(thread, mode, address));
    }

    fn needs_history(&self) -> bool {
        self.as_ref().is_some_and(C::needs_history)
    }
}

/// `Stopped` says why a driver in time order ended early.
#[derive(Debug)]
pub enum Stopped<E> {
    Input(Error),
    Output(E),
}
