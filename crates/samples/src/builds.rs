//! The builds that a recording names.

use ferf_abi::attr::flag;
use ferf_abi::{BuildId, CpuMode};
use ferf_recording::feature::id;
use ferf_recording::{Error, Metadata, Recording};
use ferf_symbols::{Object, Source};
use foldhash::{HashMap, HashSet};

use crate::Session;

/// A file, or something like `[vdso]`, as it was during a recording.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Build {
    pub id: Option<BuildId>,
    pub path: Vec<u8>,
}

impl Build {
    fn of(object: &Object) -> Build {
        Build { id: object.build_id, path: object.path.to_vec() }
    }

    /// All of a recording's builds, if its header lists them and no mapping can bring another.
    pub fn all_in_header(recording: &Recording) -> Option<Vec<Build>> {
        let in_mappings = recording.metadata.events.iter().any(|event| event.attr.has(flag::BUILD_ID));
        Some(listed(&recording.metadata))
            .filter(|builds| recording.layout.is_some() && !in_mappings && !builds.is_empty())
    }
}

fn distinct(builds: impl Iterator<Item = Build>) -> Vec<Build> {
    let mut seen = HashSet::default();
    builds.filter(|build| seen.insert(build.clone())).collect()
}

/// Those of the header and of build-id records, a guest's last.
fn listed(metadata: &Metadata) -> Vec<Build> {
    let mut entries: Vec<_> = metadata.build_ids.iter().collect();
    entries.sort_by_key(|entry| matches!(entry.mode, CpuMode::GuestKernel | CpuMode::GuestUser));
    distinct(entries.into_iter().map(|entry| Build { id: Some(entry.id), path: entry.path.clone() }))
}

impl Session {
    /// Every build that has an id. Finishes the first pass.
    pub fn builds(&mut self) -> Result<Vec<Build>, Error> {
        self.skim()?;
        let mapped = self.scene().objects().map(Build::of).filter(|build| build.id.is_some());
        Ok(distinct(listed(&self.recording().metadata).into_iter().chain(mapped)))
    }

    /// The builds that samples and call chains lie in, with or without ids. Runs the second pass.
    pub fn builds_hit(&mut self) -> Result<Vec<Build>, Error> {
        if self.is_traced() {
            return self.builds();
        }
        let (hit, scene) = (self.objects_hit()?, self.scene());
        Ok(self.in_listed_order(hit.into_iter().map(|id| scene.object(id)).collect()))
    }

    /// The builds whose files give the samples their names. Runs the second pass.
    pub fn builds_needed(&mut self) -> Result<Vec<Build>, Error> {
        if self.is_traced() {
            return self.builds();
        }
        let (hit, scene) = (self.objects_hit()?, self.scene());
        let mut objects: Vec<&Object> = hit.into_iter().map(|id| scene.object(id)).collect();
        // A module's symbols are among the kernel's.
        if objects.iter().any(|object| matches!(object.source, Source::Module(_))) {
            objects.extend(scene.objects().filter(|object| matches!(object.source, Source::Kernel(_))));
        }
        objects.retain(|object| {
            let gives_names =
                matches!(object.source, Source::File | Source::Jit(_)) && !object.has_stored_names();
            object.build_id.is_some() || gives_names
        });
        Ok(self.in_listed_order(objects))
    }

    /// Whether it holds a hardware trace, which may pass through any file.
    fn is_traced(&self) -> bool {
        self.recording().metadata.features.contains_key(&id::AUXTRACE)
    }

    /// perf's order: an unlisted kernel, those that the recording lists, and the rest as they were met.
    fn in_listed_order(&self, mut objects: Vec<&Object>) -> Vec<Build> {
        let places: HashMap<Build, usize> = listed(&self.recording().metadata).into_iter().zip(1..).collect();
        objects.sort_by_cached_key(|object| {
            let unlisted = if matches!(object.source, Source::Kernel(_)) { 0 } else { usize::MAX };
            places.get(&Build::of(object)).copied().unwrap_or(unlisted)
        });
        distinct(objects.into_iter().map(Build::of))
    }
}
