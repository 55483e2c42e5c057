//! The `jitted-PID-N.so` files of a recording's dumps.

use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ferf_abi::CpuMode;
use ferf_abi::sideband::FileIdentity;
use ferf_jit::Code;
use ferf_output::Access;
use ferf_recording::BuildIdEntry;
use ferf_samples::Session;
use ferf_symbols::Source;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{Error, Notice, Tell, elf};

pub(crate) struct Jitted {
    pub entry: BuildIdEntry,
    pub identity: FileIdentity,
}

/// The key is the address of the [`Code`].
pub(crate) type Files = HashMap<*const Code, Arc<Jitted>>;

/// Writes a file for each piece of code beside its dump. They go to `fallback` if that directory cannot be written
/// to, or is inside a container, where they would vanish with it.
pub(crate) fn write_all(session: &Session, fallback: &Path, tell: Tell) -> Result<Files, Error> {
    let (mut files, mut taken) = (Files::default(), HashSet::default());
    for process in session.jit_processes() {
        for (dump, objects) in &process.dumps {
            let mut codes: Vec<&Arc<Code>> = Vec::new();
            for object in objects {
                if let Source::JitDump(layer) = &object.source {
                    codes.extend(layer.codes());
                }
            }
            codes.sort_by_key(|code| code.index);
            let usable = |directory: &&Path| {
                !directory.starts_with("/proc") && tempfile::tempfile_in(directory).is_ok()
            };
            let directory = dump.found_at.parent().filter(usable).unwrap_or(fallback);
            let directory =
                directory.canonicalize().map_err(|cause| Error::Write { path: directory.into(), cause })?;
            // Not every runtime keeps its numbers unique, and a process can have several dumps.
            let mut spare = 1u64 << 32;
            let mut path_for = |code: &Code| {
                let mut number = code.index;
                while !taken.insert((process.pid, number)) {
                    (number, spare) = (spare, spare + 1);
                }
                directory.join(format!("jitted-{}-{number}.so", process.pid))
            };
            let named: Vec<_> = codes.iter().map(|&code| (code, path_for(code))).collect();
            let written: Result<Vec<Jitted>, Error> = (named.into_par_iter())
                .map(|(code, path)| write(code, path.clone()).map_err(|cause| Error::Write { path, cause }))
                .collect();
            files.extend(codes.iter().map(|code| Arc::as_ptr(code)).zip(written?.into_iter().map(Arc::new)));
            tell(Notice::Dump { dump, files: codes.len(), directory: &directory });
        }
    }
    Ok(files)
}

fn write(code: &Code, path: PathBuf) -> io::Result<Jitted> {
    let (image, id) = elf::image(code, &path)?;
    // The directory is often `/tmp`, where the name could be anyone's link to anything.
    let create = || Access::Private.create_new(&path);
    let mut file = create().or_else(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => fs::remove_file(&path).and_then(|()| create()),
        _ => Err(error),
    })?;
    file.write_all(&image)?;
    let status = file.metadata()?;
    let (major, minor) = (rustix::fs::major(status.dev()), rustix::fs::minor(status.dev()));
    Ok(Jitted {
        entry: BuildIdEntry { mode: CpuMode::User, id, path: path.into_os_string().into_vec() },
        identity: FileIdentity::Inode { major, minor, inode: status.ino(), generation: 0 },
    })
}
