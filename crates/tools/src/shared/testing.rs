//! Sessions that the tests of several tools read.

use ferf_abi::RuntimeFrame;
use ferf_recording::{Input, Recording};
use ferf_samples::Session;
use ferf_testkit::Fabricator;

/// Each sample is in an interpreter that runs the Python function `parse_line`.
pub fn interpreted(samples: u64) -> [Session; 1] {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut fabricator = Fabricator::on_host(file.path(), "host", None);
    fabricator.mmap(1, 7, 0x1000, "/gone/interpreter");
    fabricator.runtime_function(0, "parse_line", "log.py");
    let frame = RuntimeFrame { function: 0, line: 12 }.address();
    (0..samples).for_each(|time| fabricator.sample(2 + time, 7, 0, 1, &[0x1010, frame, 0x1020]));
    fabricator.finish();
    let recording = Recording::open(&Input::Path(file.path().into()), true).unwrap();
    [Session::start(recording, ferf_samples::Options { ordered: true, ..Default::default() }).unwrap()]
}
