//! What a machine says of its kernel modules: their names, files and build ids.

use std::fs;
use std::path::{Path, PathBuf};

use ferf_abi::BuildId;
use ferf_elf::files::{self, file_name, path_of, under};
use foldhash::HashMap;

/// Returns the loaded modules by address: name, address and size. The address is zero where it is hidden.
///
/// The kernel's size includes a module's data, which since Linux 6.4 lies elsewhere. So each is cut at the next one's start.
pub fn loaded_modules(root: &Path) -> Vec<(String, u64, u64)> {
    modules_listed_in(&root.join("proc/modules"))
}

/// Does the same for a copy of that list.
pub fn modules_listed_in(list: &Path) -> Vec<(String, u64, u64)> {
    let module = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [name, size, _, _, _, address, ..] => Some((
            name.to_owned(),
            u64::from_str_radix(address.strip_prefix("0x")?, 16).ok()?,
            size.parse().ok()?,
        )),
        _ => None,
    };
    let listed = fs::read_to_string(list).unwrap_or_default();
    let mut modules: Vec<(String, u64, u64)> = listed.lines().filter_map(module).collect();
    modules.sort_by_key(|&(_, start, _)| start);
    let mut next = u64::MAX;
    for (_, start, size) in modules.iter_mut().rev().filter(|(_, start, _)| *start != 0) {
        *size = (std::mem::replace(&mut next, *start) - *start).min(*size);
    }
    modules
}

/// `snd-hda.ko.xz` is the module `[snd_hda]`.
pub fn module_name(path: &[u8]) -> Vec<u8> {
    let file_name = file_name(path);
    let Some(end) = memchr::memmem::rfind(file_name, b".ko").filter(|_| !file_name.starts_with(b"[")) else {
        return file_name.to_vec();
    };
    let stem = file_name[..end].iter().map(|&byte| if byte == b'-' { b'_' } else { byte });
    [b'['].into_iter().chain(stem).chain([b']']).collect()
}

/// Returns a release's installed modules, by [`module_name`]. Their paths are those of the machine at `root`.
pub fn module_files(root: &Path, release: &str) -> HashMap<Vec<u8>, PathBuf> {
    let directory = Path::new("/lib/modules").join(release);
    // The release is a recording's, so this can be any directory.
    let Ok(list) = files::map(&under(root, &directory).join("modules.dep")) else {
        return HashMap::default();
    };
    let paths =
        list.split(|&byte| byte == b'\n').filter_map(|line| Some(&line[..memchr::memchr(b':', line)?]));
    paths.map(|path| (module_name(path), directory.join(path_of(path)))).collect()
}

/// Returns the build id of a module that the machine at `root` has loaded.
pub fn loaded_module_build_id(root: &Path, name: &str) -> Option<BuildId> {
    ferf_elf::build_id_in_notes(
        &fs::read(root.join(format!("sys/module/{name}/notes/.note.gnu.build-id"))).ok()?,
    )
}
