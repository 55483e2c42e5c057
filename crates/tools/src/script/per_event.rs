//! `script --per-event-dump`.

use std::io::Write;
use std::path::PathBuf;

use ferf_output::{Access, Earlier, Output};
use ferf_recording::Input;
use ferf_samples::{Consumer, Item, Print, Resolver, Session, Stopped, ThreadSample};

use super::text::{Printer, Script};
use crate::shared::command::Context;
use crate::shared::failure::{Failure, Result};
use crate::shared::outputs::{not_created, not_written};
use crate::shared::reading;

const FLAG: &str = "-i, in a directory that can be written";

/// A `Sorter` keeps a text for each event, and a last one for the records that are not samples.
struct Sorter<'a> {
    printer: Printer<'a>,
    texts: Vec<Vec<u8>>,
    samples: Vec<u64>,
}

impl Consumer for Sorter<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let (Some(text), Some(samples)) =
            (self.texts.get_mut(sample.event), self.samples.get_mut(sample.event))
        else {
            return;
        };
        let before = text.len();
        self.printer.sample(resolver, sample, text);
        *samples += u64::from(text.len() > before);
    }

    fn record(&mut self, resolver: &Resolver, item: &Item) {
        self.printer.record(resolver, item, &mut self.texts[self.samples.len()]);
    }

    fn needs_history(&self) -> bool {
        self.printer.needs_history()
    }
}

pub fn write<'a>(
    cx: &Context,
    flags: &reading::Flags,
    session: &mut Session,
    script: &'a Script,
) -> Result<Vec<Printer<'a>>> {
    let stem = if let Input::Path(path) = flags.input() { path } else { "perf.data".into() };
    let (mut paths, mut files) = (Vec::<PathBuf>::new(), Vec::new());
    for (index, event) in session.recording().metadata.events.iter().enumerate() {
        // A name from a recording must not lead to another directory, or to another event's file.
        let name = event.name.replace(|character: char| character == '/' || character.is_control(), "_");
        let path = |suffix: &str| {
            PathBuf::from(
                [stem.as_os_str(), format!(".{name}{suffix}.dump").as_ref()]
                    .join("".as_ref() as &std::ffi::OsStr),
            )
        };
        let path = if paths.contains(&path("")) { path(&format!(".{index}")) } else { path("") };
        let opened = Output::new(&path, Access::Private, &flags.inputs())
            .and_then(|output| output.open(Earlier::Truncate));
        files.push(opened.map_err(|cause| not_created(&path, FLAG, cause))?);
        paths.push(path);
    }
    let events = paths.len();
    let new_sorter = |_| Sorter {
        printer: script.printer(),
        texts: vec![Vec::new(); events + 1],
        samples: vec![0; events],
    };
    let (mut sorters, mut sizes) =
        (Vec::from_iter((0..session.useful_workers()).map(new_sorter)), vec![0; events]);
    let commit = |texts: Vec<Vec<u8>>| {
        for (event, file) in files.iter_mut().enumerate() {
            file.write_all(&texts[event]).map_err(|cause| not_written(&paths[event], FLAG, cause))?;
            sizes[event] += texts[event].len();
        }
        cx.print(&texts[events])
    };
    let take = |sorter: &mut Sorter| sorter.texts.iter_mut().map(std::mem::take).collect();
    session.in_order(&mut sorters, take, commit).map_err(|why| match why {
        Stopped::Input(error) => Failure::from(error),
        Stopped::Output(failure) => failure,
    })?;
    for (event, path) in paths.iter().enumerate() {
        let samples: u64 = sorters.iter().map(|sorter| sorter.samples[event]).sum();
        let size = sizes[event] as f64 / f64::from(1 << 20);
        cx.print(format!("[ perf script: Wrote {size:.3} MB {} ({samples} samples) ]\n", path.display()))?;
    }
    Ok(sorters.into_iter().map(|sorter| sorter.printer).collect())
}
