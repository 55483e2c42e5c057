//! Reading the debug information of sampled files while the workload runs.
//!
//! Stacks are stored with their inlined functions. Uncompressing the C library's debug information alone would
//! take as long as all the rest of finishing a recording.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use ferf_abi::BuildId;
use ferf_abi::sideband::Mmap;
use ferf_symbols::{Common, FoundFile, Object, Source, Stamp, Symbolizer};
use foldhash::HashSet;

use crate::names;

/// What is loaded stays in memory, and the first files that are sampled much are the ones that count.
const MAX_FILES: usize = 16;

#[derive(Default)]
pub(crate) struct Preloader {
    common: Arc<Common>,
    cache: Option<ferf_symbols::Cache>,
    builds: HashSet<BuildId>,
    /// Each has the state that its file had.
    objects: Vec<(Arc<Object>, Stamp)>,
    /// The thread starts with the first file.
    queue: Option<Sender<Arc<Object>>>,
}

impl Preloader {
    /// One in so many samples is looked at, so a short recording loads nothing ahead.
    pub const EVERY: u64 = 128;

    pub fn new(cache: Option<ferf_symbols::Cache>) -> Preloader {
        Preloader { cache, ..Preloader::default() }
    }

    /// Takes in a mapping that a sample lies in.
    pub fn add(&mut self, map: &Mmap, found: FoundFile) {
        let FoundFile { build_id: Some(id), file: held @ Some(_), stamp, .. } = found else { return };
        if self.objects.len() == MAX_FILES || !self.builds.insert(id) {
            return;
        }
        let mut object = Object::new(Source::File, map.path, Some(id));
        object.held = held;
        object.mapped_by(map);
        let object = self.common.share(object);
        self.objects.push((object.clone(), stamp));
        let queue = self.queue.get_or_insert_with(|| {
            let (queue, objects) = mpsc::channel::<Arc<Object>>();
            let symbolizer = Symbolizer::new(names::search(self.cache.clone(), Some(self.common.clone())));
            // Without the thread, all is loaded at the end.
            let _ = std::thread::Builder::new()
                .spawn(move || objects.iter().for_each(|object| symbolizer.prepare_inlined(&object)));
            queue
        });
        let _ = queue.send(object);
    }

    /// Returns what has been loaded, unless a file has been overwritten since, whose names are then no longer in it.
    pub fn finish(self) -> Option<Arc<Common>> {
        let is_unchanged = |(object, stamp): &(Arc<Object>, Stamp)| {
            object
                .held
                .as_ref()
                .and_then(|file| file.metadata().ok())
                .is_some_and(|status| Stamp::of(&status) == *stamp)
        };
        (!self.objects.is_empty() && self.objects.iter().all(is_unchanged)).then_some(self.common)
    }
}
