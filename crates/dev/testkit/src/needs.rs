//! What a test can need of the machine.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Board;
pub use crate::installed::installed;

#[derive(Clone, Copy, Debug)]
pub enum Need {
    /// The test needs the right to sample one's own processes.
    Events,
    /// The test needs perf 7.3 in [`perf`], with that right.
    Perf,
    /// The test needs perf 6.1 at [`old_perf`], with that right.
    OldPerf,
    /// The test needs the tables of Linux 7.3, in [`kernel_tables`].
    KernelTables,
    Root,
    Recordings,
    /// The test needs the files in [`released`].
    Released,
    /// The test needs a hard limit of 16,384 open files or more.
    ManyFiles,
    /// The test needs QEMU, the x86-64 guest's images, and perf to run in it.
    Guest,
    /// The test needs the same for the guest with Linux 6.1, and perf 6.1.
    OldGuest,
    /// The test needs QEMU, the arm64 guests' images, and the compilers for them.
    Arm64,
    /// The test needs only the C compiler and binutils for arm64.
    Arm64Tools,
    /// The test needs clang, and `<sys/sdt.h>`.
    Clang,
    /// The test needs the module that `.ci/guest/module` builds.
    Module,
    Tmux,
    Node,
    /// The test needs Chromium, and the packages that `.ci/page` installs to drive it.
    Chromium,
    /// The test needs a JDK of version 17 or later.
    Java,
    /// The test needs CPython 3.13, at [`python`].
    Python,
    /// The test needs this package of conda-forge's, such as `python-3.9`, in [`runtime`].
    Runtime(&'static str),
    CargoFlamegraph,
    Hotspot,
    /// The test needs python with DuckDB, in [`duckdb`].
    DuckDb,
    /// The test needs go, Spark, Perfetto and the Firefox Profiler, in [`consumers`].
    Consumers,
    /// This program, which answers `--version`.
    Program(&'static str),
}

/// Returns the public recordings, in a directory beside the checkout.
pub fn recordings() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../../shared/recordings")
}

/// Returns what each released version wrote, in a directory beside the checkout.
pub fn released() -> PathBuf {
    recordings().with_file_name("released")
}

/// Returns the directory with perf 7.3, the tests' oracle, which `.ci/perf` unpacks.
pub fn perf() -> PathBuf {
    installed("perf-7.3/bin")
}

/// Returns the program perf 6.1, which `.ci/perf` unpacks for the slow tests.
pub fn old_perf() -> PathBuf {
    installed("perf-6.1/bin/perf")
}

/// Returns the directory with the `pmu-events` of Linux 7.3, which `.ci/tables` unpacks for the slow tests.
pub fn kernel_tables() -> PathBuf {
    installed("tables-7.3")
}

/// Returns the directory of programs that `.ci/python` makes.
pub fn duckdb() -> PathBuf {
    installed("venv/bin")
}

/// Returns the directory of programs that `.ci/consumers` makes.
pub fn consumers() -> PathBuf {
    installed("consumers/bin")
}

/// Returns the path of a file in the checkout.
pub fn checked_out(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..").join(path)
}

pub fn python() -> PathBuf {
    installed("python/bin/python3.13")
}

/// Returns the directory of programs that `.ci/runtimes` makes for a package, such as `python-3.9`.
pub fn runtime(package: &str) -> PathBuf {
    installed(&format!("runtimes/{package}/bin"))
}

/// `HOTSPOT_PARSER` is the program that reads recordings for Debian's hotspot.
pub const HOTSPOT_PARSER: &str = "/usr/lib/x86_64-linux-gnu/libexec/hotspot-perfparser";

/// Returns the directory with `ferf_sample.ko.xz`, for the x86-64 guest, and its source.
pub fn sample_module() -> PathBuf {
    Board::Pc.images().with_file_name("module")
}

/// Returns the directory with the source of `flame`'s page, and its tests.
pub fn page() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tools/src/flame/page")
}

/// Returns the path of one of `programs/`.
pub fn program(name: &str) -> String {
    format!("{}/programs/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Returns the compiler beside the cargo that built the tests. rustup's stand-in would not find it from another home.
pub fn rustc() -> String {
    Path::new(env!("CARGO")).with_file_name("rustc").display().to_string()
}

fn is_installed(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok_and(|ran| ran.status.success())
}

impl Need {
    /// Returns whether `.ci/test` installs it only for the slow tests.
    fn is_only_for_slow_tests(self) -> bool {
        use Need::*;
        matches!(
            self,
            OldPerf | OldGuest | KernelTables | Python | Runtime(_) | CargoFlamegraph | Hotspot | Consumers
        )
    }

    fn is_met(self) -> bool {
        match self {
            Need::Events => {
                let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").ok();
                level
                    .and_then(|level| level.trim().parse::<i32>().ok())
                    .is_some_and(|level| level <= 2 || Need::Root.is_met())
            }
            Need::Perf => Need::Events.is_met() && perf().with_file_name("recipe").exists(),
            Need::OldPerf => Need::Events.is_met() && old_perf().exists(),
            Need::KernelTables => kernel_tables().join("recipe").exists(),
            Need::OldGuest => {
                Need::Guest.is_met() && Board::OldPc.images().join("recipe").exists() && old_perf().exists()
            }
            Need::Guest => {
                Board::Pc.images().join("recipe").exists()
                    && is_installed("qemu-system-x86_64")
                    && perf().with_file_name("recipe").exists()
            }
            Need::Arm64 => {
                Board::Pmu.images().join("recipe").exists()
                    && ["qemu-system-aarch64", "fdtput", "aarch64-linux-gnu-gcc"]
                        .into_iter()
                        .all(is_installed)
                    && !crate::board::arm64_ferf().as_os_str().is_empty()
            }
            Need::Arm64Tools => is_installed("aarch64-linux-gnu-gcc"),
            Need::Root => Path::new("/proc/self").metadata().is_ok_and(|status| status.uid() == 0),
            Need::ManyFiles => Command::new("sh")
                .args(["-c", "ulimit -Sn 16384"])
                .status()
                .is_ok_and(|status| status.success()),
            Need::Clang => is_installed("clang") && Path::new("/usr/bin/dtrace").exists(),
            Need::Module => sample_module().join("recipe").exists(),
            Need::Tmux => Command::new("tmux").arg("-V").output().is_ok(),
            Need::Node => is_installed("node"),
            Need::Chromium => {
                is_installed("chromium") && page().join("node_modules/playwright-core").exists()
            }
            Need::Java => is_installed("javac"),
            Need::Python => python().exists(),
            Need::Runtime(package) => runtime(package).exists(),
            Need::CargoFlamegraph => installed("flamegraph/bin/flamegraph").exists(),
            Need::Hotspot => Path::new(HOTSPOT_PARSER).exists(),
            Need::DuckDb => duckdb().with_file_name("recipe").exists(),
            Need::Consumers => consumers().with_file_name("recipe").exists(),
            Need::Program(name) => is_installed(name),
            Need::Released => released().is_dir(),
            Need::Recordings => recordings().is_dir(),
        }
    }
}

/// `.ci/test` and CI run everything. Plain `cargo test` leaves out whatever needs more than the right to sample.
fn is_whole_suite() -> bool {
    is_ci() || std::env::var("FERF_TESTS").as_deref() == Ok("all")
}

fn is_ci() -> bool {
    std::env::var("CI").as_deref() == Ok("true")
}

static SKIPPED: AtomicUsize = AtomicUsize::new(0);

extern "C" fn tell_skips() {
    let _ = writeln!(
        std::io::stderr(),
        "{} of these tests were skipped; `.ci/test` runs them",
        SKIPPED.load(Ordering::Relaxed)
    );
}

/// Says aloud what is missing, and at the end how many tests were skipped. Under `CI=true`, a skip fails the test.
pub fn are_met(needs: &[Need]) -> bool {
    // Such a test would pass wherever the slow ones have run before, and fail on a fresh machine.
    if let Some(need) = needs.iter().find(|need| need.is_only_for_slow_tests()) {
        let is_slow_run = std::env::args().any(|word| word.ends_with("-ignored"));
        assert!(is_slow_run, "only the slow tests have {need:?}, so mark this test with #[ignore]");
    }
    let is_left_out =
        |need: &Need| !is_whole_suite() && !matches!(need, Need::Events | Need::ManyFiles | Need::Released);
    let Some(need) = needs.iter().find(|need| is_left_out(need) || !need.is_met()) else { return true };
    let message = format!("SKIPPED {}: it needs {need:?}", std::thread::current().name().unwrap_or("a test"));
    assert!(!is_ci(), "{message}");
    // The test harness would swallow `eprintln!`.
    let _ = writeln!(std::io::stderr(), "{message}");
    if SKIPPED.fetch_add(1, Ordering::Relaxed) == 0 {
        // SAFETY: the function takes nothing, cannot unwind, and uses only what outlives `main`.
        unsafe { libc::atexit(tell_skips) };
    }
    false
}

/// Ends the test unless the machine has these [`Need`]s.
#[macro_export]
macro_rules! needs {
    ($($need:ident $(($name:expr))?),+) => {
        if !$crate::needs::are_met(&[$($crate::needs::Need::$need $(($name))?),+]) {
            return;
        }
    };
}
