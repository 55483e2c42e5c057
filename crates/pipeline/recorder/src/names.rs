//! Giving a finished file the names of the functions that its samples hit.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use ferf_abi::attr::field;
use ferf_diagnostic::{Diagnostic, Silent};
use ferf_recording::Recording;
use ferf_samples::{Findings, Session};
use ferf_symbols::{Cache, Common, Debuginfod, HeldFiles, LiveKallsyms, Object, Search};

use crate::jit_maps::WatchedMap;

/// `Sources` holds what the recorder has found out while it wrote one file.
pub(crate) struct Sources {
    pub files: HeldFiles,
    /// These are the other files of a directory.
    pub parts: Vec<File>,
    pub maps: Vec<WatchedMap>,
    pub preloaded: Option<Arc<Common>>,
    pub cache: Option<Cache>,
    pub debuginfod_urls: Option<String>,
    pub kallsyms: Arc<LiveKallsyms>,
}

/// `Objects` holds the objects of a finished file, for the build-id cache.
#[derive(Default)]
pub struct Objects {
    pub mapped: Vec<Arc<Object>>,
    /// It holds samples, stacks and branches lie in these.
    pub hit: Vec<Arc<Object>>,
    /// It is true if perf may ask for any of them, as it unwinds copied stacks or decodes a hardware trace.
    pub are_all_needed: bool,
    /// It says what went wrong with the servers of debug files.
    pub problems: Vec<Diagnostic>,
    pub kallsyms: Arc<LiveKallsyms>,
}

/// A recorder asks no server by itself, and leaves demangling to the reader.
pub(crate) fn search(cache: Option<Cache>, common: Option<Arc<Common>>) -> Search {
    Search { cache, keep_mangled: true, common, ..Search::default() }
}

/// Reads the file as `report` would, and appends the names. The objects are of use even if that fails.
pub(crate) fn store(file: &File, path: &Path, sources: Sources) -> (Objects, io::Result<()>) {
    let Sources { mut files, parts, maps, preloaded, cache, debuginfod_urls, kallsyms } = sources;
    let debuginfod = debuginfod_urls.and_then(|urls| Debuginfod::at(&urls, Arc::new(Silent)));
    let maps: Vec<WatchedMap> = maps.into_iter().map(WatchedMap::verified).collect();
    files.maps = maps.iter().map(|map| (map.pid, map.found.clone())).collect();
    let options = ferf_samples::Options {
        search: Search { live_kallsyms: Some(kallsyms.clone()), debuginfod, ..search(cache, preloaded) },
        findings: Some(Findings { files, map_logs: maps.iter().filter_map(WatchedMap::log).collect() }),
        ..Default::default()
    };
    let mut objects = Objects { kallsyms, ..Objects::default() };
    let store = || {
        let mut recording = Recording::of_file(file.try_clone()?, path).map_err(io::Error::other)?;
        parts.iter().try_for_each(|part| recording.add_part(part, path)).map_err(io::Error::other)?;
        let mut session = Session::start(recording, options).map_err(io::Error::other)?;
        let naming = session.name_hits().map_err(io::Error::other)?;
        (objects.mapped, objects.hit) = (session.mapped_objects().to_vec(), naming.hit);
        let client = session.resolver().search().debuginfod.iter();
        objects.problems = client.flat_map(Debuginfod::problems).map(Diagnostic::from).collect();
        let metadata = session.resolver().metadata;
        objects.are_all_needed = metadata.trace.is_some()
            || metadata.events.iter().any(|event| event.attr.samples(field::STACK_USER));
        // A hardware trace can pass through any code, and is decoded from the files themselves.
        if metadata.trace.is_some() {
            return Ok(());
        }
        ferf_recording::append_names(file, &naming.names?)
    };
    let stored = store();
    (objects, stored)
}
