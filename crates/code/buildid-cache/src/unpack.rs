//! Putting an archive's entries into the cache.

use std::io::{self, Read};
use std::path::{Component, Path};

use bzip2::read::MultiBzDecoder;
use tar::{Archive, EntryType};

use crate::{Cache, LINKS};

fn stays_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Returns whether a link is one of the cache's own, from `.build-id/I/D` to an entry.
fn is_entry_link(path: &Path, target: &Path) -> bool {
    let path = path.strip_prefix(".").unwrap_or(path);
    path.starts_with(LINKS)
        && path.components().count() == 3
        && target.strip_prefix("../..").is_ok_and(stays_inside)
}

impl Cache {
    /// Reads a `.tar.bz2` of ferf's or perf's, and tells the name of each member. An archive comes from elsewhere, so
    /// a member that could lead out of the cache ends the work.
    pub fn unpack(&self, file: impl Read, mut tell: impl FnMut(&Path)) -> io::Result<()> {
        std::fs::create_dir_all(&self.root)?;
        let mut archive = Archive::new(MultiBzDecoder::new(file));
        for member in archive.entries()? {
            let mut member = member?;
            let (path, target) =
                (member.path()?.into_owned(), member.link_name()?.unwrap_or_default().into_owned());
            let is_harmless = match member.header().entry_type() {
                EntryType::Regular | EntryType::Directory => true,
                EntryType::Link => stays_inside(&target),
                EntryType::Symlink => is_entry_link(&path, &target),
                _ => false,
            };
            if !is_harmless || !stays_inside(&path) {
                return Err(io::Error::other(format!("{} is no part of a build-id cache", path.display())));
            }
            member.unpack_in(&self.root)?;
            tell(&path);
        }
        Ok(())
    }
}
