//! The builds that a recording names.

use ferf_abi::BuildId;
use ferf_abi::attr::flag;
use ferf_recording::feature::id;
use ferf_recording::{Error, Metadata, Recording};
use ferf_symbols::{Object, Source};
use foldhash::HashSet;

use crate::Session;

/// A `Build` is a file, or something like `[vdso]`, as it was during a recording.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Build {
    pub id: Option<BuildId>,
    pub path: Vec<u8>,
}

impl Build {
    fn of(object: &Object) -> Build {
        Build { id: object.build_id, path: object.path.to_vec() }
    }

    /// Returns all of a recording's builds, if its header lists them and no mapping can bring another.
    pub fn all_in_header(recording: &Recording) -> Option<Vec<Build>> {
        let in_mappings = recording.metadata.events.iter().any(|event| event.attr.has(flag::BUILD_ID));
        Some(listed(&recording.metadata))
            .filter(|builds| recording.layout.is_some() && !in_mappings && !builds.is_empty())
    }
}

/// Returns each build once, and by path as in perf.
fn distinct(builds: impl Iterator<Item = Build>) -> Vec<Build> {
    let mut seen = HashSet::default();
    let mut builds: Vec<Build> = builds.filter(|build| seen.insert(build.clone())).collect();
    builds.sort_by(|one, other| one.path.cmp(&other.path));
    builds
}

/// Returns the builds of the header and of build-id records.
fn listed(metadata: &Metadata) -> Vec<Build> {
    distinct(metadata.build_ids.iter().map(|entry| Build { id: Some(entry.id), path: entry.path.clone() }))
}

impl Session {
    /// Returns every build that has an id. Finishes the first pass.
    pub fn builds(&mut self) -> Result<Vec<Build>, Error> {
        self.skim()?;
        let mapped = self.resolver().objects().map(Build::of).filter(|build| build.id.is_some());
        Ok(distinct(listed(&self.recording().metadata).into_iter().chain(mapped)))
    }

    /// Returns the builds that samples and call chains lie in, with or without ids. Runs the second pass.
    pub fn builds_hit(&mut self) -> Result<Vec<Build>, Error> {
        if self.is_traced() {
            return self.builds();
        }
        let (hit, resolver) = (self.objects_hit()?, self.resolver());
        Ok(distinct(hit.into_iter().map(|id| Build::of(resolver.object(id)))))
    }

    /// Returns the builds whose files give the samples their names. Runs the second pass.
    pub fn builds_needed(&mut self) -> Result<Vec<Build>, Error> {
        if self.is_traced() {
            return self.builds();
        }
        let (hit, resolver) = (self.objects_hit()?, self.resolver());
        let mut objects: Vec<&Object> = hit.into_iter().map(|id| resolver.object(id)).collect();
        // A module's symbols are among the kernel's.
        if objects.iter().any(|object| matches!(object.source, Source::Module(_))) {
            objects.extend(resolver.objects().filter(|object| matches!(object.source, Source::Kernel(_))));
        }
        objects.retain(|object| {
            let gives_names =
                matches!(object.source, Source::File | Source::Jit(_)) && !object.has_stored_names();
            object.build_id.is_some() || gives_names
        });
        Ok(distinct(objects.into_iter().map(Build::of)))
    }

    /// Returns whether it holds a hardware trace, which may pass through any file.
    fn is_traced(&self) -> bool {
        self.recording().metadata.features.contains_key(&id::AUXTRACE)
    }
}
