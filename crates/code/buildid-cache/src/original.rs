//! What an entry is made from.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use ferf_abi::BuildId;
use ferf_elf::files::{path_of, under};
use ferf_elf::{Elf, VDSO_NAME, running_vdso_build_id};
use ferf_kallsyms::{KERNEL_NAME, LiveKallsyms, running_kernel_build_id, running_kernel_text};
use rustix::fd::{AsRawFd, OwnedFd};
use rustix::fs::{Mode, OFlags, ResolveFlags};

use crate::{Cache, split_id};

pub(crate) enum Content {
    File(OriginalFile),
    Bytes { bytes: Arc<[u8]>, mode: u32 },
}

pub(crate) struct OriginalFile {
    pub path: PathBuf,
    /// It is the file itself, if its path may no longer lead to it.
    held: Option<Arc<File>>,
}

impl OriginalFile {
    pub fn open(&self) -> io::Result<File> {
        let mut file = self.held.as_ref().map_or_else(|| File::open(&self.path), |held| held.try_clone())?;
        file.rewind().map(|()| file)
    }
}

/// A `Part` is one file of an entry.
pub(crate) struct Part {
    pub name: &'static str,
    pub content: Content,
}

impl Part {
    pub fn at(name: &'static str, path: PathBuf) -> Part {
        Part { name, content: Content::File(OriginalFile { path, held: None }) }
    }

    /// Returns whether it has symbols or debug information that the `copy` of the same build has been stripped of.
    fn is_richer_than(&self, copy: &Path) -> bool {
        let Content::File(own) = &self.content else { return false };
        // A separate debug file has the same build id and more symbols, but is no use in the place of the code.
        let wealth = |elf: Elf| (elf.has_section(".text"), elf.has_symtab, elf.has_section(".debug_info"));
        let own = || Elf::of_file(&own.open().ok()?, &own.path).ok().map(wealth);
        self.size().ok() != copy.metadata().ok().map(|status| status.len())
            && own() > Elf::open(copy).ok().map(wealth)
    }

    pub fn size(&self) -> io::Result<u64> {
        match &self.content {
            Content::File(file) => Ok(file.open()?.metadata()?.len()),
            Content::Bytes { bytes, .. } => Ok(bytes.len() as u64),
        }
    }
}

/// A `RecordedFile` holds what a recording says of something that it has mapped.
pub struct RecordedFile<'a> {
    pub kind: RecordedKind,
    pub path: &'a [u8],
    pub build_id: Option<BuildId>,
    /// This is the file itself, if a recorder has kept it open.
    pub held: Option<&'a Arc<File>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordedKind {
    File,
    Vdso,
    Kernel,
    /// No copy is made of it, but an entry that is there already counts as needed.
    Other,
}

/// An `Original` is a build that is on this machine, outside the cache.
pub struct Original {
    pub id: BuildId,
    /// It is what the cache files it under.
    pub path: PathBuf,
    pub(crate) main: Part,
    pub(crate) debug: Option<Part>,
}

pub(crate) fn is_build(path: &Path, id: BuildId) -> bool {
    ferf_elf::build_id(path).is_some_and(|found| found.padded() == id.padded())
}

/// Returns the separate debug file that a package has installed.
pub(crate) fn installed_debug(id: BuildId) -> Option<Part> {
    let path = PathBuf::from(format!("/usr/lib/debug/{}/{}.debug", crate::LINKS, split_id(id)));
    is_build(&path, id).then(|| Part::at("debug", path))
}

/// Returns where the entry of `path` goes within a cache, unless that would lead out of it.
pub(crate) fn place(path: &Path) -> Option<PathBuf> {
    let relative = under(Path::new(""), path);
    relative.components().all(|part| matches!(part, Component::Normal(_))).then_some(relative)
}

/// Returns a handle on a file, a path that reaches it while the handle is open, and its own path without links.
fn resolve(path: &Path, root: Option<&Path>) -> io::Result<(OwnedFd, PathBuf, PathBuf)> {
    let open = |path: &Path| rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    let Some(root) = root else { return Ok((open(path)?, path.into(), path.canonicalize()?)) };
    // An absolute link in a container means the container's root, not ours.
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let file = rustix::fs::openat2(open(root)?, path, flags, Mode::empty(), ResolveFlags::IN_ROOT)?;
    // This link is the kernel's only way to name the file of an `O_PATH` descriptor, and to open it for reading.
    let from = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
    let path = from.read_link()?;
    Ok((file, from, path))
}

impl Original {
    /// Returns what [`Self::named`] files `path` under, or did while it existed.
    pub fn path_of(path: &Path, root: Option<&Path>) -> PathBuf {
        if path == path_of(KERNEL_NAME) || path == path_of(VDSO_NAME) {
            return path.into();
        }
        let resolved = |start: &Path| {
            let (.., known) = resolve(if start == "" { Path::new(".") } else { start }, root).ok()?;
            Some(known.join(path.strip_prefix(start).ok()?))
        };
        path.ancestors().find_map(resolved).unwrap_or_else(|| path.into())
    }

    /// Returns the ELF file that a user named, as seen from `root` if that is given.
    pub fn named(path: &Path, root: Option<&Path>) -> io::Result<Original> {
        let (_handle, from, path) = resolve(path, root)?;
        let file = from.is_file().then(|| File::open(&from)).transpose()?;
        let id = file.as_ref().and_then(|file| ferf_elf::build_id_of(file, &path)).ok_or_else(|| {
            io::Error::new(io::ErrorKind::InvalidData, "it is not an ELF file with a build id")
        })?;
        Ok(Original::file(id, &path, file.map(Arc::new)))
    }

    /// Returns the running kernel's symbols, unless those are hidden from this user.
    pub fn running_kernel() -> io::Result<Option<Original>> {
        let Some(id) = running_kernel_build_id() else { return Ok(None) };
        Original::find(id, path_of(KERNEL_NAME), None, &LiveKallsyms::default())
    }

    /// Returns whether it has debug information, in itself or in an installed file.
    pub fn has_debug(&self) -> bool {
        let Content::File(own) = &self.main.content else { return false };
        let elf = || Elf::of_file(&own.open().ok()?, &own.path).ok();
        self.debug.is_some() || elf().is_some_and(|elf| elf.has_section(".debug_info"))
    }

    /// Takes a separate debug file, and says whether that is of the same build.
    pub fn add_debug(&mut self, path: PathBuf) -> bool {
        let fits = is_build(&path, self.id);
        self.debug = fits.then(|| Part::at("debug", path)).or(self.debug.take());
        fits
    }

    fn file(id: BuildId, path: &Path, held: Option<Arc<File>>) -> Original {
        let main = Part { name: "elf", content: Content::File(OriginalFile { path: path.into(), held }) };
        Original { id, path: path.into(), main, debug: installed_debug(id) }
    }

    /// Returns the build `id` of what a recording calls `path`, if it is `held` or there, or is part of the running
    /// kernel.
    pub(crate) fn find(
        id: BuildId,
        path: &Path,
        held: Option<&Arc<File>>,
        kallsyms: &LiveKallsyms,
    ) -> io::Result<Option<Original>> {
        let (path, name, bytes, mode) = if path == path_of(VDSO_NAME) && running_vdso_build_id() == Some(id) {
            (VDSO_NAME, "vdso", ferf_elf::running_vdso().unwrap_or_default().into(), 0o644)
        } else if running_kernel_build_id() == Some(id) && running_kernel_text().is_some() {
            // The kernel's addresses are a secret from other users.
            (KERNEL_NAME, "kallsyms", kallsyms.text()?, 0o600)
        } else {
            let held = held.filter(|file| {
                ferf_elf::build_id_of(file, path).is_some_and(|found| found.padded() == id.padded())
            });
            let found = path.is_absolute() && place(path).is_some() && (held.is_some() || is_build(path, id));
            return Ok(found.then(|| Original::file(id, path, held.cloned())));
        };
        let main = Part { name, content: Content::Bytes { bytes, mode } };
        Ok(Some(Original { id, path: path_of(path).into(), main, debug: None }))
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = &Part> {
        [&self.main].into_iter().chain(&self.debug)
    }
}

impl Cache {
    /// Returns whether the cache has all that `part` of the build `id` would give it.
    pub(crate) fn has_part(&self, id: BuildId, part: &Part) -> bool {
        let copy = self.entry(id, part.name);
        is_build(&copy, id) && !part.is_richer_than(&copy)
    }

    /// Returns the original of `object`, if this machine still has the recorded build and the cache lacks some of it.
    pub(crate) fn lacking(
        &self,
        object: &RecordedFile,
        kallsyms: &LiveKallsyms,
    ) -> io::Result<Option<Original>> {
        let Some(id) = object.build_id else { return Ok(None) };
        let find = || Original::find(id, path_of(object.path), object.held, kallsyms);
        let is_new = |original: &Original| original.parts().any(|part| !self.has_part(id, part));
        match object.kind {
            RecordedKind::File => Ok(find()?.filter(is_new)),
            RecordedKind::Vdso if !self.entry(id, "vdso").exists() => find(),
            RecordedKind::Kernel if !self.entry(id, "kallsyms").exists() => find(),
            _ => Ok(None),
        }
    }
}
