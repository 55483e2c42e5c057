//! Which files there are, and reading and replacing them.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

use ferf_output::{Access, Inputs, Output, resolved};

use crate::{Error, Name, boolean, edit};

pub struct ConfigFile {
    pub path: PathBuf,
    /// If it is set, the file counts only if it belongs to this user or to root. Under `sudo`, `HOME` may be another's.
    must_be_own: bool,
}

impl ConfigFile {
    pub fn system() -> ConfigFile {
        ConfigFile { path: "/etc/perfconfig".into(), must_be_own: false }
    }

    /// Returns `None` if the user has no home.
    pub fn user() -> Option<ConfigFile> {
        let home = env::var_os("HOME").filter(|home| !home.is_empty())?;
        Some(ConfigFile { path: Path::new(&home).join(".perfconfig"), must_be_own: true })
    }

    /// Returns the file that `PERF_CONFIG` puts in place of the other two.
    pub fn named() -> Option<ConfigFile> {
        env::var_os("PERF_CONFIG").map(|path| ConfigFile { path: path.into(), must_be_own: false })
    }

    /// Returns the files that the environment leaves in force, the weakest first.
    pub fn in_force() -> Vec<ConfigFile> {
        let wanted = |variable| !env::var(variable).is_ok_and(|text| boolean(&text) != Some(false));
        if let Some(named) = ConfigFile::named() {
            return vec![named];
        }
        let system = wanted("PERF_CONFIG_NOSYSTEM").then(ConfigFile::system);
        system.into_iter().chain(ConfigFile::user().filter(|_| wanted("PERF_CONFIG_NOGLOBAL"))).collect()
    }

    pub(crate) fn read(&self) -> Result<Vec<u8>, Error> {
        let failed = |cause| Error::Read { path: self.path.clone(), cause };
        // A home that this user cannot enter, as after `su`, holds no settings of theirs.
        let Ok(status) = self.path.metadata() else { return Ok(Vec::new()) };
        if self.must_be_own && ![0, rustix::process::geteuid().as_raw()].contains(&status.uid()) {
            return Err(Error::NotOwned(self.path.clone()));
        }
        // Reading a FIFO or a device might never end.
        let text = if status.is_file() { Some(fs::read(&self.path).map_err(failed)?) } else { None };
        let text = text
            .or_else(|| self.path.canonicalize().ok().filter(|path| path == "/dev/null").map(|_| Vec::new()));
        text.filter(|text| !text.contains(&0)).ok_or_else(|| Error::NotText(self.path.clone()))
    }

    /// Sets all of `values`, or none of them.
    pub fn set(&self, values: &[(Name, &[u8])]) -> Result<(), Error> {
        let failed = |cause| Error::Write { path: self.path.clone(), cause };
        let _lock = resolved(&self.path).parent().and_then(lock);
        let mut text = self.read()?;
        values.iter().for_each(|(name, value)| edit::set(&mut text, name, value));
        replace(&self.path, &text).map_err(failed)
    }
}

/// Waits for another `config` that is setting a value. A lock that is held for seconds is some other program's.
fn lock(directory: &Path) -> Option<File> {
    let file = File::open(directory).ok()?;
    for _ in 0..1000 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(5)),
            _ => break,
        }
    }
    Some(file)
}

/// A full disk leaves the old file as it was, and a link into a repository of dotfiles stays a link.
fn replace(path: &Path, text: &[u8]) -> io::Result<()> {
    if let Ok(old) = path.metadata() {
        if !old.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        // Renaming would get past a file that was made read-only.
        File::options().append(true).open(path)?;
    }
    Output::new(path, Access::Usual, &Inputs::default())?
        .write_whole(|new| new.write_all(text).and_then(|()| new.sync_all()))
}
