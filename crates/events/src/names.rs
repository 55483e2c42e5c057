//! The events that have the same names on every machine.

use ferf_abi::attr::pmu;
use ferf_abi::{CACHE_NAMES, CACHE_OPERATIONS, HARDWARE_NAMES, SOFTWARE_NAMES};

/// Each name with its PMU and config.
fn all() -> impl Iterator<Item = (String, u32, u64)> {
    let listed = |pmu, names: &'static [&'static [&'static str]]| {
        names.iter().zip(0..).flat_map(move |(aliases, config)| {
            aliases.iter().map(move |&name| (name.to_owned(), pmu, config))
        })
    };
    let caches = CACHE_NAMES.iter().zip(0u64..).flat_map(|(cache, id)| {
        let operations = CACHE_OPERATIONS.as_flattened().iter().zip(0u64..);
        operations.map(move |(operation, index)| {
            (format!("{cache}-{operation}"), pmu::HW_CACHE, id | (index / 2) << 8 | (index % 2) << 16)
        })
    });
    listed(pmu::HARDWARE, HARDWARE_NAMES).chain(listed(pmu::SOFTWARE, SOFTWARE_NAMES)).chain(caches)
}

/// The PMU and config of a name, or of `r` and a raw config in hex.
pub(crate) fn find(name: &str) -> Option<(u32, u64)> {
    let raw = || {
        let digits = name.strip_prefix(['r', 'R'])?.trim_start_matches("0x");
        u64::from_str_radix(digits, 16)
            .ok()
            .filter(|_| !digits.starts_with('+'))
            .map(|config| (pmu::RAW, config))
    };
    all()
        .find(|(known, ..)| known.eq_ignore_ascii_case(name))
        .map(|(_, pmu, config)| (pmu, config))
        .or_else(raw)
}

pub(crate) fn nearest(name: &str) -> Option<String> {
    let distances = all()
        .map(|(known, ..)| (strsim::damerau_levenshtein(&known.to_lowercase(), &name.to_lowercase()), known));
    distances.min().filter(|&(distance, _)| distance <= 1 + name.len() / 4).map(|(_, known)| known)
}
