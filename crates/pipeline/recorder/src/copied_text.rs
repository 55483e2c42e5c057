//! Code that a process has copied from its file onto anonymous memory at the same address, to run it from huge pages.
//!
//! The kernel reports that like a JIT's memory. The bytes tell the two apart, and the recorder then maps the file again.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

use ferf_abi::CpuMode;
use ferf_abi::sideband::Mmap;
use foldhash::HashMap;

use crate::mapped::{MappedFiles, is_code_file};

/// A `Text` is a mapping that owns its path.
#[derive(Clone)]
pub(crate) struct Text {
    map: Mmap<'static>,
    path: Arc<[u8]>,
}

impl Text {
    pub fn mapping(&self) -> Mmap<'_> {
        Mmap { path: &self.path, ..self.map }
    }
}

pub(crate) fn is_anonymous_code(map: &Mmap) -> bool {
    map.mode == CpuMode::User && map.is_executable() && map.is_fileless()
}

/// Returns whether the process's memory starts with what this mapping would show there.
pub(crate) fn is_copy(map: &Mmap, files: &MappedFiles) -> bool {
    let size = map.len.min(4096) as usize;
    let read = |file: &File, offset| {
        let mut bytes = vec![0; size];
        file.read_at(&mut bytes, offset).ok().filter(|_| bytes.iter().any(|&byte| byte != 0)).map(|_| bytes)
    };
    let same = || {
        Some(
            read(&File::open(format!("/proc/{}/mem", map.tid)).ok()?, map.start)?
                == read(&*files.open(map)?, map.pgoff)?,
        )
    };
    same() == Some(true)
}

/// Its clones share what they know, so the thread that first sees a mapping compares the bytes.
#[derive(Clone, Default)]
pub(crate) struct CopiedText(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    /// It holds the files that processes have mapped as code, by pid and address.
    texts: BTreeMap<(i32, u64), Text>,
    /// It says how many of those there may be before the ones of processes that have exited are dropped.
    max_texts: usize,
    /// The key is the pid, the address and the length of the anonymous mapping.
    copies: HashMap<(i32, u64, u64), Text>,
}

impl CopiedText {
    /// Returns the file that a process has mapped as code at an address, if its own records have said so.
    pub fn text_at(&self, pid: i32, address: u64) -> Option<Text> {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (_, text) = known.texts.range((pid, 0)..=(pid, address)).next_back()?;
        (address - text.map.start < text.map.len).then(|| text.clone())
    }

    /// Takes in any mapping. For an anonymous one that holds a file's code, it returns a mapping of that.
    pub fn note(&self, map: &Mmap, files: &MappedFiles) -> Option<Text> {
        let Known { texts, max_texts, copies } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if is_code_file(map) {
            if texts.len() > (*max_texts).max(1 << 14) {
                let mut running = HashMap::default();
                texts.retain(|&(pid, _), _| {
                    *running.entry(pid).or_insert_with(|| ferf_capture::is_running(pid))
                });
                *max_texts = 2 * texts.len();
            }
            // A piece of a mapping that is known, as this module makes them, must not hide the whole.
            let text = Text { map: Mmap { path: &[], ..*map }, path: map.path.into() };
            let known = texts.entry((map.pid, map.start)).or_insert_with(|| text.clone());
            if known.path != text.path || known.map.len < map.len {
                *known = text;
            }
        }
        let (key, end) = ((map.pid, map.start, map.len), map.start.saturating_add(map.len));
        if !is_anonymous_code(map) {
            return None;
        }
        if let Some(known) = copies.get(&key) {
            return Some(known.clone());
        }
        let covered = |text: &Text| {
            let (start, end) =
                (text.map.start.max(map.start), text.map.start.saturating_add(text.map.len).min(end));
            let pgoff = text.map.pgoff.wrapping_add(start - text.map.start);
            (start < end).then(|| Text {
                map: Mmap { tid: map.tid, start, len: end - start, pgoff, ..text.map },
                ..text.clone()
            })
        };
        let nearest = texts.range((map.pid, 0)..(map.pid, end)).rev().take(4);
        let copy =
            nearest.filter_map(|(_, text)| covered(text)).find(|text| is_copy(&text.mapping(), files))?;
        Some(copies.entry(key).or_insert(copy).clone())
    }
}
