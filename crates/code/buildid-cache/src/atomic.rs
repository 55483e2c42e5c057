//! Changing a file of the cache so that other processes see all of the change or none.

use std::path::Path;
use std::{fs, io};

/// Has `make` create a file under another name, and then puts it at `path`. Others never see half of it.
pub(crate) fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let name = path.file_name().unwrap_or_default().display();
    let partial = path.with_file_name(format!(".{name}.{}", std::process::id()));
    let _ = fs::remove_file(&partial);
    let renamed = make(&partial).and_then(|()| fs::rename(&partial, path));
    // Renaming leaves both names in place when they are links to one file.
    let _ = fs::remove_file(&partial);
    renamed
}
