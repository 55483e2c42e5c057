//! Who may read a new file.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Whoever the umask allows can read it, or whoever could read the file that it replaces.
    Usual,
    /// Only its owner can read it, as for a recording.
    Private,
}

const ACL: &str = "system.posix_acl_access";

impl Access {
    pub(crate) fn mode(self) -> u32 {
        if self == Access::Private { 0o600 } else { 0o666 }
    }

    /// Creates a file for reading and writing. It fails if anything has that name, even a link.
    pub fn create_new(self, path: &Path) -> io::Result<File> {
        File::options().read(true).write(true).create_new(true).mode(self.mode()).open(path)
    }

    /// Sets the mode of `new`, a file or a directory that is to take the place of `earlier`, which need not exist.
    pub fn apply(self, new: &File, earlier: &Path) -> io::Result<()> {
        let (own, old) = (new.metadata()?.mode() & 0o7777, earlier.metadata().ok());
        let mode = match (self, &old) {
            (Access::Private, _) => own & old.map_or(0o700, |old| old.mode() & 0o700),
            (Access::Usual, Some(old)) => adopt_owners(new, earlier, old),
            (Access::Usual, None) => own,
        };
        if mode == own {
            return Ok(());
        }
        match new.set_permissions(Permissions::from_mode(mode)) {
            // A file system without modes, such as FAT, gives all of its files the same one.
            Err(error) if matches!(error.raw_os_error(), Some(libc::EPERM | libc::EOPNOTSUPP)) => Ok(()),
            set => set,
        }
    }

    /// Works as [`Self::apply`] does, for a directory and all that is in it.
    pub(crate) fn apply_to_tree(self, new: &Path, earlier: &Path) -> io::Result<()> {
        if new.is_dir() {
            for entry in fs::read_dir(new)? {
                let name = entry?.file_name();
                self.apply_to_tree(&new.join(&name), &earlier.join(&name))?;
            }
        }
        self.apply(&File::open(new)?, earlier)
    }
}

/// Gives `new` the owner, the group and the access list of `earlier` where that is allowed. Returns the mode that then
/// lets in nobody new.
fn adopt_owners(new: &File, earlier: &Path, old: &Metadata) -> u32 {
    let same_group = fchown(new, None, Some(old.gid())).is_ok();
    let mut list = vec![0; 1 << 16];
    let same_list = match getxattr(earlier, ACL, &mut list[..]) {
        Ok(size) => same_group && fsetxattr(new, ACL, &list[..size], XattrFlags::empty()).is_ok(),
        Err(_) => {
            // The directory may have given the new file a list.
            let _ = fremovexattr(new, ACL);
            true
        }
    };
    // Only root can give a file away, and only root needs to.
    let _ = fchown(new, Some(old.uid()), None);
    let mode = old.mode() & if old.is_dir() { 0o3777 } else { 0o777 };
    // The group's bits would otherwise go to other users, so they keep only what everyone has.
    if same_group && same_list { mode } else { mode & (!0o070 | mode << 3) }
}
