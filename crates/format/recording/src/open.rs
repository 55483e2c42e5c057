//! Opening a recording: the ownership rule, the header, and the files of a directory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use ferf_abi::{Attr, Cursor, Short};

use crate::error::foreign;
use crate::feature::id;
use crate::header::{self, FileHeader, PIPE_HEADER_SIZE, Section};
use crate::part::{Part, Source};
use crate::{Buffer, Error, Flaw, Layout, Metadata};

/// An `Input` says where to read from.
#[derive(Clone, Debug)]
pub enum Input {
    Path(PathBuf),
    Stdin,
}

/// This is an open recording.
pub struct Recording {
    pub metadata: Metadata,
    /// It is `None` for the pipe form, whose [`Metadata`] arrives as it is scanned.
    pub layout: Option<Layout>,
    pub path: Arc<Path>,
    pub modified: Option<SystemTime>,
    /// It holds the names of its functions as they are stored, if ferf has finished it.
    pub names: Option<Vec<u8>>,
    /// It counts the bytes to scan, unless they come from a pipe.
    pub size: Option<u64>,
    /// It is complete once the scan has ended.
    pub flaws: Vec<Flaw>,
    /// One call of [`Self::scan`] reads or unpacks about so many bytes.
    pub step: usize,
    /// If it is set, the files of a compressed directory are scanned side by side. See [`Self::reached`].
    pub may_interleave: bool,
    pub(crate) parts: VecDeque<Part>,
}

impl Recording {
    /// `force` opens a file that belongs to neither this user nor root.
    pub fn open(input: &Input, force: bool) -> Result<Recording, Error> {
        let (path, file) = match input {
            Input::Stdin => {
                let file = io::stdin().as_fd().try_clone_to_owned().map(File::from);
                (Path::new("-"), file.map_err(|cause| Error::Open { path: "-".into(), cause })?)
            }
            Input::Path(path) => (path.as_path(), open_owned(path, force)?),
        };
        if !path.is_dir() {
            return Recording::from_file(file, path.into());
        }
        // `record --threads` leaves the header in `data` and each thread's records in `data.N`.
        let main = path.join("data");
        if !main.exists() {
            return Err(Error::Foreign { path: path.into(), kind: "a directory", fix: "name a file in it" });
        }
        let mut recording = Recording::from_file(open_part(&main, force)?, main.into())?;
        for part in (0..).map(|number| path.join(format!("data.{number}"))).take_while(|part| part.exists()) {
            recording.add_part(&open_part(&part, force)?, &part)?;
        }
        Ok(recording)
    }

    /// Adds the next file of a directory, which messages call `path`.
    pub fn add_part(&mut self, file: &File, path: &Path) -> Result<(), Error> {
        let buffer = map(file, path.into())?;
        self.add_mapped(0..buffer.len(), buffer, false);
        Ok(())
    }

    /// Reads a file or a pipe that is open already, which messages call `path`. A file is read from its start.
    pub fn of_file(file: impl Into<OwnedFd>, path: &Path) -> Result<Recording, Error> {
        let mut file = File::from(file.into());
        match file.rewind() {
            Err(cause) if cause.kind() != io::ErrorKind::NotSeekable => {
                Err(Error::Read { path: path.into(), cause })
            }
            _ => Recording::from_file(file, path.into()),
        }
    }

    fn from_file(mut file: File, path: Arc<Path>) -> Result<Recording, Error> {
        let failed = |cause| Error::Read { path: path.to_path_buf(), cause };
        let status = file.metadata().map_err(failed)?;
        let mut start = Vec::new();
        file.by_ref().take(PIPE_HEADER_SIZE as u64).read_to_end(&mut start).map_err(failed)?;
        let endian = header::byte_order(&start).ok_or_else(|| foreign(path.to_path_buf(), &start))?;
        let mut recording = Recording {
            metadata: Metadata::default(),
            layout: None,
            path: path.clone(),
            names: None,
            modified: status.modified().ok(),
            size: None,
            flaws: Vec::new(),
            step: 4 << 20,
            may_interleave: false,
            parts: VecDeque::new(),
        };
        recording.metadata.endian = endian;
        let pipe_form = Cursor::new(&start[8..], endian).u64() == Ok(PIPE_HEADER_SIZE as u64);
        if pipe_form && !status.is_file() {
            recording.parts.push_back(Part::new(Source::pipe(file, path), false));
            return Ok(recording);
        }
        let buffer = if status.is_file() {
            map(&file, path)?
        } else {
            // The file form names its events after its samples, so it is of no use until all of it is here.
            file.read_to_end(&mut start).map_err(failed)?;
            Buffer::owned(start, path, 0, false)
        };
        if pipe_form {
            recording.add_mapped(PIPE_HEADER_SIZE..buffer.len(), buffer, false);
        } else {
            recording.read_file_form(buffer)?;
        }
        Ok(recording)
    }

    fn add_mapped(&mut self, range: std::ops::Range<usize>, buffer: Buffer, whole: bool) {
        *self.size.get_or_insert(0) += range.len() as u64;
        self.parts.push_back(Part::new(Source::Whole { buffer: Arc::new(buffer), range }, whole));
    }

    fn read_file_form(&mut self, file: Buffer) -> Result<(), Error> {
        let header = FileHeader::parse(&mut Cursor::new(&file, self.metadata.endian))
            .map_err(|Short| file.damaged(file.len(), "the file ends inside its header"))?;
        self.read_attrs(&header, &file)?;
        let Section { offset: data_offset, size: data_size } = header.data;
        self.layout = Some(Layout { data_offset, data_size });
        let len = file.len() as u64;
        if data_offset > len {
            return Err(file.damaged(
                file.len(),
                format!("the file ends before its records start, at {data_offset:#x}"),
            ));
        }
        // perf fills in the size, and writes the features, only when it exits.
        let whole = data_size != 0 && header.data.end() <= len;
        if whole {
            self.read_features(&header, &file)?;
            self.names = crate::names::names_in(&file[header.data.end() as usize..]).map(<[u8]>::to_vec);
        } else {
            self.flaws.push(if data_size == 0 { Flaw::Unfinished } else { Flaw::Cut(len) });
        }
        if let (false, Some(prologue)) =
            (self.flaws.is_empty(), file.get(header.attrs.end() as usize..data_offset as usize))
        {
            crate::prologue::recover(&mut self.metadata, prologue);
        }
        self.metadata.set_arguments_aside();
        let end = if whole { header.data.end() } else { len };
        self.add_mapped(data_offset as usize..end as usize, file, whole);
        Ok(())
    }

    fn read_attrs(&mut self, header: &FileHeader, file: &Buffer) -> Result<(), Error> {
        let endian = self.metadata.endian;
        // A recording of `sched stats` has no events.
        if header.attrs.size == 0 && header.features.contains(&id::CPU_DOMAIN_INFO) {
            return Ok(());
        }
        let start = header.attrs.offset.min(file.len() as u64) as usize;
        let attrs = header
            .attrs
            .of(file)
            .ok_or_else(|| file.damaged(start, "the file ends inside its list of events"))?;
        if header.attr_size < u64::from(Attr::SMALLEST_SIZE) + Section::SIZE
            || header.attr_size > attrs.len() as u64
        {
            return Err(file.damaged(16, format!("no event fits an attr size of {}", header.attr_size)));
        }
        let entry_size = header.attr_size as usize;
        // Sections could overlap, and so make a small file list ids without end.
        let mut room = file.len();
        for (index, entry) in attrs.chunks_exact(entry_size).enumerate() {
            let (attr, ids) = entry.split_at(entry_size - Section::SIZE as usize);
            let mut event = || -> Result<_, Short> {
                let ids = Section::parse(&mut Cursor::new(ids, endian))?.of(file).ok_or(Short)?;
                room = room.checked_sub(ids.len()).ok_or(Short)?;
                let ids = Cursor::new(ids, endian).words(ids.len() as u64 / 8)?;
                Ok((Attr::decode(&mut Cursor::new(attr, endian))?, ids.iter().collect()))
            };
            let (attr, ids) = event().map_err(|Short| {
                file.damaged(start + index * entry_size, "an event's attr or ids do not fit")
            })?;
            self.metadata.add_event(attr, ids);
            self.metadata.check_limits(file)?;
        }
        Ok(())
    }

    fn read_features(&mut self, header: &FileHeader, file: &Buffer) -> Result<(), Error> {
        let endian = self.metadata.endian;
        let mut table = Cursor::new(&file[header.data.end() as usize..], endian);
        for &feature in &header.features {
            let Some((offset, bytes)) =
                Section::parse(&mut table).ok().and_then(|s| Some((s.offset, s.of(file)?)))
            else {
                self.flaws.push(Flaw::FeaturesCut);
                break;
            };
            self.metadata.add_feature(feature, Cursor::new(bytes, endian)).map_err(|short| {
                let name = id::name(feature);
                file.damaged(offset as usize, format!("header feature {name}: {short}"))
            })?;
        }
        Ok(())
    }
}

/// The user has named only the directory, and an archive can put a FIFO in it, or a link to a device.
fn open_part(path: &Path, force: bool) -> Result<File, Error> {
    if !path.is_file() {
        return Err(Error::Foreign {
            path: path.into(),
            kind: "a special file",
            fix: "copy the directory again",
        });
    }
    open_owned(path, force)
}

fn open_owned(path: &Path, force: bool) -> Result<File, Error> {
    let failed = |cause| Error::Open { path: path.into(), cause };
    let file = File::open(path).map_err(failed)?;
    let owner = file.metadata().map_err(failed)?.uid();
    if !force && owner != 0 && owner != rustix::process::geteuid().as_raw() {
        return Err(Error::NotOwned(path.into()));
    }
    Ok(file)
}

fn map(file: &File, path: Arc<Path>) -> Result<Buffer, Error> {
    Buffer::map(file, path.clone()).map_err(|cause| Error::Read { path: path.to_path_buf(), cause })
}
