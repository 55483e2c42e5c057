//! Where the running kernel and its modules are, and finding their symbols by name.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ferf_abi::BuildId;
use ferf_elf::Missing;
use ferf_elf::files::unreadable;

use crate::line::Line;
use crate::{KERNEL_NAME, loaded_module_build_id, loaded_modules, module_files};

/// An `Image` is the kernel itself, or a module.
#[derive(Debug, PartialEq, Eq)]
pub struct Image {
    /// It is `[kernel]` or `[module]`.
    pub name: String,
    /// It is a module's file, if it is installed.
    pub path: String,
    pub build_id: Option<BuildId>,
    /// It is zero where addresses are hidden.
    pub addresses: Range<u64>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct KernelSymbol<'a> {
    pub image: &'a Image,
    pub addresses: Range<u64>,
    /// In a module, these count from its start. In the kernel, they are the addresses again.
    pub offsets: Range<u64>,
}

pub struct RunningKernel {
    /// It holds the kernel, and then the modules by address.
    pub images: Vec<Image>,
    kallsyms: String,
    source: PathBuf,
}

const KERNEL: &str = "[kernel]";

/// Returns each symbol's address, name and image.
fn symbols(kallsyms: &str) -> impl Iterator<Item = (u64, &str, &str)> {
    kallsyms.lines().filter_map(|line| {
        let Line { address, name, module, .. } = Line::parse(line.as_bytes())?;
        let image = if module.is_empty() { KERNEL } else { str::from_utf8(module).ok()? };
        Some((address, str::from_utf8(name).ok()?, image))
    })
}

impl RunningKernel {
    /// Reads `/proc` and `/sys` under `root`.
    pub fn read(root: &Path) -> Result<RunningKernel, Missing> {
        let source = root.join("proc/kallsyms");
        let kallsyms = fs::read_to_string(&source).map_err(|error| unreadable(&source, &error))?;
        let address = |wanted| symbols(&kallsyms).find(|symbol| symbol.1 == wanted).map(|symbol| symbol.0);
        let start = address("_text").or_else(|| address("_stext")).unwrap_or(0);
        let mut images = vec![Image {
            name: KERNEL.to_owned(),
            path: String::from_utf8_lossy(KERNEL_NAME).into_owned(),
            build_id: fs::read(root.join("sys/kernel/notes"))
                .ok()
                .and_then(|notes| ferf_elf::build_id_in_notes(&notes)),
            addresses: start..address("_etext").unwrap_or(start),
        }];
        let release = fs::read_to_string(root.join("proc/sys/kernel/osrelease")).unwrap_or_default();
        let files = module_files(root, release.trim());
        images.extend(loaded_modules(root).iter().map(|(name, start, size)| {
            Image {
                name: format!("[{name}]"),
                path: files
                    .get(format!("[{name}]").as_bytes())
                    .map_or_else(|| format!("[{name}]"), |path| path.display().to_string()),
                build_id: loaded_module_build_id(root, name),
                addresses: *start..start.saturating_add(*size),
            }
        }));
        Ok(RunningKernel { images, kallsyms, source })
    }

    /// Fails if the kernel shows this user no addresses.
    pub fn check_visible(&self) -> Result<(), Missing> {
        let visible = symbols(&self.kallsyms).any(|(address, ..)| address != 0);
        if visible { Ok(()) } else { Err(Missing::Hidden(self.source.clone())) }
    }

    /// Returns every symbol of this name. Each reaches to the next of its image, and the last through the next page.
    pub fn find(&self, wanted: &str) -> Vec<KernelSymbol<'_>> {
        let locate = |(start, _, owner): (u64, &str, &str)| {
            let image = self.images.iter().find(|image| image.name == owner)?;
            let later = symbols(&self.kallsyms).filter(|symbol| symbol.0 > start && symbol.2 == owner);
            let end = later.map(|symbol| symbol.0).min().unwrap_or(start.saturating_add(0x1fff) & !0xfff);
            let base = if owner == KERNEL { 0 } else { image.addresses.start };
            let offsets = start.wrapping_sub(base)..end.wrapping_sub(base);
            Some(KernelSymbol { image, addresses: start..end, offsets })
        };
        symbols(&self.kallsyms).filter(|symbol| symbol.1 == wanted).filter_map(locate).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(kallsyms: &str) -> RunningKernel {
        let root = tempfile::tempdir().unwrap();
        let note =
            [&4u32.to_ne_bytes()[..], &4u32.to_ne_bytes(), &3u32.to_ne_bytes(), b"GNU\0\x01\x02\x03\x04"];
        for (path, content) in [
            ("proc/kallsyms", kallsyms.as_bytes()),
            ("proc/modules", b"own 256 0 - Live 0xa000\nsnd_hda 90000 0 - Live 0x8000 (O)\n"),
            ("proc/sys/kernel/osrelease", b"6.1\n"),
            ("lib/modules/6.1/modules.dep", b"kernel/snd-hda.ko.xz: kernel/snd.ko.xz\n"),
            ("sys/module/snd_hda/notes/.note.gnu.build-id", &note.concat()),
        ] {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), content).unwrap();
        }
        RunningKernel::read(root.path()).unwrap()
    }

    #[test]
    fn a_modules_symbol_ends_at_the_next_by_address_and_counts_from_the_modules_start() {
        let kernel = machine(
            "1000 T _text\n1000 t init\n1040 T _etext\n8200 t last\t[snd_hda]\n8010 t init\t[snd_hda]\n8080 t next\t[snd_hda]\n",
        );
        let found: Vec<_> =
            kernel.find("init").into_iter().map(|found| (&*found.image.path, found.offsets)).collect();
        assert_eq!(
            found,
            [("[kernel.kallsyms]", 0x1000..0x1040), ("/lib/modules/6.1/kernel/snd-hda.ko.xz", 0x10..0x80)]
        );
        assert_eq!(kernel.find("last")[0].addresses, 0x8200..0xa000);
        assert_eq!(kernel.images[1].addresses, 0x8000..0xa000);
        assert_eq!(kernel.images[1].build_id, BuildId::new(&[1, 2, 3, 4]));
        assert_eq!((&*kernel.images[2].path, kernel.images[2].build_id), ("[own]", None));
        assert_eq!(kernel.check_visible(), Ok(()));
    }

    #[test]
    fn hidden_addresses_are_not_taken_for_real_ones() {
        assert!(matches!(
            machine("0000 T _text\n0000 T schedule\n").check_visible(),
            Err(Missing::Hidden(_))
        ));
    }
}
