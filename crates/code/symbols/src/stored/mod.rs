//! The names that a finished recording holds, so that it needs none of the files that it mapped.
//!
//! The recorder asks a [`crate::Symbolizer`] about each place that samples hit, and a [`crate::NameWriter`] keeps the
//! answers. A reader gives each object its [`StoredObject`], which is asked first. Only what that lacks, such as a source
//! line or a function that never ran, comes from the object's file.

mod content;
mod relocate;
pub(crate) mod schema;

use std::io::Read;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

pub(crate) use content::Content;
use ferf_abi::BuildId;
use ferf_elf::{Identity, Inode, Stamp};
use foldhash::HashMap;
use prost::Message;
pub use relocate::{NewAddresses, relocate_names};
pub use schema::CodeLog;
use schema::{Kind, Symbols};

use crate::Source;

/// This is the most that the names of one recording may unpack to: in all, and for each stored byte. Real ones take 4
/// to 10.
const LARGEST: u64 = 256 << 20;
const LARGEST_RATIO: u64 = 256;

#[derive(Default)]
pub struct StoredNames {
    by_path: HashMap<Box<[u8]>, Vec<Arc<StoredObject>>>,
    pub code_logs: Vec<CodeLog>,
}

/// A `Build` holds what objects with the same names have in common, besides their path.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Build {
    pub kind: Kind,
    pub id: Option<BuildId>,
    pub anchor: u64,
}

impl Build {
    /// It also returns the path that the object's names are stored under.
    pub fn of<'a>(source: &Source, path: &'a [u8], id: Option<BuildId>) -> Option<(Build, &'a [u8])> {
        let (kind, anchor) = match source {
            Source::File => (Kind::File, 0),
            Source::Vdso => (Kind::Vdso, 0),
            Source::Vdso32 => (Kind::Vdso32, 0),
            Source::Kernel(anchor) => (Kind::Kernel, anchor.as_ref()?.address),
            Source::Module(_) => (Kind::Module, 0),
            Source::Jit(_) => (Kind::JitMap, 0),
            Source::JitDump(_) | Source::Guest(_) | Source::Generated | Source::Nameless => return None,
        };
        Some((Build { kind, id, anchor }, if kind == Kind::Kernel { b"" } else { path }))
    }
}

pub struct StoredObject {
    pub(crate) build: Build,
    pub identity: Identity,
    pub(crate) symbols: Symbols,
    /// It is true if the recorder could read the file. Otherwise only the identity is known.
    pub(crate) has_names: bool,
    /// It holds the content that each recording of this build has brought, until it is decoded.
    encoded: Mutex<Option<Vec<Vec<u8>>>>,
    content: OnceLock<Content>,
}

impl StoredObject {
    fn new(stored: schema::Object) -> Option<StoredObject> {
        let inode = stored.inode.map(|schema::Inode { major, minor, number, generation }| Inode {
            device: (major, minor),
            number,
            generation,
        });
        let identity = Identity {
            inode,
            stamp: stored.stamp.map(|schema::Stamp { size, modified }| Stamp { size, modified }),
            process_started: stored
                .process_started
                .map(|ns| SystemTime::UNIX_EPOCH + Duration::from_nanos(ns)),
        };
        let (kind, id) = (Kind::try_from(stored.kind).ok()?, BuildId::new(&stored.build_id));
        Some(StoredObject {
            build: Build { kind, id, anchor: stored.anchor },
            identity,
            symbols: Symbols::try_from(stored.symbols).unwrap_or_default(),
            has_names: stored.content.is_some(),
            encoded: Mutex::new(Some(Vec::from_iter(stored.content))),
            content: OnceLock::new(),
        })
    }

    pub(crate) fn content(&self) -> &Content {
        self.content.get_or_init(|| {
            let parts = self.encoded.lock().unwrap_or_else(PoisonError::into_inner).take();
            Content::decode(&parts.unwrap_or_default())
        })
    }

    /// Returns whether anything has asked for the content.
    pub(crate) fn is_used(&self) -> bool {
        self.content.get().is_some()
    }

    /// Takes over the names that another recording has for the same build, unless its own are in use already.
    pub(crate) fn absorb(&self, other: &StoredObject) -> bool {
        let mut own = self.encoded.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(parts) = own.as_mut().filter(|_| self.symbols == other.symbols) else { return false };
        parts.extend(
            other.encoded.lock().unwrap_or_else(PoisonError::into_inner).take().into_iter().flatten(),
        );
        true
    }
}

fn unpack(packed: &[u8]) -> Option<schema::Names> {
    let mut bytes = Vec::new();
    let limit = LARGEST.min(LARGEST_RATIO * packed.len() as u64);
    let size = zstd::Decoder::with_buffer(packed).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    if size as u64 == limit {
        return None;
    }
    schema::Names::decode(bytes.as_slice()).ok()
}

impl StoredNames {
    /// Reads what [`NameWriter::finish`] has made. It returns `None` if that is damaged.
    pub fn decode(packed: &[u8]) -> Option<StoredNames> {
        let schema::Names { objects, code_logs } = unpack(packed)?;
        let mut names = StoredNames { code_logs, ..StoredNames::default() };
        for mut object in objects {
            let path = std::mem::take(&mut object.path);
            // An object of a kind that a later version has added is passed over.
            names.by_path.entry(path.into()).or_default().extend(StoredObject::new(object).map(Arc::new));
        }
        Some(names)
    }

    /// `inode` tells apart files that have one path and no build id.
    pub fn find(
        &self,
        source: &Source,
        path: &[u8],
        build_id: Option<BuildId>,
        inode: Option<Inode>,
    ) -> Option<&Arc<StoredObject>> {
        let (build, path) = Build::of(source, path, build_id)?;
        let same_inode = |stored: &StoredObject| match (stored.identity.inode, inode) {
            (Some(stored), Some(mapped)) => stored.matches(mapped),
            (stored, mapped) => stored == mapped,
        };
        self.by_path.get(path)?.iter().find(|stored| stored.build == build && same_inode(stored))
    }

    pub(crate) fn objects_mut(&mut self) -> impl Iterator<Item = (&[u8], &mut Arc<StoredObject>)> {
        self.by_path
            .iter_mut()
            .flat_map(|(path, objects)| objects.iter_mut().map(move |object| (&**path, object)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Object, Search, Symbolizer};
    use ferf_elf::FileOffset;

    /// Returns the names at two offsets, if the message has an object for `/app`.
    fn names_in(message: &[u8]) -> Option<[Option<Vec<u8>>; 2]> {
        let stored = StoredNames::decode(&zstd::encode_all(message, 1).unwrap())?;
        let (symbolizer, mut object) =
            (Symbolizer::new(Search::default()), Object::new(Source::File, b"/app", None));
        object.stored = Some(stored.find(&Source::File, b"/app", None, None)?.clone());
        Some([0x100, 0x110].map(FileOffset).map(|offset| {
            let _ =
                (symbolizer.scopes(&object, offset, false), symbolizer.follows_last_call(&object, offset));
            Some(symbolizer.name(&object, symbolizer.find(&object, offset)?.0).into_owned())
        }))
    }

    /// The bytes are written out, because every later version must read them.
    const MESSAGE: &[u8] = b"\x0a\x2a\x12\x04/app\x4a\x22\
        \x0a\x0e\x08\x80\x02\x10\x40\x1a\x05outer\x28\x01\x0a\x10\x08\x90\x02\x10\x08\x1a\x09_Z5innerv";

    #[test]
    fn names_are_found_and_no_changed_byte_makes_a_lookup_panic() {
        assert_eq!(names_in(MESSAGE), Some([Some(b"outer".to_vec()), Some(b"inner".to_vec())]));
        for (at, byte) in (0..MESSAGE.len()).flat_map(|at| [0, 1, 0x7f, 0xff].map(|byte| (at, byte))) {
            let mut changed = MESSAGE.to_vec();
            changed[at] = byte;
            names_in(&changed);
        }
    }

    #[test]
    fn names_that_unpack_to_far_more_than_real_ones_are_refused() {
        assert!(
            StoredNames::decode(&zstd::encode_all(&b"\x0a\x00".repeat(1 << 20)[..], 1).unwrap()).is_none()
        );
    }
}
