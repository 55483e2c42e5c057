//! Reading the files that a recording names.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ferf_mapping::{Content, Mapped};
use rustix::fs::{OFlags, StatFs};

use crate::Missing;

/// `Bytes` holds a file's contents, which clones share.
#[derive(Clone)]
pub enum Bytes {
    Mapped(Arc<Mapped>),
    Owned(Arc<Vec<u8>>),
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Bytes {
        Bytes::Owned(Arc::new(bytes))
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Bytes::Mapped(map) => map,
            Bytes::Owned(bytes) => bytes,
        }
    }
}

impl Bytes {
    /// Gives back the pages read so far. They stay readable.
    pub fn release(&self) {
        if let Bytes::Mapped(map) = self {
            map.release(0..map.len());
        }
    }
}

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Returns what follows the last slash.
pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// Returns `path` as seen from `root`, whether or not it is absolute.
pub fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

pub fn unreadable(path: &Path, error: &io::Error) -> Missing {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Missing::NotFound,
        kind => Missing::Unreadable(path.into(), kind, error.raw_os_error()),
    }
}

/// Returns whether this is procfs, sysfs, debugfs or tracefs. Their files pass for regular ones, but can be endless,
/// give each byte only once, or map a device's registers.
pub fn is_kernels(system: &StatFs) -> bool {
    matches!(system.f_type as u32, 0x9fa0 | 0x6265_6572 | 0x6462_6720 | 0x7472_6163)
}

/// Opens a regular file. A recording can name anything, and opening a FIFO or a device could block or act.
pub fn open(path: &Path) -> Result<File, Missing> {
    if !path.metadata().map_err(|error| unreadable(path, &error))?.is_file()
        || rustix::fs::statfs(path).is_ok_and(|system| is_kernels(&system))
    {
        return Err(Missing::NotElf(path.into()));
    }
    let file = File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path);
    file.map_err(|error| unreadable(path, &error))
}

pub fn map(path: &Path) -> Result<Bytes, Missing> {
    map_open(&open(path)?, path)
}

/// `path` is what messages call the file.
pub(crate) fn map_open(file: &File, path: &Path) -> Result<Bytes, Missing> {
    Mapped::new(file, path, Content::Binary)
        .map(|map| Bytes::Mapped(Arc::new(map)))
        .map_err(|error| unreadable(path, &error))
}

/// Returns what gzip, xz or zstd has compressed, as modules and `.gnu_debugdata` are. Returns `None` for anything else.
pub fn unpack(bytes: &[u8]) -> Option<Vec<u8>> {
    const LARGEST: u64 = 2 << 30;
    let reader: Box<dyn Read> = match bytes {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::GzDecoder::new(bytes)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new(bytes, false)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(bytes).ok()?),
        _ => return None,
    };
    let mut unpacked = Vec::new();
    reader.take(LARGEST).read_to_end(&mut unpacked).ok()?;
    Some(unpacked)
}
