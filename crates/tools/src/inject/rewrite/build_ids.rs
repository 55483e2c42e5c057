//! The build ids of the copy: those of the input, and those that are added.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ferf_abi::sideband::{FileIdentity, Mmap, Sideband};
use ferf_abi::{BuildId, CpuMode, Encoder, Kind, Record};
use ferf_recording::{BuildIdEntry, Feature, Metadata};
use ferf_samples::Session;
use ferf_symbols::{KERNEL_NAME, Object, Source, VDSO_NAME};
use foldhash::HashSet;

use super::{Notice, Tell};

type Paths = HashSet<Box<[u8]>>;

/// Finds the paths of the objects that samples and their call chains lie in.
pub(crate) fn sampled_paths(session: &mut Session) -> Result<Paths, ferf_recording::Error> {
    let (hit, resolver) = (session.objects_hit()?, session.resolver());
    let path = |object: &Object| match object.source {
        Source::Kernel(_) => KERNEL_NAME.into(),
        _ => object.path.clone(),
    };
    Ok(hit.into_iter().map(|object| path(resolver.object(object))).collect())
}

#[derive(Default)]
pub(crate) struct Stamper {
    adding: bool,
    /// These are the paths to add ids for, if not all.
    wanted: Option<Paths>,
    /// It is true if the files whose ids are added belong in the cache.
    keeps: bool,
    /// The pipe form has no feature for ids, and has records instead.
    as_records: bool,
    /// It holds the paths that have an id or have been tried, including those of the input's first `seen` ids.
    settled: Paths,
    seen: usize,
    added: Vec<BuildIdEntry>,
}

impl Stamper {
    pub fn new(wanted: Option<Paths>, keeps: bool) -> Stamper {
        Stamper { adding: true, wanted, keeps, ..Stamper::default() }
    }

    /// Carries over the ids that the input has in its header.
    pub fn start(&mut self, metadata: &Metadata, as_records: bool, out: &mut Encoder) {
        self.as_records = as_records;
        metadata
            .build_ids
            .iter()
            .filter(|entry| as_records && fits(entry))
            .for_each(|entry| entry.encode(out));
    }

    /// Adds an id, unless its path has been given one.
    pub fn add(&mut self, entry: &BuildIdEntry, out: &mut Encoder) {
        if fits(entry) && self.settled.insert(entry.path.as_slice().into()) {
            if self.as_records {
                entry.encode(out);
            }
            self.added.push(entry.clone());
        }
    }

    /// If `record` is the first to map a file that is wanted, adds that file's id.
    #[inline]
    pub fn before(&mut self, record: &Record, metadata: &Metadata, out: &mut Encoder, tell: Tell) {
        if !self.adding || !matches!(record.kind, Kind::MMAP | Kind::MMAP2) {
            return;
        }
        let Ok(Sideband::Mmap(map)) = Sideband::parse(record) else { return };
        let known = &metadata.build_ids[std::mem::replace(&mut self.seen, metadata.build_ids.len())..];
        self.settled.extend(known.iter().map(|entry| entry.path.as_slice().into()));
        let path = if map.path.starts_with(KERNEL_NAME) { KERNEL_NAME } else { map.path };
        if self.settled.contains(path) || self.wanted.as_ref().is_some_and(|wanted| !wanted.contains(path)) {
            return;
        }
        let Some(id) = map.build_id().or_else(|| read(&map, path, metadata, tell)) else {
            self.settled.insert(path.into());
            return;
        };
        let entry = BuildIdEntry { mode: map.mode, id, path: path.to_vec() };
        self.add(&entry, out);
        tell(Notice::BuildId(&entry));
        let source = match path {
            KERNEL_NAME => Source::Kernel(None),
            VDSO_NAME => Source::Vdso,
            _ => Source::File,
        };
        if self.keeps {
            tell(Notice::Keep(Box::new(Object::new(source, path, Some(id)))));
        }
    }

    /// Returns the latest id of each path.
    pub fn feature(&self, metadata: &Metadata) -> Option<Feature> {
        let all = metadata.build_ids.iter().chain(&self.added).filter(|entry| fits(entry));
        let latest: BTreeMap<_, _> = all.map(|entry| ((entry.mode, &entry.path), entry)).collect();
        (!latest.is_empty()).then(|| Feature::BuildIds(latest.into_values().cloned().collect()))
    }
}

/// Returns whether a record can hold it. No real path is too long for that.
fn fits(entry: &BuildIdEntry) -> bool {
    entry.path.len() + 64 <= Encoder::LARGEST_BODY
}

/// Returns the id that this machine has for a mapping, unless that is seen to be of another build.
fn read(map: &Mmap, path: &[u8], metadata: &Metadata, tell: Tell) -> Option<BuildId> {
    let is_this_kernel = || {
        let running = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        metadata
            .text(ferf_recording::feature::id::OSRELEASE)
            .is_none_or(|recorded| recorded == running.trim_end())
    };
    match (map.mode, path) {
        (CpuMode::GuestKernel | CpuMode::GuestUser, _) => None,
        (_, KERNEL_NAME) => ferf_kallsyms::running_kernel_build_id().filter(|_| is_this_kernel()),
        (_, VDSO_NAME) => ferf_elf::running_vdso_build_id().filter(|_| is_this_kernel()),
        (_, [b'/', ..]) => {
            let file = Path::new(OsStr::from_bytes(path));
            let id = ferf_elf::build_id(file)?;
            // An overlay file system may mark its layers in the high bits.
            if let FileIdentity::Inode { inode: inode @ 1.., .. } = map.identity
                && file.metadata().ok()?.ino() as u32 != inode as u32
            {
                tell(Notice::Replaced(path));
                return None;
            }
            Some(id)
        }
        _ => None,
    }
}
