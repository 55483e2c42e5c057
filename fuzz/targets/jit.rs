//! A JIT's dump or map, with a recording that has samples in the code that it describes.

#![no_main]

use std::fs;
use std::path::Path;

use ferf_abi::Endian;
use ferf_fuzz::{choose, confine, ferf};
use ferf_jit::{Dump, Locator};
use ferf_testkit::Fabricator;

const PID: i32 = 7;
const DUMP: &str = "/dumps/jit-7.dump";
const LINES: &[&str] =
    &["script -F +srcline", "report -v", "annotate --stdio2", "inject -j -i perf.data -o -"];

/// Times in microseconds, with addresses.
fn places(input: &[u8]) -> Vec<(u64, u64)> {
    let loaded = Dump::new(PID, DUMP.as_bytes()).read(&Locator::default());
    let text = String::from_utf8_lossy(input);
    let start = |line: &str| u64::from_str_radix(line.split(' ').next()?.trim_start_matches("0x"), 16).ok();
    let listed = text.lines().filter_map(start).map(|address| (1, address));
    loaded.iter().map(|code| (code.time / 1000, code.start)).chain(listed).take(64).collect()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    confine();
    fs::create_dir_all("dumps").unwrap();
    fs::write(DUMP, input).unwrap();
    fs::write(ferf_jit::map_path(PID), input).unwrap();
    let (places, mut file) =
        (places(input), Fabricator::new(Path::new("perf.data"), Endian::Native, false, None));
    let begun = places.first().map_or(1, |&(time, _)| time);
    file.mmap(begun, PID, 0x1000, DUMP);
    for (time, address) in places {
        file.mmap(begun, PID, address & !0xfff, "//anon");
        file.sample(
            time.saturating_add(1).min(u64::MAX / 1000),
            PID,
            0,
            1,
            &[address, address.wrapping_add(9)],
        );
    }
    file.finish();
    ferf(choose::<&str>(input, LINES));
    fs::remove_dir_all("dumps").unwrap();
});
