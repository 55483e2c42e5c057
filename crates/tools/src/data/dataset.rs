//! `--to-parquet`. Each recording is added by itself, so one that is damaged does not keep out the others.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use ferf_output::is_dated_from;
use ferf_recording::Flaw;
use ferf_samples::Walk;

use super::formats::Error;
use super::formats::parquet::{self, Destination, Outcome};
use super::{convert, output};
use crate::flags::Arguments;
use crate::shared::failure::{self, FAILED, usage};
use crate::shared::reading::{self, FILTER_FLAGS, Reading};
use crate::shared::terminal;

struct Adder<'a> {
    arguments: &'a Arguments,
    walk: Walk,
    destination: Destination<'a>,
}

impl Adder<'_> {
    /// Returns whether the recording could be read, and fails if the dataset cannot be written.
    fn add(&self, input: &Path) -> Result<bool> {
        let (dataset, name) = (self.destination.dataset, input.display().to_string());
        let unread = |error: anyhow::Error| {
            failure::report(&error);
            Ok(false)
        };
        let Reading { mut session, bar, .. } = match reading::fleet::start_one(self.arguments, input) {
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
                convert::warn(self.arguments, &session, &converted);
                convert::announce(&[name], "Parquet", dataset, bytes, &[converted]);
            }
            Ok(Outcome::Present(samples)) => {
                terminal::say(format!("{name} is in {} already, with {samples} samples", dataset.display()));
            }
            Ok(Outcome::Empty) => {
                convert::warn(self.arguments, &session, &Default::default());
                terminal::say(format!("{name} has no samples to add"));
            }
            Err(Error::Input(error)) => return unread(error.into()),
            Err(Error::Output(cause)) => return Err(output::failure(dataset, cause)),
        }
        if is_kept
            && self.arguments.on("remove")
            && let Err(cause) = fs::remove_file(input)
        {
            terminal::warn(format!(
                "cannot remove {}: {cause}\n   fix: convert as the user who records",
                input.display()
            ));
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

/// The files that have the name of `input`, and then a time.
fn switched(input: &Path) -> Result<impl Iterator<Item = PathBuf>> {
    let directory = input.parent().unwrap_or(input);
    let entries = fs::read_dir(Path::new(".").join(directory)).map_err(|cause| {
        anyhow!(
            "cannot watch {}: {cause}\n   fix: give -i the name that `record -o` has",
            directory.display()
        )
    })?;
    Ok(entries
        .flatten()
        .map(|entry| directory.join(entry.file_name()))
        .filter(move |path| is_dated_from(path, input)))
}

pub fn run(arguments: &Arguments, dataset: &Path, walk: Walk) -> Result<ExitCode> {
    if let Some(flag) =
        FILTER_FLAGS.iter().map(|flag| flag.long).chain(["dsos"]).find(|flag| arguments.on(flag))
    {
        return Err(usage!(
            "--{flag} cannot be used with --to-parquet, whose dataset holds whole recordings\n   fix: choose the samples in the query"
        ));
    }
    let (watches, mut inputs) = (arguments.on("watch"), output::inputs(arguments));
    if watches && !arguments.on("input") {
        inputs = vec!["perf.data".into()];
    } else if watches && inputs.iter().any(|input| input == Path::new("-")) {
        return Err(usage!(
            "standard input cannot be watched\n   fix: give -i the name that `record -o` has"
        ));
    }
    let staging = fs::create_dir_all(dataset).and_then(|()| output::stage(arguments, dataset));
    let staging = staging.map_err(|cause| output::failure(dataset, cause))?;
    let destination = Destination {
        dataset,
        staging: &staging.path,
        replace: arguments.on("force"),
        durable: arguments.on("remove"),
        disclosure: convert::disclosure(arguments),
    };
    let adder = Adder { arguments, walk, destination };
    if watches {
        return adder.watch(&inputs);
    }
    let all_read = inputs.iter().try_fold(true, |all, input| adder.add(input).map(|read| all && read))?;
    Ok(if all_read { ExitCode::SUCCESS } else { FAILED.into() })
}
