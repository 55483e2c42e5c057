//! `script`'s text behind a filter.
//!
//! A filter can print at the start of a sample's line. So the text goes through the C library's buffer for standard
//! output, as the filter's does.

use std::io;

use ferf_samples::{Filter, Item, Print, Resolver, Session, Stopped, ThreadSample};

use super::Dlfilter;
use crate::script::sampled::is_selected;
use crate::script::text::Printer;
use crate::shared::failure::{Describe, Result};
use crate::shared::reading;
use crate::shared::terminal::CANNOT_WRITE;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

fn write(text: &[u8]) -> io::Result<()> {
    // SAFETY: The stream is the C library's, which locks it, and the bytes are valid.
    let written = unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) };
    if written == text.len() { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub fn flush() -> Result<()> {
    // SAFETY: The stream is the C library's.
    let is_written = unsafe { libc::fflush(stdout) } == 0;
    if is_written { Ok(()) } else { Err(io::Error::last_os_error()).describe(CANNOT_WRITE) }
}

struct Filtered<'a> {
    dlfilter: Dlfilter,
    selection: &'a Filter,
    printer: Printer<'a>,
    line: Vec<u8>,
    written: io::Result<()>,
}

impl Filtered<'_> {
    /// The driver's own output stays empty, until a byte in it asks the driver to stop.
    fn end_line(&mut self, out: &mut Vec<u8>) {
        if self.written.is_ok() && !self.dlfilter.has_failed() {
            self.written = write(&self.line);
        }
        self.line.clear();
        out.extend((self.written.is_err() || self.dlfilter.has_failed()).then_some(0));
    }
}

impl Print for Filtered<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample, out: &mut Vec<u8>) {
        if self.dlfilter.keeps(resolver, sample, is_selected(self.selection, resolver, sample)) {
            self.printer.sample(resolver, sample, &mut self.line);
        }
        self.end_line(out);
    }

    fn record(&mut self, resolver: &Resolver, item: &Item, out: &mut Vec<u8>) {
        self.printer.record(resolver, item, &mut self.line);
        self.end_line(out);
    }

    fn needs_history(&self) -> bool {
        true
    }

    fn wants_stored_order(&self) -> bool {
        self.printer.wants_stored_order()
    }
}

/// `header` comes before the samples.
pub fn print<'a>(
    dlfilter: Dlfilter,
    selection: &'a Filter,
    session: &mut Session,
    printer: Printer<'a>,
    header: &[u8],
) -> Result<Printer<'a>> {
    let mut filtered = [Filtered { dlfilter, selection, printer, line: Vec::new(), written: write(header) }];
    let read = session.print_with(&mut filtered, |out| if out.is_empty() { Ok(()) } else { Err(()) });
    let [Filtered { dlfilter, printer, written, .. }] = filtered;
    dlfilter.stop()?;
    written.describe(CANNOT_WRITE)?;
    match read {
        Err(Stopped::Input(error)) => Err(reading::stopped(Stopped::Input(error))),
        _ => Ok(printer),
    }
}
