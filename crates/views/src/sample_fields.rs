//! The late fields of a sample in words: registers, sizes and memory accesses.

use ferf_abi::sample::Registers;
use ferf_recording::Metadata;
use ferf_recording::feature::id;

/// Each register's name with its value. `mask` is the attr's.
pub(crate) fn registers(registers: &Registers, mask: u64, metadata: &Metadata) -> Vec<(String, u64)> {
    const X86: [&str; 16] =
        ["AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS"];
    let arch = metadata.text(id::ARCH).unwrap_or(std::env::consts::ARCH);
    let name = |bit: usize| match (arch, bit) {
        ("x86_64" | "i686" | "i386", ..16) => X86[bit].to_owned(),
        ("x86_64", ..24) => format!("R{}", bit - 8),
        ("x86_64", 32..) => format!("XMM{}", (bit - 32) / 2),
        ("aarch64" | "arm64", ..30) => format!("x{bit}"),
        ("aarch64" | "arm64", ..33) => ["lr", "sp", "pc"][bit - 30].to_owned(),
        _ => format!("r{bit}"),
    };
    (0..64).filter(|bit| mask >> bit & 1 != 0).map(name).zip(registers.values.iter()).collect()
}

/// Rounded down to a whole unit, as in `4K`.
pub(crate) fn binary_size(bytes: u64) -> String {
    let unit = (bytes.checked_ilog2().unwrap_or(0) / 10).min(3);
    format!("{}{}", bytes >> (10 * unit), ["B", "K", "M", "G"][unit as usize])
}

pub(crate) fn page_size(size: Option<u64>) -> String {
    size.filter(|&size| size > 0).map_or("N/A".to_owned(), binary_size)
}

/// `union perf_mem_data_src`.
pub(crate) fn data_source(source: u64) -> String {
    let bits = |shift: u32, width: u32| source >> shift & ((1 << width) - 1);
    let set = |bits: u64, names: &[&'static str]| -> Vec<&str> {
        names.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 != 0).map(|(_, name)| *name).collect()
    };
    let either = |names: Vec<&str>| if names.is_empty() { "N/A".to_owned() } else { names.join(" or ") };
    let first = |bits, names| set(bits, names).first().copied().unwrap_or("No");
    // The level and the TLB each start with "not available", "hit" and "miss".
    let outcome = |bits: u64| set(bits >> 1 & 3, &[" hit", " miss"]).concat();

    let level = bits(5, 14);
    #[rustfmt::skip]
    let older = [
        "N/A", "", "", "L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)", "Remote RAM (2 hops)",
        "Remote Cache (1 hop)", "Remote Cache (2 hops)", "I/O", "Uncached",
    ];
    let hops = ["", "core, same node ", "node, same socket ", "socket, same board ", "board "];
    let mut levels = if bits(43, 3) == 0 { set(level & !6, &older) } else { Vec::new() };
    let numbered = format!("L{}", bits(33, 4));
    levels.extend(match bits(33, 4) {
        0 => None,
        number @ 9.. => {
            Some(["CXL", "I/O", "Any cache", "LFB/MAB", "RAM", "PMEM", "N/A"][number as usize - 9])
        }
        _ => Some(numbered.as_str()),
    });
    let distance =
        [if bits(37, 1) != 0 { "Remote " } else { "" }, hops.get(bits(43, 3) as usize).unwrap_or(&"")]
            .concat();
    let snoop = set(bits(19, 5) | bits(38, 2) << 5, &["N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"]);
    let tlb = set(bits(26, 7) & !6, &["N/A", "", "", "L1", "L2", "Walker", "Fault"]);
    let blocked =
        if bits(40, 1) == 0 { set(bits(41, 2), &[" Data", " Addr"]).concat() } else { String::new() };
    format!(
        "|OP {}|LVL {distance}{}{}|SNP {}|TLB {}{}|LCK {}|BLK {}",
        first(bits(0, 5), &["N/A", "LOAD", "STORE", "PFETCH", "EXEC"]),
        either(levels),
        outcome(level),
        either(snoop),
        either(tlb),
        outcome(bits(26, 7)),
        first(bits(24, 2), &["N/A", "Yes"]),
        if blocked.is_empty() { " N/A" } else { &blocked },
    )
}
