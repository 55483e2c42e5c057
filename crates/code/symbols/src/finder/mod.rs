//! Which files hold an object's code and its debug information.
//!
//! A file is used only if its build id is the recorded one. Where there is no id, a program must have the recorded
//! [`ferf_elf::Identity`], and its debug file the checksum that the program states.

mod kernel;
mod mapper;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use ferf_abi::BuildId;
use ferf_buildid_cache::{Cache, spellings, split_id};
use ferf_debuginfod::Debuginfod;
use ferf_elf::files::{self, path_of, under};
use ferf_elf::{Elf, Missing};
use ferf_kallsyms::LiveKallsyms;
use mapper::Mapper;

use crate::{Guest, Object};

const DEBUG: &str = "/usr/lib/debug";

/// A `Search` says where to look for symbols, and how to spell them.
#[derive(Default)]
pub struct Search {
    /// It is the recorded machine's root directory, if it is not this one's.
    pub symfs: Option<PathBuf>,
    pub kallsyms: Option<PathBuf>,
    pub vmlinux: Option<PathBuf>,
    /// If it is set, ferf looks for no vmlinux but the one that is named.
    pub ignore_vmlinux: bool,
    /// These are the virtual machines whose files were named.
    pub guests: Arc<[Guest]>,
    /// It is true if a guest's code is at the same addresses in its hypervisor.
    pub guest_code: bool,
    /// This directory has a copy of the recorded kernel's code, which stands in for `/proc/kcore`.
    pub kcore_copy: Option<PathBuf>,
    pub cache: Option<Cache>,
    pub debuginfod: Option<Debuginfod>,
    pub keep_mangled: bool,
    /// It is true if the names of the kernel and its modules are demangled too.
    pub demangles_kernel: bool,
    /// If it is set, source files are given with their directories.
    pub full_paths: bool,
    /// If it is set, ferf reads JIT maps that belong to other users.
    pub trust_all: bool,
    /// This is set for one of several recordings that are read together.
    pub common: Option<Arc<crate::Common>>,
    /// It is a recorder's copy of the running kernel's symbols, to use in place of reading them again.
    pub live_kallsyms: Option<Arc<LiveKallsyms>>,
    /// It says when the recording was last written. A file that has changed since is not the one that it mapped.
    pub recording_ended: Option<SystemTime>,
}

pub(crate) fn same_build(elf: &Elf, recorded: Option<BuildId>) -> bool {
    recorded.is_none_or(|recorded| elf.build_id.is_some_and(|found| found.padded() == recorded.padded()))
}

pub(crate) fn open_build(path: &Path, recorded: Option<BuildId>) -> Result<Elf, Missing> {
    checked(Elf::open(path)?, recorded)
}

fn checked(elf: Elf, recorded: Option<BuildId>) -> Result<Elf, Missing> {
    match recorded {
        Some(id) if !same_build(&elf, recorded) => {
            Err(Missing::OtherBuild { path: elf.path, found: elf.build_id, recorded: id })
        }
        _ => Ok(elf),
    }
}

impl Search {
    pub(crate) fn dwarf_options(&self) -> crate::dwarf::Options<'_> {
        crate::dwarf::Options {
            symfs: self.symfs.as_deref(),
            keep_mangled: self.keep_mangled,
            full_paths: self.full_paths,
        }
    }

    pub(crate) fn rooted(&self, path: &Path) -> PathBuf {
        self.symfs.as_ref().map_or_else(|| path.into(), |root| under(root, path))
    }

    /// Returns the places in the cache where `file` of this build could be.
    pub(crate) fn cached(&self, id: Option<BuildId>, file: &str) -> Vec<PathBuf> {
        let Some(cache) = &self.cache else { return Vec::new() };
        id.into_iter().flat_map(spellings).map(|id| cache.entry(id, file)).collect()
    }

    /// Opens the first of these that is the build and `usable`, or else the one that a server has as `artifact`.
    fn first_of(
        &self,
        paths: &[PathBuf],
        id: BuildId,
        artifact: &str,
        usable: fn(&Elf) -> bool,
    ) -> Option<Elf> {
        let open = |path: &Path| open_build(path, Some(id)).ok().filter(usable);
        paths
            .iter()
            .find_map(|path| open(path))
            .or_else(|| open(&self.debuginfod.as_ref()?.fetch(id, artifact)?))
    }

    /// Opens the file at `path`, if it is the one that was mapped.
    pub(super) fn open_mapped(&self, path: &Path, object: &Object) -> Result<Elf, Missing> {
        self.check_mapped(&files::open(path)?, path, object)
    }

    fn check_mapped(&self, file: &File, path: &Path, object: &Object) -> Result<Elf, Missing> {
        let elf = checked(Elf::of_file(file, path)?, object.build_id)?;
        let fits = match (object.build_id, &self.symfs) {
            (Some(_), _) => true,
            (None, None) => object.identity.fits(file, self.recording_ended),
            // A copy has another inode and another time, and the user vouches for it.
            (None, Some(_)) => object.identity.stamp.is_none_or(|stamp| stamp.size == elf.bytes.len() as u64),
        };
        if fits { Ok(elf) } else { Err(Missing::Replaced(path.into())) }
    }

    /// Opens the file that was mapped. A failure says why the one at its path would not do.
    pub(crate) fn program(&self, object: &Object) -> Result<Elf, Missing> {
        let (path, recorded) = (path_of(&object.path), object.build_id);
        let held = || self.check_mapped(object.held.as_ref()?, path, object).ok();
        let mapper = || Mapper::of(object).filter(|_| self.symfs.is_none());
        // Without a build id, little would show that this namespace's file is another.
        let foreign =
            || recorded.is_none().then(|| mapper().filter(Mapper::is_foreign)?.open(self, object))?;
        if let Some(elf) = held().or_else(foreign) {
            return Ok(elf);
        }
        self.open_mapped(&self.rooted(path), object).or_else(|why| {
            let kept = || self.first_of(&self.cached(recorded, "elf"), recorded?, "executable", |_| true);
            mapper().and_then(|mapper| mapper.open(self, object)).or_else(kept).ok_or_else(|| {
                let evicted =
                    self.cache.as_ref().zip(recorded).is_some_and(|(cache, id)| cache.has_evicted(id));
                if evicted && matches!(why, Missing::NotFound | Missing::OtherBuild { .. }) {
                    Missing::Evicted
                } else {
                    why
                }
            })
        })
    }

    /// Returns the directories that debug files are installed under.
    fn debug_roots(&self, object: &Object) -> Vec<PathBuf> {
        let others = self
            .symfs
            .clone()
            .into_iter()
            .chain(Mapper::of(object).filter(Mapper::is_foreign).map(|mapper| mapper.root()));
        others.map(|root| under(&root, Path::new(DEBUG))).chain([DEBUG.into()]).collect()
    }

    /// `roots` are from [`Self::debug_roots`].
    fn by_build_id(&self, roots: &[PathBuf], id: BuildId) -> Vec<PathBuf> {
        let installed = roots.iter().map(|root| root.join(format!(".build-id/{}.debug", split_id(id))));
        installed.chain(self.cached(Some(id), "debug")).collect()
    }

    /// Opens the separate file with the symbols or the debug information that `program` lacks.
    pub(crate) fn debug_file(&self, object: &Object, program: &Elf) -> Option<Elf> {
        let usable = |elf: &Elf| elf.has_symtab || elf.has_section(".debug_info");
        let (path, link, roots) = (path_of(&object.path), program.debug_link(), self.debug_roots(object));
        let mut named = Vec::new();
        if let Some((name, _)) = &link {
            for beside in [self.rooted(path), program.path.clone()] {
                named.extend([beside.with_file_name(name), beside.with_file_name(".debug").join(name)]);
            }
            named.extend(roots.iter().map(|root| under(root, &path.with_file_name(name))));
        }
        let Some(id) = program.build_id else {
            let checksum = |elf: &Elf| {
                let mut sum = flate2::Crc::new();
                sum.update(&elf.bytes);
                sum.sum()
            };
            let (_, sum) = link?;
            return named
                .iter()
                .filter_map(|path| Elf::open(path).ok())
                .find(|elf| usable(elf) && checksum(elf) == sum);
        };
        named.extend(
            roots
                .iter()
                .flat_map(|root| [under(root, &path.with_added_extension("debug")), under(root, path)]),
        );
        let mut paths = [self.by_build_id(&roots, id), named].concat();
        // The cache can have the file as it was before it was stripped.
        paths.extend(self.cached(Some(id), "elf"));
        let with_lines = |elf: &Elf| elf.has_section(".debug_info");
        let for_symbols =
            || paths.iter().filter_map(|path| open_build(path, Some(id)).ok()).find(|elf| elf.has_symtab);
        self.first_of(&paths, id, "debuginfo", with_lines).or_else(for_symbols)
    }

    /// Opens the file that dwz has moved part of `debug` to.
    pub(crate) fn shared_file(&self, object: &Object, debug: &Elf) -> Option<Elf> {
        let (name, id) = debug.shared_link()?;
        // A relative name starts from where the file really is, and not from its link under `.build-id`.
        let homes = [debug.path.canonicalize().unwrap_or_default(), self.rooted(path_of(&object.path))];
        let mut paths: Vec<PathBuf> =
            homes.iter().filter_map(|home| Some(home.parent()?.join(&name))).collect();
        paths.push(self.rooted(&name));
        let Some(id) = id else { return paths.iter().find_map(|path| Elf::open(path).ok()) };
        self.first_of(
            &[paths, self.by_build_id(&self.debug_roots(object), id)].concat(),
            id,
            "debuginfo",
            |_| true,
        )
    }
}
