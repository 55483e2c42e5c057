//! Sessions that the tests of several tools read.

use ferf_recording::{Input, Recording};
use ferf_samples::{RuntimeFrame, Session};
use ferf_testkit::Fabricator;

/// Each sample is in an interpreter that runs the Python function `parse_line`.
pub fn interpreted(samples: u64) -> [Session; 1] {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut fabricator = Fabricator::on_host(file.path(), "host", None);
    fabricator.mmap(1, 7, 0x1000, "/gone/interpreter");
    (0..samples)
        .for_each(|time| fabricator.sample(2 + time, 7, 0, 1, &[0x1010, RuntimeFrame::address(0), 0x1020]));
    fabricator.finish();
    let recording = Recording::open(&Input::Path(file.path().into()), true).unwrap();
    let mut session =
        Session::start(recording, ferf_samples::Options { ordered: true, ..Default::default() }).unwrap();
    session.add_runtime_frame(RuntimeFrame {
        runtime: b"[python]",
        function: b"parse_line",
        file: b"log.py",
        line: 12,
    });
    [session]
}
