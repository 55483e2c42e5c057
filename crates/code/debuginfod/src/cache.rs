//! The cache that ferf shares with gdb and elfutils: a directory for each build id, and three control files.

use std::fs::{self, File, FileTimes};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use ferf_abi::BuildId;

use crate::settings::path_in;

const CLEAN_INTERVAL: &str = "cache_clean_interval_s";

#[derive(Debug)]
pub(crate) struct ClientCache {
    pub root: PathBuf,
    /// It says how long "not found" is remembered. It is read at the first lookup, which also cleans the cache.
    miss_life: OnceLock<Duration>,
}

pub(crate) enum Cached {
    Present,
    /// No server had it a short while ago.
    Absent,
    Unknown,
}

/// Returns whether at least `age` has passed since `time`.
fn is_older(time: io::Result<SystemTime>, age: Duration) -> bool {
    time.is_ok_and(|time| time.elapsed().unwrap_or_default() >= age)
}

impl ClientCache {
    pub fn of_user() -> Option<ClientCache> {
        let in_home = |name| std::env::home_dir().map(|home| home.join(name));
        let root = path_in("DEBUGINFOD_CACHE_PATH")
            .or_else(|| in_home(".debuginfod_client_cache").filter(|old| old.is_dir()))
            .or_else(|| {
                Some(path_in("XDG_CACHE_HOME").or_else(|| in_home(".cache"))?.join("debuginfod_client"))
            })?;
        Some(ClientCache { root, miss_life: OnceLock::new() })
    }

    pub fn path(&self, id: BuildId, artifact: &str) -> PathBuf {
        self.root.join(id.to_string()).join(artifact)
    }

    pub fn look_up(&self, path: &Path) -> Cached {
        let miss_life = *self.miss_life.get_or_init(|| {
            let _ = fs::create_dir_all(&self.root);
            self.clean_if_due();
            self.control("cache_miss_s", 600)
        });
        match path.metadata() {
            Ok(status) if status.len() > 0 => {
                // Cleaning goes by this time, which most mounts do not keep up by themselves.
                let used = FileTimes::new().set_accessed(SystemTime::now());
                let _ = ferf_elf::files::open(path).map(|file| file.set_times(used));
                Cached::Present
            }
            Ok(status) if !is_older(status.modified(), miss_life) => Cached::Absent,
            _ => Cached::Unknown,
        }
    }

    /// An empty file stands for "not found". It never takes the place of one that another client has just fetched.
    pub fn note_absent(&self, path: &Path) {
        if path.metadata().is_ok_and(|status| status.len() == 0) {
            let _ = fs::remove_file(path);
        }
        let _ = path.parent().map(fs::create_dir_all);
        let _ = File::create_new(path);
    }

    /// Returns the seconds in a control file, which is created with the default if it is missing.
    fn control(&self, name: &str, default: u64) -> Duration {
        let path = self.root.join(name);
        let _ = File::create_new(&path).and_then(|mut file| writeln!(file, "{default}"));
        let text = ferf_elf::files::open(&path).ok().and_then(|file| io::read_to_string(file).ok());
        Duration::from_secs(text.and_then(|text| text.trim().parse().ok()).unwrap_or(default))
    }

    /// The time of the interval's own file is that of the last cleaning, by any client.
    fn clean_if_due(&self) {
        let (interval, max_age) =
            (self.control(CLEAN_INTERVAL, 86_400), self.control("max_unused_age_s", 604_800));
        let Ok(stamp) = ferf_elf::files::open(&self.root.join(CLEAN_INTERVAL)) else { return };
        if !is_older(stamp.metadata().and_then(|status| status.modified()), interval) {
            return;
        }
        let _ = stamp.set_modified(SystemTime::now());
        let entries = |directory: &Path| fs::read_dir(directory).into_iter().flatten().flatten();
        // The user can name any directory as the cache, so only what a client has put there is removed.
        for build in entries(&self.root) {
            let is_id =
                build.file_name().to_str().is_some_and(|name| name.len() >= 16 && hex::decode(name).is_ok());
            if !is_id || !build.file_type().is_ok_and(|kind| kind.is_dir()) {
                continue;
            }
            for file in entries(&build.path()) {
                let name = file.file_name();
                let is_fetched = ["debuginfo", "executable", "source", "section", "hdr"]
                    .iter()
                    .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()));
                if is_fetched && is_older(file.metadata().and_then(|status| status.accessed()), max_age) {
                    let _ = fs::remove_file(file.path());
                }
            }
            let _ = fs::remove_dir(build.path());
        }
    }
}
