//! The files of `--switch-output` and `--timestamp-filename`, which get the time added to their name when they end.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::Access;
use crate::claim::claim;
use crate::names::{directory_of, hidden_file, is_name_of, rename_if_free, with_suffix};

/// This is a finished recording that waits for its dated name. If it is dropped, it stays at [`Self::path`].
pub struct Finished {
    file: File,
    path: PathBuf,
    destination: PathBuf,
    ended: SystemTime,
}

/// Renames a file to `DESTINATION-unfinished-N`. Someone whose recorder was killed sees it there, but a program that
/// waits for `DESTINATION.*` does not take it too early.
pub(crate) fn set_aside(from: &Path, destination: &Path) -> io::Result<PathBuf> {
    let mut number = 0u64;
    loop {
        number += 1;
        let name = with_suffix(destination, &format!("-unfinished-{number}"));
        if rename_if_free(from, &name)? {
            return Ok(name);
        }
    }
}

/// Renames a file to `DESTINATION.TIME`, with the first time from `time` on that no other file has.
pub(crate) fn rename(from: &Path, destination: &Path, mut time: SystemTime) -> io::Result<PathBuf> {
    loop {
        let stamp = jiff::Timestamp::try_from(time).map_err(io::Error::other)?;
        let local = stamp.to_zoned_datetime(jiff::tz::TimeZone::system());
        let name = with_suffix(destination, &local.strftime(".%Y%m%d%H%M%S%2f").to_string());
        if rename_if_free(from, &name)? {
            return Ok(name);
        }
        // The name has hundredths of a second.
        time += Duration::from_millis(10);
    }
}

/// Returns whether `path` has a name that a recorder gives to the finished files of `destination`.
pub fn is_dated_from(path: &Path, destination: &Path) -> bool {
    let is_time = |text: &[u8]| text.len() == 16 && text.iter().all(u8::is_ascii_digit);
    path.file_stem() == destination.file_name()
        && path.extension().is_some_and(|ending| is_time(ending.as_encoded_bytes()))
}

impl Finished {
    pub(crate) fn new(mut file: File, path: &Path, destination: PathBuf) -> io::Result<Finished> {
        let path = if !is_name_of(path, &file) {
            // Another program has moved or removed the file, and what has its name now is not this recording.
            let (mut copy, hidden) = hidden_file(directory_of(&destination), Access::Private)?;
            claim(&copy);
            file.rewind()?;
            io::copy(&mut file, &mut copy)?;
            file = copy;
            let path = set_aside(&hidden, &destination)?;
            hidden.keep()?;
            path
        } else if path == destination {
            set_aside(path, &destination)?
        } else {
            path.into()
        };
        Ok(Finished { file, path, destination, ended: SystemTime::now() })
    }

    /// Returns the file, open for reading and writing.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Returns where it is until it is published.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives it its final name, which has the time at which it ended, and returns that name.
    pub fn publish(self) -> io::Result<PathBuf> {
        rename(&self.path, &self.destination, self.ended)
    }
}

/// A `Retention` holds the dated files of one run, for `--switch-max-files`.
#[derive(Default)]
pub struct Retention(VecDeque<PathBuf>);

impl Retention {
    /// Notes a published file, and removes the oldest ones beyond `keep`.
    pub fn add(&mut self, name: &Path, keep: Option<usize>) {
        let Some(keep) = keep else { return };
        self.0.push_back(name.into());
        for oldest in self.0.drain(..self.0.len().saturating_sub(keep)) {
            // Whoever reads the files may have removed it already.
            let _ = fs::remove_file(oldest);
        }
    }
}
