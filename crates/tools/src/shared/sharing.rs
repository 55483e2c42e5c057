//! What a file that is made for sharing leaves out. One address gives away where the kernel lies in memory, which
//! is chosen at random to make attacks harder.

use std::borrow::Cow;

/// This is what stands in the place of an address.
pub const HIDDEN: &str = "[hidden]";

/// Returns whether a 64-bit value can be an address in the kernel. The highest values are small negative numbers and
/// errors.
pub fn is_kernel_address(value: u64) -> bool {
    (1 << 63..(1u64 << 24).wrapping_neg()).contains(&value)
}

/// Returns the text with [`HIDDEN`] for each word of 16 hexadecimal digits that is a kernel's address.
pub fn without_kernel_addresses(text: &str) -> Cow<'_, str> {
    let (mut kept, mut copied, mut end) = (String::new(), 0, 0);
    for run in text.as_bytes().chunk_by(|a, b| a.is_ascii_hexdigit() == b.is_ascii_hexdigit()) {
        let start = end;
        end += run.len();
        // Half of all hashes have the top bit set, so a word without `0x` must start as the usual addresses do.
        let prefixed = text[..start].ends_with("0x");
        let is_address = |value| is_kernel_address(value) && (prefixed || value >> 56 == 0xff);
        if run.len() == 16 && u64::from_str_radix(&text[start..end], 16).is_ok_and(is_address) {
            kept.push_str(&text[copied..(start - if prefixed { 2 } else { 0 }).max(copied)]);
            kept.push_str(HIDDEN);
            copied = end;
        }
    }
    if copied == 0 { text.into() } else { (kept + &text[copied..]).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_kernels_addresses_are_hidden() {
        let hidden = "mem:0xffffffff82a01000:w é ffff888004c0e000 0xc000000000123450";
        assert_eq!(without_kernel_addresses(hidden), "mem:[hidden]:w é [hidden] [hidden]");
        let kept = "0x7ffd1234abcd 0xffffffffffffff9c c9e1b2a3d4f50617 ffffffff81000000ff";
        assert_eq!(without_kernel_addresses(kept), kept);
    }
}
