//! `--all`: an archive with the recording, and with the archive of its files as another member.

use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use bzip2::Compression;
use bzip2::write::BzEncoder;
use ferf_buildid_cache::Bundle;
use tar::Builder;

use crate::shared::clock::local_time;

/// This is the member that holds the files.
pub const SYMBOLS: &str = "perf.symbols.tar.bz2";

pub fn name() -> PathBuf {
    let host = rustix::system::uname().nodename().to_string_lossy().replace('/', "_");
    let time = local_time(jiff::Timestamp::now().as_nanosecond(), "%Y%m%d-%H%M%S");
    format!("perf.all-{host}-{time}.tar.bz2").into()
}

pub fn write(file: impl Write, recording: &Path, bundle: &Bundle) -> io::Result<()> {
    let mut tar = Builder::new(BzEncoder::new(file, Compression::best()));
    // The directories above it need not exist on the other machine.
    let name = recording.file_name().map_or(Path::new("perf.data"), Path::new);
    if recording.is_dir() {
        tar.append_dir_all(name, recording)?;
    } else {
        tar.append_path_with_name(recording, name)?;
    }
    // A member's size stands before it, so the inner archive has to be finished first.
    let mut symbols = tempfile::tempfile_in(".")?;
    bundle.write(&mut symbols)?;
    symbols.rewind()?;
    tar.append_file(SYMBOLS, &mut symbols)?;
    tar.into_inner()?.finish().map(drop)
}
