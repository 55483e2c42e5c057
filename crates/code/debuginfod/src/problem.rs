//! What can keep a file from being fetched, and the fix for each.

use std::path::PathBuf;

use ferf_diagnostic::Diagnostic;

/// A `DebuginfodProblem` says why a file that a server may have was not fetched.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DebuginfodProblem {
    #[error("the debuginfod server {server} could not be used: {why}")]
    Server { server: String, why: String },
    #[error("the debuginfod server {server} refused the request with status {status}")]
    Denied { server: String, status: u16 },
    #[error("the debuginfod server {server} sent too little in {seconds} s")]
    Silent { server: String, seconds: u64 },
    #[error(
        "the debuginfod server {server} was not asked: ferf cannot check the signatures that `ima:enforcing` requires"
    )]
    Unverifiable { server: String },
    #[error("a file on the debuginfod server {server} was not fetched: it has more than {bytes} bytes")]
    TooLarge { server: String, bytes: u64 },
    #[error("a file on the debuginfod server {server} was not fetched: it takes more than {seconds} s")]
    TooSlow { server: String, seconds: u64 },
    #[error("debuginfod's cache {} cannot be written: {why}", .path.display())]
    Cache { path: PathBuf, why: String },
    #[error("debuginfod's headers in {} were not all sent: {why}", .path.display())]
    Headers { path: PathBuf, why: String },
}

impl From<&DebuginfodProblem> for Diagnostic {
    fn from(cause: &DebuginfodProblem) -> Diagnostic {
        Diagnostic::new(cause.to_string(), cause.fix())
    }
}

ferf_diagnostic::into_diagnostic!(DebuginfodProblem);

impl DebuginfodProblem {
    pub fn fix(&self) -> &'static str {
        match self {
            Self::Server { .. } => "correct DEBUGINFOD_URLS, or unset it",
            Self::Denied { .. } => {
                "put the server's credentials in a file that DEBUGINFOD_HEADERS_FILE names"
            }
            Self::Silent { .. } => "raise DEBUGINFOD_TIMEOUT, or take the server out of DEBUGINFOD_URLS",
            Self::Unverifiable { .. } => {
                "fetch the file with `debuginfod-find`, whose cache ferf reads, or put `ima:ignore` before the server"
            }
            Self::TooLarge { .. } => "raise DEBUGINFOD_MAXSIZE, or unset it",
            Self::TooSlow { .. } => "raise DEBUGINFOD_MAXTIME, or unset it",
            Self::Cache { .. } => "set DEBUGINFOD_CACHE_PATH to a directory that you can write",
            Self::Headers { .. } => {
                "make DEBUGINFOD_HEADERS_FILE name a file with one `Name: value` on each line"
            }
        }
    }
}
