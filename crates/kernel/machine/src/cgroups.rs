//! The cgroups that events can be limited to.

use std::fs::File;
use std::path::PathBuf;

use ferf_diagnostic::{Diagnostic, diagnostic};

use crate::Machine;

impl Machine {
    /// Returns the directory of the cgroup hierarchy that has the `perf_event` controller.
    fn cgroup_root(&self) -> Result<PathBuf, Diagnostic> {
        self.mounted(|kind, options| {
            kind == "cgroup" && options.split(',').any(|option| option == "perf_event")
        })
        .or_else(|| self.mounted(|kind, _| kind == "cgroup2"))
        .ok_or_else(|| Diagnostic::new("no cgroup file system is mounted", "mount cgroup2 on /sys/fs/cgroup"))
    }

    /// `name` is a path under the cgroup mount.
    pub fn open_cgroup(&self, name: &str) -> Result<File, Diagnostic> {
        let root = self.cgroup_root()?;
        let path = root.join(name.trim_start_matches('/'));
        File::open(&path).map_err(|cause| {
            diagnostic!("cannot open the cgroup {}", path.display())
                .because(cause)
                .fix(format!("name a directory under {}", root.display()))
        })
    }

    /// Returns the paths of all cgroups, each before those inside it. The root's is `/`.
    pub fn cgroups(&self) -> Result<Vec<String>, Diagnostic> {
        let (files, mut all) = (Machine::at(self.cgroup_root()?), Vec::new());
        let mut pending = vec![String::new()];
        while let Some(parent) = pending.pop() {
            let children = files.names(&parent).into_iter().rev();
            let children =
                children.map(|name| if parent.is_empty() { name } else { format!("{parent}/{name}") });
            pending.extend(children.filter(|child| files.path(child).is_dir()));
            all.push(if parent.is_empty() { "/".to_owned() } else { parent });
        }
        Ok(all)
    }
}
