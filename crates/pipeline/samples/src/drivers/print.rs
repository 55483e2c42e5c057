//! Printing, as one consumer of the driver in time order.

use std::sync::Mutex;

use super::consumer::{Consumer, Stopped};
use super::ordered::lock;
use crate::{Item, Resolver, Session, ThreadSample};

/// A type that implements `Print` is a worker that turns records into text. Its methods mean what those of [`Consumer`]
/// do.
pub trait Print: Send {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample, out: &mut Vec<u8>);

    fn record(&mut self, _resolver: &Resolver, _item: &Item, _out: &mut Vec<u8>) {}

    fn needs_history(&self) -> bool {
        false
    }

    fn wants_raw_samples(&self) -> bool {
        false
    }

    fn wants_stored_order(&self) -> bool {
        false
    }
}

/// A `Printing` is a printer with the text that it has made. Threads change neighbours of this type at once, so each
/// has its own cache lines.
#[repr(align(128))]
pub(super) struct Printing<'a, P> {
    printer: &'a mut P,
    pub text: Vec<u8>,
}

impl<'a, P> Printing<'a, P> {
    pub fn new(printer: &'a mut P) -> Printing<'a, P> {
        Printing { printer, text: Vec::new() }
    }
}

impl<P: Print> Consumer for Printing<'_, P> {
    #[inline]
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        self.printer.sample(resolver, sample, &mut self.text);
    }

    fn record(&mut self, resolver: &Resolver, item: &Item) {
        self.printer.record(resolver, item, &mut self.text);
    }

    fn needs_history(&self) -> bool {
        self.printer.needs_history()
    }

    #[inline]
    fn wants_raw_samples(&self) -> bool {
        self.printer.wants_raw_samples()
    }

    fn wants_stored_order(&self) -> bool {
        self.printer.wants_stored_order()
    }
}

impl Session {
    /// Gives every record to a printer, and their text to `write` in time order. The session must have been
    /// started with [`crate::Options::ordered`].
    pub fn print<P: Print, E: Send>(
        &mut self,
        new_printer: impl Fn() -> P,
        write: impl FnMut(&[u8]) -> Result<(), E> + Send,
    ) -> Result<Vec<P>, Stopped<E>> {
        let mut printers = self.workers(new_printer);
        self.print_with(&mut printers, write).map(|()| printers)
    }

    /// Does the same with printers that the caller keeps, however it ends. A lone one sees every record.
    pub fn print_with<P: Print, E: Send>(
        &mut self,
        printers: &mut [P],
        mut write: impl FnMut(&[u8]) -> Result<(), E> + Send,
    ) -> Result<(), Stopped<E>> {
        let mut consumers: Vec<_> = printers.iter_mut().map(Printing::new).collect();
        let spare = Mutex::new(Vec::new());
        let take = |consumer: &mut Printing<P>| {
            std::mem::replace(&mut consumer.text, lock(&spare).pop().unwrap_or_default())
        };
        self.in_order(&mut consumers, take, |mut text| {
            write(&text)?;
            text.clear();
            lock(&spare).push(text);
            Ok(())
        })
    }
}
