//! `--to-parquet`. Each recording is added by itself, so one that is damaged does not keep out the others.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use ferf_diagnostic::diagnostic;
use ferf_output::is_dated_from;
use ferf_recording::Flaw;
use ferf_samples::Walk;

use super::flags::{Flags, disclosure};
use super::formats::Error;
use super::formats::parquet::{self, Destination, Outcome};
use super::{messages, output};
use crate::shared::command::Context;
use crate::shared::failure::{FAILED, Failure, Result, failure, usage};
use crate::shared::flags::Mode;
use crate::shared::reading::{self, Reading};

struct Adder<'a> {
    cx: &'a Context<'a>,
    flags: &'a Flags,
    walk: Walk,
    destination: Destination<'a>,
}

impl Adder<'_> {
    /// Returns whether the recording could be read, and fails if the dataset cannot be written.
    fn add(&self, input: &Path) -> Result<bool> {
        let Adder { cx, flags, .. } = *self;
        let (dataset, name) = (self.destination.dataset, input.display().to_string());
        let unread = |error: Failure| {
            error.report(cx);
            Ok(false)
        };
        let Reading { mut session, bar, .. } =
            match reading::fleet::start_one(cx, &flags.reading, input, true) {
                Ok(reading) => reading,
                Err(error) => return unread(error),
            };
        let outcome = parquet::add(&mut session, self.walk, &self.destination);
        drop(bar);
        // The rest of a cut file can still arrive, as while it is being copied.
        let is_whole = session.recording().flaws.iter().all(|flaw| *flaw == Flaw::Unfinished);
        let is_kept = is_whole && matches!(outcome, Ok(Outcome::Added { .. } | Outcome::Present(_)));
        match outcome {
            Ok(Outcome::Added { converted, bytes }) => {
                messages::warn(cx, flags, &session, &converted);
                messages::announce(cx, &[name], "Parquet", dataset, bytes, &[converted]);
            }
            Ok(Outcome::Present(samples)) => {
                cx.say(format!("{name} is in {} already, with {samples} samples", dataset.display()));
            }
            Ok(Outcome::Empty) => {
                messages::warn(cx, flags, &session, &Default::default());
                cx.say(format!("{name} has no samples to add"));
            }
            Err(Error::Input(error)) => return unread(error.into()),
            Err(Error::Output(cause)) => return Err(output::failure(dataset, cause)),
        }
        if is_kept
            && flags.remove
            && let Err(cause) = fs::remove_file(input)
        {
            cx.warn(
                diagnostic!("cannot remove {}", input.display())
                    .because(cause)
                    .fix("convert as the user who records"),
            );
        }
        Ok(true)
    }

    /// Goes on until a signal ends it. A recorder gives a file its name only when it is finished.
    fn watch(&self, inputs: &[PathBuf]) -> Result<ExitCode> {
        let mut seen = BTreeSet::new();
        loop {
            let mut present = BTreeSet::new();
            for input in inputs {
                present.extend(switched(input)?);
            }
            present.difference(&seen).try_for_each(|path| self.add(path).map(drop))?;
            seen = present;
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

/// Returns the files that have the name of `input`, and then a time.
fn switched(input: &Path) -> Result<impl Iterator<Item = PathBuf>> {
    let directory = input.parent().unwrap_or(input);
    let entries = fs::read_dir(Path::new(".").join(directory)).map_err(|cause| {
        failure!("cannot watch {}", directory.display())
            .because(cause)
            .fix("give -i the name that `record -o` has")
    })?;
    Ok(entries
        .flatten()
        .map(|entry| directory.join(entry.file_name()))
        .filter(move |path| is_dated_from(path, input)))
}

pub fn run(cx: &Context, flags: &Flags, dataset: &Path, walk: Walk) -> Result<ExitCode> {
    if let Some(flag) = flags.given.only_for(Mode::Filtered) {
        return Err(usage!(
            "--{flag} cannot be used with --to-parquet, whose dataset holds whole recordings"
        )
        .fix("choose the samples in the query"));
    }
    let (watches, mut inputs) = (flags.watch, output::inputs(flags));
    if watches && flags.reading.input.is_empty() {
        inputs = vec!["perf.data".into()];
    } else if watches && inputs.iter().any(|input| input == Path::new("-")) {
        return Err(usage!("standard input cannot be watched").fix("give -i the name that `record -o` has"));
    }
    let staging = fs::create_dir_all(dataset).and_then(|()| output::stage(flags, dataset));
    let staging = staging.map_err(|cause| output::failure(dataset, cause))?;
    let destination = Destination {
        dataset,
        staging: &staging.path,
        replace: flags.reading.force,
        durable: flags.remove,
        disclosure: disclosure(cx, flags),
    };
    let adder = Adder { cx, flags, walk, destination };
    if watches {
        return adder.watch(&inputs);
    }
    let all_read = inputs.iter().try_fold(true, |all, input| adder.add(input).map(|read| all && read))?;
    Ok(if all_read { ExitCode::SUCCESS } else { FAILED.into() })
}
