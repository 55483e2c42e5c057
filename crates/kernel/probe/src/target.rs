//! What is probed: a program, the kernel or a module.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ferf_machine::Machine;
use ferf_symbols::{Binary, Label, LabelKind, Missing, Search};

use crate::btf::Btf;
use crate::dwarf::DebugInfo;
use crate::registers::Processor;
use crate::{Error, Features, Result, kallsyms};

#[derive(Clone)]
pub struct Options {
    pub search: Arc<Search>,
    /// It says where the sources are, if not where they were compiled.
    pub sources: Option<PathBuf>,
    /// It is the root of the mount namespace that programs are in, if that is another.
    pub root: Option<PathBuf>,
    /// This limits the points of one probe.
    pub max_points: usize,
    pub inlined: bool,
    /// The vmlinux that `search` names may be another kernel's.
    pub offline: bool,
    pub features: Features,
}

impl Options {
    pub fn new(search: Arc<Search>, features: Features) -> Options {
        Options {
            search,
            sources: None,
            root: None,
            max_points: 128,
            inlined: true,
            offline: false,
            features,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Choice {
    Kernel,
    /// It is a name, or the path of a file that need not be loaded.
    Module(PathBuf),
    /// It is a path, or a name on `PATH`.
    Program(PathBuf),
}

pub(crate) enum Kind {
    Kernel,
    Module(String),
    Program(PathBuf),
}

pub struct Target {
    pub(crate) kind: Kind,
    pub(crate) options: Options,
    /// The running kernel and its modules can do without.
    pub(crate) binary: Option<&'static Binary>,
    /// It is what messages call it. It is empty for the kernel.
    pub name: String,
    labels: OnceCell<Result<Vec<Label>>>,
    debug: OnceCell<Option<&'static DebugInfo>>,
    btf: OnceCell<Option<Btf>>,
}

fn unusable(path: &Path, why: Missing) -> Error {
    Error::absent(
        format!("cannot probe {}: {why}", path.display()),
        "name a program, a library or a module that you can read",
    )
}

fn program_path(typed: &Path, root: Option<&Path>) -> Result<PathBuf> {
    if let Some(root) = root {
        return Ok(root.join(typed.strip_prefix("/").unwrap_or(typed)));
    }
    let on_path = || {
        let directories = std::env::var_os("PATH").filter(|_| typed.components().count() == 1)?;
        std::env::split_paths(&directories).find_map(|directory| directory.join(typed).canonicalize().ok())
    };
    typed.canonicalize().or_else(|error| {
        on_path().ok_or(Error::absent(
            format!("Failed to get the absolute path of {}: {error}", typed.display()),
            "give the file's path",
        ))
    })
}

fn module_name(binary: &Binary) -> Option<String> {
    let name = binary
        .section(".modinfo")?
        .1
        .split(|&byte| byte == 0)
        .find_map(|pair| pair.strip_prefix(b"name="))?;
    Some(String::from_utf8_lossy(name).into_owned())
}

impl Target {
    pub fn open(choice: &Choice, options: &Options) -> Result<Target> {
        let (search, release) =
            (&options.search, rustix::system::uname().release().to_string_lossy().into_owned());
        let open = |path: &Path| Binary::open(search, path).map_err(|why| unusable(path, why));
        let (kind, binary, name) = match choice {
            Choice::Program(typed) => {
                let path = program_path(typed, options.root.as_deref())?;
                (Kind::Program(path.clone()), Some(open(&path)?), path.display().to_string())
            }
            Choice::Module(path) if path.to_string_lossy().contains(['/', '.']) => {
                let binary = open(path)?;
                let name = module_name(&binary).ok_or_else(|| {
                    Error::invalid(
                        format!("{} is not a kernel module", path.display()),
                        "name a program with -x",
                    )
                })?;
                (Kind::Module(name), Some(binary), path.display().to_string())
            }
            Choice::Module(typed) => {
                let name = typed.to_string_lossy().replace('-', "_");
                let id = ferf_kallsyms::loaded_module_build_id(Path::new("/"), &name);
                let binary = Binary::module(search, &release, &name, id).ok();
                if binary.is_none()
                    && ferf_kallsyms::loaded_modules(Path::new("/"))
                        .iter()
                        .all(|(loaded, ..)| *loaded != name)
                {
                    return Err(Error::absent(
                        format!("the module {name} is neither loaded nor installed"),
                        "give the path of its file",
                    ));
                }
                (Kind::Module(name.clone()), binary, name)
            }
            Choice::Kernel => {
                let id = ferf_kallsyms::running_kernel_build_id().filter(|_| !options.offline);
                match (Binary::kernel(search, &release, id), &search.vmlinux) {
                    (Err(Missing::OtherBuild { path, .. }), Some(_)) => {
                        let fix = "name the running kernel's, or print definitions for that one with -D";
                        return Err(Error::invalid(
                            format!("{} is not the running kernel: its build id differs", path.display()),
                            fix,
                        ));
                    }
                    (Err(why), Some(path)) => return Err(unusable(path, why)),
                    (binary, _) => (Kind::Kernel, binary.ok(), String::new()),
                }
            }
        };
        let (labels, debug, btf) = Default::default();
        let binary = binary.map(|binary| &*Box::leak(Box::new(binary)));
        Ok(Target { kind, options: options.clone(), binary, name, labels, debug, btf })
    }

    pub fn is_program(&self) -> bool {
        matches!(self.kind, Kind::Program(_))
    }

    pub(crate) fn title(&self) -> &str {
        if self.name.is_empty() { "the kernel" } else { &self.name }
    }

    pub(crate) fn labels(&self) -> Result<&[Label]> {
        let read = || match (self.binary, &self.kind) {
            (Some(binary), _) => Ok(binary.labels()),
            (None, Kind::Module(name)) => kallsyms::labels_of(name),
            (None, _) => kallsyms::labels_of(""),
        };
        self.labels.get_or_init(read).as_deref().map_err(Error::clone)
    }

    pub(crate) fn address_of(&self, name: &str) -> Option<u64> {
        self.labels().ok()?.iter().find(|label| label.name == name).map(|label| label.address)
    }

    pub(crate) fn is_unique(&self, name: &str) -> bool {
        self.labels().is_ok_and(|labels| labels.iter().filter(|label| label.name == name).count() == 1)
    }

    /// Returns the function that an address is in. Of its aliases, `preferred` or else the plainest.
    pub(crate) fn label_at(&self, address: u64, preferred: &str) -> Option<Label> {
        let labels = self
            .labels()
            .ok()?
            .iter()
            .filter(|label| label.kind != LabelKind::Data && label.address <= address);
        let rank = |label: &&Label| {
            (label.address, label.name == preferred, label.size > 0, !label.name.starts_with('_'))
        };
        labels
            .max_by_key(rank)
            .filter(|label| label.size == 0 || address - label.address < label.size)
            .copied()
    }

    /// Returns `None` where there is no telling.
    pub(crate) fn size_of(&self, function: &Label) -> Option<u64> {
        let later = || {
            self.labels()
                .ok()?
                .iter()
                .filter_map(|label| label.address.checked_sub(function.address))
                .filter(|&gap| gap > 0)
                .min()
        };
        Some(function.size).filter(|&size| size > 0).or_else(later)
    }

    pub(crate) fn debug(&self) -> Option<&'static DebugInfo> {
        *self.debug.get_or_init(|| DebugInfo::of(self.binary?))
    }

    pub(crate) fn no_debug(&self, needed_for: &str) -> Error {
        let package = |path: &Path| {
            Machine::this().debug_packages(&[path]).pop().flatten().map(|command| format!(": {command}"))
        };
        let fix = match &self.kind {
            Kind::Program(path) => format!(
                "rebuild it with -g, or install its debug symbols{}",
                package(path).unwrap_or_default()
            ),
            Kind::Module(_) => {
                "install the kernel's debug package, or give -m the path of an unstripped build".to_owned()
            }
            Kind::Kernel => "install the kernel's debug package, or name its vmlinux with -k".to_owned(),
        };
        Error::absent(
            format!("{} has no debug information, which is needed for {needed_for}", self.title()),
            fix,
        )
    }

    pub(crate) fn btf(&self) -> Option<&Btf> {
        let running = |name: &str| {
            std::fs::read(Path::new("/sys/kernel/btf").join(name)).ok().map(|bytes| &*bytes.leak())
        };
        let own = || Some(self.binary?.section(".BTF")?.1);
        let read = || match &self.kind {
            Kind::Kernel => Btf::default()
                .extended(own().or_else(|| running("vmlinux").filter(|_| !self.options.offline))?),
            Kind::Module(name) => Btf::default().extended(running("vmlinux")?)?.extended(running(name)?),
            Kind::Program(_) => None,
        };
        self.btf.get_or_init(read).as_ref()
    }

    pub(crate) fn processor(&self) -> Option<Processor> {
        self.binary.map_or_else(Processor::running, |binary| Processor::of_elf(binary.machine()?))
    }
}
