//! Every shared recording, cut and with bytes flipped. `bench/run --damage` names a release in `FERF_RELEASE`,
//! which is quick enough for ten times the flips.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use ferf_testkit::{Scratch, needs};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rayon::prelude::*;

use crate::scratch;

const CUTS: usize = 200;
/// The header, the events and the features lie this near to an end.
const EDGE: usize = 4096;

#[derive(Default)]
struct Findings {
    faults: usize,
    slowest: (Duration, String),
}

/// Reads the file `x`, with each reader in turn.
fn read(scratch: &Scratch, turn: usize, damage: String, findings: &Mutex<Findings>) {
    let reader = [&["report", "-g", "none"][..], &["script", "-G"]][turn % 2];
    // A shell would take longer than most of the runs.
    let mut command = Command::new("timeout");
    command.args(["60", "bin/ferf"]).args(reader).args(["-i", "x", "--symfs", "bin"]);
    command
        .current_dir(scratch.path(""))
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("HOME", scratch.path(""));
    let start = Instant::now();
    let ran = command.output().unwrap();
    let (took, said) = (start.elapsed(), String::from_utf8_lossy(&ran.stderr));
    let has_rows =
        ran.stdout.split(|&byte| byte == b'\n').any(|line| line.first().is_some_and(|&b| b != b'#'));
    let sound = match ran.status.code() {
        Some(0) => has_rows || said.contains("no samples") || said.contains("samples were skipped"),
        Some(255) => said.contains("fix: ") || said.contains("Cannot print"),
        _ => false,
    };
    let (run, findings) = (format!("{} of {damage}", reader[0]), &mut *findings.lock().unwrap());
    if !sound {
        println!("{run}: {}: {said}", ran.status);
        findings.faults += 1;
    }
    findings.slowest = std::mem::take(&mut findings.slowest).max((took, run));
}

fn sweep(path: &Path, findings: &Mutex<Findings>) {
    let (scratch, flips) =
        std::env::var("FERF_RELEASE").map_or_else(|_| (scratch(), 200), |ferf| (Scratch::new(&ferf), 2000));
    let (whole, name) = (fs::read(path).unwrap(), path.file_name().unwrap().display());
    let file = File::create(scratch.path("x")).unwrap();
    file.write_all_at(&whole, 0).unwrap();
    let mut dice = TestRng::from_seed(RngAlgorithm::XorShift, &[7; 16]);
    let mut below = |bound: usize| dice.next_u32() as usize % bound;
    for turn in 0..flips {
        let at = [below(whole.len()), below(EDGE), whole.len() - 1 - below(EDGE)][turn % 3];
        let byte = whole[at] ^ [0xff, 1 << below(8)][below(2)];
        file.write_all_at(&[byte], at as u64).unwrap();
        read(&scratch, turn, format!("{name} with {byte:#x} at {at}"), findings);
        file.write_all_at(&whole[at..=at], at as u64).unwrap();
    }
    for turn in (0..CUTS).rev() {
        // Closer together near the start, where the events are described.
        let len = whole.len() * turn * turn / (CUTS * CUTS);
        file.set_len(len as u64).unwrap();
        read(&scratch, turn, format!("{name} cut to {len}"), findings);
    }
}

#[test]
#[ignore = "runs ferf 10,000 times"]
fn a_cut_or_flipped_recording_gives_rows_or_says_why_not() {
    needs!(Recordings);
    let mut paths =
        Vec::from_iter(needs::recordings().read_dir().unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.file_name().unwrap().as_encoded_bytes().starts_with(b"perf.data."));
    assert!(paths.len() >= 25);
    let findings = Mutex::default();
    paths.par_iter().with_max_len(1).for_each(|path| sweep(path, &findings));
    let Findings { faults, slowest: (took, run) } = findings.into_inner().unwrap();
    println!("The slowest run took {took:?}: {run}");
    assert_eq!(faults, 0);
}
