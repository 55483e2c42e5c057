//! Files from the debuginfod servers that `DEBUGINFOD_URLS` names, as debuginfod-client-config(7) describes a client.
//!
//! The caller asks [`Debuginfod::fetch`] for a build, from any thread, and checks the file that it gets. The cache is
//! the one that gdb and elfutils use. A server that fails is soon left alone, and [`Debuginfod::problems`] says why.

#![forbid(unsafe_code)]

mod cache;
mod problem;
mod settings;
mod transfer;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use cache::{Cached, ClientCache};
use ferf_abi::BuildId;
use ferf_diagnostic::Sink;
pub use problem::DebuginfodProblem;
use settings::Settings;
use transfer::Failure;
pub use transfer::http_agent;

/// A server that has failed on this many files in a row is not asked again.
const MAX_FAILED_FILES: u32 = 3;

#[derive(Debug)]
struct Server {
    url: String,
    /// It is true if the server comes after `ima:enforcing`.
    needs_signatures: bool,
    /// It says how many files the server has failed on since it last answered.
    failed_files: AtomicU32,
}

pub struct Debuginfod {
    /// It takes the lines that `DEBUGINFOD_VERBOSE` and `DEBUGINFOD_PROGRESS` ask for.
    sink: Arc<dyn Sink + Send>,
    servers: Vec<Server>,
    settings: Settings,
    cache: ClientCache,
    /// Both are made for the first request, which most runs never send.
    agent: OnceLock<ureq::Agent>,
    headers: OnceLock<ureq::http::HeaderMap>,
    problems: Mutex<Vec<DebuginfodProblem>>,
}

impl Debuginfod {
    /// Returns `None` unless the environment names a server.
    pub fn of_user(sink: Arc<dyn Sink + Send>) -> Option<Debuginfod> {
        Debuginfod::at(&std::env::var("DEBUGINFOD_URLS").ok()?, sink)
    }

    /// `urls` take the place of `DEBUGINFOD_URLS`. Returns `None` unless they name a server.
    pub fn at(urls: &str, sink: Arc<dyn Sink + Send>) -> Option<Debuginfod> {
        let servers = settings::servers(urls);
        Some(Debuginfod {
            sink,
            servers: Some(servers).filter(|servers| !servers.is_empty())?,
            settings: Settings::of_user(),
            cache: ClientCache::of_user()?,
            agent: OnceLock::new(),
            headers: OnceLock::new(),
            problems: Mutex::default(),
        })
    }

    /// Returns what has kept files from being fetched so far, each once.
    pub fn problems(&self) -> Vec<DebuginfodProblem> {
        self.problems.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn note(&self, problem: DebuginfodProblem) {
        let mut problems = self.problems.lock().unwrap_or_else(PoisonError::into_inner);
        if !problems.contains(&problem) {
            problems.push(problem);
        }
    }

    fn say(&self, line: String) {
        <dyn Sink>::say(&*self.sink, line);
    }

    fn log(&self, line: std::fmt::Arguments) {
        if self.settings.verbose {
            self.say(format!("debuginfod: {line}"));
        }
    }

    /// `artifact` is `debuginfo` or `executable`. The caller checks the build id.
    pub fn fetch(&self, id: BuildId, artifact: &str) -> Option<PathBuf> {
        let path = self.cache.path(id, artifact);
        match self.cache.look_up(&path) {
            Cached::Present => {
                self.log(format_args!("{} is in the cache", path.display()));
                return Some(path);
            }
            Cached::Absent => {
                self.log(format_args!("no server had {id}/{artifact} a short while ago"));
                return None;
            }
            Cached::Unknown => {}
        }
        let (mut waiting, mut lacking): (Vec<&Server>, usize) = (self.servers.iter().collect(), 0);
        // Every server has its first turn before one that failed has its second.
        for attempt in 0..=self.settings.retries {
            waiting.retain(|server| server.failed_files.load(Relaxed) < MAX_FAILED_FILES);
            if waiting.is_empty() {
                break;
            }
            std::thread::sleep(Duration::from_millis(100) * attempt.min(10));
            for server in std::mem::take(&mut waiting) {
                match self.ask(server, &format!("buildid/{id}/{artifact}"), &path) {
                    Ok(()) => {
                        server.failed_files.store(0, Relaxed);
                        return Some(path);
                    }
                    Err(Failure::NotFound) => {
                        server.failed_files.store(0, Relaxed);
                        lacking += 1;
                    }
                    Err(failure) if failure.may_pass() && attempt < self.settings.retries => {
                        waiting.push(server)
                    }
                    Err(failure) => self.give_up(server, failure),
                }
            }
        }
        // A limit or a fault of today must not hide the file from the next run, or from gdb.
        if lacking == self.servers.len() {
            self.cache.note_absent(&path);
        }
        None
    }

    fn ask(&self, server: &Server, request: &str, path: &Path) -> Result<(), Failure> {
        if server.needs_signatures {
            return Err(Failure::Unverifiable);
        }
        let url = format!("{}/{request}", server.url);
        self.log(format_args!("asking for {url}"));
        let outcome = self.download(&url, path);
        match &outcome {
            Ok(()) => self.log(format_args!("{url} is now {}", path.display())),
            Err(failure) => self.log(format_args!("{url}: {failure}")),
        }
        outcome
    }

    fn give_up(&self, Server { url, failed_files, .. }: &Server, failure: Failure) {
        match failure {
            // Waiting as long again for each file would hold a report for hours.
            Failure::Unreachable(_) | Failure::Silent => failed_files.store(MAX_FAILED_FILES, Relaxed),
            Failure::Status(_) | Failure::Broken(_) => _ = failed_files.fetch_add(1, Relaxed),
            _ => {}
        }
        let (server, settings) = (url.clone(), &self.settings);
        let seconds = |limit: Option<Duration>| limit.unwrap_or_default().as_secs();
        self.note(match failure {
            Failure::Status(status @ (401 | 403)) => DebuginfodProblem::Denied { server, status },
            Failure::Silent => DebuginfodProblem::Silent { server, seconds: seconds(settings.timeout) },
            Failure::TooSlow => DebuginfodProblem::TooSlow { server, seconds: seconds(settings.max_time) },
            Failure::TooLarge => {
                DebuginfodProblem::TooLarge { server, bytes: settings.max_size.unwrap_or(0) }
            }
            Failure::Unverifiable => DebuginfodProblem::Unverifiable { server },
            Failure::Cache(error) => {
                DebuginfodProblem::Cache { path: self.cache.root.clone(), why: error.kind().to_string() }
            }
            other => DebuginfodProblem::Server { server, why: other.to_string() },
        });
    }
}
