//! `mem:ADDRESS[/LENGTH][:ACCESS]`.

use ferf_abi::Attr;
use ferf_abi::attr::pmu;

use crate::error::{Mistake, mistake};
use crate::syntax::{Spec, number};

/// Returns the attr, and how many of the words it took.
pub(crate) fn attr<'a>(spec: &Spec<'a>) -> Result<(Attr, usize), Mistake<'a>> {
    /// These are the letters of `HW_BREAKPOINT_R`, `_W` and `_X`, by bit.
    const ACCESSES: &str = "rwx";
    const EXECUTE: u32 = 4;
    let Some(address) = number(spec.words[1]) else {
        return mistake(
            spec.words[1],
            "expected an address, such as 0x404018: `nm` shows those of a program",
        );
    };
    let access = spec.words.get(2).filter(|word| word.starts_with(|letter| ACCESSES.contains(letter)));
    let mut bp_type = 0;
    for (index, letter) in access.unwrap_or(&"rw").char_indices() {
        match ACCESSES.find(letter) {
            Some(bit) if bp_type & 1 << bit == 0 => bp_type |= 1 << bit,
            _ => return mistake(&spec.words[2][index..], "expected r, w or x, once each"),
        }
    }
    let length = match spec.length.map(|text| (text, number(text))) {
        Some((_, Some(length @ 1..))) => length,
        Some((text, _)) => return mistake(text, "expected a length in bytes, such as 8"),
        None if bp_type == EXECUTE => size_of::<usize>() as u64,
        None => 4,
    };
    let attr = Attr { bp_type, config1: address, config2: length, ..Attr::new(pmu::BREAKPOINT, 0) };
    Ok((attr, 2 + usize::from(access.is_some())))
}
