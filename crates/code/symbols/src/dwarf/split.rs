//! Split DWARF: units in `.dwo` files of their own, or in one `.dwp` package.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ferf_elf::Elf;
use ferf_elf::files::{path_of, under};
use gimli::{Dwarf, DwarfPackage, DwoId, SectionId};

use super::{Detail, Options, Reader, reader, sections};

pub(crate) struct Split {
    /// It holds the program and its debug file.
    neighbours: [PathBuf; 2],
    detail: Detail,
    package: OnceLock<Option<DwarfPackage<Reader>>>,
}

impl Split {
    pub fn new(neighbours: [&Path; 2], detail: Detail) -> Split {
        Split { neighbours: neighbours.map(PathBuf::from), detail, package: OnceLock::new() }
    }

    /// `directory` is the unit's compilation directory, and `name` is the name of its file.
    pub fn find(
        &self,
        parent: &Dwarf<Reader>,
        id: DwoId,
        directory: Option<Reader>,
        name: Option<Reader>,
        options: Options,
    ) -> Option<Dwarf<Reader>> {
        let packaged = || self.package()?.find_cu(id, parent).ok()?;
        packaged().or_else(|| self.own_file(parent, id, directory, name, options))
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

    /// Looks for the unit where the compiler wrote it, or beside a program that has been moved.
    fn own_file(
        &self,
        parent: &Dwarf<Reader>,
        id: DwoId,
        directory: Option<Reader>,
        name: Option<Reader>,
        options: Options,
    ) -> Option<Dwarf<Reader>> {
        let name = path_of(name?.slice());
        let written = path_of(directory.map_or(&[], |directory| directory.slice())).join(name);
        let moved = self.neighbours.iter().filter_map(|path| Some(path.with_file_name(name.file_name()?)));
        [options.symfs.map_or(written.clone(), |root| under(root, &written))]
            .into_iter()
            .chain(moved)
            .find_map(|path| {
                let mut dwarf = sections(&Elf::open(&path).ok()?, SectionId::dwo_name, self.detail)?;
                dwarf.make_dwo(parent);
                // A later build has another id.
                let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
                (unit.dwo_id == Some(id)).then_some(dwarf)
            })
    }
}
