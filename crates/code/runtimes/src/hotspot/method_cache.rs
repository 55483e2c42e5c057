//! The methods that have been read, and the samples that each is certain to be right for.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::bytes::Fields;
use super::epoch::Epoch;
use super::layout::Layout;
use super::methods::{Method, class_name};
use crate::{Memory, Sample};

struct Known {
    method: Method,
    /// It is [`Epoch::since`] as of its first reading. An earlier sample may have had another method at its address.
    since: Option<Instant>,
    /// It is true if its class is never unloaded, so that it outlasts its epoch.
    is_permanent: bool,
    read: Instant,
}

pub(super) struct Methods {
    pub epoch: Epoch,
    known: HashMap<u64, Known>,
    /// This says for each `ClassLoaderData` whether it is permanent, as of the epoch that started at `loaders_since`.
    loaders: HashMap<u64, bool>,
    loaders_since: Option<Instant>,
}

impl Methods {
    /// An agent can redefine even a permanent class, so its methods are read again after this time and in each epoch.
    const LIFETIME: Duration = Duration::from_millis(100);
    const MAX_KNOWN: usize = 1 << 16;

    pub fn new(epoch: Epoch) -> Methods {
        Methods { epoch, known: HashMap::default(), loaders: HashMap::default(), loaders_since: None }
    }

    /// Returns the method that was at an address at the sample's moment, unless that is in doubt.
    pub fn get(&mut self, layout: &Layout, sample: &Sample, address: u64) -> Option<&Method> {
        let mut is_covered = self.epoch.covers(sample);
        let is_fresh = |known: &Known| {
            Some(known.read) >= self.epoch.since && sample.taken < known.read + Self::LIFETIME
        };
        if !self.known.get(&address).is_some_and(is_fresh) {
            self.read(layout, sample, address);
            is_covered = self.epoch.covers(sample);
        }
        let known = self.known.get(&address).filter(|known| known.since <= Some(sample.taken))?;
        (known.is_permanent || is_covered && known.since == self.epoch.since).then_some(&known.method)
    }

    fn read(&mut self, layout: &Layout, sample: &Sample, address: u64) {
        let method = Method::read(layout, sample, address);
        // An older sample can lead to a class that has been unloaded. The freed memory of its loader can look like any other.
        let loader = method.as_ref().and_then(|method| method.loader).filter(|_| self.epoch.covers(sample));
        let is_permanent = loader.is_some_and(|loader| self.is_permanent(layout, sample.memory, loader));
        // What is known of permanent classes stays true once the process has exited.
        if self.epoch.observe(sample.memory).is_none() {
            return;
        }
        let earlier = self.known.remove(&address);
        let Some(method) = method else { return };
        let (since, is_permanent) = match earlier {
            Some(same) if same.is_permanent && same.method == method => (same.since, true),
            _ if self.epoch.covers(sample) => (self.epoch.since, is_permanent),
            _ => return,
        };
        if self.known.len() >= Self::MAX_KNOWN {
            self.known.clear();
        }
        self.known.insert(address, Known { method, since, is_permanent, read: Instant::now() });
    }

    fn is_permanent(&mut self, layout: &Layout, memory: &dyn Memory, loader: u64) -> bool {
        if std::mem::replace(&mut self.loaders_since, self.epoch.since) != self.epoch.since {
            self.loaders.clear();
        }
        *self.loaders.entry(loader).or_insert_with(|| is_built_in(layout, memory, loader) == Some(true))
    }
}

/// Returns whether a `ClassLoaderData` is that of one of the three loaders that last as long as the JVM.
fn is_built_in(layout: &Layout, memory: &dyn Memory, loader: u64) -> Option<bool> {
    const CLASSES: [&str; 2] = [
        "jdk/internal/loader/ClassLoaders$AppClassLoader",
        "jdk/internal/loader/ClassLoaders$PlatformClassLoader",
    ];
    let bytes = memory.bytes(loader, layout.loader_bytes.into())?;
    let is_boot_loader = Fields(&bytes).u64(layout.loader_object)? == 0;
    // The tables do not say which of its words points at the loader's class.
    let words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    let mut names = words.filter_map(|word| class_name(layout, memory, word));
    let is_for_one_class = Fields(&bytes).u8(layout.loader_is_for_one_class)? != 0;
    Some(!is_for_one_class && (is_boot_loader || names.any(|name| CLASSES.contains(&name.as_str()))))
}
