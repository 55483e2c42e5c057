//! The paths of this machine's cgroups, for the samples of a live subcommand.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use ferf_abi::attr::{field, flag};
use ferf_machine::Machine;
use ferf_recorder::Options;
use foldhash::HashMap;

/// The key is a cgroup's id, and each path starts with a slash.
pub type Paths = HashMap<u64, Arc<[u8]>>;

/// Has each sample say its cgroup, and returns those that exist. The kernel reports the ones that are made later.
pub fn sample(options: &mut Options, machine: &Machine) -> Paths {
    const ROOT: u64 = 1;
    options.sampling.added_fields |= field::CGROUP;
    options.sampling.sideband_flags |= flag::CGROUP;
    let Ok(names) = machine.cgroups() else { return Paths::from_iter([(ROOT, path("/").as_bytes().into())]) };
    // A cgroup's id is the inode of its directory.
    let entry = |name: &String| {
        Some((machine.open_cgroup(name).ok()?.metadata().ok()?.ino(), path(name).as_bytes().into()))
    };
    names.iter().filter_map(entry).collect()
}

/// Returns a cgroup's name as the kernel spells its path.
pub fn path(name: &str) -> String {
    format!("/{}", name.trim_matches('/'))
}

/// Returns what stands for a cgroup whose path is unknown.
pub fn unnamed(id: u64) -> Arc<[u8]> {
    format!("id:{id}").as_bytes().into()
}
