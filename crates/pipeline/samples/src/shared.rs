//! Memory that several processes have in common, each at an address of its own.

use ferf_abi::attr::{field, pmu};
use ferf_abi::sideband::{FileIdentity, Mmap, protection};
use ferf_recording::Metadata;
use foldhash::HashMap;

/// A `Backing` says what a page of a process is part of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backing {
    #[default]
    Unmapped,
    /// No other process sees what is written there.
    Private,
    /// An address plus `shift` is the offset in the file that has this number.
    Shared { file: u32, shift: u64 },
}

#[derive(Default)]
pub(crate) struct SharedFiles {
    /// All anonymous shared memory has one path, so the inode counts too.
    numbers: HashMap<(FileIdentity, Box<[u8]>), u32>,
    /// It holds what [`ferf_process::Mapping::shared`] counts, from 1.
    pub views: Vec<Backing>,
}

impl SharedFiles {
    /// Only a recording of memory accesses, or of tracepoints such as those of futexes, has a use for the number.
    pub fn note(&mut self, map: &Mmap, metadata: &Metadata) -> u32 {
        let weighed = field::WEIGHT | field::WEIGHT_STRUCT;
        if map.flags & protection::MAP_SHARED == 0
            || !metadata
                .events
                .iter()
                .any(|event| event.attr.samples(weighed) || event.attr.pmu == pmu::TRACEPOINT)
        {
            return 0;
        }
        // What is read from /proc has no generation.
        let identity = match map.identity {
            FileIdentity::Inode { major, minor, inode, .. } => {
                FileIdentity::Inode { major, minor, inode, generation: 0 }
            }
            other => other,
        };
        let next = self.numbers.len() as u32;
        let file = *self.numbers.entry((identity, map.path.into())).or_insert(next);
        self.views.push(Backing::Shared { file, shift: map.pgoff.wrapping_sub(map.start) });
        self.views.len() as u32
    }
}
