//! Code from a dump in which no address is used twice, so that it can be an object.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use ferf_elf::{FileOffset, Table};

use crate::{Code, Ranges};

/// Each piece of code has the address where it was loaded for its offset, wherever it moves later. A layer equals
/// only its own clones.
#[derive(Clone)]
pub struct Layer {
    pub pid: i32,
    /// They are in order of address.
    codes: Arc<[Arc<Code>]>,
}

impl Layer {
    /// Puts each piece of code one layer above the highest earlier one that was loaded at any of its addresses.
    pub fn split<'a>(pid: i32, codes: impl IntoIterator<Item = &'a Arc<Code>>) -> Vec<Layer> {
        let (mut layers, mut heights) = (Vec::<Vec<Arc<Code>>>::new(), Ranges::<usize>::default());
        for code in codes {
            let range = code.range_at(code.loaded_at);
            let height = heights.within(range.clone()).map(|(_, below)| below + 1).max().unwrap_or(0);
            heights.insert(range, height);
            layers.resize_with(layers.len().max(height + 1), Vec::new);
            layers[height].push(code.clone());
        }
        layers.iter_mut().for_each(|layer| layer.sort_by_key(|code| code.loaded_at));
        layers.into_iter().map(|layer| Layer { pid, codes: layer.into() }).collect()
    }

    pub fn codes(&self) -> &[Arc<Code>] {
        &self.codes
    }

    /// Returns the code at `offset`, and the distance from its start.
    pub fn at(&self, offset: FileOffset) -> Option<(&Arc<Code>, u64)> {
        let code = self.codes[..self.codes.partition_point(|code| code.loaded_at <= offset.0)].last()?;
        Some((code, offset.0 - code.loaded_at)).filter(|&(_, distance)| distance < code.size.into())
    }

    pub fn table(&self) -> Table {
        crate::map::table(self.codes.iter().map(|code| (code.range_at(code.loaded_at), code.name())))
    }
}

impl PartialEq for Layer {
    fn eq(&self, other: &Layer) -> bool {
        Arc::ptr_eq(&self.codes, &other.codes)
    }
}

impl Eq for Layer {}

impl Hash for Layer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.codes.as_ptr().hash(state);
    }
}

impl fmt::Debug for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} functions of process {}", self.codes.len(), self.pid)
    }
}
