//! What the symbolizers of several recordings have in common.

use std::sync::{Arc, Mutex, PoisonError};

use ferf_abi::BuildId;
use foldhash::HashMap;

use crate::texts::Texts;
use crate::{Object, Source};

type Identity = (Source, Box<[u8]>, Option<BuildId>);

/// With it, a file that many recordings map is loaded once, and a [`crate::TextId`] means the same in all.
#[derive(Default)]
pub struct Common {
    pub(crate) texts: Arc<Texts>,
    objects: Mutex<HashMap<Identity, Arc<Object>>>,
}

impl Common {
    pub fn object(&self, source: Source, path: &[u8], build_id: Option<BuildId>) -> Arc<Object> {
        let new = |source| Arc::new(Object::new(source, path, build_id));
        // The symbols of anything else depend on the machine or the process that had it.
        if !matches!((&source, build_id), (Source::File, _) | (Source::Kernel(_) | Source::Vdso, Some(_))) {
            return new(source);
        }
        let mut objects = self.objects.lock().unwrap_or_else(PoisonError::into_inner);
        objects.entry((source.clone(), path.into(), build_id)).or_insert_with(|| new(source)).clone()
    }
}

impl std::fmt::Debug for Common {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Common").finish_non_exhaustive()
    }
}
