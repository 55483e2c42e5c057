//! The files that running processes have open.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;

use crate::Machine;

impl Machine {
    /// Returns each descriptor with its path, or with what the kernel says in place of one, such as `pipe:[17]`.
    pub fn descriptors(&self, pid: i32) -> Vec<(i32, Vec<u8>)> {
        let target = |name: &String| {
            let target = fs::read_link(self.path(format!("proc/{pid}/fd/{name}"))).ok()?;
            Some((name.parse().ok()?, target.into_os_string().into_vec()))
        };
        self.names(format!("proc/{pid}/fd")).iter().filter_map(target).collect()
    }

    fn about_descriptor(&self, pid: i32, fd: i32, key: &str) -> Option<String> {
        Some(crate::field(&self.text(format!("proc/{pid}/fdinfo/{fd}"))?, key)?.to_owned())
    }

    /// Returns a descriptor's flags, as `open` takes them.
    pub fn descriptor_flags(&self, pid: i32, fd: i32) -> Option<u32> {
        u32::from_str_radix(&self.about_descriptor(pid, fd, "flags")?, 8).ok()
    }

    /// Returns the processes that pass on what is written to `outputs`: the readers of pipes, whatever holds the other
    /// end of a terminal, and in turn those that show their output.
    pub fn carriers_of(&self, mut outputs: BTreeSet<Vec<u8>>) -> Vec<i32> {
        let is_channel = |path: &Vec<u8>| path.starts_with(b"pipe:") || path.starts_with(b"/dev/pts/");
        outputs.retain(is_channel);
        let mut found = Vec::new();
        let processes = if outputs.is_empty() { Vec::new() } else { self.processes() };
        let mut others: Vec<_> = processes.into_iter().map(|pid| (pid, self.descriptors(pid))).collect();
        loop {
            let carries = |pid: i32, (fd, path): &(i32, Vec<u8>)| {
                if path.ends_with(b"/ptmx") {
                    let index = self.about_descriptor(pid, *fd, "tty-index").unwrap_or_default();
                    return outputs.contains(format!("/dev/pts/{index}").as_bytes());
                }
                let reads = || self.descriptor_flags(pid, *fd).is_some_and(|flags| flags & 3 == 0);
                path.starts_with(b"pipe:") && outputs.contains(path) && reads()
            };
            let carrier = others.iter().position(|(pid, open)| open.iter().any(|file| carries(*pid, file)));
            let Some((pid, open)) = carrier.map(|index| others.swap_remove(index)) else { return found };
            found.push(pid);
            // A multiplexer has its client's terminal open under any number.
            let onward =
                open.into_iter().filter(|(fd, path)| *fd == 1 || *fd > 2 && path.starts_with(b"/dev/"));
            outputs.extend(onward.map(|(_, path)| path).filter(is_channel));
        }
    }

    /// Returns whether process ids here are the kernel's own, which its filters and BPF programs see.
    pub fn has_kernels_pids(&self) -> bool {
        const FIRST_NAMESPACE: u64 = 0xefff_fffc;
        self.path("proc/self/ns/pid").metadata().map_or(true, |status| status.ino() == FIRST_NAMESPACE)
    }
}
