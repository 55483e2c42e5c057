//! A recording with more samples of the same stacks.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use ferf_abi::{Kind, Record};
use ferf_recording::{Input, Recording, Scanned, Sink, Writer};

pub fn open(path: &Path) -> Result<Recording> {
    Ok(Recording::open(&Input::Path(path.into()), true)?)
}

/// Returns whether there is more.
fn step(recording: &mut Recording, mut visit: impl FnMut(&Record)) -> Result<bool> {
    let scanned = recording.scan(&mut |_, entry| {
        visit(&entry.record);
        Ok(())
    });
    Ok(scanned? != Scanned::End)
}

pub fn each_record(path: &Path, mut visit: impl FnMut(&Record)) -> Result<()> {
    let mut recording = open(path)?;
    while step(&mut recording, &mut visit)? {}
    Ok(())
}

pub fn count_samples(path: &Path) -> Result<u64> {
    let mut samples = 0;
    each_record(path, |record| samples += u64::from(record.kind == Kind::SAMPLE))?;
    Ok(samples)
}

/// Copies a recording, with each sample `times` over.
pub fn write(from: &Path, to: &Path, times: usize) -> Result<()> {
    let mut recording = open(from)?;
    let description = ferf_testkit::description_of(&recording.metadata);
    let (mut writer, mut records, mut written) =
        (Writer::start(Sink::File(File::create(to)?), description)?, Vec::new(), Ok(()));
    while step(&mut recording, |record| {
        (0..if record.kind == Kind::SAMPLE { times } else { 1 })
            .for_each(|_| records.extend_from_slice(record.bytes()));
        if records.len() > 1 << 20 && written.is_ok() {
            written = writer.write(&records);
            records.clear();
        }
    })? {}
    written.and_then(|()| writer.write(&records))?;
    Ok(writer.finish(Vec::new())?)
}
