//! The care taken of the input when the copy is created.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;

use ferf_recording::{Destination, Input, Sink, Unplaced, with_suffix};

use crate::Error;

/// Follows links, so that one such as `/dev/stdout` is never itself replaced.
pub(crate) fn resolved(output: &Destination) -> Destination {
    match output {
        Destination::Path(path) if path.is_symlink() => {
            Destination::Path(path.canonicalize().unwrap_or_else(|_| path.clone()))
        }
        other => other.clone(),
    }
}

/// Whether the input is the output, its backup, or a recording's directory with the output in it.
fn touches(output: &Destination, input: &Input) -> bool {
    let identity = |status: io::Result<Metadata>| {
        status
            .ok()
            .filter(|status| status.is_file() || status.is_dir())
            .map(|status| (status.dev(), status.ino()))
    };
    let of_stream =
        |stream: BorrowedFd| identity(stream.try_clone_to_owned().and_then(|fd| File::from(fd).metadata()));
    let input = match input {
        Input::Path(path) => identity(path.metadata()),
        Input::Stdin => of_stream(io::stdin().as_fd()),
    };
    input.is_some()
        && match output {
            Destination::Stdout => of_stream(io::stdout().as_fd()) == input,
            Destination::Path(path) if !path.exists() => false,
            Destination::Path(path) => [path, &with_suffix(path, ".old"), output.directory()]
                .iter()
                .any(|path| identity(path.metadata()) == input),
        }
}

pub(crate) fn create(output: &Destination, input: &Input) -> Result<(Sink, Unplaced), Error> {
    if touches(output, input) {
        return Err(Error::Overwrites(output.path().into()));
    }
    output.create().map_err(|cause| Error::Write { path: output.path().into(), cause })
}
