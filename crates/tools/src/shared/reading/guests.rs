//! The flags that name the files of virtual machines.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_symbols::{Guest, GuestFiles, Missing};

use super::existing;
use crate::shared::failure::{Describe, Result, failure, usage};
use crate::shared::flags::prelude::*;
use crate::shared::paths;

flags! {
    pub struct Flags {
        kallsyms: Option<PathBuf> =
            raw("--guestkallsyms <file>", "take a guest kernel's symbols from this copy of its /proc/kallsyms"),
        modules: Option<PathBuf> =
            raw("--guestmodules <file>", "take the addresses of its modules from this copy of its /proc/modules"),
        vmlinux: Option<PathBuf> =
            raw("--guestvmlinux <file>", "take a guest kernel's symbols and code from this ELF file"),
        mount: Option<PathBuf> = raw(
            "--guestmount <directory>",
            "each guest's root directory is mounted here, under the pid of its hypervisor",
        ),
        code: bool = switch("--guest-code", "a guest's code is at the same addresses in its hypervisor, as in KVM's tests"),
        /// The files are read once for all recordings, because they can be pipes.
        guests: Arc<OnceLock<Arc<[Guest]>>> = Table::default(),
    }
}

fn explained(why: Missing) -> Diagnostic {
    match why {
        Missing::Unreadable(path, ErrorKind::InvalidData, None) => {
            diagnostic!("{} lists no symbols of a kernel", path.display())
                .fix("copy them out of the guest, as in `ssh root@guest cat /proc/kallsyms > kallsyms`")
        }
        Missing::Hidden(path) => {
            diagnostic!("all addresses in {} are zero", path.display()).fix("copy it as the guest's root")
        }
        Missing::NotElf(_) => {
            Diagnostic::new(why.to_string(), "give the kernel's vmlinux, and not its compressed image")
        }
        _ => Diagnostic::from(&why),
    }
}

/// Reads the guests whose root directories are in `mount`.
fn mounted(mount: &Path) -> Result<Vec<Guest>> {
    let mut guests = Vec::new();
    for entry in mount.read_dir().describe(format!("--guestmount {}", mount.display()))?.flatten() {
        let pid = entry.file_name().to_str().and_then(|name| name.parse().ok());
        let (Some(pid @ 1..), root) = (pid, entry.path()) else { continue };
        let kallsyms = root.join("proc/kallsyms");
        if let Err(cause) = kallsyms.metadata() {
            return Err(failure!("--guestmount: {}", kallsyms.display())
                .because(cause)
                .fix("mount that guest's root directory there, or remove the directory"));
        }
        let files = GuestFiles {
            kallsyms: Some(kallsyms),
            modules: Some(root.join("proc/modules")),
            vmlinux: None,
            root: Some(root),
        };
        guests.push(Guest::read(pid, files).map_err(explained)?);
    }
    if guests.is_empty() {
        return Err(failure!("--guestmount {}: it has no directory that is named by a pid", mount.display())
            .fix("mount each guest's root directory there, under the pid of its hypervisor"));
    }
    guests.sort_by_key(|guest| guest.pid);
    Ok(guests)
}

impl Flags {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.kallsyms.iter().chain(&self.modules).chain(&self.vmlinux)
    }

    pub fn read(&self) -> Result<Arc<[Guest]>> {
        if let Some(guests) = self.guests.get() {
            return Ok(guests.clone());
        }
        // A shell leaves the tilde of `--guestmount=~/guests` as it is, and perf's manual spells it so.
        let with_home = |path: &Path| paths::with_home(path).unwrap_or(path.into());
        let path = |flag: &str, path: &Option<PathBuf>| existing(flag, &path.as_deref().map(with_home));
        let mut guests = path("guestmount", &self.mount)?.map_or(Ok(Vec::new()), |mount| mounted(&mount))?;
        let files = GuestFiles {
            kallsyms: path("guestkallsyms", &self.kallsyms)?,
            modules: path("guestmodules", &self.modules)?,
            vmlinux: path("guestvmlinux", &self.vmlinux)?,
            root: None,
        };
        if files.modules.is_some() && files.kallsyms.is_none() {
            return Err(usage!("--guestmodules says only where the modules are, and has no symbols")
                .fix("give a copy of the guest's /proc/kallsyms with --guestkallsyms too"));
        } else if files.kallsyms.is_some() || files.vmlinux.is_some() {
            guests.push(Guest::read(Guest::ANY, files).map_err(explained)?);
        }
        Ok(self.guests.get_or_init(|| guests.into()).clone())
    }
}
