//! The paths of cgroups, and each thread's cgroup namespace.

use ferf_abi::sideband::Sideband;
use ferf_symbols::{Symbolizer, TextId};
use foldhash::HashMap;

/// This is `CGROUP_NS_INDEX`.
const CGROUP_NAMESPACE: usize = 6;

/// A `Link` is the device and the inode of a namespace.
type Link = (u64, u64);

#[derive(Default)]
pub(super) struct Cgroups {
    paths: HashMap<u64, TextId>,
    /// Each thread has the namespaces that it has entered, in order of time.
    namespaces: HashMap<i32, Vec<(u64, Link)>>,
}

impl Cgroups {
    pub fn note(&mut self, record: &Sideband, time: u64, symbolizer: &Symbolizer) {
        match *record {
            Sideband::Cgroup { id, path } => _ = self.paths.insert(id, symbolizer.intern_text(path)),
            Sideband::Namespaces { tid, links, .. } => {
                let link = links.get(2 * CGROUP_NAMESPACE).zip(links.get(2 * CGROUP_NAMESPACE + 1));
                let entered = self.namespaces.entry(tid).or_default();
                let place = entered.partition_point(|&(since, _)| since <= time);
                entered.splice(place..place, link.map(|link| (time, link)));
            }
            _ => {}
        }
    }

    pub fn path(&self, id: u64) -> Option<TextId> {
        self.paths.get(&id).copied()
    }

    pub fn namespace(&self, tid: i32, time: u64) -> Option<Link> {
        let entered = self.namespaces.get(&tid)?;
        entered[..entered.partition_point(|&(since, _)| since <= time)].last().map(|&(_, link)| link)
    }
}
