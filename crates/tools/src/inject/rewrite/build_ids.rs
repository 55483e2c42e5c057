//! The build ids of the copy: those of the input, and those that are added.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ferf_abi::sideband::{FileIdentity, Mmap, Sideband, SidebandWriter};
use ferf_abi::{BuildId, CpuMode, Encoder, Kind, Record, SampleId};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_recording::{BuildIdEntry, Feature, Metadata};
use ferf_samples::Session;
use ferf_symbols::{Inode, KERNEL_NAME, Object, Source, StoredNames, VDSO_NAME};
use foldhash::{HashMap, HashSet};

use super::copy::LONGEST_PATH;
use super::used_mappings::UsedMappings;
use super::{BuildIds, KnownIds, Notice, Options, Tell, file_ids};
use crate::shared::text::shown;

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
    /// It is true if ids are added to the header.
    adding: bool,
    /// These are the paths to add ids for, if not all.
    pub wanted: Option<Paths>,
    /// It is true if ids are put into the mmap records.
    rewriting: bool,
    /// These are the mappings to keep, if not all.
    pub used: Option<UsedMappings>,
    /// It is true if the files whose ids are added belong in the cache.
    keeps: bool,
    /// The pipe form has no feature for ids, and has records instead.
    as_records: bool,
    known: KnownIds,
    has_used_known: bool,
    vmlinux: Option<PathBuf>,
    /// It tells which mapped files had no id, whatever the header says of their path.
    stored: StoredNames,
    /// It holds the latest id of each path among the input's first `seen`.
    recorded: KnownIds,
    seen: usize,
    /// It holds what has been found for each mapped file.
    found: HashMap<(Box<[u8]>, FileIdentity), Option<BuildId>>,
    /// It holds the paths that have been given an id or have been tried.
    settled: Paths,
    added: Vec<BuildIdEntry>,
}

impl Stamper {
    /// `names` are those that the input has stored.
    pub fn new(options: &Options, names: Option<&[u8]>, keeps: bool) -> Stamper {
        let rewriting = options.mmap2_ids != BuildIds::None;
        Stamper {
            adding: options.build_ids != BuildIds::None,
            rewriting,
            keeps,
            known: options.known_ids.clone(),
            vmlinux: options.vmlinux.clone(),
            stored: names.filter(|_| rewriting).and_then(StoredNames::decode).unwrap_or_default(),
            ..Stamper::default()
        }
    }

    pub fn rewrites_mappings(&self) -> bool {
        self.rewriting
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

    /// Writes `record`, with the id of the file that it maps if that is wanted.
    #[inline]
    pub fn copy(&mut self, record: &Record, metadata: &Metadata, out: &mut Encoder, tell: Tell) {
        let is_wanted = (self.adding || self.rewriting) && matches!(record.kind, Kind::MMAP | Kind::MMAP2);
        let Some(Ok(Sideband::Mmap(map))) = is_wanted.then(|| Sideband::parse(record)) else {
            out.bytes(record.bytes());
            return;
        };
        if self.used.as_ref().is_some_and(|used| !used.has(&map)) {
            return;
        }
        let new = &metadata.build_ids[std::mem::replace(&mut self.seen, metadata.build_ids.len())..];
        self.recorded.extend(new.iter().map(|entry| (entry.path.as_slice().into(), entry.id)));
        let path = if map.path.starts_with(KERNEL_NAME) { KERNEL_NAME } else { map.path };
        if self.adding {
            self.add_for(&map, path, metadata, out, tell);
        }
        // The id that is known for the vDSO is that of the one for 64-bit programs.
        let is_32_bit_vdso = path == VDSO_NAME && map.start < 1 << 32 && usize::BITS > 32;
        if self.rewriting
            && !is_32_bit_vdso
            && map.path.len() <= LONGEST_PATH
            && let Some(id) = self.id_of(&map, path, metadata, tell).filter(|_| map.build_id().is_none())
            && let Some(event) = metadata.events.get(metadata.event_of(record).unwrap_or(0))
            && let Ok(who) = SampleId::parse(record, &event.attr)
        {
            let map = Mmap { identity: FileIdentity::BuildId(Some(id)), ..map };
            return SidebandWriter { encoder: out, attr: &event.attr, who }.mmap(&map);
        }
        out.bytes(record.bytes());
    }

    /// If `map` is the first to map a file that is wanted, adds that file's id to the header.
    fn add_for(&mut self, map: &Mmap, path: &[u8], metadata: &Metadata, out: &mut Encoder, tell: Tell) {
        let is_known = self.known.contains_key(path);
        if self.settled.contains(path)
            || (self.recorded.contains_key(path) && !is_known)
            || self.wanted.as_ref().is_some_and(|wanted| !wanted.contains(path))
        {
            return;
        }
        let Some(id) = self.id_of(map, path, metadata, tell) else {
            self.settled.insert(path.into());
            return;
        };
        self.add(&BuildIdEntry { mode: map.mode, id, path: path.to_vec() }, out);
        let source = match path {
            KERNEL_NAME => Source::Kernel(None),
            VDSO_NAME => Source::Vdso,
            _ => Source::File,
        };
        // The user may have given an id because the file here is another.
        let is_given = is_known || (path == KERNEL_NAME && self.vmlinux.is_some());
        if self.keeps && !is_given {
            tell(Notice::Keep(Box::new(Object::new(source, path, Some(id)))));
        }
    }

    /// The id that the kernel has read from the mapped file comes first, then the user's, and then the header's.
    fn id_of(&mut self, map: &Mmap, path: &[u8], metadata: &Metadata, tell: Tell) -> Option<BuildId> {
        *self.found.entry((path.into(), map.identity)).or_insert_with(|| {
            let known = self.known.get(path).copied();
            self.has_used_known |= known.is_some();
            if let Some((mapped, _)) = map.build_id().zip(known).filter(|(mapped, known)| mapped != known) {
                tell(Notice::Warning(
                    diagnostic!("{} keeps the id {mapped}, which was read from the mapped file", shown(path))
                        .fix("take it out of --known-build-ids"),
                ));
            }
            let is_of_guest = matches!(map.mode, CpuMode::GuestKernel | CpuMode::GuestUser);
            let had_none = self.stored.find(&Source::File, path, None, Inode::of(map.identity)).is_some();
            let id = map.build_id().or(known).or_else(|| match self.recorded.get(path) {
                _ if is_of_guest || had_none => None,
                Some(&id) => Some(id),
                None => file_ids::read(map, path, metadata, self.vmlinux.as_deref(), tell),
            })?;
            tell(Notice::BuildId(&BuildIdEntry { mode: map.mode, id, path: path.to_vec() }));
            Some(id)
        })
    }

    pub fn finish(&self, tell: Tell) {
        if !self.known.is_empty() && !self.has_used_known {
            tell(Notice::Warning(Diagnostic::new(
                "no path in --known-build-ids is that of a file that was to get an id",
                "spell the paths as `ferf script --show-mmap-events` does",
            )));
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
