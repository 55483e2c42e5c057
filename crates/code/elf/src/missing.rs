//! Why an object has no symbols, and what would give it some.

use std::io;
use std::path::PathBuf;

use ferf_abi::BuildId;
use ferf_diagnostic::Diagnostic;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Missing {
    #[error("the file is missing")]
    NotFound,
    #[error("{} cannot be read: {}", .0.display(), .2.map_or(io::Error::from(*.1), io::Error::from_raw_os_error))]
    Unreadable(PathBuf, io::ErrorKind, Option<i32>),
    #[error("{} is not an ELF file", .0.display())]
    NotElf(PathBuf),
    #[error("{} is another build: its build id is {}, and the recording's is {recorded}",
        path.display(), found.map_or("absent".to_owned(), |id| id.to_string()))]
    OtherBuild { path: PathBuf, found: Option<BuildId>, recorded: BuildId },
    #[error("{} is a .NET assembly, whose precompiled code has no symbols", .0.display())]
    Assembly(PathBuf),
    #[error("{} has been changed or replaced since it was mapped, and has no build id to find it by", .0.display())]
    Replaced(PathBuf),
    #[error(
        "the recorded build is no longer at its path, and the cache has evicted its copy to keep under its cap"
    )]
    Evicted,
    #[error("the copy of kallsyms in {} may be of another build of this module", .0.display())]
    OtherModule(PathBuf),
    #[error("{} was written by another process that had the same pid", .0.display())]
    OtherProcess(PathBuf),
    #[error("it is stripped")]
    Stripped,
    #[error(
        "it is stripped, and its Go table (magic number {0:#x}) is damaged or of a kind that ferf cannot read"
    )]
    GoTable(u32),
    #[error("the recording is from another kernel than the running one")]
    OtherKernel,
    #[error("it is a guest's, and that guest's symbols were not given")]
    GuestSymbols,
    #[error("it is a guest's, and its file was not given")]
    GuestFile,
    #[error("{} is a kernel that can move at each boot, and nothing says where the guest ran it", .0.display())]
    GuestMoved(PathBuf),
    #[error("{} is of another kernel than the guest ran, or lacks this module", .0.display())]
    OtherGuest(PathBuf),
    #[error("{} is no kernel with symbols: it lacks `_text` or `_etext`", .0.display())]
    NoKernel(PathBuf),
    #[error("{} hides its addresses from this user", .0.display())]
    Hidden(PathBuf),
    #[error("its runtime wrote no map file")]
    NoJitMap,
    #[error("{} belongs to another user", .0.display())]
    Untrusted(PathBuf),
}

impl From<&Missing> for Diagnostic {
    fn from(cause: &Missing) -> Diagnostic {
        Diagnostic::new(cause.to_string(), cause.fix())
    }
}

ferf_diagnostic::into_diagnostic!(Missing);

impl Missing {
    /// Returns what would give the object its names.
    pub fn fix(&self) -> &'static str {
        match self {
            Missing::NotFound | Missing::NotElf(_) | Missing::OtherBuild { .. } => {
                "put the recorded build under a directory and give it with --symfs"
            }
            Missing::Assembly(_) => {
                "run it with DOTNET_ReadyToRun=0 and DOTNET_PerfMapEnabled=1, so that it compiles and names all its code"
            }
            Missing::Replaced(_) => {
                "put the recorded build under a directory and give it with --symfs, or use `--symfs /` if this is a copy of it"
            }
            Missing::Evicted => {
                "give the recorded build to `ferf buildid-cache -a FILE`, which keeps it for good"
            }
            Missing::OtherModule(_) => {
                "give the recorded module's file to `ferf buildid-cache -a FILE`, or that copy to --kallsyms if the module has not changed"
            }
            Missing::OtherProcess(_) => {
                "start the runtime with its perf map option, or use `--symfs /` if the map is the recorded process's after all"
            }
            Missing::Unreadable(.., errno) if *errno == Some(rustix::io::Errno::MFILE.raw_os_error()) => {
                "raise `ulimit -n`"
            }
            Missing::Unreadable(..) => "make it readable",
            Missing::Stripped => "install its debug symbols",
            Missing::GoTable(_) => "build it without -s in -ldflags, and do not strip it",
            Missing::OtherKernel => {
                "give that kernel's symbols with --kallsyms or --vmlinux, or its files with --symfs"
            }
            Missing::GuestSymbols => {
                "give a copy of its /proc/kallsyms to `ferf kvm`, `report` or `script` with --guestkallsyms, or use --guestmount"
            }
            Missing::GuestFile => {
                "give the guest's kernel to `ferf kvm report` with --guestvmlinux; modules' files are not read"
            }
            Missing::GuestMoved(_) => {
                "add a copy of the guest's /proc/kallsyms with --guestkallsyms, or its System.map if it was booted with `nokaslr`"
            }
            Missing::OtherGuest(_) => "copy it again from the guest that was recorded",
            Missing::NoKernel(_) => "give the guest's vmlinux before it was stripped, or use --guestkallsyms",
            Missing::Hidden(_) => "run as root, or give a copy made by root with --kallsyms",
            Missing::NoJitMap => {
                "start the runtime with its perf map option, such as `node --perf-basic-prof`"
            }
            Missing::Untrusted(_) => "use -f to trust it",
        }
    }
}
