//! Tables on a web server. The kernel's layout needs one that lists its directories, as git.kernel.org does.

use std::collections::BTreeSet;
use std::time::Duration;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_events::tables::Source;

const MAX_BYTES: u64 = 64 << 20;
const CONNECTING: Duration = Duration::from_secs(20);
const WHOLE_FILE: Duration = Duration::from_secs(300);

pub struct Server {
    base: String,
    agent: ureq::Agent,
}

impl Server {
    pub fn new(url: &str) -> Server {
        Server { base: url.trim_end_matches('/').to_owned(), agent: ferf_debuginfod::http_agent() }
    }
}

/// Returns the last part of each link on a page.
fn linked_names(page: &str) -> BTreeSet<&str> {
    let links = page.split("href=").skip(1).filter_map(|rest| rest.split(['"', '\'', '?']).nth(1));
    links
        .filter_map(|link| link.trim_end_matches('/').rsplit('/').next())
        .filter(|name| !name.is_empty())
        .collect()
}

impl Source for Server {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, Diagnostic> {
        let request = self.agent.get(format!("{}/{path}", self.base)).config();
        let answer =
            request.timeout_connect(Some(CONNECTING)).timeout_global(Some(WHOLE_FILE)).build().call();
        match answer.and_then(|mut answer| answer.body_mut().with_config().limit(MAX_BYTES).read_to_vec()) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(ureq::Error::StatusCode(404)) => Ok(None),
            Err(error) => Err(diagnostic!("cannot fetch {path}: {error}")),
        }
    }

    fn list(&self, path: &str) -> Result<Vec<String>, Diagnostic> {
        let page = self.read(path)?.unwrap_or_default();
        Ok(linked_names(&String::from_utf8_lossy(&page)).into_iter().map(str::to_owned).collect())
    }
}
