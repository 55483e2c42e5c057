//! Split DWARF: units in `.dwo` files of their own, or in one `.dwp` package.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ferf_elf::Elf;
use ferf_elf::files::path_of;
use gimli::{Dwarf, DwarfPackage, DwoId, SectionId};

use super::{Detail, Reader, reader, sections};
use crate::Search;

pub(crate) struct Split {
    /// The program and its debug file.
    neighbours: [PathBuf; 2],
    detail: Detail,
    package: OnceLock<Option<DwarfPackage<Reader>>>,
}

impl Split {
    pub fn new(neighbours: [&Path; 2], detail: Detail) -> Split {
        Split { neighbours: neighbours.map(PathBuf::from), detail, package: OnceLock::new() }
    }

    /// `path` is the unit's compilation directory and the name of its file.
    pub fn find(
        &self,
        parent: &Dwarf<Reader>,
        id: DwoId,
        path: [Option<Reader>; 2],
        search: &Search,
    ) -> Option<Dwarf<Reader>> {
        let packaged = || self.package()?.find_cu(id, parent).ok()?;
        packaged().or_else(|| self.own_file(parent, id, path, search))
    }

    fn package(&self) -> Option<&DwarfPackage<Reader>> {
        let load = || {
            let elf =
                self.neighbours.iter().find_map(|path| Elf::open(&path.with_added_extension("dwp")).ok())?;
            let read = |id: SectionId| {
                Ok::<_, gimli::Error>(reader(&elf, id.dwo_name().and_then(|name| elf.section(name))))
            };
            DwarfPackage::load(read, reader(&elf, None)).ok()
        };
        self.package.get_or_init(load).as_ref()
    }

    /// Where the compiler wrote it, or beside a program that has been moved.
    fn own_file(
        &self,
        parent: &Dwarf<Reader>,
        id: DwoId,
        [directory, name]: [Option<Reader>; 2],
        search: &Search,
    ) -> Option<Dwarf<Reader>> {
        let name = path_of(name?.slice());
        let written = path_of(directory.map_or(&[], |directory| directory.slice())).join(name);
        let moved = self.neighbours.iter().filter_map(|path| Some(path.with_file_name(name.file_name()?)));
        [search.rooted(&written)].into_iter().chain(moved).find_map(|path| {
            let mut dwarf = sections(&Elf::open(&path).ok()?, SectionId::dwo_name, self.detail)?;
            dwarf.make_dwo(parent);
            // A later build has another id.
            let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
            (unit.dwo_id == Some(id)).then_some(dwarf)
        })
    }
}
