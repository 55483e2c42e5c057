//! What the symbolizers of several recordings have in common.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use ferf_abi::BuildId;
use foldhash::HashMap;

use crate::stored::Build;
use crate::texts::Texts;
use crate::{Object, Source, StoredNames, StoredObject};

/// The last part is the address of the object's stored names, or 0.
type ObjectKey = (Source, Box<[u8]>, Option<BuildId>, usize);
type StoredKey = (Box<[u8]>, Build);

/// With it, a file that many recordings map is loaded once, and a [`crate::TextId`] means the same in all.
#[derive(Default)]
pub struct Common {
    pub(crate) texts: Arc<Texts>,
    objects: Mutex<HashMap<ObjectKey, Arc<Object>>>,
    stored: Mutex<HashMap<StoredKey, Arc<StoredObject>>>,
}

impl Common {
    /// Pools a recording's names with those that others hold of the same builds, so that they can share objects.
    pub fn pool(&self, names: &mut StoredNames) {
        let mut pooled = self.stored.lock().unwrap_or_else(PoisonError::into_inner);
        for (path, own) in names.objects_mut().filter(|(_, own)| own.build.id.is_some() && own.has_names) {
            match pooled.entry((path.into(), own.build)) {
                Entry::Occupied(known) if known.get().absorb(own) => *own = known.get().clone(),
                entry => _ = entry.insert_entry(own.clone()),
            }
        }
    }

    /// Returns `object`, or the equal one of another recording.
    pub fn share(&self, object: Object) -> Arc<Object> {
        // The symbols of anything else depend on the machine or the process that had it.
        let is_shared = match object.source {
            Source::File => object.identity.inode.is_none(),
            Source::Kernel(_) | Source::Vdso => object.build_id.is_some(),
            _ => false,
        };
        if !is_shared {
            return Arc::new(object);
        }
        let stored = object.stored.as_ref().map_or(0, |stored| Arc::as_ptr(stored).addr());
        let key = (object.source.clone(), object.path.clone(), object.build_id, stored);
        self.objects
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_insert_with(|| Arc::new(object))
            .clone()
    }
}
