//! Noticing that the config file has been saved.

use std::ffi::OsString;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

pub struct Watch {
    pub path: PathBuf,
    pub inotify: OwnedFd,
    /// Each is a watched directory and a name in it. Editors replace a file, so a watch on the file itself would not last.
    names: Vec<(i32, OsString)>,
}

impl Watch {
    pub fn new(path: PathBuf) -> io::Result<Watch> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let mut watch = Watch { path, inotify, names: Vec::new() };
        watch.follow().map(|()| watch)
    }

    /// Watches the path, and the file that it now leads to if it is a link.
    fn follow(&mut self) -> io::Result<()> {
        for path in [Some(self.path.clone()), self.path.canonicalize().ok()].into_iter().flatten() {
            let (Some(directory), Some(name)) = (path.parent(), path.file_name()) else { continue };
            // A file that is still open for writing may be half written, so its changes do not count.
            let watch =
                inotify::add_watch(&self.inotify, directory, WatchFlags::CLOSE_WRITE | WatchFlags::MOVED_TO)?;
            if !self.names.contains(&(watch, name.into())) {
                self.names.push((watch, name.into()));
            }
        }
        Ok(())
    }

    /// Returns whether the file has been saved since the last call.
    pub fn take_change(&mut self) -> bool {
        let (mut buffer, mut is_changed) = ([MaybeUninit::uninit(); 4096], false);
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = reader.next() {
            let is_about = |(watch, name): &(i32, OsString)| {
                *watch == event.wd()
                    && event.file_name().is_some_and(|named| named.to_bytes() == name.as_bytes())
            };
            is_changed |=
                event.events().contains(ReadFlags::QUEUE_OVERFLOW) || self.names.iter().any(is_about);
        }
        if is_changed {
            let _ = self.follow();
        }
        is_changed
    }
}
