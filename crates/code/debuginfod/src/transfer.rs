//! One attempt at fetching one file, within the limits on its size and time.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use ureq::http::HeaderMap;
use ureq::tls::{RootCerts, TlsConfig};

use crate::Debuginfod;

/// A server must send this many bytes, or the whole file, within `DEBUGINFOD_TIMEOUT`.
const FIRST_BYTES: u64 = 100 << 10;
const CHUNK: usize = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("not found")]
    NotFound,
    #[error("it answered with status {0}")]
    Status(u16),
    /// No answer began.
    #[error("{0}")]
    Unreachable(String),
    /// The file began, and did not end.
    #[error("{0}")]
    Broken(String),
    #[error("too little came within DEBUGINFOD_TIMEOUT")]
    Silent,
    #[error("it takes longer than DEBUGINFOD_MAXTIME")]
    TooSlow,
    #[error("it is larger than DEBUGINFOD_MAXSIZE")]
    TooLarge,
    #[error("its signature cannot be checked")]
    Unverifiable,
    #[error("the cache cannot be written: {0}")]
    Cache(io::Error),
}

impl Failure {
    /// Returns whether another attempt can end otherwise.
    pub fn may_pass(&self) -> bool {
        matches!(self, Failure::Status(_) | Failure::Unreachable(_) | Failure::Broken(_) | Failure::Silent)
    }
}

enum Part {
    /// The answer has begun, with the file's size if that is stated.
    Start(Option<u64>),
    Data(Vec<u8>),
    End,
}

struct Request {
    url: String,
    agent: ureq::Agent,
    headers: HeaderMap,
}

/// Returns the path in what follows `file://`, with its escapes decoded.
fn local_path(place: &str) -> PathBuf {
    let path = place.strip_prefix("localhost").unwrap_or(place);
    OsString::from_vec(percent_encoding::percent_decode_str(path).collect()).into()
}

impl Request {
    fn open(self) -> Result<(Box<dyn Read>, Option<u64>), Failure> {
        if let Some(place) = self.url.strip_prefix("file://") {
            let path = local_path(place);
            // Three names follow the server's own directory: `buildid`, the id and the artifact.
            let has_root = || path.ancestors().nth(3).is_some_and(Path::is_dir);
            let file = File::open(&path).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound if has_root() => Failure::NotFound,
                io::ErrorKind::NotFound => Failure::Unreachable("there is no such directory".into()),
                kind => Failure::Broken(kind.to_string()),
            })?;
            let size = file.metadata().ok().map(|status| status.len());
            return Ok((Box::new(file), size));
        }
        let request = self
            .headers
            .iter()
            .fold(self.agent.get(&self.url), |request, (name, value)| request.header(name, value));
        let answer = request.call().map_err(|error| match error {
            ureq::Error::StatusCode(404 | 410) => Failure::NotFound,
            ureq::Error::StatusCode(406) if self.headers.contains_key("x-debuginfod-maxsize") => {
                Failure::TooLarge
            }
            ureq::Error::StatusCode(status) => Failure::Status(status),
            other => Failure::Unreachable(other.to_string()),
        })?;
        let size = answer.body().content_length();
        Ok((Box::new(answer.into_body().into_reader()), size))
    }

    /// Sends the file's parts until it ends, or until nobody takes them any more.
    fn run(self, parts: &SyncSender<Result<Part, Failure>>) -> Result<Part, Failure> {
        let (mut reader, size) = self.open()?;
        let (mut part, mut buffer) = (Part::Start(size), vec![0; CHUNK]);
        while parts.send(Ok(part)).is_ok() {
            part = match reader.read(&mut buffer) {
                Ok(0) => break,
                Ok(len) => Part::Data(buffer[..len].to_vec()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => Part::Data(Vec::new()),
                Err(error) => return Err(Failure::Broken(error.to_string())),
            };
        }
        Ok(Part::End)
    }
}

/// Makes a client that trusts the system's certificates and follows its proxy settings.
pub fn http_agent() -> ureq::Agent {
    #[allow(
        deprecated,
        reason = "it lacks only post-quantum key exchange, and the other provider takes minutes to build"
    )]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = ureq::Agent::config_builder().tls_config(tls.build());
    config.user_agent(concat!("ferf/", env!("CARGO_PKG_VERSION"))).build().into()
}

impl Debuginfod {
    /// Puts the file at `url` at `path`, whole or not at all.
    pub(crate) fn download(&self, url: &str, path: &Path) -> Result<(), Failure> {
        let settings = &self.settings;
        let request = Request {
            url: url.into(),
            agent: self.agent.get_or_init(http_agent).clone(),
            headers: self.headers.get_or_init(|| settings.headers(|problem| self.note(problem))).clone(),
        };
        // ureq can limit a whole body but not a pause in it, so another thread reads and this one keeps the time.
        let (sender, parts) = sync_channel(4);
        let reader = std::thread::Builder::new().spawn(move || _ = sender.send(request.run(&sender)));
        reader.map_err(|error| Failure::Broken(error.to_string()))?;

        let (begun, mut shown) = (Instant::now(), None::<Instant>);
        let (mut partial, mut received, mut size) = (None, 0, None);
        loop {
            let left = |limit: Option<Duration>, spent| {
                limit.map_or(Duration::MAX, |limit| limit.saturating_sub(spent))
            };
            let spent = begun.elapsed();
            let patience =
                left(settings.timeout, if received < FIRST_BYTES { spent } else { Duration::ZERO });
            // The limit on a download counts only for a file that the server has.
            let rest = left(settings.max_time.filter(|_| partial.is_some()), spent);
            let part = match parts.recv_timeout(patience.min(rest)) {
                _ if rest.is_zero() => Err(Failure::TooSlow),
                Ok(part) => part,
                Err(RecvTimeoutError::Timeout) if rest < patience => Err(Failure::TooSlow),
                Err(_) => Err(Failure::Silent),
            }?;
            let ended = matches!(part, Part::End);
            match (part, &mut partial) {
                (Part::Start(stated), _) => {
                    let directory = path.parent().unwrap_or(path);
                    let made = fs::create_dir_all(directory)
                        .and_then(|()| tempfile::NamedTempFile::with_prefix_in("debuginfo.", directory));
                    (partial, size) = (Some(made.map_err(Failure::Cache)?), stated);
                }
                (Part::Data(bytes), Some(file)) => {
                    received += bytes.len() as u64;
                    file.write_all(&bytes).map_err(Failure::Cache)?;
                }
                _ => {}
            }
            if settings.max_size.is_some_and(|max| received.max(size.unwrap_or(0)) > max) {
                return Err(Failure::TooLarge);
            }
            if settings.progress && (ended || shown.is_none_or(|at| at.elapsed() >= Duration::from_secs(1))) {
                let whole = size.map_or(String::new(), |size| format!(" of {size}"));
                self.say(format!("Downloading {url}: {received}{whole} bytes"));
                shown = Some(Instant::now());
            }
            if let Some(file) = partial.take_if(|_| ended) {
                return file.persist(path).map(drop).map_err(|failed| Failure::Cache(failed.error));
            }
        }
    }
}
