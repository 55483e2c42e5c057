//! A config file: read, changed, and taken for the defaults of a subcommand.

#![no_main]

use std::path::Path;

use ferf_abi::Endian;
use ferf_config::{Config, ConfigFile, Name};
use ferf_fuzz::{choose, confine, ferf};
use ferf_testkit::Fabricator;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    confine();
    let files = [ConfigFile::user().unwrap()];
    std::fs::write(&files[0].path, input).unwrap();
    if !Path::new("perf.data").exists() {
        let mut file = Fabricator::new(Path::new("perf.data"), Endian::Native, false, None);
        file.sample(1, 1, 0, 1, &[0x1000, 0x2000]);
        file.finish();
    }
    ferf(choose::<&str>(input, &["config -l", "report", "annotate", "diff perf.data perf.data"]));

    let (before, value) = (Config::read(&files), input.rsplit(|&byte| byte == b'=').next().unwrap());
    let name = before.settings.first().map_or("a.b", |setting| &setting.name);
    if Name::new(name).is_ok_and(|name| files[0].set(&[(name, value)]).is_ok()) {
        let after = Config::read(&files);
        assert_eq!(after.get(name).map(|setting| &*setting.value), Some(value));
        for other in before.settings.iter().skip(1) {
            assert_eq!(after.get(&other.name).map(|setting| &setting.value), Some(&other.value));
        }
    }
});
