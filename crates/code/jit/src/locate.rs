//! Finding the files that a runtime wrote, in its own root directory if it is still running.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use ferf_elf::{Missing, files};
use foldhash::HashMap;
use rustix::fs::{FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::time::ClockId;

/// A `Policy` says where a runtime's files are looked for, and which are believed.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// This is the recorded machine's root directory, if it is not this one's.
    pub symfs: Option<PathBuf>,
    /// This allows files that belong to other users.
    pub trust_all: bool,
    /// A process that started after this time is not one that was recorded.
    pub recording_ended: Option<SystemTime>,
}

/// A `Locator` opens the files of recorded processes, and tells each process from another that has its pid now.
#[derive(Default)]
pub struct Locator {
    policy: Policy,
    processes: Mutex<HashMap<i32, Process>>,
}

#[derive(Default)]
struct Process {
    /// It holds addresses where it had generated code or a dump: the first, and the latest few.
    landmarks: Vec<u64>,
    /// It is a time that it did not start before.
    started: Option<SystemTime>,
    /// It holds the files that a recorder has kept open for it, by their paths.
    held: Vec<(PathBuf, Arc<File>)>,
}

/// File times and start times are both a tick coarse, and a launcher may write a map just before its exec.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

pub(crate) struct Found {
    pub file: File,
    /// It is as this process can name it.
    pub path: PathBuf,
}

/// Anyone can write to `/tmp`, so another user's file is only read on request.
pub fn is_trusted(owner: u32) -> bool {
    owner == 0 || owner == rustix::process::geteuid().as_raw()
}

/// Returns whether a map that was last written then is from before its process started, and so is another's.
pub fn predates(written: SystemTime, started: Option<SystemTime>) -> bool {
    started.is_some_and(|started| started.duration_since(written).is_ok_and(|age| age > CLOCK_SLACK))
}

impl Locator {
    pub fn new(policy: Policy) -> Locator {
        Locator { policy, processes: Mutex::default() }
    }

    fn processes(&self) -> MutexGuard<'_, HashMap<i32, Process>> {
        self.processes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that the process had anonymous executable memory, or its dump, mapped at `address`.
    pub fn saw(&self, pid: i32, address: u64) {
        const MAX: usize = 16;
        let mut processes = self.processes();
        let known = &mut processes.entry(pid).or_default().landmarks;
        if known.len() == MAX {
            known.remove(1);
        }
        known.push(address);
    }

    pub fn keep_only(&self, wanted: impl Fn(i32) -> bool) {
        self.processes().retain(|&pid, _| wanted(pid));
    }

    /// Notes that the process did not start before `time`, which rules out a map that is older.
    pub fn started_after(&self, pid: i32, time: SystemTime) {
        self.processes().entry(pid).or_default().started.get_or_insert(time);
    }

    /// Notes the file that the process had at `path`.
    pub fn hold(&self, pid: i32, path: &[u8], file: Arc<File>) {
        self.processes().entry(pid).or_default().held.push((files::path_of(path).into(), file));
    }

    /// Returns whether the process wrote a map, readable or not.
    pub fn has_map(&self, pid: i32) -> bool {
        !matches!(self.open_map(pid, None), Err(Missing::NotFound | Missing::OtherProcess(_)))
    }

    /// Opens the process's map, unless that is seen to be another's with its pid. `started` is when the process did.
    pub(crate) fn open_map(&self, pid: i32, started: Option<SystemTime>) -> Result<Found, Missing> {
        let found = self.open(pid, |pid| crate::map_path(pid).into())?;
        let written = found.file.metadata().and_then(|status| status.modified());
        let (Ok(written), None) = (written, &self.policy.symfs) else { return Ok(found) };
        let started = started.max(self.processes().get(&pid).and_then(|process| process.started));
        let successor = || process_start(&std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?);
        let is_successors =
            (self.policy.recording_ended.filter(|&ended| ended < written)).is_some_and(|ended| {
                successor().is_some_and(|start| ended + CLOCK_SLACK < start && start <= written)
            });
        if predates(written, started) || is_successors {
            Err(Missing::OtherProcess(found.path))
        } else {
            Ok(found)
        }
    }

    /// Opens the file that `name` gives for the pid by which the process knows itself.
    pub(crate) fn open(&self, pid: i32, name: impl Fn(i32) -> PathBuf) -> Result<Found, Missing> {
        let path = name(pid);
        let is_it = |(held, _): &&(PathBuf, Arc<File>)| *held == path;
        if let Some((_, file)) =
            self.processes().get(&pid).and_then(|process| process.held.iter().rfind(is_it))
        {
            return Ok(Found {
                file: file.try_clone().map_err(|error| files::unreadable(&path, &error))?,
                path,
            });
        }
        let inside = self.policy.symfs.is_none().then(|| self.open_inside(pid, &name)).flatten();
        let found = match inside {
            Some(found) => found,
            None => {
                let path = self.policy.symfs.as_ref().map_or(path.clone(), |root| files::under(root, &path));
                Found { file: files::open(&path)?, path }
            }
        };
        let owner = found.file.metadata().map_err(|error| files::unreadable(&found.path, &error))?.uid();
        // Another user's link could choose among the files that are trusted.
        let namer = found.path.symlink_metadata().map_or(owner, |status| status.uid());
        if !(self.policy.trust_all || (is_trusted(owner) && is_trusted(namer))) {
            return Err(Missing::Untrusted(found.path));
        }
        Ok(found)
    }

    fn open_inside(&self, pid: i32, name: impl Fn(i32) -> PathBuf) -> Option<Found> {
        // What is opened through this descriptor is of one process, even if the pid passes on meanwhile.
        let process = File::open(format!("/proc/{pid}")).ok()?;
        let read = |name: &str| {
            let (file, mut text) =
                (rustix::fs::openat(&process, name, OFlags::CLOEXEC, Mode::empty()), Vec::new());
            File::from(file.ok()?).read_to_end(&mut text).ok()?;
            Some(String::from_utf8_lossy(&text).into_owned())
        };
        // File times and start times are both a tick coarse.
        let too_young = |ended: SystemTime| {
            let later = read("stat").and_then(|stat| process_start(&stat)?.duration_since(ended).ok());
            later.is_some_and(|later| later > Duration::from_millis(100))
        };
        let landmarks = self.processes().get(&pid)?.landmarks.clone();
        if self.policy.recording_ended.is_some_and(too_young) || !has_landmark(&read("maps")?, &landmarks) {
            return None;
        }
        let path = name(own_pid(&read("status")?).unwrap_or(pid));
        let root =
            rustix::fs::openat(&process, "root", OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let file = open_regular(&root, &path).ok()?;
        let is_at = |path: &Path| {
            let both = path.metadata().ok().zip(file.metadata().ok());
            both.is_some_and(|(a, b)| (a.dev(), a.ino()) == (b.dev(), b.ino()))
        };
        let path =
            if is_at(&path) { path } else { files::under(Path::new(&format!("/proc/{pid}/root")), &path) };
        Some(Found { file, path })
    }
}

/// Opens a regular file as a process with this `root` would, so that its links cannot lead outside.
fn open_regular(root: &OwnedFd, path: &Path) -> io::Result<File> {
    let open = |flags| {
        let flags = flags | OFlags::CLOEXEC;
        match rustix::fs::openat2(root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT) {
            // Before Linux 5.6, or under a seccomp filter that old.
            Err(Errno::NOSYS | Errno::PERM) => rustix::fs::openat(
                root,
                files::under(Path::new(""), path),
                flags | OFlags::NOFOLLOW,
                Mode::empty(),
            ),
            opened => opened,
        }
    };
    let handle = open(OFlags::PATH)?;
    if FileType::from_raw_mode(rustix::fs::fstat(&handle)?.st_mode) != FileType::RegularFile
        || rustix::fs::fstatfs(&handle).is_ok_and(|system| files::is_kernels(&system))
    {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok(open(OFlags::NONBLOCK)?.into())
}

/// Returns the pid that the process with this `/proc/PID/status` has in its own namespace.
pub fn own_pid(status: &str) -> Option<i32> {
    status.lines().find_map(|line| line.strip_prefix("NSpid:"))?.split_whitespace().last()?.parse().ok()
}

/// Returns when the process with this `/proc/PID/stat` started.
pub fn process_start(stat: &str) -> Option<SystemTime> {
    let ticks: u64 = stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()?;
    let since_boot =
        Duration::from_millis(ticks.checked_mul(1000)? / rustix::param::clock_ticks_per_second());
    let uptime = Duration::try_from(rustix::time::clock_gettime(ClockId::Boottime)).ok()?;
    SystemTime::now().checked_sub(uptime.checked_sub(since_boot)?)
}

/// Returns whether `/proc/PID/maps` has generated code or a dump at one of the addresses. They are chosen at random for
/// each process, so another one is most unlikely to.
fn has_landmark(maps: &str, landmarks: &[u64]) -> bool {
    let holds = |line: &str| {
        let mut fields = line.split_whitespace();
        let ((start, end), rights, inode) = (fields.next()?.split_once('-')?, fields.next()?, fields.nth(2)?);
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        let fileless = inode == "0" || line.ends_with(" (deleted)") || crate::is_dump(line.as_bytes());
        Some(rights.contains('x') && fileless && landmarks.iter().any(|address| range.contains(address)))
    };
    maps.lines().any(|line| holds(line) == Some(true))
}
