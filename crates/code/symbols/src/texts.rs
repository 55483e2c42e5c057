//! The names that debug information gives, each kept once.

use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;

/// A `TextId` is an inlined function's name, or a `file:line`. Equal texts have equal ids, whichever object they are
/// from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TextId(pub u32);

#[derive(Default)]
pub(crate) struct Texts(RwLock<Known>);

#[derive(Default)]
struct Known {
    all: Vec<Arc<[u8]>>,
    ids: HashMap<Arc<[u8]>, TextId>,
}

impl Texts {
    pub fn intern(&self, text: &[u8]) -> TextId {
        if let Some(&id) = self.0.read().unwrap_or_else(PoisonError::into_inner).ids.get(text) {
            return id;
        }
        let Known { all, ids } = &mut *self.0.write().unwrap_or_else(PoisonError::into_inner);
        ids.get(text).copied().unwrap_or_else(|| {
            all.push(text.into());
            *ids.entry(all[all.len() - 1].clone()).or_insert(TextId(all.len() as u32 - 1))
        })
    }

    /// Returns `file:line`, with the file's directories only if `full_path`.
    pub fn intern_line(&self, path: &[u8], number: u32, full_path: bool) -> TextId {
        let file = if full_path { path } else { ferf_elf::files::file_name(path) };
        self.intern(&[file, format!(":{number}").as_bytes()].concat())
    }

    pub fn get(&self, id: TextId) -> Arc<[u8]> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).all[id.0 as usize].clone()
    }
}
