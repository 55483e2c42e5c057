//! The flags that ask the CPU for more than an address: branches and registers.

use anyhow::Result;
use ferf_abi::attr::branch;
use ferf_abi::registers::{self, GENERAL, VECTOR};

use crate::flags::Arguments;
use crate::shared::failure::usage;
use crate::shared::values;

/// The `branch_sample_type`, or 0.
pub fn branches(arguments: &Arguments) -> Result<u64> {
    match (
        arguments.on("branch-any"),
        arguments
            .read("branch-filter", |text| ferf_abi::branch::filter(text).map_err(|why| why.to_string()))?,
    ) {
        (true, Some(_)) => Err(usage!("-b and -j exclude each other\n   fix: -b is short for `-j any`")),
        (any, filter) => Ok(filter.unwrap_or(if any { branch::ANY } else { 0 })),
    }
}

/// The mask for `-I` or `--user-regs`, or 0.
pub fn registers(arguments: &Arguments, flag: &'static str) -> Result<u64> {
    let known = if flag == "intr-regs" { GENERAL | VECTOR } else { GENERAL };
    let name = |bit| registers::name(std::env::consts::ARCH, bit);
    let one = |word: &str| {
        let named = registers::bits(known).filter(|&bit| name(bit).eq_ignore_ascii_case(word));
        named.map(|bit| 1 << bit).reduce(|all: u64, bit| all | bit).ok_or_else(|| {
            let mut names: Vec<_> = registers::bits(known).map(name).collect();
            names.dedup();
            format!("available registers: {}", names.join(" "))
        })
    };
    let mask = |text: &str| values::items(text).try_fold(0, |all, word| Ok(all | one(word)?));
    Ok(arguments.read(flag, mask)?.map_or(0, |mask| if mask == 0 { GENERAL } else { mask }))
}
