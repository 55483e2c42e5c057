//! Tables in a tar archive, such as a distribution's of the kernel's source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_events::tables::Source;

/// At most this much is kept of an archive. The kernel's tables for x86 have 30 MiB, and all of Intel's own 200.
const MAX_BYTES: u64 = 512 << 20;

/// An `Archive` holds the files that can be a table's, by their paths.
pub struct Archive(BTreeMap<String, Vec<u8>>);

fn unpacked(mut file: BufReader<File>) -> io::Result<Box<dyn Read>> {
    Ok(match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new(file, true)),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        _ => Box::new(file),
    })
}

impl Archive {
    pub fn open(path: &Path, architecture: &str) -> Result<Archive, Diagnostic> {
        let file = File::open(path).map_err(|error| error.to_string())?;
        Archive::read(file, architecture)
            .map_err(|error| diagnostic!("it is not a whole tar archive: {error:.80}"))
    }

    fn read(file: File, architecture: &str) -> io::Result<Archive> {
        let (mut files, mut room) = (BTreeMap::new(), MAX_BYTES);
        let wanted = format!("pmu-events/arch/{architecture}/");
        for entry in tar::Archive::new(unpacked(BufReader::with_capacity(1 << 16, file))?).entries()? {
            let entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let is_foreign = path.contains("pmu-events/") && !path.contains(&wanted);
            if !is_foreign
                && entry.header().entry_type().is_file()
                && (path.ends_with(".json") || path.ends_with("mapfile.csv"))
            {
                let mut bytes = Vec::new();
                entry.take(room).read_to_end(&mut bytes)?;
                room = room.saturating_sub((bytes.len() + path.len()) as u64);
                if room == 0 {
                    return Err(io::Error::other(format!(
                        "its tables have more than {} MiB",
                        MAX_BYTES >> 20
                    )));
                }
                files.insert(path, bytes);
            }
        }
        // The archive's own top directory has any name, so paths are taken from the mapfile's on.
        let base =
            files.keys().filter_map(|path| path.strip_suffix("mapfile.csv")).min_by_key(|base| base.len());
        let base = base.unwrap_or_default().to_owned();
        let within = |(path, bytes): (String, Vec<u8>)| Some((path.strip_prefix(&base)?.to_owned(), bytes));
        Ok(Archive(files.into_iter().filter_map(within).collect()))
    }
}

impl Source for Archive {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, Diagnostic> {
        Ok(self.0.get(path).cloned())
    }

    fn list(&self, path: &str) -> Result<Vec<String>, Diagnostic> {
        let names: BTreeSet<&str> =
            self.0.keys().filter_map(|file| file.strip_prefix(path)?.split('/').next()).collect();
        Ok(names.into_iter().map(str::to_owned).collect())
    }
}
