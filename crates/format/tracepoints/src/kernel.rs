//! What a payload's addresses point at.

use foldhash::HashMap;

use crate::c::unescape;

/// A `Kernel` describes the recorded kernel, as far as it is known.
pub trait Kernel {
    /// Returns the symbol that holds `address`, and the distance from its start.
    fn symbol(&mut self, address: u64) -> Option<(&[u8], u64)>;

    /// Returns the constant string at `address`: see [`KernelStrings`].
    fn string(&self, address: u64) -> Option<&[u8]>;
}

/// `KernelStrings` holds tracefs's `printk_formats`: the strings that tracepoints store by their address.
#[derive(Clone, Debug, Default)]
pub struct KernelStrings(HashMap<u64, Box<[u8]>>);

impl KernelStrings {
    pub fn parse(text: &str) -> KernelStrings {
        let entry = |line: &str| {
            let (address, quoted) = line.split_once(':')?;
            let address = u64::from_str_radix(address.trim().strip_prefix("0x")?, 16).ok()?;
            let string = quoted.trim().strip_prefix('"')?.strip_suffix('"')?;
            Some((address, unescape(string.strip_suffix("\\n").unwrap_or(string).as_bytes()).into()))
        };
        KernelStrings(text.lines().filter_map(entry).collect())
    }

    pub fn get(&self, address: u64) -> Option<&[u8]> {
        self.0.get(&address).map(|string| &**string)
    }
}
