//! The running kernel's code, from `/proc/kcore`.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ferf_elf::files::{self, unreadable};
use ferf_elf::{Elf, FileOffset, LinkAddress, Missing, Segment};
use ferf_kallsyms::{KALLSYMS, loaded_module_build_id, modules_listed_in, running_address_of};
use foldhash::HashMap;

use crate::{Object, Source};

pub(crate) const KCORE: &str = "/proc/kcore";

/// A `Kcore` is an ELF core file, whose segments are the kernel's memory. It cannot be mapped.
pub(crate) struct Kcore {
    file: File,
    pub path: PathBuf,
    is_copy: bool,
    pub machine: u16,
    segments: Vec<Segment>,
    /// It is indexed by their names in brackets.
    modules: HashMap<Vec<u8>, Range<u64>>,
    /// It says how far the kernel is from where it was recorded.
    moved: OnceLock<Option<u64>>,
}

impl Kcore {
    /// `copy` is the directory of a copy that was made with the recording.
    pub fn open(copy: Option<&Path>) -> Result<Kcore, Missing> {
        const HEADERS: u64 = 64 << 10;
        let directory = copy.unwrap_or(Path::new("/proc"));
        let (path, mut headers) = (&directory.join("kcore"), Vec::new());
        let file = if copy.is_some() {
            files::open(path)?
        } else {
            File::open(path).map_err(|error| unreadable(path, &error))?
        };
        (&file).take(HEADERS).read_to_end(&mut headers).map_err(|error| unreadable(path, &error))?;
        let elf = Elf::new(headers.into()).ok_or_else(|| Missing::NotElf(path.into()))?;
        let module = |(name, start, size): (String, u64, u64)| {
            (format!("[{name}]").into_bytes(), start..start.saturating_add(size))
        };
        let modules = modules_listed_in(&directory.join("modules")).into_iter().map(module).collect();
        Ok(Kcore {
            file,
            machine: elf.machine(),
            segments: elf.segments(),
            modules,
            moved: copy.map_or_else(OnceLock::new, |_| Some(0).into()),
            path: path.clone(),
            is_copy: copy.is_some(),
        })
    }

    /// Returns the address that the offset 0 of the kernel or a module has now. Each boot moves them.
    fn base(&self, object: &Object) -> Option<u64> {
        match &object.source {
            Source::Kernel(None) => Some(0),
            Source::Kernel(Some(then)) => {
                *self.moved.get_or_init(|| Some(running_address_of(&then.symbol)?.wrapping_sub(then.address)))
            }
            Source::Module(_) => {
                self.modules.get(&*object.name).map(|module| module.start).filter(|&start| start != 0)
            }
            _ => None,
        }
    }

    /// Returns where a place of the recording is now.
    pub fn address(&self, object: &Object, offset: FileOffset) -> Result<u64, Missing> {
        if let Source::Module(_) = object.source {
            let name = String::from_utf8_lossy(&object.name);
            let now = loaded_module_build_id(Path::new("/"), name.trim_matches(['[', ']']));
            let changed = object.build_id.zip(now).is_some_and(|(then, now)| then.padded() != now.padded());
            if (changed && !self.is_copy) || !self.modules.contains_key(&*object.name) {
                return Err(Missing::OtherKernel);
            }
        }
        self.base(object)
            .map(|base| base.wrapping_add(offset.0))
            .ok_or_else(|| Missing::Hidden(KALLSYMS.into()))
    }

    /// Returns the place in `object` of an address of now, if it can be in that.
    pub fn offset(&self, object: &Object, address: u64) -> Option<FileOffset> {
        let holds = match object.source {
            Source::Module(_) => self.modules.get(&*object.name)?.contains(&address),
            _ => !self.modules.values().any(|module| module.contains(&address)),
        };
        self.base(object).filter(|_| holds).map(|base| FileOffset(address.wrapping_sub(base)))
    }

    pub fn read(&self, address: u64, size: usize) -> Result<Vec<u8>, Missing> {
        let offset = Segment::unlink(&self.segments, LinkAddress(address)).ok_or(Missing::OtherKernel)?;
        let mut bytes = vec![0; size];
        self.file.read_exact_at(&mut bytes, offset.0).map_err(|error| unreadable(&self.path, &error))?;
        Ok(bytes)
    }
}
