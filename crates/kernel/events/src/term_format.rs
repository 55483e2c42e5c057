//! Which bits of an attr a PMU's term goes into.

use ferf_abi::Attr;
use ferf_machine::{Machine, Pmu};

/// Returns the word and the bits that a format such as `config1:0-7,32` means.
pub(crate) fn field<'a>(format: &str, attr: &'a mut Attr) -> Option<(&'a mut u64, u64)> {
    let (word, bits) = format.split_once(':')?;
    let bits = ferf_machine::parse_cpu_list(bits)?;
    let mask = bits.into_iter().try_fold(0, |mask, bit| Some(mask | 1u64.checked_shl(bit)?))?;
    let word = match word {
        "config" => &mut attr.config,
        "config1" => &mut attr.config1,
        "config2" => &mut attr.config2,
        "config3" => &mut attr.config3,
        "config4" => &mut attr.config4,
        _ => return None,
    };
    (mask != 0).then_some((word, mask))
}

/// Returns the bits of `config` that a term has. There are none if the PMU lacks it.
pub fn config_bits(machine: &Machine, pmu: &Pmu, term: &str) -> u64 {
    let format = machine.term_format(pmu, term).filter(|format| format.starts_with("config:"));
    format.and_then(|format| Some(field(&format, &mut Attr::new(0, 0))?.1)).unwrap_or(0)
}
