//! The objects of a recording, and which one each mapping shows.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use ferf_abi::sideband::Mmap;
use ferf_abi::{BuildId, CpuMode};
use ferf_process::Mapping;
use ferf_recording::feature::id;
use ferf_recording::{BuildIdEntry, Metadata};
use ferf_symbols::{
    Common, HeldFiles, Inode, KERNEL_NAME, KernelAnchor, Object, Source, StoredNames, Symbolizer, VDSO_NAME,
};
use foldhash::HashMap;

/// Programs of the x32 ABI have a third vDSO, which is as low as that of other 32-bit ones.
const X32_LOADER: &[u8] = b"/usr/libx32/ld-linux-x32.so.2";
/// `perf inject --aslr` puts each process's first mapping here, and so gives 64-bit programs a low vDSO too.
const REMAPPED_START: u64 = 0x20_0000;

#[derive(Default)]
pub(crate) struct Catalog {
    pub objects: Vec<Arc<Object>>,
    /// It is the kernel's number among `objects`.
    pub kernel: Option<u32>,
    pub guests: Vec<crate::guests::GuestSpace>,
    pub common: Option<Arc<Common>>,
    pub stored: StoredNames,
    /// It is true if the user has named a source for the kernel's symbols, and for its modules'. That then outranks
    /// `stored`.
    pub kernel_is_given: bool,
    pub modules_are_given: bool,
    /// Only the recorder's own session has any.
    pub held: HeldFiles,
    pub shared: crate::shared::SharedFiles,
    by_path: HashMap<Box<[u8]>, Vec<u32>>,
    /// It holds the latest build id that the recording has given for each path.
    build_ids: HashMap<Box<[u8]>, BuildId>,
    kernel_entry: Option<BuildIdEntry>,
    /// It is true if a vDSO below 4 GiB may be another than that of 32-bit x86.
    doubts_low_vdso: bool,
    /// It says how many of the recording's build ids have been taken in.
    seen: usize,
    /// It holds the numbers of forgotten objects, and the lowest that has been given out again since this was last
    /// taken.
    free: Vec<u32>,
    pub reused: Option<u32>,
}

impl Catalog {
    pub fn learn_build_ids(&mut self, metadata: &Metadata) {
        // A guest's module can have the path of one of the host's.
        for entry in
            metadata.build_ids[self.seen..].iter().filter(|entry| crate::Sides::Host.include(entry.mode))
        {
            let file_name = entry.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
            if entry.mode == CpuMode::Kernel
                && (entry.path.starts_with(b"[kernel.") || file_name.starts_with(b"vmlinux"))
            {
                self.kernel_entry = Some(entry.clone());
            }
            self.build_ids.insert(entry.path.as_slice().into(), entry.id);
            // `perf inject -b` names a build only after the file has been mapped.
            for &number in self.by_path.get(entry.path.as_slice()).into_iter().flatten() {
                let object = &self.objects[number as usize];
                let is_unidentified =
                    object.build_id.is_none() && object.stored.is_none() && object.identity.stamp.is_none();
                if is_unidentified && !matches!(object.source, Source::Vdso32 | Source::Guest(_)) {
                    let named = Object::new(object.source.clone(), &object.path, Some(entry.id));
                    self.objects[number as usize] = self.complete(named);
                }
            }
        }
        self.seen = metadata.build_ids.len();
    }

    /// Gives a new object its stored names, and shares it with other recordings if it can be.
    fn complete(&self, mut object: Object) -> Arc<Object> {
        let is_given = match object.source {
            Source::Kernel(_) => self.kernel_is_given,
            Source::Module(_) => self.modules_are_given,
            _ => false,
        };
        let stored = self.stored.find(&object.source, &object.path, object.build_id, object.identity.inode);
        if let Some(stored) = stored.filter(|_| !is_given) {
            (object.identity, object.stored) = (stored.identity, Some(stored.clone()));
        }
        match &self.common {
            Some(common) => common.share(object),
            None => Arc::new(object),
        }
    }

    pub fn intern(&mut self, source: Source, path: &[u8], build_id: Option<BuildId>) -> u32 {
        let build_id =
            build_id.or_else(|| self.build_ids.get(path).copied().filter(|_| source != Source::Vdso32));
        self.intern_as_it_is(source, path, build_id)
    }

    /// Does the same without looking for the build id that the recording gives the path.
    pub fn intern_as_it_is(&mut self, source: Source, path: &[u8], build_id: Option<BuildId>) -> u32 {
        self.number_of(&source, path, build_id, None).unwrap_or_else(|| {
            let mut object = Object::new(source, path, build_id);
            if let Source::Jit(pid) = object.source {
                object.identity.process_started =
                    self.held.maps.get(&pid).and_then(|map| map.process_started);
            }
            self.add(object)
        })
    }

    /// Returns the object of a mapped file. Those without a build id are told apart by their inodes.
    fn intern_file(&mut self, map: &Mmap) -> u32 {
        let (inode, found) = (Inode::of(map.identity), self.held.get(map));
        // The id that the recording gives for a path can be that of an earlier or a later file there.
        let of_path = || {
            let id = *self.build_ids.get(map.path)?;
            (inode.is_none() || self.stored.find(&Source::File, map.path, None, inode).is_none())
                .then_some(id)
        };
        let build_id = map.build_id().or_else(|| found.map_or_else(of_path, |found| found.build_id));
        let inode = inode.filter(|_| build_id.is_none());
        if let Some(number) = self.number_of(&Source::File, map.path, build_id, inode) {
            return number;
        }
        let mut object = Object::new(Source::File, map.path, build_id);
        object.identity.inode = inode;
        object.identity.stamp = found.filter(|_| build_id.is_none()).map(|found| found.stamp);
        object.held = found.and_then(|found| found.file.clone());
        self.add(object)
    }

    fn number_of(
        &self,
        source: &Source,
        path: &[u8],
        build_id: Option<BuildId>,
        inode: Option<Inode>,
    ) -> Option<u32> {
        let same = |&&number: &&u32| {
            let object = &self.objects[number as usize];
            let same_inode =
                object.identity.inode.zip(inode).is_none_or(|(known, mapped)| known.matches(mapped));
            object.source == *source && object.build_id == build_id && same_inode
        };
        self.by_path.get(path)?.iter().rev().find(same).copied()
    }

    fn add(&mut self, object: Object) -> u32 {
        let (number, path, object) = (self.free.pop(), object.path.clone(), self.complete(object));
        self.reused = self.reused.into_iter().chain(number).min();
        match number {
            Some(number) => self.objects[number as usize] = object,
            None => self.objects.push(object),
        }
        let number = number.unwrap_or(self.objects.len() as u32 - 1);
        self.by_path.entry(path).or_default().push(number);
        number
    }

    /// Drops every object but those with these numbers.
    pub fn keep_only(&mut self, numbers: impl Iterator<Item = u32>) {
        let (mut kept, blank) =
            (vec![false; self.objects.len()], Arc::new(Object::new(Source::Nameless, b"", None)));
        let of_guests = self.guests.iter().flat_map(|guest| guest.mappings()).map(|mapping| mapping.object);
        numbers.chain(self.kernel).chain(of_guests).for_each(|number| kept[number as usize] = true);
        self.by_path.retain(|_, numbers| {
            numbers.retain(|&number| kept[number as usize]);
            !numbers.is_empty()
        });
        self.free = (0..kept.len() as u32).filter(|&number| !kept[number as usize]).collect();
        self.free.iter().for_each(|&number| self.objects[number as usize] = blank.clone());
    }

    pub fn user_mapping(&mut self, map: &Mmap, metadata: &Metadata) -> Mapping {
        let fileless = map.is_fileless();
        self.doubts_low_vdso |= map.path == X32_LOADER || map.start == REMAPPED_START;
        let end = map.start.saturating_add(map.len);
        let (object, offset) = if fileless && map.is_executable() {
            (self.intern(Source::Jit(map.pid), ferf_jit::map_path(map.pid).as_bytes(), None), map.start)
        } else if fileless {
            (self.intern(Source::Nameless, map.path, None), map.start)
        } else if map.path == VDSO_NAME {
            // A 32-bit process has another vDSO than the one whose build id a 64-bit recorder stores.
            let source = match end <= 1 << 32 && usize::BITS > 32 {
                false => Source::Vdso,
                true if metadata.arch() == "x86_64" && !self.doubts_low_vdso => Source::Vdso32,
                true => Source::Nameless,
            };
            (self.intern(source, map.path, None), 0)
        } else if map.path.starts_with(b"/") {
            (self.intern_file(map), map.pgoff)
        } else {
            (self.intern(Source::Nameless, map.path, map.build_id()), map.pgoff)
        };
        self.objects[object as usize].mapped_by(map);
        Mapping { start: map.start, end, offset, object, shared: 0 }
    }

    pub fn kernel_mapping(
        &mut self,
        map: &Mmap,
        metadata: &Metadata,
        symbolizer: &Symbolizer,
    ) -> Option<Mapping> {
        let (start, end) = (map.start, map.start.saturating_add(map.len));
        let Some(symbol) = map.path.strip_prefix(KERNEL_NAME) else {
            let named = map.path.starts_with(b"/") || map.path.starts_with(b"[");
            let object = named.then(|| self.intern(Source::Module(start), map.path, map.build_id()))?;
            return Some(Mapping { start, end, offset: 0, object, shared: 0 });
        };
        let anchor = (map.pgoff != 0).then(|| KernelAnchor { symbol: symbol.into(), address: map.pgoff });
        let entry = self.kernel_entry.clone();
        let build_id = map.build_id().or(entry.as_ref().map(|entry| entry.id));
        symbolizer.set_kernel(build_id, metadata.text(id::OSRELEASE), anchor.as_ref());
        let vmlinux = symbolizer.search().vmlinux.as_ref().map(|path| path.as_os_str().as_bytes());
        let path = vmlinux.or(entry.as_ref().map(|entry| entry.path.as_slice())).unwrap_or(KERNEL_NAME);
        let object = self.intern(Source::Kernel(anchor), path, build_id);
        self.kernel = Some(object);
        // A recorder that could not see the kernel's addresses leaves both ends zero.
        Some(Mapping { start, end: if end == 0 { u64::MAX } else { end }, offset: start, object, shared: 0 })
    }
}
