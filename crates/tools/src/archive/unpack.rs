//! `--unpack`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;

use bzip2::read::MultiBzDecoder;
use ferf_buildid_cache::Cache;
use tar::{Archive, EntryType};

use super::whole::SYMBOLS;
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure};
use crate::shared::text::shown;

fn name(path: &Path) -> String {
    shown(path.as_os_str().as_encoded_bytes())
}

/// Returns the archives in the current directory that go by a usual name.
pub fn candidates() -> Vec<PathBuf> {
    let names = std::fs::read_dir(".").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let is_usual = |name: &[u8]| name.starts_with(b"perf") && name.ends_with(b".tar.bz2");
    let mut found: Vec<PathBuf> =
        names.filter(|name| is_usual(name.as_encoded_bytes())).map(PathBuf::from).collect();
    found.sort();
    found
}

fn only_candidate(cx: &Context) -> Result<PathBuf> {
    const FIX: &str = "name the archive: `ferf archive --unpack FILE`";
    match &candidates()[..] {
        [] => Err(failure!("there is no perf*.tar.bz2 in this directory").fix(FIX)),
        [only] => {
            cx.print(format!("Found target file for unpacking: ./{}\n", name(only))).map(|()| only.clone())
        }
        several => {
            let names: Vec<_> = several.iter().map(|path| name(path)).collect();
            Err(failure!("there are {} archives here", names.len()).seen(names.join(", ")).fix(FIX))
        }
    }
}

fn open(path: &Path) -> io::Result<Archive<impl Read + use<>>> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    Ok(Archive::new(MultiBzDecoder::new(File::open(path)?)))
}

/// Returns the members that go into the current directory, or `None` if all go into the cache.
fn recording_members(path: &Path) -> io::Result<Option<Vec<(PathBuf, EntryType)>>> {
    let (mut archive, mut members, mut has_symbols) = (open(path)?, Vec::new(), false);
    for member in archive.entries()? {
        let member = member?;
        match member.path()? {
            // Reading on would decompress a large archive twice.
            path if path.starts_with(".build-id") && members.is_empty() => return Ok(None),
            path if path == Path::new(SYMBOLS) => has_symbols = true,
            path => members.push((path.into_owned(), member.header().entry_type())),
        }
    }
    Ok(has_symbols.then_some(members))
}

/// Refuses a member that is no part of a recording, and asks before any file is replaced.
fn check(cx: &Context, members: &[(PathBuf, EntryType)], force: bool) -> Result<()> {
    let leads_out =
        |path: &Path| !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if let Some((path, _)) =
        members.iter().find(|(path, kind)| leads_out(path) || !(kind.is_file() || kind.is_dir()))
    {
        return Err(failure!("the archive's {} is not a plain file within this directory", name(path))
            .fix("look at it with `tar tvf`, and unpack what you trust with tar"));
    }
    let existing = members.iter().filter(|(path, kind)| kind.is_file() && path.symlink_metadata().is_ok());
    let existing: Vec<String> = existing.map(|(path, _)| name(path)).collect();
    if existing.is_empty() || force {
        return Ok(());
    }
    cx.print(format!("File(s) {} already exist in the current directory.\n", existing.join(" ")))?;
    cx.print("Replace them? [y/N] ")?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer).is_ok() && answer.trim_start().starts_with(['y', 'Y']) {
        return Ok(());
    }
    Err(failure!("nothing was unpacked").fix("unpack in another directory, or add --force"))
}

fn unpack_whole(path: &Path, cache: &Cache, mut tell: impl FnMut(&Path)) -> io::Result<()> {
    for member in open(path)?.entries()? {
        let mut member = member?;
        let path = member.path()?.into_owned();
        if path == Path::new(SYMBOLS) {
            cache.unpack(member, &mut tell)?;
        } else {
            member.unpack_in(".")?;
            tell(&path);
        }
    }
    Ok(())
}

pub fn run(cx: &Context, path: Option<PathBuf>, force: bool) -> Result<ExitCode> {
    let no_cache = failure!("there is no cache to unpack into").fix("name one with `ferf --buildid-dir`");
    let cache = cx.cache.as_ref().ok_or(no_cache)?;
    let path = path.map_or_else(|| only_candidate(cx), Ok)?;
    let failed = |cause| {
        failure!("cannot unpack {}", name(&path)).because(cause).fix(
            "give a whole archive that `archive` has made, and see that the cache is writable and has room",
        )
    };
    let mut listing = String::new();
    let tell = |member: &Path| listing += &(name(member) + "\n");
    let outcome = match recording_members(&path).map_err(failed)? {
        Some(members) => check(cx, &members, force).map(|()| unpack_whole(&path, cache, tell))?,
        None => File::open(&path).and_then(|file| cache.unpack(file, tell)),
    };
    cx.print(listing)?;
    outcome.map(|()| ExitCode::SUCCESS).map_err(failed)
}
