//! The files of the kernel and its modules.

use std::path::{Path, PathBuf};

use ferf_abi::BuildId;
use ferf_elf::files::path_of;
use ferf_elf::{Elf, Missing};
use ferf_kallsyms::module_files;

use super::{Search, open_build};
use crate::Object;

impl Search {
    /// Opens the file that `-k` names, or else the recorded build from where distributions and builds leave it.
    pub(crate) fn vmlinux(&self, object: &Object, release: &str) -> Result<Elf, Missing> {
        if let Some(path) = &self.vmlinux {
            return open_build(path, object.build_id);
        }
        let id = object.build_id.filter(|_| !self.ignore_vmlinux).ok_or(Missing::OtherKernel)?;
        let paths = self.vmlinux_paths(object, id, release);
        self.first_of(&paths, id, "debuginfo", |elf| elf.has_symtab).ok_or(Missing::OtherKernel)
    }

    /// Returns whether [`Self::vmlinux`] has a file on this machine to open.
    pub(crate) fn has_vmlinux(&self, object: &Object, release: &str) -> bool {
        let is_here = |id| {
            self.vmlinux_paths(object, id, release).iter().any(|path| open_build(path, Some(id)).is_ok())
        };
        self.vmlinux.is_some() || object.build_id.is_some_and(is_here)
    }

    fn vmlinux_paths(&self, object: &Object, id: BuildId, release: &str) -> Vec<PathBuf> {
        let usual = [
            "/boot/vmlinux".to_owned(),
            format!("/boot/vmlinux-{release}"),
            format!("/usr/lib/debug/boot/vmlinux-{release}"),
            format!("/usr/lib/debug/boot/vmlinux-{release}.debug"),
            format!("/usr/lib/debug/lib/modules/{release}/vmlinux"),
            format!("/lib/modules/{release}/build/vmlinux"),
        ];
        let mut paths = vec![PathBuf::from("vmlinux"), self.rooted(path_of(&object.path))];
        paths.extend(usual.iter().map(|path| self.rooted(Path::new(path))));
        paths
            .extend([self.by_build_id(&self.debug_roots(object), id), self.cached(Some(id), "elf")].concat());
        paths
    }

    /// Opens a module's file: at its recorded path, or where the recorded release's `modules.dep` has it.
    pub(crate) fn module(&self, object: &Object, release: &str) -> Result<Elf, Missing> {
        let listed = || module_files(&self.rooted(Path::new("/")), release).remove(&*object.name);
        let path = if object.path.starts_with(b"/") { Some(path_of(&object.path).into()) } else { listed() };
        path.map_or(Err(Missing::OtherKernel), |path| self.open_mapped(&self.rooted(&path), object)).or_else(
            |why| {
                let id = object.build_id.ok_or(why.clone())?;
                let paths =
                    [self.cached(Some(id), "elf"), self.by_build_id(&self.debug_roots(object), id)].concat();
                self.first_of(&paths, id, "debuginfo", |elf| elf.has_symtab).ok_or(why)
            },
        )
    }
}
