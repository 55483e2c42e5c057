//! Where a recording's files are in a dataset, and putting them there.
//!
//! A file's name is made from the recording alone. So hosts never choose the same name, and a recording that is added
//! again takes the place of itself.

use std::path::{Path, PathBuf};
use std::{fs, io};

use ferf_output::Access;
use ferf_samples::{Resolver, ThreadSample};

/// A change that would break a reader's query gets a directory of its own.
const VERSION: &str = "v1";

/// These are the tables of an hour, in the order in which they are published: no sample appears before what it refers to.
pub(super) const TABLES: [&str; 3] = ["symbols", "stacks", "samples"];
/// Its file comes last, and says that the recording is in the dataset.
pub(super) const RECORDINGS: &str = "recordings";

/// A `Home` is one recording's place in a dataset.
pub(super) struct Home {
    root: PathBuf,
    host: String,
    pub id: String,
    first_hour: u64,
}

/// Escapes `host` as a value in a Hive partition's name.
fn escaped(host: &str) -> String {
    // Readers take these for a missing value.
    let reserved = host.eq_ignore_ascii_case("null") || host.starts_with("__HIVE");
    let escape = |(index, byte): (usize, u8)| match byte {
        b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'-' | b'.' | b'_' if index > 0 || !reserved => {
            char::from(byte).into()
        }
        _ => format!("%{byte:02X}"),
    };
    host.bytes().enumerate().map(escape).collect()
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn take_mode(new: &Path, earlier: &Path) -> io::Result<()> {
    Access::Usual.apply(&fs::File::open(new)?, earlier)
}

fn place(from: &Path, directory: &Path, name: &str) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    fs::rename(from, directory.join(name))
}

impl Home {
    /// A recording is known by its start, which stays the same while it grows, and in copies of any form.
    pub fn new(dataset: &Path, resolver: &Resolver, first: &ThreadSample, first_hour: u64) -> Home {
        let (who, event) = (&first.fields.who, &resolver.metadata.events[first.event]);
        let mut hash = sha1_smol::Sha1::from(resolver.host());
        let start = [0, who.time, who.pid as u64, who.tid as u64, first.fields.ip, first_hour];
        start.iter().chain(&event.ids).for_each(|word| hash.update(&word.to_le_bytes()));
        let id = hash.digest().to_string()[..32].to_owned();
        Home { root: dataset.join(VERSION), host: escaped(resolver.host()), id, first_hour }
    }

    fn directory(&self, table: &str, hour: u64) -> PathBuf {
        self.root.join(format!("{table}/host={}/hour={hour}", self.host))
    }

    /// Returns the recording's files in [`RECORDINGS`], each with the number of samples that its name gives.
    fn entries(&self) -> Vec<(u64, PathBuf)> {
        let entries =
            fs::read_dir(self.directory(RECORDINGS, self.first_hour)).into_iter().flatten().flatten();
        let samples = |name: &str| {
            name.strip_prefix(&self.id)?.strip_prefix('-')?.strip_suffix(".parquet")?.parse().ok()
        };
        entries.filter_map(|entry| Some((samples(entry.file_name().to_str()?)?, entry.path()))).collect()
    }

    /// Returns how many of the recording's samples the dataset has.
    pub fn samples(&self) -> u64 {
        self.entries().into_iter().map(|(samples, _)| samples).max().unwrap_or(0)
    }

    /// `staged` gives the finished file of a table and an hour. Returns the size of them all.
    pub fn publish(
        &self,
        hours: &[u64],
        samples: u64,
        staged: impl Fn(&str, u64) -> PathBuf,
    ) -> io::Result<u64> {
        let (name, mut size) = (format!("{}.parquet", self.id), 0);
        for (_, earlier) in self.entries() {
            take_mode(&staged(RECORDINGS, self.first_hour), &earlier)?;
            remove(&earlier)?;
        }
        for &hour in hours {
            for table in TABLES {
                take_mode(&staged(table, hour), &self.directory(table, hour).join(&name))?;
            }
            // Earlier samples must not meet the new stacks, whose numbers can differ.
            remove(&self.directory("samples", hour).join(&name))?;
            for table in TABLES {
                size += staged(table, hour).metadata()?.len();
                place(&staged(table, hour), &self.directory(table, hour), &name)?;
            }
        }
        let (hour, name) = (self.first_hour, format!("{}-{samples}.parquet", self.id));
        place(&staged(RECORDINGS, hour), &self.directory(RECORDINGS, hour), &name).map(|()| size)
    }

    /// Waits until the files that [`Self::publish`] has placed, and the directories that lead to them, are on the disk.
    pub fn sync(&self, hours: &[u64], samples: u64) -> io::Result<()> {
        let parts = hours.iter().flat_map(|&hour| TABLES.map(|table| self.directory(table, hour)));
        let summary =
            self.directory(RECORDINGS, self.first_hour).join(format!("{}-{samples}.parquet", self.id));
        for file in parts.map(|directory| directory.join(format!("{}.parquet", self.id))).chain([summary]) {
            // These are the file, its hour, its host, its table, the version and the dataset.
            for path in file.ancestors().take(6) {
                match fs::File::open(Path::new(".").join(path))?.sync_all() {
                    // Not every file system can sync a directory.
                    Err(error) if path != file && error.kind() == io::ErrorKind::InvalidInput => {}
                    synced => synced?,
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hosts_name_stays_one_value() {
        let hosts = ["db-1.example", "../a=b c", "NULL", "é"].map(escaped);
        assert_eq!(hosts, ["db-1.example", "..%2Fa%3Db%20c", "%4EULL", "%C3%A9"]);
    }
}
