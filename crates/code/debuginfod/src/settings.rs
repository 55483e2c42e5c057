//! What the environment says about servers, limits and headers.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use ureq::http::{HeaderMap, HeaderName, HeaderValue};

use crate::{DebuginfodProblem, Server};

#[derive(Debug)]
pub(crate) struct Settings {
    /// It says how long a server may take for the start of a file, and how long it may pause after that.
    pub timeout: Option<Duration>,
    pub max_time: Option<Duration>,
    pub max_size: Option<u64>,
    pub retries: u32,
    pub headers_file: Option<PathBuf>,
    pub progress: bool,
    pub verbose: bool,
}

pub(crate) fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl Settings {
    pub fn of_user() -> Settings {
        // Zero and less mean that there is no limit.
        let limit = |variable, default: i64| {
            let stated = env::var(variable).ok().and_then(|text| text.trim().parse().ok());
            u64::try_from(stated.unwrap_or(default)).ok().filter(|&number| number > 0)
        };
        Settings {
            timeout: limit("DEBUGINFOD_TIMEOUT", 90).map(Duration::from_secs),
            max_time: limit("DEBUGINFOD_MAXTIME", 0).map(Duration::from_secs),
            max_size: limit("DEBUGINFOD_MAXSIZE", 0),
            retries: limit("DEBUGINFOD_RETRY_LIMIT", 2)
                .map_or(0, |count| count.try_into().unwrap_or(u32::MAX)),
            headers_file: path_in("DEBUGINFOD_HEADERS_FILE"),
            progress: env::var_os("DEBUGINFOD_PROGRESS").is_some(),
            verbose: env::var_os("DEBUGINFOD_VERBOSE").is_some(),
        }
    }

    /// Returns the headers of every request. A message never quotes a line, which can hold a credential.
    pub fn headers(&self, mut complain: impl FnMut(DebuginfodProblem)) -> HeaderMap {
        let mut headers = HeaderMap::new();
        // With these, a server refuses a file before it has unpacked it.
        if let Some(bytes) = self.max_size {
            headers.insert("x-debuginfod-maxsize", bytes.into());
        }
        if let Some(time) = self.max_time {
            headers.insert("x-debuginfod-maxtime", time.as_secs().into());
        }
        let Some(path) = &self.headers_file else { return headers };
        let mut complain = |why| complain(DebuginfodProblem::Headers { path: path.clone(), why });
        let text = std::fs::read_to_string(path).unwrap_or_else(|error| {
            complain(error.kind().to_string());
            String::new()
        });
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            let header = line.split_once(':').and_then(|(name, value)| {
                Some((HeaderName::try_from(name.trim()).ok()?, HeaderValue::try_from(value.trim()).ok()?))
            });
            if header.is_none_or(|(name, value)| headers.try_append(name, value).is_err()) {
                complain(format!("line {number} is not a header"));
            }
        }
        headers
    }
}

/// Returns the servers in `DEBUGINFOD_URLS`, each once. A word that starts with `ima:` sets the policy of those after
/// it.
pub(crate) fn servers(words: &str) -> Vec<Server> {
    let (mut servers, mut needs_signatures) = (Vec::<Server>::new(), false);
    for word in words.split_whitespace() {
        if let Some(policy) = word.strip_prefix("ima:") {
            needs_signatures = policy != "ignore";
            continue;
        }
        let (scheme, place) = word.split_once("://").unwrap_or(("http", word));
        let url = format!("{scheme}://{}", place.trim_end_matches('/'));
        if servers.iter().all(|known| (&known.url, known.needs_signatures) != (&url, needs_signatures)) {
            servers.push(Server { url, needs_signatures, failed_files: 0.into() });
        }
    }
    servers
}
